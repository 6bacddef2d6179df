//! Senders that wait for room.

use std::task::{Poll, Waker};

use futures::{FutureExt, StreamExt};
use microtick::channel::{TrySendError, bounded};
use microtick::{spawn, yield_now};
use microtick_tests::{poll_with, virtual_loop};

use crate::counting_waker;

#[test]
fn senders_get_room_in_the_order_they_came() {
    for capacity in [1, 7, 32, 100] {
        virtual_loop().block_on(async {
            let (sender, receiver) = bounded(capacity);
            for number in 0..1000 {
                let sender = sender.clone();
                spawn(async move { sender.send(number).await.unwrap() });
            }
            drop(sender);
            assert_eq!(receiver.collect::<Vec<_>>().await, Vec::from_iter(0..1000));
        });
    }
}

#[test]
fn endless_senders_take_turns() {
    virtual_loop().block_on(async {
        let (sender, receiver) = bounded(1);
        sender.try_send(2).unwrap();
        for number in 0..3 {
            let sender = sender.clone();
            spawn(async move { while sender.send(number).await.is_ok() {} });
        }
        yield_now().await;
        let received: Vec<_> = receiver.skip(1).take(300).collect().await;
        assert_eq!(received, [0, 1, 2].repeat(100));
    });
}

#[test]
fn a_newcomer_cannot_take_the_room_of_one_that_waited() {
    let (sender, mut receiver) = bounded(1);
    sender.try_send(0).unwrap();
    let mut waiting = Box::pin(sender.send(1));
    assert!(poll_with(Waker::noop(), &mut waiting).is_pending());
    assert_eq!(receiver.try_recv(), Ok(0));
    assert_eq!(sender.try_send(2), Err(TrySendError::Full(2)));
    assert_eq!(sender.send(2).now_or_never(), None);
    assert_eq!(waiting.now_or_never(), Some(Ok(())));
    assert_eq!(receiver.try_recv(), Ok(1));
}

#[test]
fn a_cancelled_send_passes_its_place_on_before_and_after_it_got_room() {
    for has_room in [false, true] {
        let (sender, mut receiver) = bounded(1);
        sender.try_send(0).unwrap();
        let (waker, wakes) = counting_waker();
        let (mut first, mut second) = (Box::pin(sender.send(1)), Box::pin(sender.send(2)));
        assert!(poll_with(Waker::noop(), &mut first).is_pending());
        assert!(poll_with(&waker, &mut second).is_pending());
        let first = has_room.then_some(first);
        assert_eq!(receiver.try_recv(), Ok(0));
        assert_eq!(wakes(), usize::from(!has_room));
        drop(first);
        assert_eq!(wakes(), 1);
        assert_eq!(poll_with(&waker, &mut second), Poll::Ready(Ok(())));
        assert_eq!((receiver.try_recv(), receiver.len()), (Ok(2), 0));
    }
}

#[test]
fn a_send_keeps_its_place_when_its_waker_changes() {
    let (sender, mut receiver) = bounded(1);
    sender.try_send(0).unwrap();
    let ((old, old_wakes), (new, new_wakes)) = (counting_waker(), counting_waker());
    let (mut first, mut second) = (Box::pin(sender.send(1)), Box::pin(sender.send(2)));
    assert!(poll_with(&old, &mut first).is_pending());
    assert!(poll_with(&old, &mut second).is_pending());
    assert!(poll_with(&new, &mut first).is_pending());
    receiver.try_recv().unwrap();
    assert_eq!((old_wakes(), new_wakes()), (0, 1));
}

#[test]
fn a_permit_holds_room_until_it_is_used_or_dropped() {
    let (sender, mut receiver) = bounded(2);
    let [used, dropped] = [(); 2].map(|()| sender.reserve().now_or_never().unwrap().unwrap());
    assert!(sender.try_send(0).unwrap_err().is_full());
    let ((waker, wakes), mut waiting) = (counting_waker(), Box::pin(sender.send(2)));
    assert!(poll_with(&waker, &mut waiting).is_pending());
    used.send(1).unwrap();
    assert_eq!(wakes(), 0);
    drop(dropped);
    assert_eq!((wakes(), waiting.now_or_never()), (1, Some(Ok(()))));
    assert_eq!([receiver.try_recv(), receiver.try_recv()], [Ok(1), Ok(2)]);
}

/// With a cost for each cancel that grew with the queue, this would take minutes.
#[test]
fn many_senders_are_cancelled_in_any_order() {
    let (sender, mut receiver) = bounded(1);
    sender.try_send(0).unwrap();
    let mut sends: Vec<_> = (1..=100_000).map(|n| Box::pin(sender.send(n))).collect();
    for send in &mut sends {
        assert!(poll_with(Waker::noop(), send).is_pending());
    }
    let last = sends.pop().unwrap();
    fastrand::Rng::with_seed(1).shuffle(&mut sends);
    drop(sends);
    assert_eq!(receiver.try_recv(), Ok(0));
    assert_eq!(last.now_or_never(), Some(Ok(())));
}
