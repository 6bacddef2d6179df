//! Animation frames: rule 9.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use microtick_timers::Instant;

use crate::callback::{self, CallbackId, CallbackKey, Waiter};
use crate::diagnostic::Origin;
use crate::macrotask::Macrotask;
use crate::probe::Event;
use crate::state::{self, Loop};

const FRAMES_PER_SECOND: u128 = 60;
const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// Calls `f` in the next frame, with that frame's timestamp. A checkpoint follows it.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn request_animation_frame(f: impl FnOnce(Instant) + 'static) -> CallbackId {
    let callback = || f(timestamp());
    callback::add("`request_animation_frame`", callback, Loop::add_to_frame)
}

/// Resumes in the next frame, before its render callback, with the frame's timestamp.
pub fn next_frame() -> NextFrame {
    NextFrame(Waiter::Unqueued)
}

/// Asks for a frame with no callback of its own, so that [`on_render`](crate::Builder::on_render)
/// runs. During a frame's callbacks, that frame's render will do.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn request_render() {
    state::require_loop("`request_render`");
    state::with(|state| {
        if !state.frames.is_before_render.get() {
            state.forget_unwanted_frame_outside_turns();
            state.frames.wants_render.set(true);
            state.schedule_frame();
        }
    });
}

/// The future of [`next_frame`]. Its first poll requests the frame.
///
/// # Panics
///
/// If it is polled on a thread that has no event loop.
#[derive(Debug)]
#[must_use = "no frame is requested unless it is awaited"]
pub struct NextFrame(Waiter);

impl Future for NextFrame {
    type Output = Instant;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Instant> {
        let poll = self.0.poll(cx, "`next_frame`", Loop::add_to_frame);
        poll.map(|()| timestamp())
    }
}

fn timestamp() -> Instant {
    state::with(|state| state.frames.timestamp.get()).unwrap_or_else(Instant::now)
}

pub(crate) type RenderCallback = Box<dyn FnMut(Instant)>;

pub(crate) struct Frames {
    requested: RefCell<VecDeque<CallbackKey>>,
    wants_render: Cell<bool>,
    /// When the next frame is due, if the loop makes its own and one was requested.
    due: Cell<Option<Instant>>,
    /// Where the 60 Hz grid starts.
    pub(crate) origin: Cell<Option<Instant>>,
    /// Of the latest frame.
    timestamp: Cell<Option<Instant>>,
    /// The number of the latest frame's last turn.
    last_turn: Cell<Option<u64>>,
    is_before_render: Cell<bool>,
    pub(crate) render: Cell<Option<RenderCallback>>,
    pub(crate) render_location: Cell<Option<&'static Location<'static>>>,
    /// Set if the host makes the frames.
    pub(crate) ask_host: RefCell<Option<Rc<dyn Fn()>>>,
    has_asked_host: Cell<bool>,
}

impl Frames {
    pub(crate) const fn new() -> Self {
        Self {
            requested: RefCell::new(VecDeque::new()),
            wants_render: Cell::new(false),
            due: Cell::new(None),
            origin: Cell::new(None),
            timestamp: Cell::new(None),
            last_turn: Cell::new(None),
            is_before_render: Cell::new(false),
            render: Cell::new(None),
            render_location: Cell::new(None),
            ask_host: RefCell::new(None),
            has_asked_host: Cell::new(false),
        }
    }

    pub(crate) fn reset(&self) {
        self.requested.take();
        self.wants_render.take();
        self.due.take();
        self.origin.take();
        self.timestamp.take();
        self.last_turn.take();
        self.is_before_render.take();
        self.has_asked_host.take();
    }

    /// The point of the grid that comes `steps` after the last one at or before `now`.
    fn grid_point(&self, now: Instant, steps: u128) -> Instant {
        let origin = self.origin.get().unwrap_or(now);
        self.origin.set(Some(origin));
        let number = (now - origin).as_nanos() * FRAMES_PER_SECOND / NANOS_PER_SECOND + steps;
        let nanos = (number * NANOS_PER_SECOND).div_ceil(FRAMES_PER_SECOND);
        origin + Duration::from_nanos(nanos as u64)
    }
}

impl Loop {
    fn add_to_frame(&self, key: CallbackKey) {
        self.forget_unwanted_frame_outside_turns();
        self.push_key(&mut self.frames.requested.borrow_mut(), key);
        self.probe(|| Event::Requested(Macrotask::Frame(key)));
        self.schedule_frame();
    }

    fn schedule_frame(&self) {
        let frames = &self.frames;
        let ask_host = frames.ask_host.borrow().clone();
        if let Some(ask_host) = ask_host {
            if !frames.has_asked_host.replace(true) {
                self.call(Origin::Foreign, || ask_host());
            }
        } else if frames.due.get().is_none() {
            frames.due.set(Some(frames.grid_point(Instant::now(), 1)));
            self.host.notice_work();
        }
    }

    /// Asks again for a frame that the host offered when none could run.
    pub(crate) fn ask_for_frame_again(&self) {
        self.frames.has_asked_host.set(false);
        if self.is_frame_requested() {
            self.schedule_frame();
        }
    }

    pub(crate) fn is_frame_requested(&self) -> bool {
        self.frames.wants_render.get() || self.has_live_key(&mut self.frames.requested.borrow_mut())
    }

    /// Forgets a frame whose requests were all cancelled, before its time passes.
    ///
    /// Not for use within a turn: one that cancels a request and makes another keeps the frame, or
    /// a run of such turns would put it off for ever.
    #[inline]
    pub(crate) fn forget_unwanted_frame(&self) {
        if self.frames.due.get().is_some() && !self.is_frame_requested() {
            self.frames.due.set(None);
        }
    }

    fn forget_unwanted_frame_outside_turns(&self) {
        if !self.entries.is_busy() {
            self.forget_unwanted_frame();
        }
    }

    /// When the loop's own next frame is due.
    pub(crate) fn next_frame_time(&self) -> Option<Instant> {
        self.frames.due.get().filter(|_| self.is_frame_requested())
    }

    /// When the next frame is likely, whoever makes it.
    pub(crate) fn expected_frame_time(&self, now: Instant) -> Option<Instant> {
        let frames = &self.frames;
        if frames.has_asked_host.get() && self.is_frame_requested() {
            frames.origin.set(frames.timestamp.get());
            return Some(frames.grid_point(now, 1));
        }
        self.next_frame_time()
    }

    #[inline]
    pub(crate) fn is_frame_due(&self) -> bool {
        self.forget_unwanted_frame();
        self.frames
            .due
            .get()
            .is_some_and(|due| due <= Instant::now())
    }

    /// Two frames never run back to back while a macrotask waits.
    pub(crate) fn owes_a_turn_between_frames(&self) -> bool {
        self.frames.last_turn.get() == Some(self.turns.get()) && self.peek_macrotask().is_some()
    }

    pub(crate) fn run_due_frame(&self) {
        self.run_frame(self.frames.grid_point(Instant::now(), 0));
    }

    /// Runs the callbacks requested so far, each in a turn, and then the render callback.
    pub(crate) fn run_frame(&self, timestamp: Instant) {
        self.end_idle_period();
        let frames = &self.frames;
        frames.due.set(None);
        frames.has_asked_host.set(false);
        frames.wants_render.set(false);
        // Later frames may have run behind a dialog since the host offered this one.
        frames
            .timestamp
            .update(|latest| latest.max(Some(timestamp)));
        frames.is_before_render.set(true);
        let mut batch = frames.requested.take();
        while !self.panics.is_halted() && self.has_live_key(&mut batch) {
            self.run_turn_of(Macrotask::Frame(batch.pop_front().expect("one is live")));
        }
        frames.is_before_render.set(false);
        if self.panics.is_halted() {
            // The rest of this frame waits for the next.
            batch.append(&mut frames.requested.borrow_mut());
            frames.requested.replace(batch);
            frames.wants_render.set(true);
            self.schedule_frame();
        } else if let Some(render) = frames.render.take() {
            frames.render.set(Some(render));
            self.run_turn_of(Macrotask::Render);
        }
        frames.last_turn.set(Some(self.turns.get()));
    }

    pub(crate) fn run_render_callback(&self) {
        if let Some(mut render) = self.frames.render.take() {
            self.call(Origin::Foreign, || render(timestamp()));
            self.frames.render.set(Some(render));
        }
    }
}
