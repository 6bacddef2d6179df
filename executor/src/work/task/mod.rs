//! Starting tasks, and waiting for them.

mod error;
mod group;
mod id;
mod join;
mod spawn;

pub use error::JoinError;
pub use group::TaskGroup;
pub(super) use id::abort;
pub use id::{AbortHandle, TaskId};
pub use join::{AbortOnDrop, JoinHandle};
pub(crate) use spawn::spawn_at;
#[cfg(all(feature = "sim", not(loom)))]
pub(crate) use spawn::spawn_named_at;
pub use spawn::{Spawner, spawn, spawn_keepalive, spawn_named};
