//! What a web page has beside timers: promises, events, observers, frames and idle time.

mod emitter;
mod frame;
mod idle;
mod observable;
mod observer;
mod promise;
mod task_slot;
mod window;

use crate::work::require_loop;
pub use emitter::{Emitter, Events, ListenerId};
pub use frame::{NextFrame, next_frame, request_animation_frame, request_render};
pub use idle::{
    Idle, IdleDeadline, idle, request_idle_callback, request_idle_callback_with_timeout,
};
use microtick_common::Serial;
pub use observable::Observable;
pub use observer::Observer;
pub use promise::{Promise, PromiseFuture, Resolver};
pub use task_slot::{TaskSlot, TaskStatus};
pub(crate) use window::with_window;

/// Guards a call that queues a callback which was handed over at `since`.
///
/// If that callback's loop has gone, the caller may well be a destructor, and must come to no harm.
/// If it has yet to have one, the program is set up wrongly, and is told so.
#[track_caller]
fn require_loop_unless_gone(since: Serial, what: &str) {
    if !since.has_outlived_its_loop() {
        require_loop(what);
    }
}
