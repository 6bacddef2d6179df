//! What the tests share. The tests themselves are under `tests/`, one folder an area.

mod examples;
mod isolation;
mod log;
mod loops;
mod manual;
mod panics;
pub mod stress;
mod threads;
#[cfg(not(loom))]
mod twin_files;

pub use examples::example;
pub use isolation::{in_child_process, watchdog};
pub use log::{Log, OnDrop, ms};
pub use loops::{current_waker, poll_with, reporting_loop, virtual_loop, waker_fn};
pub use panics::{assert_panics_here, panic_message};
pub use threads::{ThreadWatch, with_threads};
#[cfg(not(loom))]
pub use twin_files::{TwinFiles, cancel_at};
