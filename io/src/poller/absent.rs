//! Under loom there is no poller, and so no source.

use std::io;
use std::time::Duration;

use super::descriptor::Descriptor;
use super::{Registration, Report};

/// The error of every call that would make a source.
pub(crate) fn unsupported() -> io::Error {
    io::Error::new(
        io::ErrorKind::Unsupported,
        "a loom model can have no socket or descriptor: leave the I/O out of the model, or test it \
         under `Explorer::simulate`",
    )
}

pub(crate) struct Events;

impl Events {
    pub(crate) fn for_sources(_: usize) -> Self {
        Self
    }
}

/// None is ever made.
#[derive(Debug)]
pub(crate) struct Poller;

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        Err(unsupported())
    }
}

macro_rules! never_called {
    ($($(#[$cfg:meta])* fn $name:ident($($type:ty),*) -> $output:ty;)*) => {
        impl Poller {$(
            $(#[$cfg])*
            pub(crate) fn $name(&self $(, _: $type)*) -> $output {
                unreachable!("none is ever made")
            }
        )*}
    };
}

never_called! {
    fn supports_edge() -> bool;
    fn add(Descriptor, u32, Registration) -> io::Result<()>;
    fn modify(Descriptor, u32, Registration) -> io::Result<()>;
    fn delete(Descriptor, Registration) -> ();
    fn notify() -> io::Result<()>;
    #[cfg(unix)]
    fn descriptor() -> io::Result<std::os::fd::OwnedFd>;
    #[cfg(unix)]
    fn set_alarm(Option<Duration>) -> io::Result<()>;
    fn wait(&mut Events, Option<Duration>, impl FnMut(Report)) -> io::Result<()>;
    fn wait_for_any(Option<Duration>) -> io::Result<bool>;
}
