//! Starting tasks, and running a loop to its end.

use std::future::{Ready, ready};

use futures::task::{LocalSpawnExt, SpawnExt};
use microtick::time::{Instant, set_timeout, sleep};
use microtick::{EventLoop, Handle, Spawner, block_on, spawn, spawn_blocking, spawn_named};
use microtick_tests::{Log, ThreadWatch, ms, virtual_loop, watchdog};

#[test]
fn block_on_takes_a_future_that_borrows_or_was_made_before_the_loop() {
    let mut text = String::from("borrowed");
    block_on(async { text.push('!') });
    assert_eq!(text, "borrowed!");

    let start = Instant::now();
    block_on(sleep(ms(2)));
    assert!(start.elapsed() >= ms(2));
}

#[test]
fn anything_that_turns_into_a_future_can_be_run() {
    struct Seven;
    impl IntoFuture for Seven {
        type Output = u8;
        type IntoFuture = Ready<u8>;
        fn into_future(self) -> Ready<u8> {
            ready(7)
        }
    }
    assert_eq!(block_on(Seven), 7);
    assert_eq!(block_on(async { spawn(Seven).await }).unwrap(), 7);
}

#[test]
fn the_free_block_on_uses_the_thread_s_loop_and_leaves_it_there() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    block_on(async { set_timeout(ms(3_600_000), log.pusher("an hour later")) });
    event_loop.run();
    assert_eq!(log.take(), ["an hour later"]);
}

#[test]
fn a_task_knows_its_name_and_where_it_was_spawned() {
    let _event_loop = virtual_loop();
    let (plain, line) = (spawn(async {}).info(), line!());
    assert_eq!(plain.name(), None);
    let location = plain.location();
    assert_eq!((location.file(), location.line()), (file!(), line));
    assert_eq!(spawn_named("tidy", async {}).info().name(), Some("tidy"));
}

#[test]
fn run_stays_for_detached_tasks_and_blocking_jobs() {
    watchdog(|| {
        let (event_loop, log) = (EventLoop::new().unwrap(), Log::new());
        let push = log.pusher("done");
        spawn(async {
            sleep(ms(1)).await;
            let loop_thread = ThreadWatch::current();
            spawn_blocking(move || loop_thread.until_asleep())
                .await
                .unwrap();
            push();
        });
        event_loop.run();
        assert_eq!(log.take(), ["done"]);
    });
}

#[test]
fn the_spawn_traits_of_futures_work_while_there_is_a_loop() {
    let spawner = Spawner::new();
    assert!(spawner.spawn_local(async {}).is_err());
    let handle = block_on(async {
        let local = spawner.spawn_local_with_handle(async { 1 }).unwrap();
        let sendable = spawner.spawn_with_handle(async { 2 }).unwrap();
        let posted = Handle::current().spawn_with_handle(async { 3 }).unwrap();
        assert_eq!([local.await, sendable.await, posted.await], [1, 2, 3]);
        Handle::current()
    });
    assert!(SpawnExt::spawn(&handle, async {}).is_err());
}

#[test]
fn a_library_can_ask_whether_there_is_a_loop() {
    assert!(Handle::try_current().is_none());
    block_on(async { assert!(Handle::try_current().is_some()) });
    assert!(Handle::try_current().is_none());
}

#[test]
fn try_join_gives_each_kind_of_result_once_and_never_waits() {
    microtick::block_on(async {
        let (mut returns, mut panics) = (spawn(async { 7 }), spawn(async { panic!("on purpose") }));
        let mut aborted = spawn(std::future::pending::<()>()).abort_on_drop();
        aborted.abort();
        assert!(returns.try_join().is_none() && aborted.try_join().is_none());
        microtick::yield_now().await;
        assert_eq!(returns.try_join().unwrap().unwrap(), 7);
        assert!(panics.try_join().unwrap().is_err_and(|it| it.is_panic()));
        assert!(aborted.try_join().unwrap().unwrap_err().is_cancelled());
        assert!(returns.try_join().is_none() && panics.try_join().is_none());
    });
}
