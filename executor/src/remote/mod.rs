//! How other threads reach a loop: its inbox, and the registry that finds the inbox from a waker.

mod inbox;
mod receiver;
mod registry;

use std::panic::Location;

pub(crate) use inbox::{Inbox, Refusal};
use microtick_timers::Instant;
use microtick_timers::driver as timers;
pub(crate) use receiver::InboxReceiver;
pub(crate) use registry::{post_to, wake};

use crate::report::Via;

/// A closure from another thread.
pub(crate) struct Post {
    pub(crate) closure: Box<dyn FnOnce() + Send>,
    pub(crate) location: &'static Location<'static>,
    /// On the real clock.
    pub(crate) posted_at: Instant,
    /// Whether it counts towards the limit on posts.
    pub(crate) has_room: bool,
    /// The blocking job that it is the end of.
    pub(crate) job: Option<usize>,
    /// If it was made on the loop's own thread, the key under which the loop keeps its context.
    pub(crate) context: Option<usize>,
    /// What it stands for in a recording.
    pub(crate) via: Option<Via>,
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
            has_room: true,
            job: None,
            context: None,
            via: None,
        }
    }
}
