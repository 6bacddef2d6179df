//! microtick's channels, every step of which loom sees.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;

use futures::future::join;
use futures::{FutureExt, StreamExt};
use loom::cell::Cell;
use loom::thread;
use microtick::channel::{Receiver, SendError, Sender, bounded, oneshot, unbounded};
use microtick::time::timeout;
use microtick::{block_on, spawn};

use crate::{SECOND, assert_fails, outcomes};

/// Checks every order with at most three preemptions, for a model too large to exhaust.
fn with_few_preemptions(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(model);
}

/// A channel that holds the numbers below its capacity.
fn full(capacity: usize) -> (Sender<usize>, Receiver<usize>) {
    let (sender, receiver) = bounded(capacity);
    (0..capacity).for_each(|number| sender.try_send(number).unwrap());
    (sender, receiver)
}

#[test]
fn what_was_done_before_a_send_is_seen_after_its_recv() {
    loom::model(|| {
        let ((sender, mut receiver), cell) = (unbounded(), Rc::new(Cell::new(0)));
        let written = cell.clone();
        thread::spawn(move || {
            written.set(7);
            sender.try_send(()).unwrap();
        });
        block_on(receiver.recv()).unwrap();
        assert_eq!(cell.get(), 7);
    });
}

#[test]
fn a_race_beside_a_channel_is_found() {
    assert_fails("Causality violation", || {
        let ((sender, mut receiver), cell) = (unbounded(), Rc::new(Cell::new(0)));
        let written = cell.clone();
        thread::spawn(move || {
            sender.try_send(()).unwrap();
            written.set(7);
        });
        block_on(receiver.recv()).unwrap();
        cell.get();
    });
}

#[test]
fn a_task_and_a_thread_send_in_both_orders() {
    let orders = outcomes(|| {
        let (local, receiver) = bounded(1);
        let remote = local.clone();
        thread::spawn(move || remote.send_blocking(2).unwrap());
        block_on(async {
            spawn(async move { local.send(1).await.unwrap() });
            receiver.collect::<Vec<_>>().await
        })
    });
    assert_eq!(orders, [[1, 2], [2, 1]]);
}

#[test]
fn a_timeout_round_a_recv_is_tried_both_ways_and_loses_nothing() {
    let timed_out = outcomes(|| {
        let (sender, mut receiver) = bounded(1);
        thread::spawn(move || sender.try_send(7).unwrap());
        block_on(async {
            let first = timeout(SECOND, receiver.recv()).await;
            let rest = receiver.collect::<Vec<_>>().await;
            assert_eq!(
                first.iter().flatten().chain(&rest).collect::<Vec<_>>(),
                [&7]
            );
            first.is_err()
        })
    });
    assert_eq!(timed_out, [false, true]);
}

/// The receiver makes this room without the lock, and then does nothing more.
#[test]
fn room_in_the_batch_against_a_sender_going_to_wait() {
    loom::model(|| {
        let (sender, mut receiver) = full(2);
        assert_eq!(receiver.try_recv(), Ok(0));
        sender.try_send(2).unwrap();
        let sends = thread::spawn(move || sender.send_blocking(3).unwrap());
        assert_eq!(receiver.try_recv(), Ok(1));
        sends.join().unwrap();
        assert_eq!(receiver.len(), 2);
    });
}

#[test]
fn two_blocked_senders_against_a_batch_that_shrinks() {
    with_few_preemptions(|| {
        let (sender, mut receiver) = full(3);
        assert_eq!(receiver.try_recv(), Ok(0));
        sender.try_send(3).unwrap();
        let sends =
            [sender.clone(), sender].map(|sender| thread::spawn(move || sender.send_blocking(4)));
        assert_eq!([receiver.try_recv(), receiver.try_recv()], [Ok(1), Ok(2)]);
        for send in sends {
            send.join().unwrap().unwrap();
        }
        assert_eq!(receiver.len(), 3);
    });
}

#[test]
fn a_try_send_never_overfills() {
    let sent = outcomes(|| {
        let (sender, mut receiver) = full(2);
        assert_eq!(receiver.try_recv(), Ok(0));
        let sends = thread::spawn(move || (0..3).filter(|&n| sender.try_send(n).is_ok()).count());
        assert_eq!(receiver.try_recv(), Ok(1));
        sends.join().unwrap()
    });
    assert_eq!(sent, [1, 2]);
}

#[test]
fn a_cancelled_send_against_its_admission() {
    with_few_preemptions(|| {
        let (sender, mut receiver) = full(1);
        let mut cancelled = Box::pin(sender.send(1));
        assert!((&mut cancelled).now_or_never().is_none());
        let behind = sender.clone();
        let sends = thread::spawn(move || behind.send_blocking(2).unwrap());
        let receives = thread::spawn(move || [(); 2].map(|()| receiver.recv_blocking()));
        drop(cancelled);
        assert_eq!(receives.join().unwrap(), [Some(0), Some(2)]);
        sends.join().unwrap();
    });
}

#[test]
fn a_new_waker_against_admission() {
    loom::model(|| {
        let (sender, mut receiver) = full(1);
        let mut send = pin!(sender.send(1));
        assert!(send.as_mut().now_or_never().is_none());
        let receives = thread::spawn(move || (receiver.try_recv(), receiver));
        block_on(send).unwrap();
        assert_eq!(receives.join().unwrap().0, Ok(0));
    });
}

#[test]
fn a_message_is_received_or_handed_back_when_the_receiver_closes() {
    let was_sent = outcomes(|| {
        let (sender, mut receiver) = full(1);
        let sends = thread::spawn(move || sender.send_blocking(1));
        assert_eq!(receiver.try_recv(), Ok(0));
        receiver.close();
        let (left, sent) = (receiver.recv_blocking(), sends.join().unwrap());
        assert!(matches!(
            (left, sent),
            (Some(1), Ok(())) | (None, Err(SendError(1)))
        ));
        sent.is_ok()
    });
    assert_eq!(was_sent, [false, true]);
}

#[test]
fn no_message_outlives_the_receiver() {
    loom::model(|| {
        let ((sender, receiver), owned) = (unbounded(), Arc::new(()));
        let message = owned.clone();
        let sends = thread::spawn(move || (sender.try_send(message).is_ok(), sender));
        drop(receiver);
        let _sender = sends.join().unwrap();
        assert_eq!(Arc::strong_count(&owned), 1);
    });
}

#[test]
fn closed_against_the_receiver_s_drop() {
    loom::model(|| {
        let (sender, receiver) = unbounded::<()>();
        thread::spawn(move || drop(receiver));
        block_on(sender.closed());
    });
}

#[test]
fn a_deadlock_on_channels_fails_the_model_and_does_not_abort() {
    assert_fails("deadlock", || {
        let (_sender, mut receiver) = unbounded::<()>();
        block_on(receiver.recv());
    });
    assert_fails("deadlock", || {
        let (sender, _receiver) = full(1);
        let blocked = sender.clone();
        thread::spawn(move || blocked.send_blocking(1));
        block_on(async {
            _ = join(sender.send(2), sender.closed()).await;
        });
    });
    assert_fails("deadlock", || {
        let (sender, _receiver) = full(1);
        _ = sender.send_blocking(1);
    });
}

#[test]
fn a_oneshot_s_message_is_received_or_handed_back_when_the_receiver_closes() {
    let was_sent = outcomes(|| {
        let ((sender, mut receiver), cell) = (oneshot(), Rc::new(Cell::new(0)));
        let written = cell.clone();
        let sends = thread::spawn(move || {
            written.set(7);
            sender.send(()).is_ok()
        });
        receiver.close();
        let received = block_on(receiver).map(|()| cell.get());
        assert_eq!(received.ok(), sends.join().unwrap().then_some(7));
        received.is_ok()
    });
    assert_eq!(was_sent, [false, true]);
}

#[test]
fn each_end_of_a_oneshot_against_the_other_s_drop() {
    loom::model(|| {
        let (sender, receiver) = oneshot::<()>();
        thread::spawn(move || drop(sender));
        assert!(receiver.recv_blocking().is_err());
    });
    loom::model(|| {
        let (mut sender, receiver) = oneshot::<()>();
        thread::spawn(move || drop(receiver));
        block_on(sender.closed());
    });
}

#[test]
fn a_task_and_a_thread_wait_for_room_to_post_in_both_orders() {
    let orders = outcomes(|| {
        let event_loop = microtick::EventLoop::builder()
            .post_limit(1)
            .build()
            .unwrap();
        let (sender, receiver) = unbounded();
        let (handle, remote) = (event_loop.handle(), sender.clone());
        let other = handle.clone();
        thread::spawn(move || other.post_blocking(move || _ = remote.try_send(2)).unwrap());
        event_loop.block_on(async {
            handle
                .post_async(move || _ = sender.try_send(1))
                .await
                .unwrap();
            receiver.collect::<Vec<_>>().await
        })
    });
    assert_eq!(orders, [[1, 2], [2, 1]]);
}

#[test]
fn recv_many_counts_what_it_takes_while_a_thread_waits_for_room() {
    with_few_preemptions(|| {
        let (sender, mut receiver) = full(2);
        thread::spawn(move || sender.send_blocking(2).unwrap());
        let (mut numbers, mut count) = (Vec::new(), 0);
        block_on(async {
            while let added @ 1.. = receiver.recv_many(&mut numbers, 8).await {
                count += added;
            }
        });
        assert_eq!((numbers, count), (vec![0, 1, 2], 3));
    });
}
