//! Promises, events, frames and idle time inside a model.

use std::future::pending;

use microtick::time::timeout;
use microtick::{
    Emitter, Observable, Promise, block_on, idle, next_frame, spawn, spawn_blocking, yield_now,
};

use crate::{SECOND, assert_fails, outcomes};

#[test]
fn a_promise_carries_a_job_s_result_to_a_listener_and_a_watcher() {
    let seen = outcomes(|| {
        block_on(async {
            let (loaded, value) = (Emitter::new(), Observable::new(0));
            let mut changes = value.changes();
            loaded.on(|_| {});
            loaded.on(move |n| value.set(*n));
            let job = Promise::spawn(async { spawn_blocking(|| 21).await.map_err(drop) });
            job.then(move |n| loaded.post(n * 2));
            next_frame().await;
            idle().await;
            changes.recv().await
        })
    });
    assert_eq!(seen, [Some(42)]);
}

/// Leaves a chain of handlers and a listener in a task, and another on the caller's stack.
fn hold_chains() -> impl Sized {
    let chain = || {
        let ((promise, resolver), emitter) = (Promise::<(), ()>::with_resolvers(), Emitter::new());
        promise.then(|()| ()).then(|()| ());
        emitter.on(|()| {});
        (resolver, emitter)
    };
    let held = chain();
    spawn(async move { drop((pending::<()>().await, held)) });
    chain()
}

#[test]
fn a_handler_s_panic_fails_the_model_with_chains_left_over() {
    assert_fails("planted", || {
        block_on(async {
            let _held = hold_chains();
            let broken: Promise<(), ()> = Promise::resolved(()).then(|()| panic!("planted"));
            _ = timeout(SECOND, broken).await;
        });
    });
}

#[test]
fn a_promise_that_nobody_settles_is_a_deadlock() {
    assert_fails("deadlock", || {
        let (promise, _resolver) = Promise::<(), ()>::with_resolvers();
        promise.then(|()| ());
        block_on(async {
            let _held = hold_chains();
            yield_now().await;
            _ = promise.await;
        });
    });
}
