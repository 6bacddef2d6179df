//! Channels for one message.

use std::rc::Rc;
use std::task::Poll;
use std::thread;

use futures::future::FusedFuture;
use microtick::channel::{RecvError, SendError, TryRecvError, oneshot};
use microtick::time::timeout;
use microtick::{block_on, inspect, spawn, yield_now};
use microtick_tests::{assert_panics_here, ms, poll_with, virtual_loop, watchdog};

use crate::counting_waker;

#[test]
fn the_message_is_given_once() {
    let (sender, mut receiver) = oneshot();
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
    sender.send(7).unwrap();
    assert!(!receiver.is_terminated());
    assert_eq!(receiver.try_recv(), Ok(7));
    assert!(receiver.is_terminated());
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Closed));
    assert_eq!(block_on(receiver), Err(RecvError));
}

#[test]
fn a_sender_that_is_dropped_unused_wakes_the_receiver() {
    let ((sender, mut receiver), (waker, wakes)) = (oneshot::<()>(), counting_waker());
    assert!(poll_with(&waker, &mut receiver).is_pending());
    drop(sender);
    assert_eq!(wakes(), 1);
    assert_eq!(
        poll_with(&waker, &mut receiver),
        Poll::Ready(Err(RecvError))
    );
}

#[test]
fn the_sender_sees_the_receiver_closed_or_dropped_and_gets_its_message_back() {
    for is_dropped in [false, true] {
        let ((mut sender, mut receiver), (waker, wakes)) = (oneshot(), counting_waker());
        let mut closed = Box::pin(sender.closed());
        assert!(poll_with(&waker, &mut closed).is_pending());
        if is_dropped {
            drop(receiver);
        } else {
            receiver.close();
        }
        assert_eq!(
            (wakes(), poll_with(&waker, &mut closed)),
            (1, Poll::Ready(()))
        );
        drop(closed);
        assert!(sender.is_closed());
        assert_eq!(sender.send(7), Err(SendError(7)));
    }
}

#[test]
fn closing_keeps_a_message_and_dropping_drops_it() {
    let (sender, mut receiver) = oneshot();
    sender.send(7).unwrap();
    receiver.close();
    assert_eq!(receiver.recv_blocking(), Ok(7));

    let (owned, (sender, receiver)) = (Rc::new(()), oneshot());
    sender.send(owned.clone()).unwrap();
    drop(receiver);
    assert_eq!(Rc::strong_count(&owned), 1);
}

#[test]
fn a_timeout_loses_nothing() {
    virtual_loop().block_on(async {
        let (sender, mut receiver) = oneshot();
        assert!(timeout(ms(1), &mut receiver).await.is_err());
        sender.send(7).unwrap();
        assert_eq!(receiver.await, Ok(7));
    });
}

#[test]
fn any_number_of_receivers_that_wait_are_woken_in_one_turn() {
    virtual_loop().block_on(async {
        let wait = |_| {
            let (sender, receiver) = oneshot();
            let task = spawn(async { receiver.await.map(|()| inspect::counters().turns) });
            (sender, task)
        };
        let (senders, tasks): (Vec<_>, Vec<_>) = (0..100).map(wait).unzip();
        yield_now().await;
        let turn = inspect::counters().turns;
        senders
            .into_iter()
            .for_each(|sender| sender.send(()).unwrap());
        for task in tasks {
            assert_eq!(task.await.unwrap(), Ok(turn));
        }
    });
}

#[test]
fn a_thread_blocks_for_the_message_and_a_task_may_not() {
    watchdog(|| {
        let (sender, receiver) = oneshot();
        let waits = thread::spawn(|| receiver.recv_blocking());
        block_on(async {
            let receiver = oneshot::<()>().1;
            assert_panics_here(&["`recv_blocking`", "await"], || receiver.recv_blocking());
            sender.send(7).unwrap();
        });
        assert_eq!(waits.join().unwrap(), Ok(7));
    });
}
