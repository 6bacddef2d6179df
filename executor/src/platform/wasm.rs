//! A browser's one thread, which has no poller and cannot sleep.

use std::task::Waker;
use std::time::Duration;

pub(crate) use super::no_io as io;
pub(crate) use super::unmodelled::*;

#[cfg(target_feature = "atomics")]
compile_error!(
    "microtick does not support wasm's shared-memory threads, because a page may not wait for a \
     lock: build without the target feature `atomics`, and give each worker a module of its own"
);

pub(crate) fn look_up(_: io::Lookup) -> io::PendingLookup {
    unreachable!("there is no socket to ask")
}

pub(crate) struct Parker;

impl Parker {
    pub(crate) fn unparker() -> Waker {
        Waker::noop().clone()
    }

    /// Only a loop on the virtual clock gets here, when it has no timer left to jump to.
    pub(crate) fn park(_: Option<Duration>) {
        panic!(
            "`block_on` or `run` waits for something that is no timer, and the browser cannot \
             deliver anything until it returns: call `microtick_web::attach`, and `spawn` the future"
        );
    }
}
