//! Telling probes what a task waits for, where the loop itself sees only a waker.
//!
//! It is told as the wait begins, so that the wake pays nothing for it.

use std::task::Waker;

use super::Loop;
use crate::support::OnDrop;

/// What a wake comes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(dead_code, reason = "only some platforms and features have each")]
pub(crate) enum Via {
    /// A channel's message, or its end.
    Message,
    /// Room in a channel.
    Room,
    /// The closing of a channel by its receiver.
    Closing,
    File,
    Stdio,
    /// A job of `spawn_blocking`.
    Job,
    Lookup,
    /// A child's exit.
    Child,
    /// The exit of a child that was dropped. Only the loop waits for that, to reap it.
    Orphan,
    /// A child's pipe.
    Pipe,
    Signal,
    /// Any other socket or descriptor.
    Source,
    Tokio,
    /// The end of the task that was awaited.
    Join,
    Abort,
}

impl Via {
    /// Whether a post that wakes through it does nothing else.
    pub(crate) fn comes_by_post(self) -> bool {
        use Via::*;
        matches!(self, File | Stdio | Job | Lookup | Pipe | Tokio)
    }
}

/// Clones `waker`, to be stored until `via` wakes it.
#[inline(always)]
pub(crate) fn waker_via(via: Via, waker: &Waker) -> Waker {
    match super::with(Loop::is_watched) {
        true => watched_waker(via, waker),
        false => waker.clone(),
    }
}

/// As [`waker_via`], for a `poll` that makes its own clone.
#[inline(always)]
pub(crate) fn with_waker_via<R>(via: Via, waker: &Waker, poll: impl FnOnce(&Waker) -> R) -> R {
    match super::with(Loop::is_watched) {
        true => poll(&watched_waker(via, waker)),
        false => poll(waker),
    }
}

#[cold]
#[inline(never)]
fn watched_waker(via: Via, waker: &Waker) -> Waker {
    let waker = waker.clone();
    super::with(|state| state.let_probes_wrap(via, waker))
}

/// Says that the sources and yields which `poll` waits for stand for `via`.
#[allow(dead_code, reason = "only some platforms need it")]
pub(crate) fn macrotasks_via<R>(via: Via, poll: impl FnOnce() -> R) -> R {
    let outer = super::with(|state| state.replace_awaited(Some(via)));
    let _restore = OnDrop(|| _ = super::with(|state| state.replace_awaited(outer)));
    poll()
}
