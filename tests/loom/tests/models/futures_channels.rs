//! futures' channels, which use `std`'s primitives and wake while they hold them.

use futures::channel::{mpsc, oneshot};
use futures::{FutureExt, SinkExt, StreamExt};
use loom::thread;
use microtick::{block_on, spawn};

use crate::outcomes;

#[test]
fn a_oneshot_delivers_or_is_cancelled() {
    for value in [Some(7), None] {
        loom::model(move || {
            let (sender, receiver) = oneshot::channel();
            thread::spawn(move || value.map(|value| sender.send(value)));
            assert_eq!(block_on(receiver).ok(), value);
        });
    }
}

#[test]
fn a_bounded_channel_holds_back_a_sender_on_another_loop() {
    loom::model(|| {
        let (mut sender, receiver) = mpsc::channel(0);
        let producer = thread::spawn(|| {
            block_on(async move {
                for value in 0..3 {
                    sender.send(value).await.unwrap();
                }
            });
        });
        assert_eq!(block_on(receiver.collect::<Vec<_>>()), [0, 1, 2]);
        producer.join().unwrap();
    });
}

#[test]
fn a_bounded_channel_takes_a_local_and_a_remote_sender_in_both_orders() {
    let orders = outcomes(|| {
        let (mut local, receiver) = mpsc::channel(0);
        let mut remote = local.clone();
        let producer = thread::spawn(|| block_on(async move { remote.send(2).await.unwrap() }));
        let received = block_on(async {
            spawn(async move { local.send(1).await.unwrap() });
            receiver.collect::<Vec<_>>().await
        });
        producer.join().unwrap();
        received
    });
    assert_eq!(orders, [[1, 2], [2, 1]]);
}

#[test]
fn a_shared_future_reaches_two_loops() {
    loom::model(|| {
        let (sender, receiver) = oneshot::channel();
        let here = receiver.shared();
        let there = here.clone();
        let other = thread::spawn(|| block_on(there));
        thread::spawn(|| sender.send(7));
        assert_eq!(block_on(here), Ok(7));
        assert_eq!(other.join().unwrap(), Ok(7));
    });
}
