//! A single-threaded async executor with the browser's event loop.
//!
//! Woken futures are **microtasks**. Timers and I/O readiness are **macrotasks**. Every microtask
//! runs before the next macrotask does.
//!
//! ```
//! use std::time::Duration;
//! use microtick::{block_on, spawn, time};
//!
//! block_on(async {
//!     time::set_timeout(Duration::ZERO, || println!("3: a macrotask"));
//!     spawn(async { println!("2: a microtask") });
//!     println!("1: the code that was running");
//!     time::sleep(Duration::from_millis(1)).await;
//! });
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Run a loop | [`block_on`], [`EventLoop`], or [`host`] inside a GUI toolkit |
//! | Queue a microtask | [`spawn`], [`queue_microtask`], [`next_tick`], [`yield_microtask`] |
//! | Queue a macrotask | [`set_immediate`], [`post_task`], [`yield_now`], [`with_priority`] |
//! | Wait for time or a frame | [`time`], [`next_frame`], [`idle`] |
//! | Write as for a web page | [`Promise`], [`Emitter`], [`Observer`], [`Observable`] |
//! | Work with other threads | [`Handle`], [`spawn_blocking`] |
//! | See what the loop did | [`inspect`] |
//!
//! The numbered ordering rules that these pages cite are in the manual's `docs/ordering.md`.

mod builder;
mod callback;
mod checkpoint;
mod diagnostic;
mod disposal;
mod emitter;
mod entry;
mod era;
mod event_loop;
mod explore;
mod frame;
mod gather;
pub mod host;
#[cfg(all(feature = "hyper", not(loom)))]
pub mod hyper;
mod idle;
pub mod inspect;
#[cfg(not(loom))]
pub mod io;
mod macrotask;
mod microtask;
mod observable;
mod observer;
mod panics;
mod priority;
mod probe;
mod promise;
mod remote;
mod roster;
#[cfg(all(feature = "signal", not(loom)))]
pub mod signal;
mod starvation;
mod state;
mod sys;
mod task;
mod teardown;
mod turn;
mod wait;
mod yielding;

pub use builder::Builder;
pub use callback::{CallbackId, post_task, set_immediate};
pub use diagnostic::{Diagnostic, Origin};
pub use emitter::{Emitter, Events, ListenerId};
pub use event_loop::{EventLoop, block_on};
pub use explore::{Explorer, explore};
pub use frame::{NextFrame, next_frame, request_animation_frame, request_render};
pub use idle::{
    Idle, IdleDeadline, idle, request_idle_callback, request_idle_callback_with_timeout,
};
pub use microtask::{next_tick, queue_microtask};
#[cfg(not(loom))]
#[doc(inline)]
pub use microtick_io::net;
#[cfg(feature = "macros")]
pub use microtick_macros::{main, test};
pub use observable::Observable;
pub use observer::Observer;
pub use panics::OnPanic;
pub use priority::{Priority, WithPriority, with_priority};
pub use promise::{Promise, PromiseFuture, Resolver};
pub use remote::{Handle, PostError, RemoteJoinHandle, spawn_blocking};
pub use starvation::OnStarvation;
pub use task::{
    AbortOnDrop, JoinError, JoinHandle, Spawner, TaskGroup, TaskInfo, spawn, spawn_named,
};
pub use yielding::{YieldMicrotask, YieldNow, yield_at, yield_microtask, yield_now};

/// The loop's clock, and timers on it.
///
/// Each timer is a macrotask. Timers are never early, and have no minimum delay and no rounding.
pub mod time {
    pub use microtick_timers::{
        Elapsed, Instant, Interval, Sleep, Timeout, TimerId, advance, interval, interval_at,
        set_interval, set_timeout, sleep, sleep_until, timeout, timeout_at,
    };
}

/// What the macros expand to. Not a public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::event_loop::run_test;
}
