//! A poller that is the system's, or if it was made during a simulation, the simulated network's.

use std::io;
use std::time::Duration;

use super::{AsDescriptor, Events, Owned, Registration, Report, descriptor, system};
use crate::sim;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Descriptor {
    Real(descriptor::Descriptor),
    Simulated(sim::poller::Descriptor),
}

impl Descriptor {
    pub(crate) fn of(owner: &impl AsDescriptor) -> Self {
        Self::Real(descriptor::Descriptor::of(owner))
    }

    /// A duplicate of `original`, and its owner.
    pub(crate) fn duplicate(original: &impl AsDescriptor) -> io::Result<(Self, Owned)> {
        let (descriptor, owner) = descriptor::Descriptor::duplicate(original)?;
        Ok((Self::Real(descriptor), owner))
    }

    /// A number to show people.
    pub(crate) fn number(self) -> u64 {
        match self {
            Self::Real(descriptor) => descriptor.number(),
            Self::Simulated(descriptor) => descriptor.number.into(),
        }
    }

    /// Which directions are ready at this moment, if the system will say.
    #[cfg(all(windows, not(loom)))]
    pub(crate) fn readiness(self) -> Option<[bool; 2]> {
        match self {
            Self::Real(descriptor) => descriptor.readiness(),
            Self::Simulated(_) => None,
        }
    }

    /// Fails unless it is of the network that this thread is on. The other methods rely on that.
    pub(crate) fn check_network(self) -> io::Result<()> {
        match self {
            Self::Real(_) if sim::is_on() => Err(sim::unsupported(
                "a real descriptor, as in `Async` or `from_std`,",
            )),
            Self::Simulated(descriptor) if !descriptor.is_current() => Err(sim::Socket::stray()),
            _ => Ok(()),
        }
    }
}

/// `None` in a simulation, in which nothing waits for it.
#[derive(Debug)]
pub(crate) struct Poller(Option<system::Poller>);

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        (!sim::is_on())
            .then(system::Poller::new)
            .transpose()
            .map(Self)
    }

    fn system(&self) -> io::Result<&system::Poller> {
        (self.0.as_ref()).ok_or_else(|| sim::unsupported("waiting for the system's poller"))
    }

    pub(crate) fn supports_edge(&self) -> bool {
        self.0.as_ref().is_some_and(system::Poller::supports_edge)
    }

    pub(crate) fn add(&self, what: Descriptor, index: u32, new: Registration) -> io::Result<()> {
        match what {
            Descriptor::Real(what) => self.system()?.add(what, index, new),
            Descriptor::Simulated(_) => self.modify(what, index, new),
        }
    }

    pub(crate) fn modify(&self, what: Descriptor, index: u32, new: Registration) -> io::Result<()> {
        match what {
            Descriptor::Real(what) => self.system()?.modify(what, index, new)?,
            Descriptor::Simulated(what) => what.watch(Some((index, new.interest))),
        }
        Ok(())
    }

    pub(crate) fn delete(&self, what: Descriptor, old: Registration) {
        match what {
            Descriptor::Real(what) => _ = self.system().map(|poller| poller.delete(what, old)),
            Descriptor::Simulated(what) => what.watch(None),
        }
    }

    pub(crate) fn notify(&self) -> io::Result<()> {
        self.system()?.notify()
    }

    #[cfg(unix)]
    pub(crate) fn descriptor(&self) -> io::Result<std::os::fd::OwnedFd> {
        self.system()?.descriptor()
    }

    #[cfg(unix)]
    pub(crate) fn set_alarm(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.system()?.set_alarm(timeout)
    }

    #[inline]
    pub(crate) fn wait(
        &self,
        events: &mut Events,
        timeout: Option<Duration>,
        report: impl FnMut(Report),
    ) -> io::Result<()> {
        match &self.0 {
            Some(poller) => poller.wait(events, timeout, report)?,
            None => sim::poller::look(report),
        }
        Ok(())
    }

    pub(crate) fn wait_for_any(&self, timeout: Option<Duration>) -> io::Result<bool> {
        self.system()?.wait_for_any(timeout)
    }
}
