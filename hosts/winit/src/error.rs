use std::{error, fmt, io};

use winit::error::EventLoopError;

/// Why [`run_app`](crate::run_app) failed.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// winit's event loop could not start, or ended with an error.
    Winit(EventLoopError),
    /// microtick's event loop could not start.
    Microtick(io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Winit(error) => write!(f, "winit's event loop failed: {error}"),
            Self::Microtick(error) => write!(f, "microtick's event loop could not start: {error}"),
        }
    }
}

impl error::Error for Error {}

impl From<EventLoopError> for Error {
    fn from(error: EventLoopError) -> Self {
        Self::Winit(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Microtick(error)
    }
}
