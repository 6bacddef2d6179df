//! The ordering rules of `docs/ordering.md`, which the tests cite by number.

mod checkpoint;
mod intervals;
mod macrotasks;
mod observed;
mod racing_posts;
mod random_programs;
mod scenes;
mod starvation;
mod threads;
mod timers;
