//! What a channel allocates, and keeps.

use std::task::Waker;

use allocation_counter::measure;
use microtick::channel::{bounded, unbounded};
use microtick_tests::poll_with;

#[test]
fn memory_comes_back_with_the_last_message_of_a_burst() {
    let (sender, mut receiver) = unbounded();
    let used = measure(|| {
        for _ in 0..2 {
            (0..500_000_u64).for_each(|number| sender.try_send(number).unwrap());
            receiver.try_recv().unwrap();
        }
        (2..1_000_000).for_each(|_| _ = receiver.try_recv().unwrap());
    });
    assert!(used.bytes_max > 8_000_000, "{used:?}");
    assert_eq!(used.bytes_current, 0);
}

#[test]
fn steady_traffic_does_not_allocate() {
    let (sender, mut receiver) = bounded(1000);
    let mut rounds = || {
        for _ in 0..10 {
            while sender.try_send(0_u64).is_ok() {}
            while receiver.try_recv().is_ok() {}
        }
    };
    rounds();
    assert_eq!(measure(rounds).count_total, 0);
}

#[test]
fn cancelled_senders_leave_nothing_behind_one_that_stays() {
    let (sender, _receiver) = bounded(1);
    sender.try_send(()).unwrap();
    let wait = || {
        let mut send = Box::pin(sender.send(()));
        assert!(poll_with(Waker::noop(), &mut send).is_pending());
        send
    };
    let _stays = wait();
    let used = measure(|| {
        drop(Vec::from_iter((0..50_000).map(|_| wait())));
        let mut latest = wait();
        (0..50_000).for_each(|_| latest = wait());
    });
    assert!(used.bytes_current < 8192, "{used:?}");
}
