//! Events and changes as streams.

use futures::StreamExt;
use microtick::time::{set_timeout, timeout};
use microtick::{Emitter, Observable, spawn, yield_now};
use microtick_tests::{assert_panics_here, ms};

use crate::quietly;

#[test]
fn each_stream_gets_every_event_since_it_was_made_and_ends_with_the_emitter() {
    quietly(async || {
        let emitter = Emitter::new();
        let early = spawn(emitter.events().collect::<Vec<_>>());
        emitter.emit(1);
        let late = emitter.events();
        emitter.post(2);
        set_timeout(ms(1), move || emitter.emit(3));
        assert_eq!(early.await.unwrap(), [1, 2, 3]);
        assert_eq!(late.collect::<Vec<_>>().await, [2, 3]);
    });
}

#[test]
fn a_bounded_stream_keeps_the_latest() {
    quietly(async || {
        let emitter = Emitter::new();
        assert_panics_here(&["at least 1"], || emitter.latest_events(0));
        let events = emitter.latest_events(2);
        (1..=5).for_each(|n| emitter.emit(n));
        emitter.clear();
        assert_eq!(events.collect::<Vec<_>>().await, [4, 5]);
    });
}

#[test]
fn a_cancelled_recv_loses_nothing_and_a_dropped_stream_stops_listening() {
    quietly(async || {
        let emitter = Emitter::new();
        let mut events = emitter.events();
        assert!(timeout(ms(1), events.recv()).await.is_err());
        emitter.emit(1);
        assert_eq!(events.recv().await, Some(1));
        drop(events);
        assert_eq!(emitter.listener_count(), 0);
    });
}

#[test]
fn select_sees_the_end_of_a_stream_once() {
    quietly(async || {
        let emitter = Emitter::new();
        let (mut events, mut seen) = (emitter.events(), Vec::new());
        emitter.emit(1);
        drop(emitter);
        loop {
            futures::select_biased! {
                event = events.next() => seen.push(event),
                complete => break,
            }
        }
        assert_eq!(seen, [Some(1), None]);
    });
}

#[test]
fn changes_gives_the_latest_value_and_ends_with_the_observable() {
    quietly(async || {
        let value = Observable::new(0);
        let mut changes = value.changes();
        for n in 1..=3 {
            value.set(n);
            yield_now().await;
        }
        assert_eq!(changes.recv().await, Some(3));
        value.set(4);
        drop(value);
        assert_eq!(changes.collect::<Vec<_>>().await, [4]);
    });
}

#[test]
fn a_destructor_that_a_listener_owns_can_wait_for_another_emitter_to_end() {
    for is_dropped_inside in [false, true] {
        microtick_tests::watchdog(move || {
            let (outer, inner, log) = (
                Emitter::<()>::new(),
                Emitter::<()>::new(),
                microtick_tests::Log::new(),
            );
            let (mut events, ended) = (inner.events(), log.clone());
            let owned = microtick_tests::OnDrop::new(move || {
                let inner = is_dropped_inside.then_some(inner);
                ended.push(microtick::block_on(async {
                    drop(inner);
                    events.recv().await
                }));
            });
            outer.on(move |()| _ = &owned);
            drop(outer);
            assert_eq!(log.take(), [None]);
        });
    }
}
