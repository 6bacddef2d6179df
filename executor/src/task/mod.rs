//! Tasks: futures that the loop polls as microtasks.

mod cell;
mod error;
mod group;
mod info;
mod join;
mod queue;
mod root;
mod run;
mod spawn;
mod table;
mod waker;
mod word;

pub(crate) use cell::scoped;
pub use error::JoinError;
pub use group::TaskGroup;
pub use info::TaskInfo;
pub use join::{AbortOnDrop, JoinHandle};
pub(crate) use root::run_root;
pub(crate) use spawn::spawn_at;
pub use spawn::{Spawner, spawn, spawn_named};
pub(crate) use table::{CALLBACK, Tasks};
pub(crate) use word::{LoopId, Word};
