//! A panic on its way to another thread, which is reported if nobody collects it.

use std::panic::Location;

use super::Handle;
use crate::platform::Payload;
use crate::remote::Post;
use crate::report::{Origin, TaskInfo, original_payload};
use crate::scheduler;

/// Dropping it hands the panic to its loop, or if that has gone, reports it where it is.
pub(crate) struct UncollectedPanic {
    payload: Option<Payload>,
    location: &'static Location<'static>,
    /// `None` once it has been handed to the loop.
    handle: Option<Handle>,
}

impl UncollectedPanic {
    /// For the task or job that was started at `location`, on the loop of `handle`.
    pub(crate) fn new(
        payload: Payload,
        location: &'static Location<'static>,
        handle: Handle,
    ) -> Self {
        // A job's panic comes from another thread, and is reported by the task that waits for it.
        let payload = if handle.is_current() {
            report_if_wanted_at_once(payload, location)
        } else {
            payload
        };
        Self {
            payload: Some(payload),
            location,
            handle: Some(handle),
        }
    }

    pub(crate) fn collect(mut self) -> Payload {
        original_payload(self.payload.take().expect("only `drop` takes it"))
    }
}

fn report_if_wanted_at_once(payload: Payload, location: &'static Location<'static>) -> Payload {
    scheduler::with(|state| {
        let origin = Origin::Task(TaskInfo::new(None, location));
        let (payload, report) = state.reporter().mark_held_panic(origin, payload);
        report
            .into_iter()
            .for_each(|it| state.reporter().report(it));
        payload
    })
}

impl Drop for UncollectedPanic {
    fn drop(&mut self) {
        let (Some(payload), location) = (self.payload.take(), self.location) else {
            return;
        };
        let origin = Origin::Task(TaskInfo::new(None, location));
        let Some(handle) = self.handle.take().filter(|handle| !handle.is_current()) else {
            return scheduler::with(|state| state.reporter().handle_panic(origin, payload));
        };
        let panic = Self {
            payload: Some(payload),
            location,
            handle: None,
        };
        // Whether the post runs, goes with its loop or is refused, it drops the panic.
        handle
            .inbox
            .post_past_limit(Post::new(location, || drop(panic)));
    }
}
