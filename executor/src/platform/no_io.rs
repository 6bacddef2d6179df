//! The reactor's driver, for a loop that can have no sources: under loom, and on wasm.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::Waker;
use std::time::Duration;

pub(crate) type Addresses = io::Result<Vec<SocketAddr>>;
pub(crate) type Lookup = Box<dyn FnOnce() -> Addresses + Send>;
pub(crate) type PendingLookup = Pin<Box<dyn Future<Output = Addresses>>>;

/// None is ever made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SourceKey(());

#[expect(dead_code, reason = "only a source would call it")]
pub(crate) trait Scheduler {
    fn queue(&self, source: SourceKey);
    fn look_up(&self, lookup: Lookup) -> PendingLookup;
    fn running_task(&self) -> Option<u64>;
    fn notice(&self, event: Event);
}

#[expect(dead_code, reason = "only a source would make one")]
pub(crate) enum Event {
    Awaited(SourceKey),
    Closed(SourceKey),
}

pub(crate) fn start(_: &'static dyn Scheduler) {}

pub(crate) fn stop() {}

pub(crate) fn count() -> usize {
    0
}

pub(crate) fn has_waiters(_: SourceKey) -> bool {
    false
}

pub(crate) fn descriptor(_: SourceKey) -> Option<u64> {
    None
}

pub(crate) fn drain() -> Vec<Waker> {
    Vec::new()
}

pub(crate) fn any_watched() -> bool {
    false
}

pub(crate) fn wait(_: Option<Duration>, _: impl FnMut(SourceKey)) -> io::Result<()> {
    Ok(())
}

pub(crate) fn is_live(_: SourceKey) -> bool {
    false
}

pub(crate) fn fire(_: SourceKey, _: impl FnMut(Waker)) {}

/// None is ever made, so no helper thread is either.
pub(crate) struct SharedPoller(());

impl SharedPoller {
    pub(crate) fn current() -> io::Result<Self> {
        Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "`Builder::host` needs a real thread and a poller, which a loom model cannot have: \
             leave it out, and call `host::pump` or `block_on`",
        ))
    }

    pub(crate) fn notify(&self) {}

    pub(crate) fn wait_for_any(&self, _: Option<Duration>) -> io::Result<bool> {
        Ok(false)
    }
}
