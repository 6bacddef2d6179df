//! How tasks and loops begin and end: wakes, aborts, panics, drops and misuse.

mod abort;
mod auto_traits;
mod groups;
mod ids;
mod keepalive;
mod locals;
mod misuse;
#[cfg(target_pointer_width = "32")]
mod narrow_wakers;
mod outliving;
mod panics;
mod reexports;
mod remote_spawn;
mod scopes;
mod sending;
mod spawning;
mod stack;
mod task_slots;
mod teardown;
mod wakes;
mod ways;
