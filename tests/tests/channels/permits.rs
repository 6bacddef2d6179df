//! Room that is taken without waiting, or kept by an owned permit.

use std::pin::pin;
use std::thread;

use microtick::block_on;
use microtick::channel::{SendError, TryRecvError, TrySendError, bounded};
use microtick_tests::{poll_with, watchdog};

use crate::counting_waker;

#[test]
fn a_try_tells_full_from_closed() {
    let (sender, mut receiver) = bounded::<()>(1);
    let permit = sender.try_reserve().unwrap();
    assert_eq!(sender.try_reserve().unwrap_err(), TrySendError::Full(()));
    let full = sender.clone().try_reserve_owned().unwrap_err();
    assert!(full.is_full() && full.into_inner().same_channel(&sender));
    receiver.close();
    assert!(sender.try_reserve().unwrap_err().is_closed());
    drop(permit);
    assert!(sender.try_reserve().unwrap_err().is_closed());
    assert!(sender.try_reserve_owned().unwrap_err().is_closed());
}

#[test]
fn an_owned_permit_keeps_the_channel_open_until_it_sends_from_a_thread() {
    watchdog(|| {
        let (sender, mut receiver) = bounded(1);
        let permit = block_on(sender.reserve_owned()).unwrap();
        assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
        thread::spawn(move || permit.send(1).unwrap().send_blocking(2));
        assert_eq!(
            [(); 3].map(|()| receiver.recv_blocking()),
            [Some(1), Some(2), None]
        );
    });
}

#[test]
fn an_owned_permit_hands_its_message_back_once_the_channel_is_closed() {
    let (sender, receiver) = bounded(1);
    let permit = sender.clone().try_reserve_owned().unwrap();
    let (waker, wakes) = counting_waker();
    let mut waiting = pin!(sender.reserve_owned());
    assert!(poll_with(&waker, &mut waiting).is_pending());
    drop(receiver);
    assert_eq!(wakes(), 1);
    assert_eq!(permit.send(7).unwrap_err(), SendError(7));
    assert_eq!(block_on(waiting).unwrap_err(), SendError(()));
}
