//! Every system call on a socket. None of them knows the loop.

#[cfg(unix)]
mod credentials;
#[cfg(feature = "sim")]
mod either;
mod system;

#[cfg(unix)]
pub use credentials::UCred;
#[cfg(feature = "sim")]
pub(super) use either::Socket;
#[cfg(not(feature = "sim"))]
pub(super) use system::Socket;
