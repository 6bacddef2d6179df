//! Waiting until a pipe or terminal is ready, for a handle that is `Send` and so cannot own a source.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};

use crate::platform::descriptor::{AsDescriptor, Source, watch};
use crate::scheduler::{Via, macrotasks_via, with_waker_via};
use crate::support::oneshot;
use crate::system::io::Interest;
use crate::work::Handle;

thread_local! {
    /// The source of each wait that is under way on this thread's loop.
    static SOURCES: RefCell<BTreeMap<u64, Source>> = const { RefCell::new(BTreeMap::new()) };
}

/// One wait. It ends in the source's macrotask, or when the loop is dropped.
pub(super) struct Readiness {
    number: u64,
    ended: oneshot::Receiver<()>,
    handle: Handle,
}

impl Readiness {
    /// Gives `None` if the loop cannot watch this descriptor. Its flags stay as they are.
    pub(super) fn wait(descriptor: &impl AsDescriptor, interest: Interest) -> Option<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (source, number) = (watch(descriptor)?, NEXT.fetch_add(1, Relaxed));
        let (sender, ended) = oneshot::channel();
        let waker = Waker::from(Arc::new(End(number, sender)));
        let cx = &mut Context::from_waker(&waker);
        let poll = macrotasks_via(Via::Pipe, || match interest.is_readable() {
            true => source.poll_readable(cx),
            false => source.poll_writable(cx),
        });
        if poll.is_ready() {
            return None;
        }
        let keep = |sources: &RefCell<BTreeMap<_, _>>| sources.borrow_mut().insert(number, source);
        SOURCES.try_with(keep).ok()?;
        Some(Self {
            number,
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
            close(number);
        } else if !self.ended.is_ready() {
            _ = self.handle.post(move || close(number));
        }
    }
}

fn close(number: u64) {
    let _dropped_outside_the_borrow = SOURCES.try_with(|all| all.borrow_mut().remove(&number));
}

struct End(u64, oneshot::Sender<()>);

impl Wake for End {
    fn wake(self: Arc<Self>) {
        close(self.0);
        _ = self.1.send(());
    }
}
