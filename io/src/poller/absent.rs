//! Under loom there is no poller, and so no source.

use std::io;
use std::time::Duration;

use super::Registration;
use super::descriptor::Borrowed;

/// The error of every call that would make a source.
pub(crate) fn unsupported() -> io::Error {
    io::Error::new(
        io::ErrorKind::Unsupported,
        "a loom model can have no socket or descriptor: leave the I/O out of the model, or test it \
         under `Explorer::simulate`",
    )
}

pub(crate) type Events = Vec<()>;

#[derive(Debug)]
pub(crate) enum Backend {}

impl Backend {
    pub(crate) fn new() -> io::Result<Self> {
        Err(unsupported())
    }
}

macro_rules! never_called {
    ($(fn $name:ident($($type:ty),*) -> $output:ty;)*) => {
        impl Backend {$(
            pub(super) fn $name(&self $(, _: $type)*) -> $output {
                match *self {}
            }
        )*}
    };
}

never_called! {
    fn supports_edge() -> bool;
    fn add(Borrowed<'_>, Registration) -> io::Result<()>;
    fn modify(Borrowed<'_>, Registration) -> io::Result<()>;
    fn delete(Borrowed<'_>) -> io::Result<()>;
    fn notify() -> io::Result<()>;
    fn descriptor() -> io::Result<super::Owned>;
    fn set_alarm(Option<Duration>) -> io::Result<()>;
    fn select(&mut Events, usize, Option<Duration>) -> io::Result<Vec<(usize, [bool; 2])>>;
}
