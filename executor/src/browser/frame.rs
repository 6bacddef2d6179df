//! Animation frames: rule 9.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use microtick_timers::Instant;

use super::window::{set_frame_source, with_window};
use crate::scheduler::{self, Action, ActionKey, Loop};
use crate::work::{Builder, CallbackId, OffLoop, Part, Waiter, request_callback, require_loop};

/// Calls `f` in the next frame, with that frame's timestamp. A checkpoint follows it.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn request_animation_frame(f: impl FnOnce(Instant) + 'static) -> CallbackId {
    let callback = || f(timestamp());
    request_callback("`request_animation_frame`", callback, add_to_frame)
}

/// Resumes in the next frame, before its render callback, with the frame's timestamp.
pub fn next_frame() -> NextFrame {
    NextFrame(Waiter::new(), PhantomData)
}

/// Asks for a frame with no callback of its own, so that [`on_render`](crate::Builder::on_render)
/// runs. During a frame's callbacks, that frame's render will do.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn request_render() {
    require_loop("`request_render`");
    with_window(|window, state| window.request_render(state));
}

/// The future of [`next_frame`]. Its first poll requests the frame.
///
/// # Panics
///
/// If it is polled on a thread that has no event loop.
#[derive(Debug)]
#[must_use = "no frame is requested unless it is awaited"]
pub struct NextFrame(Waiter, PhantomData<*const ()>);

impl Future for NextFrame {
    type Output = Instant;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Instant> {
        let poll = self
            .0
            .poll(cx, &OffLoop::Panics("`next_frame`"), add_to_frame);
        poll.map(|()| timestamp())
    }
}

fn add_to_frame(_: &Loop, action: Action) -> ActionKey {
    with_window(|window, state| window.add_to_frame(state, action))
}

/// A `NextFrame` that has had its frame may be polled after its loop has gone.
fn timestamp() -> Instant {
    if !scheduler::exists() {
        return Instant::now();
    }
    with_window(|window, _| window.latest_timestamp())
}

impl Builder {
    /// Lets the host make the frames, in place of the loop's own 60 Hz.
    ///
    /// `request` is called when a frame is wanted, and not again before the next
    /// [`host::frame`](crate::host::frame). It must only schedule that frame.
    ///
    /// The loop does not pace these frames: the host must. If its toolkit redraws as soon as it is
    /// asked, as winit does on X11 and Windows, wait for the next refresh before asking, or an
    /// animation takes a whole core. Or leave this out, and ask for the redraw in
    /// [`on_render`](Self::on_render).
    pub fn frames(self, request: impl Fn() + 'static) -> Self {
        self.install(Part::Frames, || {
            set_frame_source(Rc::new(request));
            Ok(())
        })
    }

    /// Calls `f` at the end of each frame, with the frame's timestamp.
    #[track_caller]
    pub fn on_render(self, f: impl FnMut(Instant) + 'static) -> Self {
        // Frames never nest.
        let (f, location) = (RefCell::new(f), Location::caller());
        let render = Rc::new(move |at| f.borrow_mut()(at));
        self.install(Part::Render, move || {
            with_window(|window, _| window.set_render_callback((location, render)));
            Ok(())
        })
    }
}
