//! What comes from tokio is a macrotask, and its tasks run between turns.

use std::cell::Cell;
use std::rc::Rc;
use std::thread;

use microtick::time::{set_timeout, sleep};
use microtick::{Priority, set_immediate, spawn, with_priority, yield_microtask, yield_now};
use microtick_tests::{Log, ms, watchdog};
use tokio::io::AsyncReadExt;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use crate::toolkit::{flood, spawn_reader};
use crate::{assert_a_turn_each, builder, connected, log_turn, run, turns_until};

#[test]
fn twenty_timers_that_are_due_together_are_twenty_turns() {
    watchdog(|| {
        let (event_loop, log) = (builder().virtual_time().build().unwrap(), Log::new());
        let deadline = Instant::now() + ms(20);
        (0..20).for_each(|number| log_turn(&log, number, sleep_until(deadline)));
        event_loop.run();
        assert_a_turn_each(&log.take(), 20);
    });
}

/// On Windows tokio has a thread of its own, which may fire them before they are awaited.
#[test]
#[cfg(unix)]
fn twenty_timers_that_are_due_together_on_the_real_clock_are_twenty_turns() {
    watchdog(|| {
        let (event_loop, log) = (builder().build().unwrap(), Log::new());
        let deadline = Instant::now() + ms(20);
        (0..20).for_each(|number| log_turn(&log, number, sleep_until(deadline)));
        event_loop.run();
        assert_a_turn_each(&log.take(), 20);
    });
}

#[test]
fn two_sockets_that_are_ready_together_are_two_turns() {
    watchdog(|| {
        let (event_loop, log) = (builder().build().unwrap(), Log::new());
        let mut peers = [0, 1].map(|number| {
            let (mut socket, peer) = connected();
            log_turn(&log, number, async move { socket.read_u8().await.unwrap() });
            peer
        });
        event_loop.block_on(async { peers.iter_mut().for_each(|peer| peer.send()) });
        event_loop.run();
        assert_a_turn_each(&log.take(), 2);
    });
}

#[test]
fn each_wake_from_a_spawned_task_is_a_turn() {
    watchdog(|| {
        let (event_loop, log) = (builder().build().unwrap(), Log::new());
        let senders = [0, 1, 2].map(|number| {
            let (sender, receiver) = oneshot::channel::<()>();
            log_turn(&log, number, receiver);
            sender
        });
        event_loop.block_on(async { drop(tokio::spawn(async { drop(senders) })) });
        event_loop.run();
        assert_a_turn_each(&log.take(), 3);
    });
}

#[microtick::test(tokio)]
async fn a_wake_through_tokios_channel_from_a_task_stays_a_microtask() {
    let (log, (sender, receiver)) = (Log::new(), oneshot::channel::<()>());
    log_turn(&log, "woken", receiver);
    yield_microtask().await;
    set_immediate(log.pusher("macrotask".into()));
    drop(sender);
    yield_now().await;
    assert_eq!(log.take(), ["woken", "woken's microtask", "macrotask"]);
}

#[test]
fn a_wake_goes_behind_what_was_queued_and_keeps_its_priority() {
    watchdog(|| {
        let (event_loop, log) = (builder().virtual_time().build().unwrap(), Log::new());
        let tick = || tokio::time::sleep(ms(5));
        log_turn(&log, "low", with_priority(Priority::Background, tick()));
        log_turn(&log, "plain", tick());
        log_turn(&log, "high", with_priority(Priority::UserBlocking, tick()));
        event_loop.block_on(async {
            set_immediate(log.pusher("earlier".into()));
            microtick::time::advance(ms(5));
        });
        event_loop.run();
        let mut log = log.take();
        log.retain(|entry| !entry.ends_with("microtask"));
        assert_eq!(log, ["high", "earlier", "plain", "low"]);
    });
}

#[test]
#[cfg(unix)]
fn spawned_tasks_run_on_the_loops_thread_and_never_inside_a_turn() {
    use std::sync::{Arc, Mutex};

    run(async || {
        let (log, here) = (Arc::new(Mutex::new(vec![])), thread::current().id());
        let push = |entry| log.lock().unwrap().push(entry);
        let shared = log.clone();
        let task = tokio::spawn(async move {
            shared.lock().unwrap().push("tokio's task");
            thread::current().id()
        });
        // A timer that is noticed in mid-turn makes the loop look for I/O there.
        set_timeout(ms(1), || {});
        thread::sleep(ms(3));
        microtick::post_task(Priority::Background, || {});
        push("macrotask");
        yield_microtask().await;
        push("microtask");
        assert_eq!(task.await.unwrap(), here);
        let log = log.lock().unwrap();
        assert_eq!(*log, ["macrotask", "microtask", "tokio's task"]);
    });
}

#[test]
#[cfg(unix)]
fn a_spawned_task_can_give_the_sleeping_loop_work() {
    run(async || {
        let ways: [fn(oneshot::Sender<()>); 4] = [
            |done| microtick::queue_microtask(|| drop(done)),
            |done| drop(spawn(async { drop(done) })),
            |done| _ = set_immediate(|| drop(done)),
            |done| _ = set_timeout(ms(1), || drop(done)),
        ];
        for give_work in ways {
            let (done, finished) = oneshot::channel();
            tokio::spawn(async move {
                tokio::time::sleep(ms(2)).await;
                give_work(done);
            });
            finished.await.unwrap_err();
        }
    });
}

#[test]
fn tokios_timers_sockets_and_tasks_go_on_while_the_queue_is_never_empty() {
    run(async || {
        flood();
        tokio::time::sleep(ms(5)).await;
        let (mut socket, mut peer) = connected();
        let reader = tokio::spawn(async move { socket.read_u8().await.unwrap() });
        set_timeout(ms(2), move || peer.send());
        assert_eq!(reader.await.unwrap(), 1);
    });
}

#[test]
fn a_busy_loop_looks_in_tokio_within_64_turns() {
    watchdog(|| {
        builder().virtual_time().build().unwrap().block_on(async {
            let (mut socket, mut peer) = connected();
            let reader = spawn(async move { socket.read_u8().await.unwrap() });
            yield_now().await;
            peer.send();
            for _ in 0..=64 + 1 {
                yield_now().await;
            }
            assert!(reader.is_finished());
        });
    });
}

#[test]
fn our_timers_sockets_and_posts_go_on_while_tokio_is_never_idle() {
    run(async || {
        tokio::spawn(async {
            loop {
                tokio::task::yield_now().await;
            }
        });
        sleep(ms(5)).await;
        let (reader, mut peer) = spawn_reader();
        thread::spawn(move || peer.send());
        reader.await.unwrap();
        microtick::spawn_blocking(|| thread::sleep(ms(5)))
            .await
            .unwrap();
    });
}

#[test]
#[cfg(unix)]
fn data_that_came_during_a_stall_beats_its_timeout() {
    use microtick::time::timeout;

    // The second stall ends by noticing the timer in mid-turn, where tokio cannot look.
    let endings: [fn(); 2] = [|| {}, || _ = set_immediate(|| {})];
    for end_stall in endings {
        run(async move || {
            let (mut socket, mut peer) = connected();
            let reader = spawn(async move { timeout(ms(5), socket.read_u8()).await });
            yield_microtask().await;
            peer.send();
            thread::sleep(ms(10));
            end_stall();
            assert_eq!(reader.await.unwrap().unwrap().unwrap(), 1);
        });
    }
}

#[test]
fn callbacks_can_use_tokio_and_so_can_code_outside_the_loop() {
    watchdog(|| {
        let event_loop = builder().build().unwrap();
        let (outside, inside) = (tokio::spawn(async { 1 }), Rc::new(Cell::new(None)));
        let slot = inside.clone();
        set_immediate(move || slot.set(Some(tokio::spawn(tokio::time::sleep(ms(1))))));
        event_loop.block_on(async {
            turns_until(|| outside.is_finished()).await;
            yield_now().await;
            inside.take().unwrap().await.unwrap();
        });
    });
}

#[test]
fn a_recording_sees_the_same_turns() {
    watchdog(|| {
        let (event_loop, log) = (builder().virtual_time().build().unwrap(), Log::new());
        let recorder = microtick::inspect::Recorder::start();
        (0..3).for_each(|number| log_turn(&log, number, tokio::time::sleep(ms(1))));
        event_loop.run();
        assert_a_turn_each(&log.take(), 3);
        let recording = recorder.finish();
        let turns = Vec::from_iter(recording.runs().iter().filter_map(|run| run.turn()));
        // In each, the wake, the poll and the callback.
        assert_eq!(turns, [1, 1, 1, 2, 2, 2, 3, 3, 3]);
    });
}
