//! Promises that can no longer settle, and handlers that panic.

use futures::future::{self, Either};
use microtick::time::{set_timeout, sleep, timeout};
use microtick::{block_on, spawn, yield_microtask, yield_now};
use microtick_tests::{Log, OnDrop, ms, panic_message, virtual_loop, watchdog};

use crate::{Promise, at, quietly, reports_of};

#[test]
fn awaits_of_an_abandoned_promise_stay_pending_and_are_reported_once() {
    let line = line!() + 2;
    let reports = reports_of(async || {
        let (promise, resolver) = Promise::<u32>::with_resolvers();
        let other = spawn(promise.clone());
        set_timeout(ms(1), move || drop(resolver));
        assert!(timeout(ms(5), promise.clone()).await.is_err());
        assert!(timeout(ms(5), promise).await.is_err());
        assert!(!other.is_finished());
    });
    assert_eq!(reports, [at("abandoned", line)]);
}

#[test]
fn abandonment_drops_the_handlers_and_reaches_derived_promises() {
    let line = line!() + 5;
    let reports = reports_of(async || {
        let (log, (promise, resolver)) = (Log::new(), Promise::<u32>::with_resolvers());
        let (guard, call) = (OnDrop::new(log.pusher("dropped")), log.pusher("called"));
        let middle = promise.finally(move || drop((call(), guard)));
        let end = Promise::all([middle]);
        let spare = resolver.clone();
        drop(resolver);
        assert_eq!(log.take(), [""; 0]);
        drop(spare);
        assert_eq!(log.take(), ["dropped"]);
        assert!(timeout(ms(1), end).await.is_err());
    });
    assert_eq!(reports, [at("abandoned", line)]);
}

#[test]
fn an_abandoned_promise_that_hangs_nobody_is_not_reported() {
    quietly(async || {
        let abandoned = Promise::<u32>::with_resolvers().0;
        abandoned.then(|n| n);
        let race = Promise::race([abandoned.clone(), Promise::resolved(1)]);
        assert_eq!(race.await, Ok(1));
        let select = future::select(abandoned.into_future(), yield_microtask());
        assert!(matches!(select.await, Either::Right(_)));
    });
}

#[test]
fn the_end_of_the_loop_is_not_reported_as_abandonment() {
    quietly(async || {
        let never = || Promise::<u32>::spawn(future::pending());
        let (earlier, (later, resolver)) = (never(), Promise::<u32>::with_resolvers());
        spawn(earlier);
        spawn(later);
        spawn(async move { drop((sleep(ms(9)).await, resolver)) });
        yield_now().await;
    });
}

#[test]
fn a_handler_that_panics_abandons_its_promise_and_stops_no_other() {
    let line = line!() + 3;
    let reports = reports_of(async || {
        let promise = Promise::resolved(1);
        let broken: Promise = promise.then(|_| panic!("handler"));
        assert_eq!(promise.then(|n| n + 1).await, Ok(2));
        assert!(timeout(ms(1), broken).await.is_err());
    });
    assert_eq!(reports, [at("panic", line), at("abandoned", line)]);
}

#[test]
fn a_spawned_future_that_panics_abandons_its_promise() {
    let line = line!() + 2;
    let reports = reports_of(async || {
        let broken: Promise = Promise::spawn(async { panic!("future") });
        assert!(timeout(ms(1), broken).await.is_err());
    });
    assert_eq!(reports, [at("panic", line), at("abandoned", line)]);
}

#[test]
fn a_destructor_that_panics_while_another_panic_abandons_its_promise_is_reported() {
    let line = line!() + 3;
    let reports = reports_of(async || {
        let (bomb, log) = (OnDrop::new(|| panic!("destructor")), Log::new());
        let broken: Promise = Promise::resolved(1).then(|_| panic!("handler"));
        broken.then(move |_| drop(bomb));
        let guard = OnDrop::new(log.pusher("dropped"));
        broken.then(move |_| drop(guard));
        yield_now().await;
        assert_eq!(log.take(), ["dropped"]);
    });
    assert_eq!(reports, [at("panic", line + 1), at("panic", line)]);
}

#[test]
fn a_handler_s_panic_can_propagate() {
    watchdog(|| {
        let _event_loop = virtual_loop();
        let broken: Promise = Promise::resolved(1).then(|_| panic!("handler"));
        assert_eq!(panic_message(|| block_on(broken)), "handler");
    });
}
