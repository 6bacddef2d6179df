//! Giving `polling` a descriptor that someone else owns.

#![allow(unsafe_code)]
#![cfg_attr(loom, allow(unused_imports))]

use std::io;
#[cfg(unix)]
pub(crate) use std::os::fd::AsFd as AsDescriptor;
#[cfg(unix)]
use std::os::fd::{AsRawFd, BorrowedFd as Borrowed, RawFd as Raw};
#[cfg(windows)]
pub(crate) use std::os::windows::io::AsSocket as AsDescriptor;
#[cfg(windows)]
use std::os::windows::io::{AsRawSocket, BorrowedSocket as Borrowed, RawSocket as Raw};

#[cfg(not(loom))]
use polling::{Event, PollMode, Poller};

/// A file descriptor, or on Windows a socket.
///
/// Whoever makes one keeps the descriptor open until it has left the poller and this is dropped.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Descriptor(Raw);

impl Descriptor {
    pub(crate) fn of(owner: &impl AsDescriptor) -> Self {
        #[cfg(unix)]
        return Self(owner.as_fd().as_raw_fd());
        #[cfg(windows)]
        return Self(owner.as_socket().as_raw_socket());
    }

    /// A number to show people.
    pub(crate) fn number(self) -> u64 {
        self.0 as _
    }
}

#[cfg(not(loom))]
impl Descriptor {
    pub(super) fn add(self, poller: &Poller, interest: Event, mode: PollMode) -> io::Result<()> {
        // SAFETY: `polling` asks that the descriptor be deleted before it is closed. A `Source`
        // deletes it when dropped, and is a private field ahead of the descriptor's owner, which
        // is never lent mutably. The Linux poller's own two descriptors are deleted by its `drop`.
        let added = unsafe { poller.add_with_mode(self.0, interest, mode) };
        added.map_err(|error| match error.kind() {
            kind @ io::ErrorKind::AlreadyExists => io::Error::new(
                kind,
                "the loop watches this descriptor already: share its `Async`, or give this one \
                 a duplicate from `try_clone`",
            ),
            _ => error,
        })
    }

    pub(super) fn modify(self, poller: &Poller, interest: Event, mode: PollMode) -> io::Result<()> {
        poller.modify_with_mode(self.borrow(), interest, mode)
    }

    pub(super) fn delete(self, poller: &Poller) -> io::Result<()> {
        poller.delete(self.borrow())
    }

    fn borrow(&self) -> Borrowed<'_> {
        // SAFETY: The descriptor is open, because the reactor forgets it when its `Source` is
        // dropped, which is before its owner is. If the owner is only a reference, the drop check
        // on `Source<T>` makes the borrow last until then.
        unsafe { Borrowed::borrow_raw(self.0) }
    }
}
