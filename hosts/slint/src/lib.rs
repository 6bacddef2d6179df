//! Runs a [`microtick`] event loop inside [`slint`]'s, on any of its backends that has one.
//!
//! [`attach`] the loop before running Slint's, and wrap callbacks in [`handler!`]. Tasks then await
//! timers and sockets on the UI thread, and set properties directly.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! slint::slint! {
//!     export component Wait inherits Window {
//!         in property <string> text: "Wait a second";
//!         callback clicked <=> area.clicked;
//!         Text { text: root.text; }
//!         area := TouchArea {}
//!     }
//! }
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let _tasks = microtick_slint::attach()?;
//!     let window = Wait::new()?;
//!     let weak = window.as_weak();
//!     window.on_clicked(microtick_slint::handler!(|| {
//!         let window = weak.unwrap();
//!         microtick::spawn(async move {
//!             microtick::time::sleep(Duration::from_secs(1)).await;
//!             window.set_text("Done".into());
//!         });
//!     }));
//!     Ok(window.run()?)
//! }
//! ```
//!
//! # Licence
//!
//! This crate is under MIT or Apache 2.0, but Slint is not. An app that links it must meet the GPL,
//! version 3, or one of Slint's own licences.

mod closing;
mod pumps;

use std::{fmt, io};

use microtick::{Builder, EventLoop};

pub use crate::closing::confirm_close;
use crate::pumps::Pumps;

/// Makes a microtick loop on this thread, which Slint's event loop then runs.
///
/// Call it on Slint's thread, before or after a backend is selected. Frames come at 60 Hz on the
/// loop's own clock, because Slint announces a paint only with some of its renderers.
///
/// On Unix, [a signal to end](microtick::host::on_shutdown_signal) quits Slint's event loop.
///
/// # Errors
///
/// Fails if this thread has a microtick loop already.
pub fn attach() -> io::Result<Attachment> {
    attach_with(EventLoop::builder())
}

/// Like [`attach`], with a configured loop. This replaces the builder's `host` callback.
///
/// # Errors
///
/// As for [`attach`].
pub fn attach_with(builder: Builder) -> io::Result<Attachment> {
    let tasks = builder.host(pumps::wake).build()?;
    microtick::host::on_shutdown_signal(closing::quit)?;
    Ok(Attachment {
        _pumps: Pumps::start(),
        _tasks: tasks,
    })
}

/// Keeps a loop attached to Slint's. Dropping it drops the loop and every task.
///
/// The loop first finishes its [keep-alive tasks](microtick::spawn_keepalive). Slint's loop does
/// not run meanwhile, so they must not wait for one of its timers.
#[must_use = "the loop and its tasks are dropped with this"]
pub struct Attachment {
    _pumps: Pumps,
    _tasks: EventLoop,
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment").finish_non_exhaustive()
    }
}

/// Makes a callback a macrotask: its microtasks run before the next event and the paint.
///
/// It takes a closure with any number of arguments, and gives a `move` closure whose body runs
/// inside [`microtick::host::dispatch`]. When a task or another wrapped callback invokes it, the
/// body just runs. Leave a `pure callback` unwrapped: Slint calls that in the middle of a binding,
/// where no task may set a property.
///
/// ```
/// use std::cell::Cell;
/// use std::rc::Rc;
///
/// let _tasks = microtick_slint::attach()?;
/// let row = Rc::new(Cell::new(0));
/// let selected = Rc::clone(&row);
/// let on_select = microtick_slint::handler!(|index: i32| {
///     let row = Rc::clone(&row);
///     microtick::queue_microtask(move || row.set(index));
/// });
/// on_select(7);
/// assert_eq!(selected.get(), 7);
/// # Ok::<(), std::io::Error>(())
/// ```
#[macro_export]
macro_rules! handler {
    ($(move)? || $body:expr $(,)?) => {
        move || $crate::__dispatch(|| $body)
    };
    ($(move)? |$($argument:tt $(: $type:ty)?),* $(,)?| $body:expr $(,)?) => {
        move |$($argument $(: $type)?),*| $crate::__dispatch(|| $body)
    };
}

#[doc(hidden)]
pub use microtick::host::dispatch as __dispatch;
