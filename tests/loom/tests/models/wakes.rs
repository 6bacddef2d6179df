//! A user's own primitive wakes tasks from loom threads.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use loom::cell::Cell;
use loom::sync::atomic::AtomicBool;
use loom::sync::atomic::Ordering::{Acquire, Release};
use loom::thread;
use microtick::{Priority, block_on, spawn, with_priority};

use crate::oneshot::{Fault, Oneshot};
use crate::{assert_fails, outcomes};

fn receive_in_root(fault: Fault) {
    let (sender, receiver) = Oneshot::new(fault);
    thread::spawn(move || sender.send(7));
    assert_eq!(block_on(receiver.receive()), 7);
}

fn receive_in_task(fault: Fault) {
    let (sender, receiver) = Oneshot::new(fault);
    thread::spawn(move || sender.send(7));
    let received = block_on(async { spawn(receiver.receive()).await });
    assert_eq!(received.unwrap(), 7);
}

#[test]
fn a_correct_oneshot_passes() {
    loom::model(|| receive_in_root(Fault::None));
    loom::model(|| receive_in_task(Fault::None));
}

#[test]
fn a_lost_wake_is_reported_as_a_deadlock() {
    assert_fails("deadlock", || receive_in_root(Fault::LosesWake));
    assert_fails("deadlock", || receive_in_task(Fault::LosesWake));
}

#[test]
fn the_loop_does_not_hide_a_missing_release() {
    assert_fails("Causality", || receive_in_root(Fault::RelaxedFlag));
    assert_fails("Causality", || receive_in_task(Fault::RelaxedFlag));
}

#[test]
fn a_wake_reaches_a_future_with_a_priority() {
    loom::model(|| {
        let (sender, receiver) = Oneshot::new(Fault::None);
        thread::spawn(move || sender.send(7));
        let received = with_priority(Priority::Background, receiver.receive());
        assert_eq!(block_on(received), 7);
    });
}

#[test]
#[expect(clippy::arc_with_non_send_sync, reason = "loom checks each access")]
fn what_came_before_a_wake_is_seen_by_its_poll() {
    loom::model(|| {
        let cell = Arc::new(Cell::new(0));
        let mut written = Some(cell.clone());
        block_on(async {
            poll_fn(|cx| {
                let Some(written) = written.take() else {
                    return Poll::Ready(());
                };
                let waker = cx.waker().clone();
                thread::spawn(move || {
                    written.set(7);
                    waker.wake();
                });
                // The loop is not parked when the wake comes, so `unpark` orders nothing.
                thread::yield_now();
                Poll::Pending
            })
            .await;
            assert_eq!(cell.get(), 7);
        });
    });
}

#[test]
fn a_task_may_spin_on_a_flag_if_it_yields_to_loom() {
    loom::model(|| {
        let flag = Arc::new(AtomicBool::new(false));
        let set = flag.clone();
        thread::spawn(move || set.swap(true, Release));
        block_on(async {
            while !flag.load(Acquire) {
                thread::yield_now();
                microtick::yield_now().await;
            }
        });
    });
}

#[test]
fn two_senders_are_seen_in_both_orders() {
    let orders = outcomes(|| {
        let order = Arc::new(Mutex::new(Vec::new()));
        block_on(async {
            let tasks = [1, 2].map(|value| {
                let (sender, receiver) = Oneshot::new(Fault::None);
                thread::spawn(move || sender.send(value));
                let order = order.clone();
                spawn(async move {
                    let value = receiver.receive().await;
                    order.lock().unwrap().push(value);
                })
            });
            for task in tasks {
                task.await.unwrap();
            }
        });
        order.lock().unwrap().clone()
    });
    assert_eq!(orders, [[1, 2], [2, 1]]);
}
