//! Long chains and wide fans, on a 2 MiB stack.

use std::rc::Rc;

use microtick::{Emitter, Observable, Observer, Resolver, yield_now};
use microtick_tests::{Log, in_child_process};

use crate::{Promise, quietly};

const MILLION: u32 = 1_000_000;
/// More links than the stack has room for, if each takes over 105 bytes of it.
const MANY: u32 = 20_000;

/// Adds a link to a chain, which passes the value on.
type Extend = fn(Promise) -> Promise;

const LINKS: [Extend; 9] = [
    |p| p.catch(|_| 0),
    |p| p.finally(|| {}),
    |p| p.and_then(Promise::resolved),
    |p| Promise::resolved(()).and_then(|()| p),
    |p| Promise::race([p]),
    |p| Promise::all([p]).then(|values| values[0]),
    |p| Promise::any([p]).transform(|outcome| outcome.map_err(|errors| errors[0])),
    |p| Promise::all_settled([p]).transform(|outcomes| outcomes?[0]),
    |p| {
        let (next, resolver) = Promise::with_resolvers();
        p.then(move |n| resolver.resolve(n));
        next
    },
];

fn chain(length: u32, extend: Extend) -> (Promise, Resolver<u32, &'static str>) {
    let (first, resolver) = Promise::with_resolvers();
    ((0..length).fold(first, |p, _| extend(p)), resolver)
}

/// Shows, by its count, whether the last handler of a chain still exists.
fn tail_of(end: &Promise) -> Rc<()> {
    let tail = Rc::new(());
    let held = tail.clone();
    end.then(move |_| drop(held));
    tail
}

#[test]
fn a_million_promises_settle() {
    in_child_process(|| {
        quietly(async || {
            let (end, resolver) = chain(MILLION, |p| p.then(|n| n + 1));
            resolver.resolve(0);
            assert_eq!(end.await, Ok(MILLION));
        });
    });
}

#[test]
fn a_million_promises_are_dropped_with_no_loop() {
    in_child_process(|| {
        let (end, resolver) = chain(MILLION, |p| p.then(|n| n + 1));
        let tail = tail_of(&end);
        drop((end, resolver));
        assert_eq!(Rc::strong_count(&tail), 1);
    });
}

#[test]
fn chains_of_every_kind_settle_and_are_dropped() {
    in_child_process(|| {
        quietly(async || {
            for extend in LINKS {
                let (end, resolver) = chain(MANY, extend);
                yield_now().await;
                resolver.resolve(7);
                assert_eq!(end.await, Ok(7));

                let (end, resolver) = chain(MANY, extend);
                let tail = tail_of(&end);
                yield_now().await;
                drop(resolver);
                assert_eq!(Rc::strong_count(&tail), 1);
            }
        });
    });
}

#[test]
fn a_chain_whose_first_handler_is_queued_goes_with_the_loop() {
    in_child_process(|| {
        let event_loop = microtick::EventLoop::new().unwrap();
        let (end, resolver) = chain(MANY, |p| p.then(|n| n));
        let tail = tail_of(&end);
        resolver.resolve(0);
        drop(event_loop);
        assert_eq!(Rc::strong_count(&tail), 1);
    });
}

#[test]
fn recursion_through_and_then_takes_no_stack() {
    fn count_down(n: u32) -> Promise {
        Promise::resolved(n).and_then(|n| match n {
            0 => Promise::rejected("lift-off"),
            n => count_down(n - 1),
        })
    }
    in_child_process(|| quietly(async || assert_eq!(count_down(MANY).await, Err("lift-off"))));
}

#[test]
fn one_promise_fans_out_and_back_in() {
    in_child_process(|| {
        quietly(async || {
            let (source, resolver) = Promise::with_resolvers();
            let fan = || (0..MANY).map(|n| source.then(move |()| n));
            let (all, any) = (Promise::all(fan()), Promise::any(fan()));
            // The first of each wins, and withdraws the handlers of all the rest.
            let race = Promise::race(fan());
            resolver.resolve(());
            assert_eq!(all.await, Ok(Vec::from_iter(0..MANY)));
            assert_eq!((any.await, race.await), (Ok(0), Ok(0)));
        });
    });
}

#[test]
fn chains_of_watchers_observers_and_listeners_take_no_stack() {
    in_child_process(|| {
        quietly(async || {
            let log = Log::new();
            let end = log.clone();
            let mut observer = Observer::new(move |records| end.push(records[0]));
            for _ in 0..MANY {
                observer = Observer::new(move |records| observer.record(records[0] + 1));
            }
            let mut value = Observable::new(0);
            value.watch(move |n| observer.record(*n));
            for _ in 0..MANY {
                let next = std::mem::take(&mut value);
                value.watch(move |n| next.set(n + 1));
            }
            let mut emitter = Emitter::new();
            emitter.on(move |n| value.set(*n));
            for _ in 0..MANY {
                let next = std::mem::take(&mut emitter);
                emitter.on(move |n| next.post(n + 1));
            }
            emitter.emit(0);
            microtick::idle().await;
            assert_eq!(log.take(), [3 * MANY]);
        });
    });
}
