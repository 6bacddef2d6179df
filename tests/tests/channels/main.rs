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
mod posts;
mod threads;
mod waiting;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::Waker;

use microtick_tests::waker_fn;

/// A waker, and how often it has been woken.
fn counting_waker() -> (Waker, impl Fn() -> usize) {
    let wakes = Arc::new(AtomicUsize::new(0));
    let counted = wakes.clone();
    let waker = waker_fn(move || _ = counted.fetch_add(1, SeqCst));
    (waker, move || wakes.load(SeqCst))
}
