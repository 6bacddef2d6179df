//! Blocking a plain thread until something that a task would await is ready.

use std::task::{Poll, Waker};

use super::budget::is_on_loop;
use crate::platform::visible::parker;

/// Panics at the caller's line if that is in a task or callback.
#[inline]
#[track_caller]
pub(crate) fn forbid_on_loop(what: &str, remedy: &str) {
    assert!(
        !is_on_loop(),
        "{what} was called from a task or callback of a running event loop, where it would hold \
         up everything else: {remedy}"
    );
}

/// Calls `poll` until it is ready, and parks the thread in between.
pub(crate) fn wait_blocking<T>(mut poll: impl FnMut(&Waker) -> Poll<T>) -> T {
    let (waker, park) = parker();
    loop {
        if let Poll::Ready(output) = poll(&waker) {
            return output;
        }
        park();
    }
}
