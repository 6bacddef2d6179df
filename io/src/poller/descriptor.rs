//! Giving `polling` a descriptor that someone else owns.

#![allow(unsafe_code)]
#![cfg_attr(loom, allow(unused_imports))]

use std::io;
#[cfg(unix)]
pub(crate) use std::os::fd::{AsFd as AsDescriptor, OwnedFd as Owned};
#[cfg(unix)]
use std::os::fd::{AsRawFd, BorrowedFd as Borrowed, RawFd as Raw};
#[cfg(windows)]
use std::os::windows::io::{AsRawSocket, BorrowedSocket as Borrowed, RawSocket as Raw};
#[cfg(windows)]
pub(crate) use std::os::windows::io::{AsSocket as AsDescriptor, OwnedSocket as Owned};

#[cfg(not(loom))]
use polling::{Event, PollMode, Poller};

/// A file descriptor, or on Windows a socket.
///
/// Whoever makes one keeps the descriptor open until it has left the poller and this is dropped.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Descriptor {
    raw: Raw,
    /// What the program knows it as, which for a duplicate is the original.
    shown: Raw,
}

impl Descriptor {
    pub(crate) fn of(owner: &impl AsDescriptor) -> Self {
        #[cfg(unix)]
        let raw = owner.as_fd().as_raw_fd();
        #[cfg(windows)]
        let raw = owner.as_socket().as_raw_socket();
        Self { raw, shown: raw }
    }

    /// A duplicate of `original`, and its owner.
    pub(crate) fn duplicate(original: &impl AsDescriptor) -> io::Result<(Self, Owned)> {
        #[cfg(unix)]
        let owner = original.as_fd().try_clone_to_owned()?;
        #[cfg(windows)]
        let owner = original.as_socket().try_clone_to_owned()?;
        let (raw, shown) = (Self::of(&owner).raw, Self::of(original).raw);
        Ok((Self { raw, shown }, owner))
    }

    /// A number to show people.
    pub(crate) fn number(self) -> u64 {
        self.shown as _
    }
}

#[cfg(not(loom))]
impl Descriptor {
    pub(super) fn add(self, poller: &Poller, interest: Event, mode: PollMode) -> io::Result<()> {
        // SAFETY: `polling` asks that the descriptor be deleted before it is closed. A `Source`
        // deletes it when dropped, and is a private field ahead of the descriptor's owner, which
        // is never lent mutably, and leaked if the `Source` is. The Linux poller's own two
        // descriptors are deleted by its `drop`.
        unsafe { poller.add_with_mode(self.raw, interest, mode) }
    }

    pub(super) fn modify(self, poller: &Poller, interest: Event, mode: PollMode) -> io::Result<()> {
        poller.modify_with_mode(self.borrow(), interest, mode)
    }

    pub(super) fn delete(self, poller: &Poller) -> io::Result<()> {
        poller.delete(self.borrow())
    }

    /// Which directions are ready at this moment, if the system will say.
    #[cfg(windows)]
    pub(crate) fn readiness(self) -> Option<[bool; 2]> {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};

        let socket = self.borrow();
        let mut asked = [PollFd::new(&socket, PollFlags::IN | PollFlags::OUT)];
        poll(&mut asked, Some(&Timespec::default())).ok()?;
        let found = asked[0].revents();
        Some([PollFlags::IN | PollFlags::HUP, PollFlags::OUT].map(|flags| found.intersects(flags)))
    }

    fn borrow(&self) -> Borrowed<'_> {
        // SAFETY: The descriptor is open, because the reactor forgets it when its `Source` is
        // dropped, which is before its owner is. A value that may only borrow is never the owner:
        // a duplicate is.
        unsafe { Borrowed::borrow_raw(self.raw) }
    }
}
