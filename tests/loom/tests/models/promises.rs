//! Promises that other threads settle, by way of a task.

use loom::thread;
use microtick::time::sleep;
use microtick::{Promise, block_on, spawn_blocking};

use crate::oneshot::{Fault, Oneshot};
use crate::{SECOND, assert_fails, outcomes};

fn sent_by_a_thread(value: u32) -> Promise<u32, ()> {
    let (sender, receiver) = Oneshot::new(Fault::None);
    thread::spawn(move || sender.send(value));
    Promise::spawn(async { Ok(receiver.receive().await) })
}

#[test]
fn a_chain_carries_a_threads_value_through_a_blocking_job() {
    let add_one =
        |value| Promise::spawn(async move { spawn_blocking(move || value + 1).await.or(Err(())) });
    loom::model(move || {
        let result =
            block_on(async { sent_by_a_thread(3).then(|n| n * 2).and_then(add_one).await });
        assert_eq!(result, Ok(7));
    });
}

#[test]
fn a_race_between_a_thread_and_a_timer_goes_both_ways() {
    let winners = outcomes(|| {
        block_on(async {
            let timer = Promise::spawn(async {
                sleep(SECOND).await;
                Ok(0)
            });
            Promise::race([sent_by_a_thread(7), timer]).await
        })
    });
    assert_eq!(winners, [Ok(0), Ok(7)]);
}

#[test]
fn an_assertion_in_a_handler_fails_the_model() {
    assert_fails("planted", || {
        block_on(async {
            _ = sent_by_a_thread(7).then::<()>(|_| panic!("planted")).await;
        });
    });
}

#[test]
fn a_promise_that_is_never_settled_is_a_deadlock() {
    assert_fails("deadlock", || {
        let _event_loop = microtick::EventLoop::new().unwrap();
        let (promise, _resolver) = Promise::<(), ()>::with_resolvers();
        _ = block_on(promise.then(|()| ()));
    });
}
