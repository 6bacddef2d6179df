//! Failing a run for a panic in a task or job of tokio's.
//!
//! tokio gives a panic only to the task's handle, which axum and tonic drop. Nothing tells whether a
//! handle was read, so each panic counts.

use std::panic::PanicHookInfo;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::explore::isolate::libc::clocks;
use crate::explore::run::Record;
use crate::scheduler::Loop;

/// The run's failure, and where and when the panic was.
static FIRST: OnceLock<(String, Option<String>, Duration)> = OnceLock::new();
static HAS_HALTED: AtomicBool = AtomicBool::new(false);

/// Call it from the panic hook.
pub(in crate::explore::isolate) fn note(info: &PanicHookInfo<'_>) {
    if tokio::task::try_id().is_some() {
        let (literal, formatted) = (
            info.payload().downcast_ref::<&str>(),
            info.payload().downcast_ref::<String>(),
        );
        let text = literal
            .copied()
            .or(formatted.map(|it| &**it))
            .unwrap_or("Box<dyn Any>");
        _ = FIRST.set((
            format!("a task of tokio's panicked: {text}"),
            info.location().map(ToString::to_string),
            Duration::from_nanos(clocks::elapsed()),
        ));
    }
}

/// Says whether this call has halted the loop.
#[inline]
pub(super) fn halt_if_any(state: &Loop) -> bool {
    let new = FIRST.get().filter(|_| !HAS_HALTED.swap(true, Relaxed));
    new.map(|(failure, ..)| state.reporter().halt(failure))
        .is_some()
}

/// The panic may have come as the loop ended, too late to halt it.
pub(in crate::explore::isolate) fn add_to(record: &mut Record) {
    if let Some((failure, location, at)) = FIRST.get()
        && record.failure.get_or_insert_with(|| failure.clone()) == failure
    {
        record.story.panic_location = location.clone();
        record.story.ending.get_or_insert(format!("at {at:?}"));
    }
}
