//! The errors of making a loop, which every program links.

use std::{error, fmt, io};

/// As `io::Error::new`, whose `Debug` for text would link Unicode's tables: 8 kB of a wasm module.
pub(crate) fn io_error(kind: io::ErrorKind, message: impl Into<String>) -> io::Error {
    io::Error::new(kind, Message(message.into()))
}

struct Message(String);

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

impl error::Error for Message {}
