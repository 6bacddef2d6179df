//! Pipes, terminals and anything else that can be polled. Sockets are in [`net`](crate::net).

pub use microtick_io::{Async, Interest, Ready};
