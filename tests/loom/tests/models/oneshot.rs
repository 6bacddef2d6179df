//! A oneshot channel built from loom's primitives, with and without its classic faults.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};
use std::task::{Poll, Waker};

use loom::cell::Cell;
use loom::sync::Mutex;
use loom::sync::atomic::AtomicBool;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    None,
    /// The receiver does not look again after it has left its waker.
    LosesWake,
    /// The flag does not publish the value.
    RelaxedFlag,
}

pub(crate) struct Oneshot {
    fault: Fault,
    value: Cell<u32>,
    is_sent: AtomicBool,
    waker: Mutex<Option<Waker>>,
}

impl Oneshot {
    #[expect(clippy::arc_with_non_send_sync, reason = "loom checks each access")]
    pub(crate) fn new(fault: Fault) -> (Arc<Self>, Arc<Self>) {
        let oneshot = Arc::new(Self {
            fault,
            value: Cell::new(0),
            is_sent: AtomicBool::new(false),
            waker: Mutex::new(None),
        });
        (oneshot.clone(), oneshot)
    }

    fn or_relaxed(&self, ordering: Ordering) -> Ordering {
        match self.fault {
            Fault::RelaxedFlag => Relaxed,
            _ => ordering,
        }
    }

    pub(crate) fn send(&self, value: u32) {
        self.value.set(value);
        self.is_sent.swap(true, self.or_relaxed(Release));
        let waker = self.waker.lock().unwrap().take();
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    pub(crate) async fn receive(self: Arc<Self>) -> u32 {
        let is_sent = || self.is_sent.load(self.or_relaxed(Acquire));
        poll_fn(|cx| {
            if !is_sent() {
                *self.waker.lock().unwrap() = Some(cx.waker().clone());
                if self.fault == Fault::LosesWake || !is_sent() {
                    return Poll::Pending;
                }
            }
            Poll::Ready(self.value.get())
        })
        .await
    }
}
