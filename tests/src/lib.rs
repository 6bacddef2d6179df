//! What the tests share. The tests themselves are under `tests/`, one folder an area.

mod isolation;
mod log;

pub use isolation::{in_child_process, watchdog};
pub use log::{Log, OnDrop, ms};
