//! GLib watches the loop's descriptor, so an event wakes one thread, which pumps at once.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use glib::{ControlFlow, IOCondition, Priority};
use microtick::host::{self, Pumped};
use microtick::{Builder, EventLoop};

use super::{BUDGET, Pumps, SOURCE_NAME};

pub(crate) fn build(builder: Builder, pumps: &Arc<Pumps>) -> io::Result<EventLoop> {
    let tasks = builder.without_host().build()?;
    watch(pumps, Arc::new(host::descriptor()?));
    Ok(tasks)
}

fn watch(pumps: &Arc<Pumps>, descriptor: Arc<OwnedFd>) {
    let (this, number) = (Arc::clone(pumps), descriptor.as_raw_fd());
    // The source owns the descriptor through this, so it is open for as long as it is polled.
    let on_readable = move |_, _| {
        pump(&this, Arc::clone(&descriptor));
        ControlFlow::Break
    };
    let (condition, priority) = (IOCondition::IN, Priority::DEFAULT);
    let source = glib_unix::fd_source_new(number, condition, SOURCE_NAME, priority, on_readable);
    pumps.replace_sources([source]);
}

fn pump(pumps: &Arc<Pumps>, descriptor: Arc<OwnedFd>) {
    let watch_again = move |pumps: &Arc<Pumps>| watch(pumps, Arc::clone(&descriptor));
    // Before the pump, for the sake of a dialog that it opens.
    pumps.when_idle(watch_again.clone());
    if host::pump(BUDGET) == Pumped::Reentered {
        // The descriptor stays readable until the task or handler under this dialog returns.
        pumps.replace_sources([]);
        let pumps = Arc::clone(pumps);
        microtick::queue_microtask(move || watch_again(&pumps));
    }
}
