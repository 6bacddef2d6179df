//! Awaiting promises inside other crates' combinators and executors.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::{Poll, Waker};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use microtick::time::{set_timeout, timeout};
use microtick::{Priority, spawn, with_priority, yield_microtask, yield_now};
use microtick_tests::{Log, ms, panic_message, poll_with, waker_fn};

use crate::{Promise, quietly};

fn at_time(time: u32) -> Promise {
    let (promise, resolver) = Promise::with_resolvers();
    set_timeout(ms(time.into()), move || resolver.resolve(time));
    promise
}

#[test]
fn futures_unordered_gives_promises_as_they_settle() {
    quietly(async || {
        let promises = [at_time(3), Promise::resolved(0), at_time(1), at_time(2)];
        let unordered = FuturesUnordered::from_iter(promises.map(IntoFuture::into_future));
        assert_eq!(unordered.collect::<Vec<_>>().await, [0, 1, 2, 3].map(Ok));
    });
}

#[test]
fn select_takes_each_promise_once() {
    quietly(async || {
        let (mut slow, mut fast) = (at_time(2).into_future(), at_time(1).into_future());
        let mut outcomes = Vec::new();
        loop {
            futures::select_biased! {
                outcome = slow => outcomes.push(outcome),
                outcome = fast => outcomes.push(outcome),
                complete => break,
            }
        }
        assert_eq!(outcomes, [Ok(1), Ok(2)]);
        assert!(panic_message(|| poll_with(Waker::noop(), &mut slow)).contains("await a clone"));
    });
}

#[test]
fn a_settled_promise_beats_a_zero_timeout_and_obeys_with_priority() {
    quietly(async || {
        assert_eq!(timeout(ms(0), Promise::resolved(1)).await, Ok(Ok(1)));
        let slowed = with_priority(Priority::Background, at_time(4));
        assert_eq!(slowed.await, Ok(4));
    });
}

#[test]
fn only_the_latest_waker_is_woken() {
    let (promise, resolver) = Promise::with_resolvers();
    let (mut future, wakes) = (promise.into_future(), Arc::new(AtomicU32::new(0)));
    for weight in [1, 10] {
        let wakes = wakes.clone();
        let waker = waker_fn(move || _ = wakes.fetch_add(weight, Relaxed));
        assert!(poll_with(&waker, &mut future).is_pending());
    }
    resolver.resolve(1);
    assert_eq!(wakes.load(Relaxed), 10);
    assert_eq!(poll_with(Waker::noop(), &mut future), Poll::Ready(Ok(1)));
}

#[test]
fn awaits_that_are_cancelled_leave_the_rest_in_order() {
    quietly(async || {
        let (log, (promise, resolver)) = (Log::new(), Promise::with_resolvers());
        let waiter = |n| {
            let (promise, note) = (promise.clone(), log.pusher(n));
            spawn(async move { promise.await.map(|()| note()) })
        };
        let tasks = Vec::from_iter((0..100).map(waiter));
        yield_microtask().await;
        for (_, task) in tasks.iter().enumerate().filter(|(n, _)| n % 10 != 0) {
            task.abort();
        }
        promise.finally(log.pusher(100));
        yield_now().await;
        resolver.resolve(());
        yield_now().await;
        assert_eq!(log.take(), Vec::from_iter((0..=100).step_by(10)));
    });
}
