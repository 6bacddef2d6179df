//! Sending and receiving on one loop.

use futures::StreamExt;
use futures::stream::FusedStream;
use microtick::channel::{TryRecvError, TrySendError, bounded, unbounded};
use microtick::time::{sleep, timeout};
use microtick::{next_tick, queue_microtask, set_immediate, spawn, yield_now};
use microtick_tests::{Log, assert_panics_here, ms, virtual_loop};

#[test]
fn a_message_wakes_its_receiver_as_a_microtask() {
    virtual_loop().block_on(async {
        let (log, (sender, mut receiver)) = (Log::new(), unbounded());
        let received = log.clone();
        spawn(async move { received.push(receiver.recv().await.unwrap()) });
        yield_now().await;
        set_immediate(log.pusher("macrotask"));
        queue_microtask(log.pusher("earlier"));
        sender.send("message").await.unwrap();
        queue_microtask(log.pusher("later"));
        next_tick(log.pusher("tick"));
        log.push("sent");
        yield_now().await;
        let order = ["sent", "earlier", "message", "later", "tick", "macrotask"];
        assert_eq!(log.take(), order);
    });
}

#[test]
fn messages_come_in_order_at_any_capacity() {
    for capacity in [1, 2, 31, 32, 33, 1000, usize::MAX] {
        virtual_loop().block_on(async {
            let (sender, mut receiver) = bounded(capacity);
            spawn(async move {
                for number in 0..500 {
                    sender.send(number).await.unwrap();
                    assert!(sender.len() <= capacity);
                }
            });
            assert!(!receiver.is_terminated());
            let received: Vec<_> = receiver.by_ref().collect().await;
            assert_eq!(received, Vec::from_iter(0..500));
            assert!(receiver.is_terminated());
        });
    }
}

#[test]
fn each_message_received_makes_room_for_exactly_one() {
    let (sender, mut receiver) = bounded(4);
    (0..4).for_each(|number| sender.try_send(number).unwrap());
    for number in 4..20 {
        assert_eq!(sender.try_send(number), Err(TrySendError::Full(number)));
        assert_eq!((sender.len(), receiver.len()), (4, 4));
        assert_eq!(receiver.try_recv(), Ok(number - 4));
        assert_eq!((sender.len(), receiver.len()), (3, 3));
        sender.try_send(number).unwrap();
    }
}

#[test]
fn messages_of_no_size_count_against_the_capacity() {
    let (sender, mut receiver) = bounded(2);
    let sent = [(); 3].map(|()| sender.try_send(()).is_ok());
    assert_eq!(sent, [true, true, false]);
    let received = [(); 3].map(|()| receiver.try_recv());
    assert_eq!(received, [Ok(()), Ok(()), Err(TryRecvError::Empty)]);
}

#[test]
fn cancelling_a_recv_loses_nothing() {
    virtual_loop().block_on(async {
        let (sender, mut receiver) = bounded(1);
        spawn(async move {
            for number in 0..100 {
                sleep(ms(number % 4)).await;
                sender.send(number).await.unwrap();
            }
        });
        let (mut received, mut timeouts) = (Vec::new(), 0);
        loop {
            match timeout(ms(1), receiver.recv()).await {
                Ok(Some(number)) => received.push(number),
                Ok(None) => break,
                Err(_) => timeouts += 1,
            }
        }
        assert_eq!(received, Vec::from_iter(0..100));
        assert!(timeouts >= 50, "{timeouts}");
    });
}

#[test]
fn a_channel_describes_itself() {
    let (sender, receiver) = bounded(3);
    assert!(sender.is_empty() && receiver.is_empty());
    sender.try_send(()).unwrap();
    let fields = "{ len: 1, capacity: Some(3), is_closed: false }";
    assert_eq!(format!("{sender:?}"), format!("Sender {fields}"));
    assert_eq!(format!("{receiver:?}"), format!("Receiver {fields}"));
    let other = unbounded().0;
    assert_eq!(other.capacity(), None);
    assert!(sender.same_channel(&sender.clone()) && !sender.same_channel(&other));
}

#[test]
fn a_capacity_of_zero_is_refused_with_the_remedy() {
    assert_panics_here(&["at least 1", "oneshot"], || bounded::<()>(0));
}
