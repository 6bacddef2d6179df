//! Adding, removing and calling an emitter's listeners, also during a delivery.

use std::cell::Cell;
use std::rc::Rc;

use microtick::inspect::{Cause, Kind, Recorder};
use microtick::time::{advance, set_timeout};
use microtick::{
    Diagnostic, Emitter, EventLoop, ListenerId, Origin, Priority, block_on, post_task,
    queue_microtask, set_immediate, yield_now,
};
use microtick_tests::{Log, OnDrop, ms, panic_message, reporting_loop, virtual_loop, watchdog};

use crate::{at, log_of, quietly, reports_of};

type Calls = Log<(char, u32)>;

fn listen(emitter: &Emitter<u32>, name: char, log: &Calls) -> ListenerId {
    let log = log.clone();
    emitter.on(move |n| log.push((name, *n)))
}

/// Checks that an emit and a post of 1 and then 2 both make the `expected` calls.
fn check_both_ways(set_up: fn(&Emitter<u32>, &Calls), expected: &[(char, u32)]) {
    for send in [Emitter::emit, Emitter::post] {
        let calls = log_of(move |log| {
            let emitter = Emitter::new();
            set_up(&emitter, log);
            send(&emitter, 1);
            send(&emitter, 2);
            set_immediate(move || emitter.clear());
        });
        assert_eq!(calls, expected);
    }
}

#[test]
fn a_listener_added_during_a_delivery_gets_only_later_events() {
    let set_up = |emitter: &Emitter<u32>, log: &Calls| {
        let (same, inner) = (emitter.clone(), log.clone());
        emitter.once(move |_| _ = listen(&same, 'b', &inner));
        listen(emitter, 'a', log);
    };
    check_both_ways(set_up, &[('a', 1), ('a', 2), ('b', 2)]);
}

#[test]
fn a_listener_may_remove_itself_and_those_after_it() {
    let set_up = |emitter: &Emitter<u32>, log: &Calls| {
        let doomed = Rc::new(Cell::new(Vec::new()));
        let (same, ids, inner) = (emitter.clone(), doomed.clone(), log.clone());
        let itself = emitter.on(move |n| {
            ids.take().into_iter().for_each(|id| same.off(id));
            inner.push(('a', *n));
        });
        doomed.set(vec![itself, listen(emitter, 'b', log)]);
        listen(emitter, 'c', log);
    };
    check_both_ways(set_up, &[('a', 1), ('c', 1), ('c', 2)]);
}

#[test]
fn a_listener_may_clear_the_emitter() {
    let set_up = |emitter: &Emitter<u32>, log: &Calls| {
        listen(emitter, 'a', log);
        let same = emitter.clone();
        emitter.on(move |_| same.clear());
        listen(emitter, 'b', log);
    };
    check_both_ways(set_up, &[('a', 1)]);
}

#[test]
fn a_nested_emit_reaches_the_running_listener_but_not_a_spent_once() {
    let (emitter, log) = (Emitter::new(), Log::new());
    let (same, inner) = (emitter.clone(), log.clone());
    emitter.once(move |n| {
        inner.push(('a', *n));
        same.emit(2);
    });
    let (same, inner) = (emitter.clone(), log.clone());
    let id = emitter.on(move |n| {
        inner.push(('b', *n));
        if *n == 2 {
            same.emit(3);
        }
    });
    emitter.emit(1);
    emitter.off(id);
    assert_eq!(log.take(), [('a', 1), ('b', 2), ('b', 3), ('b', 1)]);
    assert_eq!(emitter.listener_count(), 0);
}

#[test]
fn a_stale_or_foreign_id_removes_nothing() {
    let (one, other, log) = (Emitter::new(), Emitter::new(), Log::new());
    let stale = listen(&one, 'a', &log);
    listen(&other, 'b', &log);
    one.off(stale);
    listen(&one, 'c', &log);
    for emitter in [one, other] {
        emitter.off(stale);
        emitter.emit(1);
    }
    assert_eq!(log.take(), [('c', 1), ('b', 1)]);
}

#[test]
fn a_listener_s_destructor_may_use_the_emitter() {
    let (emitter, log) = (Emitter::new(), Log::new());
    let same = emitter.clone();
    let guard = OnDrop::new(move || same.emit(1));
    let id = emitter.once(move |_| drop(guard));
    listen(&emitter, 'a', &log);
    emitter.off(id);
    assert_eq!(log.take(), [('a', 1)]);
}

#[test]
fn a_post_takes_its_place_among_macrotasks_and_lets_none_in() {
    let order = log_of(|log: &Log<&str>| {
        let (emitter, inner) = (Emitter::new(), log.clone());
        set_timeout(ms(0), log.pusher("earlier"));
        emitter.post(());
        set_immediate(log.pusher("later"));
        emitter.on(move |()| {
            post_task(Priority::UserBlocking, inner.pusher("urgent"));
            queue_microtask(inner.pusher("microtask"));
        });
        let second = log.pusher("second");
        emitter.once(|()| second());
    });
    assert_eq!(order, ["earlier", "microtask", "second", "urgent", "later"]);
}

#[test]
fn a_microtask_between_listeners_may_remove_the_next() {
    quietly(async || {
        let (emitter, log) = (Emitter::new(), Log::new());
        let mut events = emitter.events();
        let doomed = listen(&emitter, 'a', &log);
        listen(&emitter, 'b', &log);
        emitter.post(1);
        events.recv().await;
        emitter.off(doomed);
        yield_now().await;
        assert_eq!(log.take(), [('b', 1)]);
    });
}

#[test]
fn a_listener_s_panic_is_reported_and_stops_no_other() {
    let line = line!() + 3;
    let reports = reports_of(async || {
        let (emitter, log) = (Emitter::new(), Log::new());
        emitter.on(|_| panic!("listener"));
        listen(&emitter, 'b', &log);
        emitter.emit(1);
        emitter.post(2);
        yield_now().await;
        assert_eq!(log.take(), [('b', 1), ('b', 2)]);
    });
    assert_eq!(reports, [at("panic", line), at("panic", line)]);
}

#[test]
fn a_post_that_a_propagating_panic_cuts_short_goes_on_in_the_next_run() {
    watchdog(|| {
        let (_event_loop, emitter, log) = (virtual_loop(), Emitter::new(), Log::new());
        listen(&emitter, 'a', &log);
        emitter.on(|_| panic!("listener"));
        listen(&emitter, 'b', &log);
        emitter.post(1);
        assert_eq!(panic_message(|| block_on(yield_now())), "listener");
        assert_eq!(log.take(), [('a', 1)]);
        block_on(yield_now());
        assert_eq!(log.take(), [('b', 1)]);
    });
}

#[test]
fn to_the_loop_s_instruments_each_listener_of_a_post_is_a_turn() {
    watchdog(|| {
        let builder = EventLoop::builder().virtual_time().long_turn(ms(5));
        let ((event_loop, reports), recorder) = (reporting_loop(builder), Recorder::start());
        let emitter = Emitter::new();
        emitter.on(|()| queue_microtask(|| advance(ms(1))));
        emitter.on(|()| advance(ms(9)));
        let slow_line = line!() - 1;
        emitter.post(());
        event_loop.run();

        let recording = recorder.finish();
        let runs = recording.runs();
        let seen = Vec::from_iter(runs.iter().map(|run| (run.kind(), run.turn(), run.ran())));
        let expected = [
            (Kind::Immediate, Some(1), ms(0)),
            (Kind::Microtask, Some(1), ms(1)),
            (Kind::Immediate, Some(2), ms(9)),
        ];
        assert_eq!(seen, expected);
        assert_eq!(runs[2].cause(), Cause::Run(runs[0].id()));
        let [Diagnostic::LongTurn { culprit, .. }] = &reports.take()[..] else {
            panic!("expected one long turn");
        };
        assert!(matches!(culprit, Origin::Callback(at) if at.line() == slow_line));
    });
}
