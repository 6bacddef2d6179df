//! Destructors and wakers that panic, or that use the channel themselves.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use futures::{FutureExt, StreamExt};
use microtick::channel::{bounded, unbounded};
use microtick_tests::{Log, OnDrop, panic_message, poll_with, waker_fn, watchdog};

use crate::counting_waker;

type Message = OnDrop<Box<dyn FnOnce()>>;

fn fail() {
    resume_unwind(Box::new("planned"));
}

#[test]
fn every_message_is_dropped_once_though_their_destructors_panic() {
    let (log, (sender, mut receiver)) = (Log::new(), unbounded());
    let send = |number| {
        let note = log.pusher(number);
        let message = Message::new(Box::new(move || {
            note();
            (number > 0).then(fail);
        }));
        sender.try_send(message).unwrap();
    };
    (0..3).for_each(send);
    receiver.try_recv().unwrap();
    (3..5).for_each(send);
    assert_eq!(panic_message(|| drop(receiver)), "planned");
    assert!(sender.is_closed());
    drop(sender);
    assert_eq!(log.take(), [0, 1, 2, 3, 4]);
}

#[test]
fn a_message_may_use_and_drop_a_sender_as_it_is_dropped() {
    watchdog(|| {
        let (log, (sender, receiver)) = (Log::new(), bounded::<Message>(1));
        let message = || {
            let (sender, log) = (sender.clone(), log.clone());
            Message::new(Box::new(move || log.push(sender.is_closed())))
        };
        sender.try_send(message()).unwrap();
        assert!(sender.try_send(message()).is_err());
        assert!(sender.send(message()).now_or_never().is_none());
        drop(receiver);
        assert!(sender.send_blocking(message()).is_err());
        assert_eq!(log.take(), [false, false, true, true]);
    });
}

#[test]
fn a_message_stays_when_its_receiver_s_waker_panics() {
    let (sender, mut receiver) = bounded(1);
    assert!(poll_with(&waker_fn(fail), &mut receiver.next()).is_pending());
    assert_eq!(panic_message(|| sender.try_send(1)), "planned");
    assert_eq!(receiver.try_recv(), Ok(1));
}

#[test]
fn a_message_stays_when_the_waker_of_the_sender_that_gets_its_room_panics() {
    for taken_before in 0..2 {
        let (sender, mut receiver) = bounded(2);
        (0..2).for_each(|number| sender.try_send(number).unwrap());
        if taken_before == 1 {
            receiver.try_recv().unwrap();
            sender.try_send(2).unwrap();
        }
        let mut waiting = Box::pin(sender.send(taken_before + 2));
        assert!(poll_with(&waker_fn(fail), &mut waiting).is_pending());
        assert_eq!(panic_message(|| receiver.try_recv()), "planned");
        assert_eq!(waiting.now_or_never(), Some(Ok(())));
        let received = std::iter::from_fn(|| receiver.try_recv().ok());
        assert!(received.eq(taken_before..taken_before + 3));
        assert_eq!(
            [0; 3].map(|n| sender.try_send(n).is_ok()),
            [true, true, false]
        );
    }
}

#[test]
fn closing_wakes_every_sender_though_wakers_panic() {
    let (sender, receiver) = bounded(1);
    sender.try_send(()).unwrap();
    let (last, wakes) = counting_waker();
    let _sends = [waker_fn(fail), waker_fn(fail), last].map(|waker| {
        let mut send = Box::pin(sender.send(()));
        assert!(poll_with(&waker, &mut send).is_pending());
        send
    });
    assert_eq!(panic_message(|| drop(receiver)), "planned");
    assert_eq!((wakes(), sender.len()), (1, 0));
}

#[test]
fn a_waker_may_receive_and_send() {
    watchdog(|| {
        let (sender, receiver) = bounded(1);
        let receiver = Arc::new(Mutex::new(receiver));
        let (again, inside) = (sender.clone(), receiver.clone());
        let waker = waker_fn(move || {
            let number: u8 = inside.lock().unwrap().try_recv().unwrap();
            again.try_send(number + 1).unwrap();
        });
        assert!(poll_with(&waker, &mut receiver.lock().unwrap().next()).is_pending());
        sender.try_send(1).unwrap();
        assert_eq!(receiver.lock().unwrap().try_recv(), Ok(2));
    });
}

#[test]
fn no_waker_is_dropped_under_the_lock() {
    watchdog(|| {
        let ((sender, mut receiver), drops) = (bounded(1), Arc::new(AtomicUsize::new(0)));
        let waker = || {
            let (sender, drops) = (sender.clone(), drops.clone());
            let locks = OnDrop::new(move || _ = (sender.len(), drops.fetch_add(1, SeqCst)));
            waker_fn(move || _ = &locks)
        };
        let poll_twice = |mut future: std::pin::Pin<Box<dyn Future<Output = ()> + '_>>| {
            assert!((0..2).all(|_| poll_with(&waker(), &mut future).is_pending()));
        };
        poll_twice(Box::pin(receiver.recv().map(drop)));
        assert!(poll_with(Waker::noop(), &mut receiver.next()).is_pending());
        sender.try_send(()).unwrap();
        poll_twice(Box::pin(sender.send(()).map(drop)));
        poll_twice(Box::pin(sender.closed()));
        assert_eq!(drops.load(SeqCst), 6);
    });
}
