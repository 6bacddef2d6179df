//! Promises that wait for themselves.

use std::cell::OnceCell;
use std::rc::Rc;

use microtick::yield_now;
use microtick_tests::{Log, OnDrop};

use crate::{Promise, at, quietly, reports_of};

const LINE: u32 = line!() + 5;
/// A promise that adopts the one which is put in the cell, in the next checkpoint.
fn adopter() -> (Promise, Rc<OnceCell<Promise>>) {
    let cell = Rc::new(OnceCell::<Promise>::new());
    let next = cell.clone();
    let promise = Promise::resolved(0).and_then(move |_| next.get().unwrap().clone());
    (promise, cell)
}

#[test]
fn a_ring_of_any_length_is_reported_once_and_its_handlers_are_dropped() {
    for (adoptions, thens) in [(1, 0), (2, 0), (3, 1), (1, 20_000), (20_000, 0)] {
        let reports = reports_of(async move || {
            let log = Log::new();
            let ring = Vec::from_iter((0..adoptions).map(|_| adopter()));
            for (place, (_, cell)) in ring.iter().enumerate() {
                let next = ring[(place + 1) % adoptions].0.clone();
                cell.set((0..thens).fold(next, |p, _| p.then(|n| n)))
                    .unwrap();
            }
            let guard = OnDrop::new(log.pusher("dropped"));
            ring[0].0.finally(|| drop(guard));
            yield_now().await;
            assert_eq!(log.take(), ["dropped"]);
        });
        assert_eq!(reports, [at("cycle", LINE)]);
    }
}

#[test]
fn a_cycle_through_a_combinator_is_reported_and_another_input_can_still_end_it() {
    let reports = reports_of(async || {
        let ((promise, cell), (other, resolver)) = (adopter(), Promise::with_resolvers());
        cell.set(Promise::race([promise.clone(), other])).unwrap();
        yield_now().await;
        resolver.resolve(7);
        assert_eq!(promise.await, Ok(7));
    });
    assert_eq!(reports, [at("cycle", LINE)]);
}

#[test]
fn a_long_queue_that_is_adopted_at_every_link_is_no_cycle_and_is_not_walked() {
    // Walking it each time would be 5,000 million steps, and the watchdog would end the test.
    quietly(async || {
        let (mut tail, resolver) = Promise::<u32>::with_resolvers();
        let mut last = tail.clone();
        for _ in 0..100_000 {
            tail = tail.and_then(|n| Promise::resolved(n).then(|n| n + 1));
            let (promise, cell) = adopter();
            cell.set(tail.clone()).unwrap();
            last = promise.then(|n| n);
        }
        yield_now().await;
        resolver.resolve(0);
        assert_eq!(last.await, Ok(100_000));
    });
}
