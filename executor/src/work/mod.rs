//! What users call to make a loop and give it work.

mod away;
#[cfg(not(target_family = "wasm"))]
mod blocking;
pub(crate) mod blocking_wait;
pub(crate) mod budget;
mod builder;
mod callback;
mod context;
mod event_loop;
#[cfg(not(target_family = "wasm"))]
mod gate;
pub(crate) mod guest;
mod handle;
mod iterative_drop;
#[cfg(not(target_family = "wasm"))]
mod job;
mod keepalive;
mod microtask;
mod no_loop;
mod poller;
mod priority;
mod remote_spawn;
mod root;
mod task;
mod this_loop;
mod uncollected;
mod waiter;
mod yielding;

#[cfg(not(target_family = "wasm"))]
pub use blocking::{Cancelled, spawn_blocking, spawn_blocking_daemon, spawn_blocking_with};
pub use budget::{YieldIfBusy, yield_if_busy};
pub use builder::Builder;
pub(crate) use builder::Part;
pub use callback::{CallbackId, post_task, set_immediate};
pub(crate) use callback::{queue_action, request_callback};
pub use context::{AsyncLocal, cancel_scope, outside_scope};
pub(crate) use context::{join_scope, keep_in_scope};
pub(crate) use event_loop::run_test_at;
pub use event_loop::{EventLoop, block_on, run_main, run_test};
#[cfg(not(any(loom, target_family = "wasm")))]
pub(crate) use gate::Gate;
pub use handle::{Handle, PostError};
pub(crate) use iterative_drop::{IterativeDrop, drop_iteratively};
#[cfg(not(any(loom, target_family = "wasm")))]
pub(crate) use job::{Job, JobKind, forbid_simulation, is_simulated, require_loop_for_io};
#[cfg(all(feature = "tokio", not(any(loom, target_family = "wasm"))))]
pub(crate) use keepalive::grace_period;
pub use microtask::{next_tick, queue_microtask};
pub(crate) use no_loop::{describe_running_task, require_loop};
#[cfg(all(unix, not(loom)))]
pub(crate) use poller::Notifier;
#[cfg(not(target_family = "wasm"))]
pub(crate) use poller::PollerDriver;
pub use priority::{WithPriority, with_priority};
pub use remote_spawn::RemoteJoinHandle;
pub(crate) use task::spawn_at;
#[cfg(all(feature = "sim", not(loom)))]
pub(crate) use task::spawn_named_at;
pub use task::{
    AbortHandle, AbortOnDrop, JoinError, JoinHandle, Spawner, TaskGroup, TaskId, spawn,
    spawn_keepalive, spawn_named,
};
pub(crate) use uncollected::UncollectedPanic;
pub(crate) use waiter::{OffLoop, Waiter};
pub use yielding::{YieldMicrotask, YieldNow, yield_at, yield_microtask, yield_now};
