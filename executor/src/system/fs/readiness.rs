//! Waits that the loop keeps, with a waker and no task, so that they do not hold up `run`.
//!
//! They serve what cannot own a source: a file's handle, which is `Send`, and a dropped child.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};

use crate::observe::{macrotasks_via, with_waker_via};
use crate::platform::descriptor::{AsDescriptor, Source, watch};
use crate::report::Via;
use crate::support::oneshot;
use crate::system::io::Interest;
use crate::work::Handle;

/// A source, and what is to be dropped after it.
type Wait = (Source, Box<dyn Any>);

thread_local! {
    /// The waits that are under way on this thread's loop.
    static WAITS: RefCell<BTreeMap<u64, Wait>> = const { RefCell::new(BTreeMap::new()) };
}

/// Keeps `guard` until the macrotask in which `source` is ready, or until the loop is dropped.
///
/// Gives the wait's number, or `None` if the loop cannot wait, and `guard` has been dropped already.
pub(in crate::system) fn drop_when_ready(
    source: Source,
    interest: Interest,
    via: Via,
    guard: impl Any,
) -> Option<u64> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let number = NEXT.fetch_add(1, Relaxed);
    let waker = Waker::from(Arc::new(EndWait(number)));
    let cx = &mut Context::from_waker(&waker);
    let poll = macrotasks_via(via, || {
        if interest.is_readable() {
            source.poll_readable(cx)
        } else {
            source.poll_writable(cx)
        }
    });
    let wait: Wait = (source, Box::new(guard));
    let keep = |waits: &RefCell<BTreeMap<_, _>>| waits.borrow_mut().insert(number, wait);
    (poll.is_pending() && WAITS.try_with(keep).is_ok()).then_some(number)
}

fn end_wait(number: u64) {
    let _dropped_outside_the_borrow = WAITS.try_with(|all| all.borrow_mut().remove(&number));
}

struct EndWait(u64);

impl Wake for EndWait {
    fn wake(self: Arc<Self>) {
        end_wait(self.0);
    }
}

/// A handle's wait until its pipe or terminal is ready.
pub(super) struct Readiness {
    number: u64,
    ended: oneshot::Receiver<()>,
    handle: Handle,
}

impl Readiness {
    /// Gives `None` if the loop cannot watch this descriptor. Its flags stay as they are.
    pub(super) fn wait(descriptor: &impl AsDescriptor, interest: Interest) -> Option<Self> {
        let (sender, ended) = oneshot::channel();
        Some(Self {
            number: drop_when_ready(watch(descriptor)?, interest, Via::Pipe, sender)?,
            ended,
            handle: Handle::current(),
        })
    }

    pub(super) fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        // The loop that watches may not be running. The caller tries again, and waits on this one.
        if !self.handle.is_current() {
            return Poll::Ready(());
        }
        let poll = |waker: &_| self.ended.poll(&mut Context::from_waker(waker));
        with_waker_via(Via::Pipe, cx.waker(), poll).map(drop)
    }
}

impl Drop for Readiness {
    /// The source holds the pipe open, so it has to go now, or the other end would not see it close.
    fn drop(&mut self) {
        let number = self.number;
        if self.handle.is_current() {
            end_wait(number);
        } else if !self.ended.is_ready() {
            _ = self.handle.post(move || end_wait(number));
        }
    }
}
