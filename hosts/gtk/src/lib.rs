//! Runs a [`microtick`] event loop inside GLib's main context, with frames from GTK 4.
//!
//! [`attach`] the loop before running the main loop, and wrap signal handlers in [`handler!`].
//!
//! ```no_run
//! # #[cfg(feature = "gtk4")]
//! # fn main() -> std::io::Result<()> {
//! use gtk4::prelude::*;
//! use std::time::Duration;
//!
//! let _tasks = microtick_gtk::attach()?;
//! let app = gtk4::Application::builder().build();
//! app.connect_activate(|app| {
//!     let button = gtk4::Button::with_label("Wait a second");
//!     button.connect_clicked(microtick_gtk::handler!(|button| {
//!         let button = button.clone();
//!         microtick::spawn(async move {
//!             microtick::time::sleep(Duration::from_secs(1)).await;
//!             button.set_label("Done");
//!         });
//!     }));
//!     let window = gtk4::ApplicationWindow::builder().application(app).child(&button).build();
//!     microtick_gtk::drive_frames(&window);
//!     window.present();
//! });
//! app.run();
//! # Ok(())
//! # }
//! # #[cfg(not(feature = "gtk4"))]
//! # fn main() {}
//! ```

#[cfg(feature = "gtk4")]
mod closing;
#[cfg(feature = "gtk4")]
mod frame_clock;
mod frames;
mod pumps;
mod shutdown;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use glib::MainContext;
use microtick::{Builder, EventLoop, Handle};

#[cfg(feature = "gtk4")]
pub use crate::closing::confirm_close;
#[cfg(feature = "gtk4")]
pub use crate::frame_clock::drive_frames;
use crate::frames::Frames;
use crate::pumps::Pumps;

/// How often the context is run while keep-alive tasks finish.
const CONTEXT_PERIOD: Duration = Duration::from_millis(2);

/// Makes a microtick loop on this thread, which the thread's default [`MainContext`] then runs.
///
/// On Linux the context watches the loop's descriptor, and no thread is started.
///
/// On Unix, if that is the global default context,
/// [a signal to end](microtick::host::on_shutdown_signal) closes GTK's windows and quits the
/// application. If a main loop still runs a second later, the adapter drops the attachment's loop
/// and exits.
///
/// # Errors
///
/// Fails if this thread has a microtick loop already, or if another thread runs the context.
pub fn attach() -> io::Result<Attachment> {
    attach_with(EventLoop::builder())
}

/// Like [`attach`], with a configured loop. This replaces the builder's `host` and `frames`
/// callbacks.
///
/// # Errors
///
/// As for [`attach`].
pub fn attach_with(builder: Builder) -> io::Result<Attachment> {
    let context = MainContext::ref_thread_default();
    context.acquire().map(drop).map_err(|_| {
        io::Error::other(
            "another thread runs this thread's GLib main context: attach on that thread, or \
             inside `MainContext::with_thread_default` with a context of this thread's own",
        )
    })?;
    let pumps = Arc::new(Pumps::new(context.clone()));
    let frames = Rc::new(Frames::new(context.clone()));
    let builder = builder.frames({
        let frames = Rc::clone(&frames);
        move || frames.request()
    });
    let tasks = pumps::build(builder, &pumps).inspect_err(|_| pumps.detach())?;
    frames.make_current();
    let attachment = Attachment(Rc::new(Attached {
        tasks: Cell::new(Some(tasks)),
        context,
        pumps,
        frames,
    }));
    // A context of a thread's own is not the app's, and must not end it.
    if attachment.0.context == MainContext::default() {
        let attached = Rc::downgrade(&attachment.0);
        microtick::host::on_shutdown_signal(|| shutdown::quit(attached))?;
    }
    Ok(attachment)
}

/// Keeps a loop attached to its main context. Dropping it drops the loop and every task.
///
/// The loop first finishes its [keep-alive tasks](microtick::spawn_keepalive), and runs the context
/// meanwhile, so that they can await GIO.
#[must_use = "the loop and its tasks are dropped with this"]
pub struct Attachment(Rc<Attached>);

struct Attached {
    /// `None` once detaching has begun.
    tasks: Cell<Option<EventLoop>>,
    context: MainContext,
    pumps: Arc<Pumps>,
    frames: Rc<Frames>,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.0.detach();
    }
}

impl Attached {
    fn detach(&self) {
        let Some(tasks) = self.tasks.take() else {
            return;
        };
        self.pumps.detach();
        // This fires only if the loop has such tasks to run for.
        if Handle::try_current().is_some() && !std::thread::panicking() {
            let context = self.context.clone();
            microtick::time::set_interval(CONTEXT_PERIOD, move |_| _ = context.iteration(false));
        }
        // The tasks' destructors may still call `drive_frames`.
        drop(tasks);
        self.frames.detach();
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment").finish_non_exhaustive()
    }
}

/// Makes a signal handler a macrotask: its microtasks run before the next event and the paint.
///
/// It takes a closure with any number of arguments, and gives a `move` closure whose body runs
/// inside [`microtick::host::dispatch`]. When a task or another wrapped handler emits the signal,
/// the body just runs, so that no task is polled under the emitter's borrows.
///
/// ```
/// use std::cell::Cell;
/// use std::rc::Rc;
///
/// let _tasks = microtick_gtk::attach()?;
/// let total = Rc::new(Cell::new(0));
/// let seen = Rc::clone(&total);
/// let on_signal = microtick_gtk::handler!(move |a, b: u32| {
///     let total = Rc::clone(&total);
///     microtick::queue_microtask(move || total.set(a + b));
/// });
/// on_signal(1, 2);
/// assert_eq!(seen.get(), 3);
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
