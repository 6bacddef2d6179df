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
    let source = |priority, on_readable: fn(&Arc<Pumps>, Arc<OwnedFd>)| {
        // The source owns the descriptor through this, so it is open for as long as it is polled.
        let (pumps, owned) = (Arc::clone(pumps), Arc::clone(&descriptor));
        let callback = move |_, _| {
            on_readable(&pumps, Arc::clone(&owned));
            ControlFlow::Break
        };
        let number = descriptor.as_raw_fd();
        glib_unix::fd_source_new(number, IOCondition::IN, SOURCE_NAME, priority, callback)
    };
    // The second gets a turn only under a dialog that the first one's pump has opened. To make it
    // beforehand keeps that work out of the way from an event to its task.
    pumps.replace_sources([
        source(Priority::DEFAULT, pump),
        source(Priority::DEFAULT_IDLE, watch),
    ]);
}

fn pump(pumps: &Arc<Pumps>, descriptor: Arc<OwnedFd>) {
    let watch_again = move |pumps: &Arc<Pumps>| watch(pumps, Arc::clone(&descriptor));
    if host::pump(BUDGET) == Pumped::Reentered {
        // The descriptor stays readable until the task or handler under this dialog returns.
        pumps.replace_sources([]);
        let pumps = Arc::clone(pumps);
        microtick::queue_microtask(move || watch_again(&pumps));
    } else {
        pumps.when_idle(watch_again);
    }
}
