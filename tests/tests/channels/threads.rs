//! Ends on different threads, and under other executors.

use std::task::Waker;
use std::thread;

use futures::StreamExt;
use microtick::channel::{SendError, bounded, oneshot, unbounded};
use microtick::{EventLoop, block_on, spawn_blocking};
use microtick_tests::{ThreadWatch, assert_panics_here, poll_with, watchdog};

const EACH: usize = 5000;

#[test]
fn every_kind_of_sender_keeps_its_order_for_every_kind_of_receiver() {
    for (capacity, blocks) in [(1, false), (3, true), (100, false), (usize::MAX, true)] {
        watchdog(move || {
            let (sender, mut receiver) = bounded(capacity);
            for kind in 0..4 {
                let sender = sender.clone();
                let sends = async move {
                    for number in 0..EACH {
                        match kind {
                            0 => sender.send_blocking((kind, number)).unwrap(),
                            1 => sender
                                .reserve()
                                .await
                                .unwrap()
                                .send((kind, number))
                                .unwrap(),
                            _ => sender.send((kind, number)).await.unwrap(),
                        }
                        assert!(sender.len() <= capacity);
                    }
                };
                thread::spawn(move || match kind {
                    0 | 3 => futures::executor::block_on(sends),
                    _ => block_on(sends),
                });
            }
            drop(sender);
            let received: Vec<_> = if blocks {
                std::iter::from_fn(|| receiver.recv_blocking()).collect()
            } else {
                block_on(receiver.collect())
            };
            for kind in 0..4 {
                let own = received.iter().filter(|message| message.0 == kind);
                assert!(own.map(|message| message.1).eq(0..EACH));
            }
        });
    }
}

#[test]
fn a_blocked_thread_waits_behind_an_earlier_send() {
    watchdog(|| {
        let (sender, mut receiver) = bounded(1);
        sender.try_send(0).unwrap();
        let mut earlier = Box::pin(sender.send(1));
        assert!(poll_with(Waker::noop(), &mut earlier).is_pending());
        thread::scope(|scope| {
            assert_eq!(receiver.recv_blocking(), Some(0));
            let (started, watch) = oneshot();
            scope.spawn(|| {
                started.send(ThreadWatch::current()).unwrap();
                sender.send_blocking(2).unwrap();
            });
            watch.recv_blocking().unwrap().until_asleep();
            assert!(poll_with(Waker::noop(), &mut earlier).is_ready());
            assert_eq!(
                [(); 2].map(|()| receiver.recv_blocking()),
                [Some(1), Some(2)]
            );
        });
    });
}

#[test]
fn a_blocked_sender_gets_its_message_back_when_the_receiver_goes() {
    watchdog(|| {
        let (sender, mut receiver) = bounded(1);
        let sends =
            thread::spawn(move || (0..).try_for_each(|number| sender.send_blocking(number)));
        assert_eq!(receiver.recv_blocking(), Some(0));
        while receiver.is_empty() {
            thread::yield_now();
        }
        drop(receiver);
        assert_eq!(sends.join().unwrap(), Err(SendError(2)));
    });
}

#[test]
fn a_blocking_call_in_a_task_panics_with_the_remedy_and_leaves_the_channel_whole() {
    let (sender, mut receiver) = unbounded();
    let event_loop = EventLoop::new().unwrap();
    sender.send_blocking(1).unwrap();
    event_loop.block_on(async {
        assert_panics_here(&["`send_blocking`", "`send`"], || sender.send_blocking(0));
        assert_panics_here(&["`recv_blocking`", "`recv`"], || receiver.recv_blocking());
        spawn_blocking(move || sender.send_blocking(2))
            .await
            .unwrap()
            .unwrap();
    });
    assert_eq!(
        [(); 3].map(|()| receiver.recv_blocking()),
        [Some(1), Some(2), None]
    );
}
