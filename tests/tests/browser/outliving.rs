//! Promises, observers and emitters before their loop, during its teardown and after it.

use std::cell::RefCell;
use std::marker::PhantomPinned;
use std::thread;

use microtick::time::{set_timeout, timeout};
use microtick::{
    Emitter, EventLoop, Observable, Observer, block_on, idle, next_frame, request_animation_frame,
    request_idle_callback, request_idle_callback_with_timeout, request_render, spawn, yield_now,
};
use microtick_tests::{Log, OnDrop, assert_panics_here, ms, virtual_loop, watchdog};

use crate::{Promise, patient_loop};

#[test]
fn a_call_that_needs_a_loop_says_so_and_loses_nothing() {
    const NEEDS: &[&str] = &["needs an event loop", "block_on"];
    let (settled, (pending, resolver)) = (Promise::resolved(1), Promise::with_resolvers());
    let (observer, value) = (Observer::new(drop), Observable::new(0));
    let doubled = pending.then(|n: u32| n * 2);
    value.watch(|_| {});
    assert_panics_here(NEEDS, || settled.then(|n| n));
    assert_panics_here(NEEDS, || Promise::all([settled.clone()]));
    assert_panics_here(NEEDS, || Promise::spawn(async { Ok(1) }));
    assert_panics_here(NEEDS, || resolver.resolve(1));
    assert_panics_here(NEEDS, || observer.record(()));
    assert_panics_here(NEEDS, || value.set(1));
    assert_panics_here(NEEDS, || Emitter::new().post(()));
    assert_panics_here(NEEDS, || request_animation_frame(|_| {}));
    assert_panics_here(NEEDS, || request_idle_callback(|_| {}));
    assert_panics_here(NEEDS, || request_idle_callback_with_timeout(ms(1), drop));
    assert_panics_here(NEEDS, || request_render());

    assert_eq!((value.get(), block_on(settled)), (0, Ok(1)));
    let _event_loop = virtual_loop();
    resolver.resolve(2);
    assert_eq!(block_on(timeout(ms(1), doubled)), Ok(Ok(4)));
}

#[test]
fn what_has_outlived_its_loop_is_harmless() {
    watchdog(|| {
        let (event_loop, log) = (virtual_loop(), Log::new());
        let (promise, resolver) = Promise::with_resolvers();
        let guard = OnDrop::new(log.pusher(0));
        promise.then(move |_| panic!("called with {:p}", &guard));
        let batches = log.clone();
        let observer = Observer::new(move |batch: Vec<u32>| batches.push(batch.iter().sum()));
        let value = Observable::new(0);
        let mut changes = value.changes();
        observer.record(1);
        value.set(1);
        drop(event_loop);

        resolver.reject("late");
        observer.record(10);
        value.set(2);
        assert_eq!(log.take(), [0]);
        block_on(async {
            observer.record(100);
            value.set(3);
            assert_eq!(promise.await, Err::<(), _>("late"));
            assert_eq!((log.take(), changes.recv().await), (vec![111], Some(3)));
        });
    });
}

#[test]
fn waits_move_on_to_the_next_loop() {
    watchdog(|| {
        let (promise, resolver) = Promise::with_resolvers();
        let mut waits = Box::pin(futures::future::join3(
            promise.then(|n: u32| n + 1).into_future(),
            next_frame(),
            idle(),
        ));
        block_on(async { assert!(futures::poll!(&mut waits).is_pending()) });
        let event_loop = virtual_loop();
        set_timeout(ms(1), move || resolver.resolve(1));
        assert_eq!(event_loop.block_on(waits).0, Ok(2));
    });
}

#[test]
fn destructors_may_use_everything_while_the_loop_is_dropped() {
    watchdog(|| {
        let ((event_loop, reports), log) = (patient_loop(), Log::new());
        let inner = log.clone();
        let busy = OnDrop::new(move || {
            let owner = || {
                let guard = OnDrop::new(inner.pusher(()));
                move || panic!("called with {:p}", &guard)
            };
            let [a, b, c, d, e] = [(); 5].map(|()| owner());
            Promise::<()>::rejected("no").finally(a);
            Observer::new(move |_| b()).record(());
            let emitter = Emitter::new();
            emitter.on(move |()| c());
            emitter.post(());
            request_animation_frame(move |_| d());
            request_idle_callback_with_timeout(ms(0), move |_| e());
        });
        let (promise, resolver) = Promise::<()>::with_resolvers();
        promise.then(move |()| drop(busy));
        spawn(async move { drop((std::future::pending::<()>().await, resolver)) });
        event_loop.block_on(yield_now());
        drop(event_loop);
        assert_eq!((log.take().len(), reports.take().len()), (5, 0));
    });
}

#[test]
fn promises_observers_and_emitters_can_be_left_in_thread_locals() {
    thread_local!(static LEFT: RefCell<Vec<Box<dyn std::any::Any>>> = RefCell::default());
    let (sender, dropped) = std::sync::mpsc::channel();
    let thread = thread::spawn(move || {
        let (promise, resolver) = Promise::<()>::with_resolvers();
        let (emitter, guard) = (
            Emitter::<()>::new(),
            OnDrop::new(move || _ = sender.send(())),
        );
        let stream = emitter.events();
        promise.then(move |()| drop((emitter, guard)));
        LEFT.with_borrow_mut(|left| {
            left.push(Box::new((EventLoop::new().unwrap(), resolver, stream)));
        });
    });
    thread.join().unwrap();
    assert_eq!(dropped.try_recv(), Ok(()));
}

static_assertions::assert_not_impl_any!(Promise: Send, Sync);
static_assertions::assert_not_impl_any!(microtick::ListenerId: Send, Sync);
static_assertions::assert_impl_all!(microtick::PromiseFuture<PhantomPinned, ()>: Unpin);
static_assertions::assert_impl_all!(microtick::Events<PhantomPinned>: Unpin);
