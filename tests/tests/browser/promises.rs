//! What promises settle with, and which rejections are reported. The corpus checks their order.

use std::rc::Rc;

use microtick::time::{set_timeout, sleep, timeout};
use microtick::{next_tick, queue_microtask, yield_microtask, yield_now};
use microtick_tests::{Log, ms};

use crate::{Promise, at, quietly, reports_of};

fn after(delay: u64, outcome: Result<u32, &'static str>) -> Promise {
    Promise::spawn(async move {
        sleep(ms(delay)).await;
        outcome
    })
}

#[test]
fn values_and_errors_take_their_own_handlers() {
    quietly(async || {
        let (good, bad) = (Promise::resolved(1), Promise::<u32>::rejected("no"));
        assert_eq!(bad.then(|n| n + 1).await, Err("no"));
        assert_eq!(good.then(|n| n + 1).await, Ok(2));
        assert_eq!(good.catch(|_| 9).await, Ok(1));
        assert_eq!(bad.catch(|error| error.len() as u32).await, Ok(2));
        assert_eq!(good.and_then(|n| after(5, Ok(n + 2))).await, Ok(3));
        assert_eq!(good.and_then(|_| after(5, Err("late"))).await, Err("late"));
        assert_eq!(bad.and_then(Promise::resolved).await, Err("no"));
        assert_eq!(good.finally(|| {}).await, Ok(1));
        assert_eq!(bad.finally(|| {}).await, Err("no"));
        let swap = |outcome: Result<_, _>| outcome.map_or_else(Ok, Err);
        assert_eq!(good.transform(swap).await, Err(1));
    });
}

#[test]
fn the_first_to_settle_wins() {
    quietly(async || {
        let (promise, resolver) = Promise::with_resolvers();
        resolver.clone().resolve(1);
        resolver.resolve(2);
        resolver.reject("too late");
        assert_eq!(promise.await, Ok(1));
    });
}

#[test]
fn combinators_keep_the_order_given_or_take_the_first_to_come() {
    quietly(async || {
        let values = || [after(9, Ok(1)), after(3, Ok(2))];
        let errors = || [after(9, Err("a")), after(3, Err("b"))];
        let mixed = || [after(9, Ok(1)), after(3, Err("b"))];
        assert_eq!(Promise::all(values()).await, Ok(vec![1, 2]));
        assert_eq!(Promise::all(errors()).await, Err("b"));
        assert_eq!(Promise::race(values()).await, Ok(2));
        assert_eq!(Promise::race(mixed()).await, Err("b"));
        assert_eq!(Promise::any(mixed()).await, Ok(1));
        assert_eq!(Promise::any(errors()).await, Err(vec!["a", "b"]));
        let outcomes = Promise::all_settled(mixed()).await;
        assert_eq!(outcomes, Ok(vec![Ok(1), Err("b")]));
        let one = after(1, Ok(7));
        assert_eq!(Promise::all([one.clone(), one]).await, Ok(vec![7, 7]));
    });
}

#[test]
fn combinators_of_nothing_are_settled_already_but_for_race() {
    let line = line!() + 9;
    let reports = reports_of(async || {
        let log = Log::new();
        let note = |name| log.pusher(name);
        Promise::<u32>::all([]).finally(note("all"));
        (Promise::<u32>::any([]).finally(note("any"))).catch(|errors| errors.len() as u32);
        Promise::<u32>::all_settled([]).finally(note("all_settled"));
        yield_microtask().await;
        assert_eq!(log.take(), ["all", "any", "all_settled"]);
        assert!(timeout(ms(1), Promise::<u32>::race([])).await.is_err());
    });
    assert_eq!(reports, [at("abandoned", line)]);
}

#[test]
fn a_handler_may_add_handlers_to_its_own_promise_and_settle_it_again() {
    quietly(async || {
        let (log, (promise, resolver)) = (Log::new(), Promise::with_resolvers());
        let (same, again, inner) = (promise.clone(), resolver.clone(), log.clone());
        promise.then(move |_| {
            again.resolve(2);
            same.then(move |n| inner.push(("inner", n)));
        });
        let second = log.clone();
        promise.then(move |n| second.push(("second", n)));
        resolver.resolve(1);
        assert_eq!(log.take(), []);
        yield_now().await;
        assert_eq!(log.take(), [("second", 1), ("inner", 1)]);
    });
}

#[test]
fn a_value_goes_down_a_chain_without_a_clone() {
    struct Precious;
    impl Clone for Precious {
        fn clone(&self) -> Self {
            panic!("cloned");
        }
    }
    quietly(async || {
        let end = (Promise::spawn(async { Ok(Precious) }).then(|value| value)).finally(|| {});
        assert!(end.await.is_ok());
    });
}

#[test]
fn a_spawned_promise_runs_though_it_is_dropped() {
    quietly(async || {
        let (log, held) = (Log::new(), Rc::new(()));
        let (note, value) = (log.pusher("ran"), held.clone());
        drop(Promise::spawn(async {
            note();
            Ok(value)
        }));
        yield_now().await;
        assert_eq!((log.take(), Rc::strong_count(&held)), (vec!["ran"], 1));
    });
}

#[test]
fn an_unobserved_rejection_is_reported_once_at_the_end_of_its_chain() {
    let line = line!() + 3;
    let reports = reports_of(async || {
        let middle = Promise::<u32>::rejected("no").then(|n| n);
        let end = middle.finally(|| {});
        yield_now().await;
        assert_eq!(end.await, Err("no"));
    });
    assert_eq!(reports, [at("unobserved", line)]);
}

#[test]
fn a_rejection_can_be_observed_until_its_checkpoint_ends() {
    quietly(async || {
        let promise = Promise::rejected("no");
        queue_microtask(|| next_tick(|| queue_microtask(move || _ = promise.catch(|_| 0))));
    });
}

#[test]
fn a_combinator_observes_its_losers() {
    quietly(async || {
        let (slow, resolver) = Promise::with_resolvers();
        assert_eq!(Promise::race([slow, after(1, Ok(1))]).await, Ok(1));
        resolver.reject("late");
    });
}

#[test]
fn an_await_that_was_cancelled_observes_nothing() {
    let line = line!() + 2;
    let reports = reports_of(async || {
        let (promise, resolver) = Promise::<u32>::with_resolvers();
        set_timeout(ms(2), move || resolver.reject("late"));
        assert!(timeout(ms(1), promise).await.is_err());
        sleep(ms(5)).await;
    });
    assert_eq!(reports, [at("unobserved", line)]);
}

#[test]
fn peeking_gives_a_settled_outcome_at_once_and_observes_a_rejection() {
    quietly(async || {
        let (promise, resolver) = Promise::with_resolvers();
        assert_eq!(promise.peek(), None);
        resolver.resolve(7);
        assert_eq!(promise.peek(), Some(&Ok(7)));
        assert_eq!(Promise::<u32>::rejected("no").peek(), Some(&Err("no")));
    });
}

#[test]
fn handlers_share_an_error_that_cannot_be_cloned() {
    quietly(async || {
        let (promise, resolver) = microtick::Promise::<(), _>::with_resolvers();
        resolver.reject_shared(std::io::Error::other("refused"));
        let (first, second) = (promise.clone().await, promise.await);
        let (first, second) = (first.unwrap_err(), second.unwrap_err());
        assert!(std::sync::Arc::ptr_eq(&first, &second));
        assert_eq!(
            Box::<dyn std::error::Error>::from(first).to_string(),
            "refused"
        );
    });
}

#[test]
fn rounds_that_nobody_can_reach_still_take_their_microtasks() {
    fn rounds(left: u32, kept: Option<Log<Promise>>) -> Promise {
        let kept_later = kept.clone();
        let step = Promise::spawn(async {
            microtick::yield_now().await;
            Ok(0)
        });
        let promise = step.and_then(move |_| match left {
            0 => Promise::resolved(7),
            _ => rounds(left - 1, kept_later),
        });
        kept.inspect(|kept| kept.push(promise.clone()));
        promise
    }

    quietly(async || {
        let mut counts = Vec::new();
        for kept in [None, Some(Log::new())] {
            let recorder = microtick::inspect::Recorder::start();
            assert_eq!(rounds(10, kept).await, Ok(7));
            counts.push(recorder.finish().runs().len());
        }
        assert_eq!(counts[0], counts[1]);
    });
}
