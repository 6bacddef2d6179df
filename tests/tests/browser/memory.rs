//! What is cancelled, lost or left unread does not pile up.

use std::task::Waker;

use microtick::{
    Emitter, Observable, block_on, request_animation_frame, request_idle_callback,
    request_idle_callback_with_timeout, yield_now,
};
use microtick_tests::{ms, poll_with, virtual_loop, watchdog};

use crate::Promise;

const ROUNDS: u32 = 20_000;

/// Checks that the round which `set_up` makes keeps less than a byte, at the peak of many.
fn assert_flat<F: AsyncFnMut()>(set_up: impl FnOnce() -> F + Send + 'static) {
    let peak = watchdog(|| {
        let _event_loop = virtual_loop();
        let mut round = set_up();
        block_on(round());
        let rounds = async {
            for _ in 0..ROUNDS {
                round().await;
            }
        };
        allocation_counter::measure(|| block_on(rounds)).bytes_max
    });
    assert!(peak < ROUNDS.into(), "{peak} bytes");
}

#[test]
fn cancelled_awaits_keep_no_memory() {
    assert_flat(|| {
        let pending = Promise::<()>::with_resolvers();
        pending.0.then(|()| ());
        async move || {
            let (promise, _resolver) = &pending;
            assert!(poll_with(Waker::noop(), &mut promise.clone().into_future()).is_pending());
        }
    });
}

#[test]
fn races_that_a_long_lived_promise_loses_keep_no_memory() {
    assert_flat(|| {
        let shutdown = Promise::with_resolvers();
        async move || {
            let (promise, _resolver) = &shutdown;
            let race = Promise::race([promise.clone(), Promise::resolved(1)]);
            assert_eq!(race.await, Ok(1));
        }
    });
}

#[test]
fn removed_listeners_and_dropped_streams_keep_no_memory() {
    assert_flat(|| {
        let emitter = Emitter::new();
        emitter.on(|()| {});
        async move || {
            let _stream = emitter.events();
            emitter.off(emitter.on(|()| {}));
            emitter.once(|()| {});
            emitter.emit(());
        }
    });
}

#[test]
fn bounded_streams_that_nobody_reads_do_not_grow() {
    assert_flat(|| {
        let (emitter, value) = (Emitter::new(), Observable::new(0_u64));
        let unread = (emitter.latest_events(8), value.changes());
        async move || {
            let _kept = &unread;
            emitter.emit(0_u64);
            value.set(1);
            yield_now().await;
        }
    });
}

#[test]
fn cancelled_frame_and_idle_requests_keep_no_memory() {
    assert_flat(|| {
        async || {
            request_animation_frame(|_| {}).cancel();
            request_idle_callback(|_| {}).cancel();
            request_idle_callback_with_timeout(ms(9), |_| {}).cancel();
        }
    });
}

#[test]
fn a_stream_gives_back_the_memory_of_a_burst() {
    let emitter = Emitter::new();
    let mut events = emitter.events();
    let kept = allocation_counter::measure(|| {
        (0..ROUNDS).for_each(|n| emitter.emit(n));
        (0..ROUNDS).for_each(|n| assert_eq!(block_on(events.recv()), Some(n)));
    });
    assert!(kept.bytes_current < ROUNDS.into(), "{kept:?}");
}

#[test]
fn a_promise_whose_and_then_returns_the_next_round_does_not_grow() {
    fn round() -> Promise<()> {
        let step = Promise::spawn(async {
            yield_now().await;
            Ok(())
        });
        step.and_then(|()| round())
    }

    for keeps_the_first in [false, true] {
        assert_flat(move || {
            let first = Some(round()).filter(|_| keeps_the_first);
            async move || {
                let _kept = &first;
                yield_now().await;
            }
        });
    }
}
