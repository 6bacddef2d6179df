//! What other threads can do to a loop: wake its tasks, post to it, and finish its blocking jobs.

mod blocking;
mod handle;
mod inbox;
mod mail;
mod registry;
mod spawn;

pub(crate) use blocking::look_up;
pub use blocking::spawn_blocking;
pub use handle::{Handle, PostError};
pub(crate) use mail::{LoopInbox, Remote};
pub(crate) use registry::{Registry, wake};
pub use spawn::RemoteJoinHandle;
