//! Giving the poller a descriptor that someone else owns.

#![allow(unsafe_code)]

use std::io;
#[cfg(unix)]
pub(crate) use std::os::fd::{AsFd as AsDescriptor, BorrowedFd as Borrowed, OwnedFd as Owned};
#[cfg(unix)]
use std::os::fd::{AsRawFd, RawFd as Raw};
#[cfg(windows)]
use std::os::windows::io::{AsRawSocket, RawSocket as Raw};
#[cfg(windows)]
pub(crate) use std::os::windows::io::{
    AsSocket as AsDescriptor, BorrowedSocket as Borrowed, OwnedSocket as Owned,
};

/// What the poller can watch.
///
/// Whoever makes one keeps the descriptor open until it has left the poller and this is dropped.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Descriptor {
    Real(RealDescriptor),
    #[cfg(feature = "sim")]
    Simulated(crate::sim::poller::SimulatedDescriptor),
}

/// A file descriptor, or on Windows a socket.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RealDescriptor {
    raw: Raw,
    /// What the program knows it as, which for a duplicate is the original.
    shown: Raw,
}

fn raw_of(owner: &impl AsDescriptor) -> Raw {
    #[cfg(unix)]
    return owner.as_fd().as_raw_fd();
    #[cfg(windows)]
    return owner.as_socket().as_raw_socket();
}

impl Descriptor {
    pub(crate) fn of(owner: &impl AsDescriptor) -> Self {
        let raw = raw_of(owner);
        Self::Real(RealDescriptor { raw, shown: raw })
    }

    /// A duplicate of `original`, and its owner.
    pub(crate) fn duplicate(original: &impl AsDescriptor) -> io::Result<(Self, Owned)> {
        #[cfg(unix)]
        let owner = original.as_fd().try_clone_to_owned()?;
        #[cfg(windows)]
        let owner = original.as_socket().try_clone_to_owned()?;
        let (raw, shown) = (raw_of(&owner), raw_of(original));
        Ok((Self::Real(RealDescriptor { raw, shown }), owner))
    }

    /// A number to show people.
    pub(crate) fn number(self) -> u64 {
        match self {
            Self::Real(real) => real.shown as _,
            #[cfg(feature = "sim")]
            Self::Simulated(simulated) => simulated.number.into(),
        }
    }

    /// Fails unless it is of the network that this thread is on. The poller relies on that.
    #[cfg(feature = "sim")]
    pub(crate) fn check_network(self) -> io::Result<()> {
        match self {
            Self::Real(_) if crate::sim::is_on() => Err(crate::sim::unsupported(
                "a real descriptor, as in `Async` or `from_std`,",
            )),
            Self::Real(_) => Ok(()),
            Self::Simulated(simulated) => simulated.check_network(),
        }
    }

    /// Which directions are ready at this moment, if the system will say.
    #[cfg(windows)]
    pub(crate) fn readiness(self) -> Option<[bool; 2]> {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};

        let socket = match self {
            Self::Real(ref real) => real.borrow(),
            #[cfg(feature = "sim")]
            Self::Simulated(_) => return None,
        };
        let mut asked = [PollFd::new(&socket, PollFlags::IN | PollFlags::OUT)];
        poll(&mut asked, Some(&Timespec::default())).ok()?;
        let found = asked[0].revents();
        Some([PollFlags::IN | PollFlags::HUP, PollFlags::OUT].map(|flags| found.intersects(flags)))
    }
}

impl RealDescriptor {
    pub(super) fn borrow(&self) -> Borrowed<'_> {
        // SAFETY: The descriptor is open, because the reactor forgets it when its `Source` is
        // dropped, which is before its owner is. A value that may only borrow is never the owner:
        // a duplicate is.
        unsafe { Borrowed::borrow_raw(self.raw) }
    }
}

/// Has a type lend the descriptor of a value inside it.
macro_rules! impl_descriptor {
    ($socket:ident $(<$inside:ident>)?, |$this:ident| $inner:expr) => {
        #[cfg(unix)]
        impl<$($inside: AsDescriptor)?> std::os::fd::AsFd for $socket<$($inside)?> {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                let $this = self;
                std::os::fd::AsFd::as_fd($inner)
            }
        }

        #[cfg(unix)]
        impl<$($inside: AsDescriptor)?> std::os::fd::AsRawFd for $socket<$($inside)?> {
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                std::os::fd::AsFd::as_fd(self).as_raw_fd()
            }
        }

        #[cfg(windows)]
        impl<$($inside: AsDescriptor)?> std::os::windows::io::AsSocket for $socket<$($inside)?> {
            fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
                let $this = self;
                std::os::windows::io::AsSocket::as_socket($inner)
            }
        }

        #[cfg(windows)]
        impl<$($inside: AsDescriptor)?> std::os::windows::io::AsRawSocket for $socket<$($inside)?> {
            fn as_raw_socket(&self) -> std::os::windows::io::RawSocket {
                std::os::windows::io::AsSocket::as_socket(self).as_raw_socket()
            }
        }
    };
}
pub(crate) use impl_descriptor;
