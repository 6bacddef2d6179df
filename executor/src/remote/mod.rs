//! How other threads reach a loop: its inbox, and the registry that finds the inbox from a waker.

mod inbox;
mod registry;

use std::panic::Location;

pub(crate) use inbox::Refusal;
use microtick_timers::Instant;
use microtick_timers::driver as timers;
pub(crate) use registry::{register, unregister, wake};

use crate::task::TaskKey;

pub(crate) type LoopInbox = inbox::Inbox<TaskKey, Post>;

/// A closure from another thread.
pub(crate) struct Post {
    pub(crate) closure: Box<dyn FnOnce() + Send>,
    pub(crate) location: &'static Location<'static>,
    /// On the real clock.
    pub(crate) posted_at: Instant,
    /// The blocking job that it is the end of.
    pub(crate) job: Option<usize>,
}

impl Post {
    pub(crate) fn new(
        location: &'static Location<'static>,
        f: impl FnOnce() + Send + 'static,
    ) -> Self {
        Self {
            closure: Box::new(f),
            location,
            posted_at: timers::real_now(),
            job: None,
        }
    }
}
