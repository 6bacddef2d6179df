//! Messages between tasks, and from a thread.

use std::io;
use std::sync::mpsc;

use super::partner;
use crate::meter::{self, Length, Outcome, Reading, with_peak_memory};
use crate::runtimes::{Channels, Receiver, Sender};

/// Enough that making the channel and spawning its senders do not show.
const MESSAGES_IN_A_BATCH: u64 = 20_000;
/// Of the channel that many senders share: so small that they have to wait for room.
const SHARED_CAPACITY: usize = 16;

/// As [`super::in_task`].
pub(super) fn in_task<C: Channels>(
    workload: impl Future<Output = io::Result<Reading>> + 'static,
) -> io::Result<Outcome> {
    C::block_on(with_peak_memory(async { C::spawn(workload).await }))?
}

pub(super) async fn bounded<C: Channels>(capacity: u64, length: Length) -> io::Result<Reading> {
    let batch = async || stream::<C>(C::bounded(capacity as usize), 1, MESSAGES_IN_A_BATCH).await;
    meter::repeat(length, batch).await
}

pub(super) async fn unbounded<C: Channels>(burst: u64, length: Length) -> io::Result<Reading> {
    meter::repeat(length, async || stream::<C>(C::unbounded(), 1, burst).await).await
}

pub(super) async fn fan_in<C: Channels>(senders: u64, length: Length) -> io::Result<Reading> {
    let each = MESSAGES_IN_A_BATCH.div_ceil(senders);
    let batch = async || stream::<C>(C::bounded(SHARED_CAPACITY), senders, each).await;
    meter::repeat(length, batch).await
}

/// Has `senders` tasks send `each` messages, and receives them all.
async fn stream<C: Channels>(
    (sender, mut receiver): (impl Sender, impl Receiver),
    senders: u64,
    each: u64,
) -> io::Result<u64> {
    let spawn = |mut sender: _| {
        C::spawn(async move {
            for message in 0..each {
                Sender::send(&mut sender, message).await;
            }
        })
    };
    let tasks: Vec<_> = std::iter::repeat_n(sender, senders as usize)
        .map(spawn)
        .collect();
    let mut sum = 0;
    while let Some(message) = receiver.recv().await {
        sum += message;
    }
    for task in tasks {
        task.await;
    }
    assert_eq!(sum, senders * each * (each - 1) / 2);
    Ok(senders * each)
}

pub(super) async fn ping_pong<C: Channels>(capacity: u64, length: Length) -> io::Result<Reading> {
    let (mut ask, mut questions) = C::bounded(capacity as usize);
    let (mut answer, mut answers) = C::bounded(capacity as usize);
    let _echo = C::spawn(async move {
        while let Some(message) = questions.recv().await {
            answer.send(message).await;
        }
    });
    meter::repeat(length, async || {
        for message in 0..MESSAGES_IN_A_BATCH / 2 {
            ask.send(message).await;
            assert_eq!(answers.recv().await, Some(message));
        }
        Ok(MESSAGES_IN_A_BATCH)
    })
    .await
}

pub(super) async fn from_thread<C: Channels>(capacity: u64, length: Length) -> io::Result<Reading> {
    let (mut sender, mut receiver) = C::bounded(capacity as usize);
    let (order, orders) = mpsc::channel();
    partner::spawn(move || {
        for () in orders {
            (0..MESSAGES_IN_A_BATCH).for_each(|message| sender.send_blocking(message));
        }
    })?;
    meter::repeat(length, async || {
        order.send(()).map_err(io::Error::other)?;
        for message in 0..MESSAGES_IN_A_BATCH {
            assert_eq!(receiver.recv().await, Some(message));
        }
        Ok(MESSAGES_IN_A_BATCH)
    })
    .await
}
