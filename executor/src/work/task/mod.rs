//! Starting tasks, and waiting for them.

mod error;
mod group;
mod join;
mod spawn;

pub use error::JoinError;
pub use group::TaskGroup;
pub use join::{AbortOnDrop, JoinHandle};
pub(crate) use spawn::spawn_at;
pub use spawn::{Spawner, spawn, spawn_named};
