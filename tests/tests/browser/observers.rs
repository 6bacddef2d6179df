//! Observers and observable values deliver in batches.

use std::cell::OnceCell;
use std::rc::Rc;

use microtick::{Observable, Observer, queue_microtask, yield_microtask, yield_now};
use microtick_tests::{Log, OnDrop, assert_panics_here};

use crate::{at, quietly, reports_of};

fn logging_observer() -> (Observer<u32>, Log<Vec<u32>>) {
    let batches = Log::new();
    let log = batches.clone();
    (Observer::new(move |batch| log.push(batch)), batches)
}

fn watch(value: &Observable<u32>, name: char, log: &Log<(char, u32)>) -> microtick::ListenerId {
    let log = log.clone();
    value.watch(move |n| log.push((name, *n)))
}

#[test]
fn a_batch_has_what_gathered_before_the_first_record_s_microtask() {
    quietly(async || {
        let (observer, batches) = logging_observer();
        let (early, late) = (observer.clone(), observer.clone());
        queue_microtask(move || early.record(2));
        observer.record(1);
        queue_microtask(move || late.record(3));
        drop(observer);
        yield_now().await;
        assert_eq!(batches.take(), [vec![1, 2], vec![3]]);
    });
}

#[test]
fn records_that_are_taken_are_not_delivered() {
    quietly(async || {
        let (observer, batches) = logging_observer();
        observer.record(1);
        assert_eq!(observer.take_records(), [1]);
        yield_now().await;
        observer.record(2);
        assert_eq!(observer.take_records(), [2]);
        observer.record(3);
        yield_microtask().await;
        assert_eq!(batches.take(), [[3]]);
    });
}

#[test]
fn disconnecting_drops_the_callback_and_every_record() {
    quietly(async || {
        let log = Log::new();
        let guard = OnDrop::new(log.pusher("dropped"));
        let observer = Observer::new(move |_| panic!("called with {:p}", &guard));
        observer.record(1);
        observer.disconnect();
        assert_eq!(log.take(), ["dropped"]);
        observer.record(2);
        assert_eq!(observer.take_records(), [0; 0]);
    });
}

#[test]
fn a_callback_may_record_and_disconnect() {
    quietly(async || {
        let (log, slot) = (Log::new(), Rc::new(OnceCell::<Observer<u32>>::new()));
        let (batches, itself) = (log.clone(), slot.clone());
        let observer = Observer::new(move |batch: Vec<u32>| {
            let observer = itself.get().unwrap();
            observer.record(batch[0] + 1);
            if batch[0] == 3 {
                observer.disconnect();
            }
            batches.push(batch);
        });
        slot.get_or_init(|| observer).record(1);
        yield_now().await;
        assert_eq!(log.take(), [[1], [2], [3]]);
        assert_eq!(Rc::strong_count(&slot), 1);
    });
}

#[test]
fn an_observer_survives_its_callback_s_panic() {
    let line = line!() + 2;
    let reports = reports_of(async || {
        let observer = Observer::new(|_| panic!("observer"));
        observer.record(());
        yield_now().await;
        observer.record(());
    });
    assert_eq!(reports, [at("panic", line), at("panic", line)]);
}

#[test]
fn a_thousand_changes_give_each_watcher_one_call() {
    quietly(async || {
        let (value, log) = (Observable::new(0), Log::new());
        watch(&value, 'a', &log);
        watch(&value, 'b', &log);
        for _ in 0..500 {
            value.set(value.get() + 1);
            value.update(|n| *n += 1);
        }
        assert_eq!((value.get(), log.take()), (1000, vec![]));
        yield_now().await;
        assert_eq!(log.take(), [('a', 1000), ('b', 1000)]);
    });
}

#[test]
fn a_watcher_hears_only_of_changes_while_it_watches() {
    quietly(async || {
        let (value, log) = (Observable::new(0), Log::new());
        let gone = watch(&value, 'a', &log);
        value.set(1);
        value.unwatch(gone);
        watch(&value, 'b', &log);
        yield_now().await;
        value.set(2);
        drop(value);
        yield_now().await;
        assert_eq!(log.take(), [('b', 2)]);
    });
}

#[test]
fn a_watcher_may_change_the_value_and_nobody_sees_a_stale_one() {
    quietly(async || {
        let (value, log) = (Observable::new(0), Log::new());
        watch(&value, 'a', &log);
        let same = value.clone();
        let clamp = value.watch(move |n| {
            if *n > 10 {
                same.update(|n| *n = 10);
                assert_eq!(*n, 99);
            }
        });
        watch(&value, 'b', &log);
        value.set(99);
        yield_now().await;
        assert_eq!(log.take(), [('a', 99), ('b', 10), ('a', 10)]);
        value.unwatch(clamp);
    });
}

#[test]
fn a_watcher_s_panic_stops_no_other() {
    let line = line!() + 3;
    let reports = reports_of(async || {
        let (value, log) = (Observable::new(0), Log::new());
        value.watch(|_| panic!("watcher"));
        watch(&value, 'b', &log);
        value.set(1);
        yield_now().await;
        assert_eq!(log.take(), [('b', 1)]);
    });
    assert_eq!(reports, [at("panic", line)]);
}

#[test]
fn a_value_is_free_inside_with_and_its_destructor_but_not_inside_update() {
    let value = Observable::new(1);
    value.with(|old| value.set(old + 1));
    assert_panics_here(&["its own `update`"], || value.update(|_| value.get()));
    assert_panics_here(&["`&mut`"], || value.update(|_| value.set(0)));
    assert_eq!(value.get(), 2);

    let (slot, log) = (Observable::new(None), Log::new());
    let (same, seen) = (slot.clone(), log.clone());
    let read: Box<dyn FnOnce()> = Box::new(move || seen.push(same.with(Option::is_none)));
    slot.set(Some(OnDrop::new(read)));
    slot.set(None);
    assert_eq!(log.take(), [true]);
}
