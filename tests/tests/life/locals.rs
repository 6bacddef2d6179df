//! `AsyncLocal`. `ways` has the table of all that inherits one.

use std::future::pending;
use std::rc::Rc;

use futures::join;
use microtick::time::set_timeout;
use microtick::{AsyncLocal, Diagnostic, EventLoop, Handle, block_on, channel, spawn, yield_now};
use microtick_tests::{Log, OnDrop, ms, reporting_loop, virtual_loop};

static FIRST: AsyncLocal<u32> = AsyncLocal::new();
static SECOND: AsyncLocal<u32> = AsyncLocal::new();
static HELD: AsyncLocal<Rc<dyn std::any::Any>> = AsyncLocal::new();

fn both() -> [Option<u32>; 2] {
    [FIRST.get(), SECOND.get()]
}

#[test]
fn an_inner_value_hides_only_its_own_local_and_only_inside() {
    let inner = async {
        assert_eq!(FIRST.scope(3, async { both() }).await, [Some(3), Some(2)]);
        both()
    };
    let seen = block_on(FIRST.scope(1, SECOND.scope(2, inner)));
    assert_eq!((seen, both()), ([Some(1), Some(2)], [None; 2]));
}

#[test]
fn the_futures_of_one_task_keep_their_own_values() {
    let later = async || (yield_now().await, FIRST.get()).1;
    let seen = block_on(async { join!(FIRST.scope(1, later()), later(), FIRST.scope(2, later())) });
    assert_eq!(seen, (Some(1), None, Some(2)));
}

#[test]
fn a_future_s_destructors_see_the_value_even_if_it_was_never_polled() {
    let log = Log::new();
    let guard = OnDrop::new(|| log.push(FIRST.get()));
    drop(FIRST.scope(1, async move { drop(guard) }));
    assert_eq!(log.take(), [Some(1)]);
}

#[test]
fn a_post_from_another_thread_has_no_value() {
    let seen = block_on(FIRST.scope(1, async {
        let (handle, (sender, seen)) = (Handle::current(), channel::oneshot());
        std::thread::spawn(move || handle.post(|| _ = sender.send(FIRST.get())).unwrap());
        seen.await
    }));
    assert_eq!(seen, Ok(None));
}

#[test]
fn a_value_goes_with_the_last_work_that_can_see_it() {
    let (event_loop, log) = (virtual_loop(), Log::new());
    let (value, timer) = (OnDrop::new(log.pusher("value")), log.pusher("timer"));
    event_loop.block_on(HELD.scope(Rc::new(value), async {
        set_timeout(ms(1), timer);
        // This one cannot.
        HELD.scope(Rc::new(()), async { _ = spawn(pending::<()>()) })
            .await;
    }));
    assert!(log.take().is_empty());
    event_loop.block_on(microtick::time::sleep(ms(2)));
    assert_eq!(log.take(), ["timer", "value"]);
}

#[test]
fn a_value_s_destructor_may_use_the_loop_and_panic() {
    let ((event_loop, reports), log) = (reporting_loop(EventLoop::builder()), Log::new());
    let spawned = log.pusher("spawned");
    let value = OnDrop::new(|| {
        spawn(async { spawned() });
        panic!("on purpose")
    });
    event_loop.block_on(HELD.scope(Rc::new(value), async { _ = spawn(yield_now()) }));
    event_loop.run();
    assert_eq!(log.take(), ["spawned"]);
    assert!(matches!(reports.take()[..], [Diagnostic::Panic { .. }]));
}
