//! Each end sees the other go.

use std::rc::Rc;
use std::task::{Poll, Waker};

use futures::{FutureExt, StreamExt};
use microtick::channel::{SendError, Sender, TryRecvError, TrySendError, bounded, unbounded};
use microtick::{block_on, spawn, yield_now};
use microtick_tests::{poll_with, virtual_loop};

use crate::counting_waker;

#[test]
fn the_receiver_gets_what_is_left_after_the_last_sender() {
    let (sender, mut receiver) = unbounded();
    let other = sender.clone();
    sender.try_send(1).unwrap();
    drop(sender);
    assert!(!receiver.is_closed());
    drop(other);
    assert!(receiver.is_closed());
    assert_eq!(receiver.try_recv(), Ok(1));
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Closed));
    assert_eq!(receiver.recv_blocking(), None);
}

#[test]
fn the_last_sender_wakes_the_receiver() {
    let ((sender, mut receiver), (waker, wakes)) = (bounded::<()>(1), counting_waker());
    assert!(poll_with(&waker, &mut receiver.next()).is_pending());
    drop(sender.clone());
    assert_eq!(wakes(), 0);
    drop(sender);
    assert_eq!(wakes(), 1);
    assert_eq!(poll_with(&waker, &mut receiver.next()), Poll::Ready(None));
}

#[test]
fn closing_hands_back_every_message_that_was_not_sent_and_keeps_the_rest() {
    let (sender, mut receiver) = bounded(3);
    let permit = sender.reserve().now_or_never().unwrap().unwrap();
    (0..2).for_each(|number| sender.try_send(number).unwrap());
    let (waker, wakes) = counting_waker();
    let (mut admitted, mut waiting) = (Box::pin(sender.send(2)), Box::pin(sender.send(3)));
    assert!(poll_with(Waker::noop(), &mut admitted).is_pending());
    assert!(poll_with(&waker, &mut waiting).is_pending());
    assert_eq!(receiver.try_recv(), Ok(0));

    receiver.close();
    assert!(sender.is_closed() && receiver.is_closed());
    assert_eq!(wakes(), 1);
    assert_eq!(admitted.now_or_never(), Some(Err(SendError(2))));
    assert_eq!(waiting.now_or_never(), Some(Err(SendError(3))));
    assert_eq!(permit.send(4), Err(SendError(4)));
    assert_eq!(sender.try_send(5), Err(TrySendError::Closed(5)));
    assert_eq!(sender.send_blocking(6), Err(SendError(6)));
    assert_eq!(block_on(sender.send(7)), Err(SendError(7)));
    assert!(block_on(sender.reserve()).is_err());
    assert_eq!(block_on(receiver.collect::<Vec<_>>()), [1]);
}

#[test]
fn closed_ends_for_each_sender_when_the_receiver_goes() {
    virtual_loop().block_on(async {
        let (sender, receiver) = bounded::<()>(1);
        let watch = |sender: Sender<()>| spawn(async move { sender.closed().await });
        let [first, aborted, last] = [(); 3].map(|()| watch(sender.clone()));
        yield_now().await;
        aborted.abort();
        yield_now().await;
        assert!(!first.is_finished() && !last.is_finished());
        drop(receiver);
        first.await.unwrap();
        last.await.unwrap();
        sender.closed().await;
    });
}

#[test]
fn dropping_the_receiver_drops_its_messages_though_senders_are_left() {
    let (owned, (sender, mut receiver)) = (Rc::new(()), unbounded());
    (0..3).for_each(|_| sender.try_send(owned.clone()).unwrap());
    receiver.try_recv().unwrap();
    sender.try_send(owned.clone()).unwrap();
    drop(receiver);
    assert_eq!((Rc::strong_count(&owned), sender.len()), (1, 0));
}

#[test]
fn a_channel_outlives_its_loop() {
    let (sender, mut receiver) = unbounded();
    (0..100).for_each(|number| sender.try_send(number).unwrap());
    let received = (0..100).map(|_| block_on(receiver.recv()).unwrap());
    assert!(received.eq(0..100));
}

#[test]
fn recv_many_takes_what_is_left_and_then_gives_0() {
    let (mut receiver, mut numbers) = (crate::backlog(100), Vec::new());
    microtick::block_on(async {
        assert_eq!(receiver.recv_many(&mut numbers, usize::MAX).await, 100);
        assert_eq!(receiver.recv_many(&mut numbers, usize::MAX).await, 0);
    });
    assert_eq!(numbers, Vec::from_iter(0..100));
}
