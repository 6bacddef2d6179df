//! Tasks as data: the cell that holds one, the table of them, and the number in a waker.

pub(crate) mod cell;
mod info;
mod key;
mod table;

pub(crate) use info::Label;
pub use info::TaskInfo;
pub(crate) use key::{LoopId, TaskKey};
pub(crate) use table::{CALLBACK, Tasks};
