//! A descriptor that is readable once a child has exited, on the systems that have one.

use std::io;
#[cfg(unix)]
use std::os::fd::OwnedFd;
use std::process::Child;

use crate::platform::descriptor::Source;

/// Watches a child that has not been reaped, so that its id is still its own.
///
/// Gives `None` if the system finds that it has exited already.
#[cfg(unix)]
pub(super) fn watch(child: &Child) -> io::Result<Option<Source>> {
    match open(rustix::process::Pid::from_child(child)) {
        // It is never read, and macOS refuses to make a kqueue non-blocking.
        Ok(descriptor) => crate::platform::io::watch_as_is(descriptor).map(Some),
        Err(rustix::io::Errno::SRCH) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

#[cfg(not(unix))]
pub(super) fn watch(_: &Child) -> io::Result<Option<Source>> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(target_os = "linux")]
fn open(child: rustix::process::Pid) -> rustix::io::Result<OwnedFd> {
    rustix::process::pidfd_open(child, rustix::process::PidfdFlags::empty())
}

/// A kqueue of the child's own. Its one event is never taken, so it stays readable.
#[cfg(any(target_vendor = "apple", target_os = "freebsd"))]
#[allow(unsafe_code)]
fn open(child: rustix::process::Pid) -> rustix::io::Result<OwnedFd> {
    use rustix::event::kqueue::{Event, EventFilter, EventFlags, ProcessEvents, kevent, kqueue};

    let queue = kqueue()?;
    let filter = EventFilter::Proc {
        pid: child,
        flags: ProcessEvents::EXIT,
    };
    let change = Event::new(filter, EventFlags::ADD, std::ptr::null_mut());
    let no_events: &mut [Event] = &mut [];
    // SAFETY: descriptors in a change must outlive the queue, and this one names only a process.
    unsafe { kevent(&queue, &[change], no_events, None) }?;
    Ok(queue)
}

#[cfg(all(
    unix,
    not(any(target_os = "linux", target_vendor = "apple", target_os = "freebsd"))
))]
fn open(_: rustix::process::Pid) -> rustix::io::Result<OwnedFd> {
    Err(rustix::io::Errno::NOSYS)
}
