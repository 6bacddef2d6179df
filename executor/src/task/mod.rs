//! Tasks as data: the cell that holds one, the table of them, and the number in a waker.

pub(crate) mod cell;
mod identity;
mod joiner;
mod key;
mod table;

pub(crate) use joiner::Joiner;
pub(crate) use key::{LoopId, TaskKey};
pub(crate) use table::{CALLBACK, Latest, Next, Tasks, Woken};
