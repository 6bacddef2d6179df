//! Telling the poller about a descriptor. All of this crate's `unsafe` is here.
//!
//! # Safety rules
//!
//! - **R1.** A [`Descriptor`] is used only while it is open: its owner drops the `Source` that
//!   holds it before closing it, and that drop takes it out of the reactor.
//! - **R2.** A descriptor is deleted from the poller before it is closed, by that same drop.

#![allow(unsafe_code)]

use std::io;
#[cfg(unix)]
use std::os::fd::{AsRawFd, BorrowedFd as Borrowed, RawFd as Raw};
#[cfg(windows)]
use std::os::windows::io::{AsRawSocket, BorrowedSocket as Borrowed, RawSocket as Raw};

use polling::{Event, PollMode, Poller};

/// A file descriptor, or on Windows a socket, that someone else owns.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Descriptor(Raw);

impl Descriptor {
    pub(crate) fn new(borrowed: Borrowed<'_>) -> Self {
        #[cfg(unix)]
        return Self(borrowed.as_raw_fd());
        #[cfg(windows)]
        return Self(borrowed.as_raw_socket());
    }

    /// A number to show people.
    pub(crate) fn number(self) -> u64 {
        self.0 as _
    }

    /// Level-triggered, so an operation that stops short of `WouldBlock` loses no event.
    pub(crate) fn add(self, poller: &Poller, interest: Event) -> io::Result<()> {
        // SAFETY: R2.
        let added = unsafe { poller.add_with_mode(self.0, interest, PollMode::Level) };
        added.map_err(|error| match error.kind() {
            kind @ io::ErrorKind::AlreadyExists => io::Error::new(
                kind,
                "the loop watches this descriptor already: share its `Async`, or give this one \
                 a duplicate from `try_clone`",
            ),
            _ => error,
        })
    }

    pub(crate) fn modify(self, poller: &Poller, interest: Event) -> io::Result<()> {
        poller.modify_with_mode(self.borrow(), interest, PollMode::Level)
    }

    pub(crate) fn delete(self, poller: &Poller) -> io::Result<()> {
        poller.delete(self.borrow())
    }

    fn borrow(&self) -> Borrowed<'_> {
        // SAFETY: R1.
        unsafe { Borrowed::borrow_raw(self.0) }
    }
}
