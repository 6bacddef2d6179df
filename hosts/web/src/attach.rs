//! Giving a loop to the browser.

use std::cell::Cell;

use microtick::host::wasm;
use microtick::{Builder, EventLoop};

use crate::browser::Browser;
use crate::{Work, global};

thread_local! {
    static IS_ATTACHED: Cell<bool> = const { Cell::new(false) };
}

/// Gives this page or worker a loop for the rest of its life. A second call does nothing.
///
/// # Panics
///
/// If there is a loop already that was made in another way.
#[track_caller]
pub fn attach() {
    if !IS_ATTACHED.get() {
        attach_with(EventLoop::builder());
    }
}

/// Like [`attach`], with a configured loop. This replaces the builder's `frames` callback.
///
/// # Panics
///
/// If there is a loop already.
#[track_caller]
pub fn attach_with(builder: Builder) {
    assert!(
        wasm::build_forever(hosted(builder, Work::run)).is_ok(),
        "this page or worker has an event loop already: attach before anything else makes one, \
         and not at all under a GUI adapter, which makes its own"
    );
    IS_ATTACHED.set(true);
}

/// Has the browser drive the loop that `builder` makes, until that is dropped.
///
/// Whenever the loop has work, the browser calls `run`, which must see to it that [`Work::run`] is
/// called soon. That is where a toolkit's adapter asks for a repaint, or enters its own handler.
/// Frames come from `requestAnimationFrame`, unless [`Builder::frames`] is called afterwards.
///
/// ```no_run
/// use microtick::EventLoop;
/// use microtick_web::{Work, hosted};
///
/// let event_loop = hosted(EventLoop::builder(), Work::run).build()?;
/// microtick::spawn(std::future::pending::<()>());
/// // This drops the task, and cancels all that was asked of the browser.
/// drop(event_loop);
/// # std::io::Result::Ok(())
/// ```
pub fn hosted(builder: Builder, run: impl Fn(Work) + 'static) -> Builder {
    let browser = Browser::new(Box::new(run));
    let builder = wasm::hosted_by(builder, browser.clone());
    // A service worker has none, and keeps the loop's own frames.
    if global::has_animation_frames() {
        builder.frames(move || browser.request_frame())
    } else {
        builder
    }
}
