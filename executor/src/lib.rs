//! A single-threaded async executor with the browser's event loop.

#[cfg(not(loom))]
pub mod io;
#[cfg(not(loom))]
#[doc(inline)]
pub use microtick_io::net;
