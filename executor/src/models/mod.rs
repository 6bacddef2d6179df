//! Models of this crate's own protocols. They run the whole shipped loop, on loom's lock, atomics
//! and parker. Run them with `.ci/loom`.
//!
//! Their own flags are `Relaxed`, so that only the loop can make one thread's work seen by another.

mod handshake;
mod posts;
mod wakes;

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};

use loom::sync::atomic::AtomicU32;
use loom::thread::{self, ThreadId};

/// Checks every order with at most three preemptions, for a model too large to exhaust.
fn bounded(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(model);
}

async fn own_waker() -> Waker {
    poll_fn(|cx| Poll::Ready(cx.waker().clone())).await
}

/// A count that other threads raise, and a task waits for.
#[derive(Clone)]
struct Count {
    value: Arc<AtomicU32>,
    waker: Waker,
}

impl Count {
    /// One that wakes the calling task.
    async fn new() -> Self {
        Self {
            value: Arc::default(),
            waker: own_waker().await,
        }
    }

    fn raise(&self) {
        self.value.fetch_add(1, Relaxed);
        self.waker.wake_by_ref();
    }

    /// Starts a thread that raises it `times` times.
    fn raise_elsewhere(&self, times: u32) {
        let count = self.clone();
        thread::spawn(move || (0..times).for_each(|_| count.raise()));
    }

    async fn reaches(&self, target: u32) {
        let poll = || match self.value.load(Relaxed) >= target {
            true => Poll::Ready(()),
            false => Poll::Pending,
        };
        poll_fn(|_| poll()).await;
    }
}

/// Notes the thread that drops it. Loom does not see that, so it orders nothing.
#[derive(Default)]
struct Witness(Arc<std::sync::OnceLock<ThreadId>>);

impl Witness {
    /// A function that says which thread has dropped this, if any has.
    fn dropper(&self) -> impl Fn() -> Option<ThreadId> + use<> {
        let noted = self.0.clone();
        move || noted.get().copied()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.0.get_or_init(|| thread::current().id());
        }
    }
}
