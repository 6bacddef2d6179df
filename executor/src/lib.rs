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
//! | Cancel all that a future has started, or pass it a value | [`cancel_scope`], [`AsyncLocal`] |
//! | Show a task's state in a UI | [`TaskSlot`] |
//! | Wait for time or a frame | [`time`], [`next_frame`], [`idle`] |
//! | Write as for a web page | [`Promise`], [`Emitter`], [`Observer`], [`Observable`] |
//! | Work with other threads | [`channel`], [`Handle`], [`spawn_blocking`] |
//! | Keep a busy loop from starving timers | [`yield_if_busy`], [`cooperative`] |
//! | Use files, children and the standard streams | [`fs`], [`process`], [`io`] |
//! | Search a test for ordering bugs | [`Explorer`], and with its feature, `sim` |
//! | See what the loop did | [`inspect`] |
//! | Run in a web page or worker | The crate `microtick-web` |
//!
//! The numbered ordering rules that these pages cite are in the manual's `docs/ordering.md`.

#![cfg_attr(
    target_family = "wasm",
    allow(
        dead_code,
        unused_imports,
        reason = "what serves only threads, I/O and searches stays, to spare the scheduler its `cfg`s"
    )
)]

// The layers. Each uses only those above it here.
mod platform;

mod support;

mod report;

mod task;

mod remote;

mod scheduler;

mod observe;

mod work;

mod browser;
mod system;

#[cfg(not(target_family = "wasm"))]
mod explore;
pub mod host;
pub mod inspect;
#[cfg(not(target_family = "wasm"))]
mod interop;

#[cfg(all(test, loom))]
mod models;

pub use browser::{
    Emitter, Events, Idle, IdleDeadline, ListenerId, NextFrame, Observable, Observer, Promise,
    PromiseFuture, Resolver, TaskSlot, TaskStatus, idle, next_frame, request_animation_frame,
    request_idle_callback, request_idle_callback_with_timeout, request_render,
};
#[cfg(all(feature = "sim", not(any(loom, target_family = "wasm"))))]
pub use explore::sim;
#[cfg(not(target_family = "wasm"))]
pub use explore::{Explorer, Failure, Report, explore};
#[cfg(all(feature = "hyper", not(any(loom, target_family = "wasm"))))]
pub use interop::hyper;
#[cfg(not(target_family = "wasm"))]
#[doc(inline)]
pub use microtick_io::net;
#[cfg(feature = "macros")]
pub use microtick_macros::{main, test};
pub use report::{Diagnostic, OnPanic, OnStarvation, Origin, TaskInfo};
pub use scheduler::Priority;
#[cfg(not(target_family = "wasm"))]
pub use system::io;
#[cfg(all(feature = "signal", not(any(loom, target_family = "wasm"))))]
pub use system::signal;
pub use system::{Cooperative, channel, cooperative};
#[cfg(not(any(loom, target_family = "wasm")))]
pub use system::{fs, process};
pub use work::{
    AbortHandle, AbortOnDrop, AsyncLocal, Builder, CallbackId, EventLoop, Handle, JoinError,
    JoinHandle, PostError, RemoteJoinHandle, Spawner, TaskGroup, TaskId, WithPriority, YieldIfBusy,
    YieldMicrotask, YieldNow, block_on, cancel_scope, next_tick, outside_scope, post_task,
    queue_microtask, set_immediate, spawn, spawn_keepalive, spawn_named, with_priority, yield_at,
    yield_if_busy, yield_microtask, yield_now,
};
#[cfg(not(target_family = "wasm"))]
pub use work::{Cancelled, spawn_blocking, spawn_blocking_daemon, spawn_blocking_with};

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
    #[cfg(all(
        feature = "sim",
        target_os = "linux",
        target_env = "gnu",
        target_pointer_width = "64",
        not(loom)
    ))]
    pub use crate::explore::isolate::libc;
    pub use crate::work::{run_main, run_test};
}
