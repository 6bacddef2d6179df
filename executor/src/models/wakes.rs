//! Wakes from other threads. A wake that is lost shows as a deadlock.

use std::cell::RefCell;
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::task::Poll;

use loom::thread;

use super::{Count, Witness, bounded, own_waker};
use crate::{EventLoop, block_on, spawn, yield_now};

#[test]
fn a_wake_against_going_to_sleep() {
    loom::model(|| {
        block_on(async {
            let count = Count::new().await;
            count.raise_elsewhere(1);
            count.reaches(1).await;
        });
    });
}

#[test]
fn a_wake_against_the_same_threads_second() {
    bounded(|| {
        block_on(async {
            let count = Count::new().await;
            count.raise_elsewhere(2);
            count.reaches(2).await;
        });
    });
}

#[test]
fn a_wake_against_another_threads() {
    bounded(|| {
        block_on(async {
            let count = Count::new().await;
            count.raise_elsewhere(1);
            count.raise_elsewhere(1);
            count.reaches(2).await;
        });
    });
}

#[test]
fn wakes_of_two_tasks_keep_their_order() {
    bounded(|| {
        let event_loop = EventLoop::new().unwrap();
        let wakers = Rc::new(RefCell::new(Vec::new()));
        let order = Rc::new(RefCell::new(Vec::new()));
        for name in ["woken second", "woken first"] {
            let (mut wakers, order) = (Some(wakers.clone()), order.clone());
            spawn(poll_fn(move |cx| {
                let Some(wakers) = wakers.take() else {
                    order.borrow_mut().push(name);
                    return Poll::Ready(());
                };
                wakers.borrow_mut().push(cx.waker().clone());
                Poll::Pending
            }));
        }
        block_on(async {});
        let wakers = wakers.take();
        thread::spawn(|| wakers.into_iter().rev().for_each(|waker| waker.wake()));
        event_loop.run();
        assert_eq!(order.take(), ["woken first", "woken second"]);
    });
}

/// Fails if it is polled a second time. Nothing has its waker.
async fn never_woken() {
    let mut is_first_poll = true;
    poll_fn(|_| {
        assert!(std::mem::take(&mut is_first_poll), "a stale wake got in");
        Poll::Pending
    })
    .await
}

#[test]
fn a_wake_against_a_tasks_end_and_its_slots_reuse() {
    bounded(|| {
        block_on(async {
            let ending = spawn(async {
                let waker = own_waker().await;
                let waking = thread::spawn(|| waker.wake());
                yield_now().await;
                waking
            });
            let waking = ending.await.unwrap();
            spawn(never_woken());
            yield_now().await;
            waking.join().unwrap();
            yield_now().await;
        });
    });
}

#[test]
fn a_stale_wake_does_not_swallow_the_next_occupants() {
    bounded(|| {
        block_on(async {
            let stale = spawn(own_waker()).await.unwrap();
            let occupant = spawn(async {
                let count = Count::new().await;
                let raised = count.clone();
                thread::spawn(move || {
                    stale.wake();
                    raised.raise();
                });
                count.reaches(1).await;
            });
            occupant.await.unwrap();
        });
    });
}

#[test]
fn a_wake_against_the_loops_drop_and_its_successor() {
    loom::model(|| {
        let witness = Witness::default();
        let dropper = witness.dropper();
        let (send, waking) = std::sync::mpsc::channel();
        block_on(async {
            spawn(async move {
                let _witness = witness;
                let waker = own_waker().await;
                send.send(thread::spawn(|| waker.wake())).unwrap();
                pending::<()>().await;
            });
        });
        assert_eq!(dropper(), Some(thread::current().id()));

        // This task has the slot and the generation that the dropped one had.
        block_on(async {
            spawn(never_woken());
            yield_now().await;
            waking.try_recv().unwrap().join().unwrap();
            yield_now().await;
        });
    });
}
