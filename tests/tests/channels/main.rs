//! Channels, and the budgets of rule 12.

#![cfg(not(loom))]

mod auto_traits;
mod budgets;
mod closing;
mod endless;
mod memory;
mod messages;
mod mishaps;
mod model;
mod oneshots;
mod permits;
mod posts;
mod refusals;
mod threads;
mod waiting;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::Waker;

use microtick::channel::{Receiver, unbounded};
use microtick_tests::waker_fn;

/// A channel that holds the numbers below `length`, and has no sender left.
fn backlog(length: usize) -> Receiver<usize> {
    let (sender, receiver) = unbounded();
    (0..length).for_each(|number| sender.try_send(number).unwrap());
    receiver
}

/// A waker, and how often it has been woken.
fn counting_waker() -> (Waker, impl Fn() -> usize) {
    let wakes = Arc::new(AtomicUsize::new(0));
    let counted = wakes.clone();
    let waker = waker_fn(move || _ = counted.fetch_add(1, SeqCst));
    (waker, move || wakes.load(SeqCst))
}
