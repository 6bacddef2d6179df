//! Rule 9: when a frame runs, and what runs in it.

use std::any::Any;
use std::collections::VecDeque;
use std::mem;
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

use microtick_timers::Instant;

use super::{CallbackKey, Event, Loop, Macrotask, Origin};

const FRAMES_PER_SECOND: u128 = 60;
const NANOS_PER_SECOND: u128 = 1_000_000_000;

type Render = Rc<dyn Fn(Instant)>;

pub(super) struct Frames {
    requested: VecDeque<CallbackKey>,
    wants_render: bool,
    /// When the next frame is due, if the loop makes its own and one was requested.
    due: Option<Instant>,
    /// Where the 60 Hz grid starts.
    origin: Option<Instant>,
    /// Of the latest frame.
    timestamp: Option<Instant>,
    /// The number of the latest frame's last turn.
    last_turn: Option<u64>,
    is_before_render: bool,
    render: Option<(&'static Location<'static>, Render)>,
    /// Set if the host makes the frames.
    ask_host: Option<Rc<dyn Fn()>>,
    has_asked_host: bool,
    /// The host offered a frame when none could run.
    has_missed_frame: bool,
}

impl Frames {
    pub(super) const fn new() -> Self {
        Self {
            requested: VecDeque::new(),
            wants_render: false,
            due: None,
            origin: None,
            timestamp: None,
            last_turn: None,
            is_before_render: false,
            render: None,
            ask_host: None,
            has_asked_host: false,
            has_missed_frame: false,
        }
    }

    /// With `None`, the grid starts at the first request.
    pub(super) fn start_grid(&mut self, origin: Option<Instant>) {
        self.origin = origin;
    }

    pub(super) fn render_location(&self) -> Option<&'static Location<'static>> {
        Some(self.render.as_ref()?.0)
    }

    /// Gives up one closure of the user's, to be dropped.
    pub(super) fn take_hook(&mut self) -> Option<Box<dyn Any>> {
        match self.render.take() {
            Some(render) => Some(Box::new(render)),
            None => Some(Box::new(self.ask_host.take()?)),
        }
    }

    /// The point of the grid that comes `steps` after the last one at or before `now`.
    fn grid_point(&mut self, now: Instant, steps: u128) -> Instant {
        let origin = *self.origin.get_or_insert(now);
        let number = (now - origin).as_nanos() * FRAMES_PER_SECOND / NANOS_PER_SECOND + steps;
        let nanos = (number * NANOS_PER_SECOND).div_ceil(FRAMES_PER_SECOND);
        origin + Duration::from_nanos(nanos as u64)
    }
}

impl Loop {
    pub(crate) fn set_render_callback(&self, location: &'static Location<'static>, f: Render) {
        self.frames.borrow_mut().render = Some((location, f));
    }

    /// Has the host make the frames, when `request` asks for one.
    pub(crate) fn set_frame_source(&self, request: Rc<dyn Fn()>) {
        self.frames.borrow_mut().ask_host = Some(request);
    }

    /// Has the loop make the frames from now on, for a host that has stopped. They no longer
    /// render, since the host's window may have gone.
    pub(super) fn take_over_frames(&self) {
        let mut frames = self.frames.borrow_mut();
        let Some(ask_host) = frames.ask_host.take() else {
            return;
        };
        let render = frames.render.take();
        frames.has_asked_host = false;
        drop(frames);
        self.call(Origin::Foreign, || drop((ask_host, render)));
        if self.is_frame_requested() {
            self.request_frame(|_| {});
        }
    }

    /// Of the latest frame.
    pub(crate) fn frame_timestamp(&self) -> Instant {
        self.frames.borrow().timestamp.unwrap_or_else(Instant::now)
    }

    pub(super) fn add_to_frame(&self, key: CallbackKey) {
        self.announce(|| Event::Requested(Macrotask::Frame(key)));
        self.request_frame(|frames| self.push_key(&mut frames.requested, key));
    }

    pub(crate) fn request_render(&self) {
        if !self.frames.borrow().is_before_render {
            self.request_frame(|frames| frames.wants_render = true);
        }
    }

    fn request_frame(&self, note_request: impl FnOnce(&mut Frames)) {
        if !self.is_busy() {
            self.forget_unwanted_frame();
        }
        let mut frames = self.frames.borrow_mut();
        note_request(&mut frames);
        if let Some(ask_host) = frames.ask_host.clone() {
            if !mem::replace(&mut frames.has_asked_host, true) {
                drop(frames);
                self.call(Origin::Foreign, || ask_host());
            }
        } else if frames.due.is_none() {
            frames.due = Some(frames.grid_point(Instant::now(), 1));
            drop(frames);
            self.announce(|| Event::FrameScheduled);
        }
    }

    /// The host has offered a frame when none can run.
    pub(crate) fn miss_frame(&self) {
        self.frames.borrow_mut().has_missed_frame = true;
    }

    pub(super) fn ask_for_missed_frame(&self) {
        if mem::take(&mut self.frames.borrow_mut().has_missed_frame) {
            self.frames.borrow_mut().has_asked_host = false;
            if self.is_frame_requested() {
                self.request_frame(|_| {});
            }
        }
    }

    pub(super) fn is_frame_requested(&self) -> bool {
        let frames = &mut *self.frames.borrow_mut();
        frames.wants_render || self.has_live_key(&mut frames.requested)
    }

    /// Forgets a frame whose requests were all cancelled, before its time passes.
    ///
    /// Not for use within a turn: one that cancels a request and makes another keeps the frame, or
    /// a run of such turns would put it off for ever.
    pub(super) fn forget_unwanted_frame(&self) {
        let due = self.next_frame_time();
        self.frames.borrow_mut().due = due;
    }

    /// When the loop's own next frame is due.
    pub(super) fn next_frame_time(&self) -> Option<Instant> {
        let due = self.frames.borrow().due;
        due.filter(|_| self.is_frame_requested())
    }

    /// When the next frame is likely, whoever makes it.
    pub(super) fn expected_frame_time(&self, now: Instant) -> Option<Instant> {
        if !(self.is_frame_requested() && self.frames.borrow().has_asked_host) {
            return self.next_frame_time();
        }
        let frames = &mut *self.frames.borrow_mut();
        frames.origin = frames.timestamp;
        Some(frames.grid_point(now, 1))
    }

    pub(super) fn is_frame_due(&self) -> bool {
        self.forget_unwanted_frame();
        (self.frames.borrow().due).is_some_and(|due| due <= Instant::now())
    }

    /// Two frames never run back to back while a macrotask waits.
    fn owes_a_turn_between_frames(&self) -> bool {
        self.frames.borrow().last_turn == Some(self.turns()) && self.has_queued_macrotask()
    }

    /// Runs the loop's own frame, or returns `false` if none is next.
    #[inline(always)]
    pub(super) fn run_due_frame(&self) -> bool {
        let is_scheduled = self.frames.borrow().due.is_some();
        let runs = is_scheduled && self.is_frame_due() && !self.owes_a_turn_between_frames();
        if runs {
            let timestamp = self.frames.borrow_mut().grid_point(Instant::now(), 0);
            self.run_frame(timestamp);
        }
        runs
    }

    /// Runs a frame that the host has made.
    pub(crate) fn run_host_frame(&self, timestamp: Instant) {
        self.gather();
        while !self.is_halted() && self.owes_a_turn_between_frames() {
            self.run_queued_macrotask();
        }
        self.run_frame(timestamp);
    }

    /// Runs the callbacks requested so far, each in a turn, and then the render callback.
    fn run_frame(&self, timestamp: Instant) {
        self.end_idle_period();
        let mut frames = self.frames.borrow_mut();
        (frames.due, frames.has_asked_host, frames.wants_render) = (None, false, false);
        // Later frames may have run behind a dialog since the host offered this one.
        frames.timestamp = frames.timestamp.max(Some(timestamp));
        frames.is_before_render = true;
        let (mut batch, renders) = (mem::take(&mut frames.requested), frames.render.is_some());
        drop(frames);

        while !self.is_halted() && self.has_live_key(&mut batch) {
            self.run_turn_of(Macrotask::Frame(batch.pop_front().expect("one is live")));
        }
        self.frames.borrow_mut().is_before_render = false;
        if self.is_halted() {
            // The rest of this frame waits for the next.
            self.request_frame(|frames| {
                batch.append(&mut frames.requested);
                (frames.requested, frames.wants_render) = (batch, true);
            });
        } else if renders {
            self.run_turn_of(Macrotask::Render);
        }
        self.frames.borrow_mut().last_turn = Some(self.turns());
    }

    pub(super) fn run_render_callback(&self) {
        let render = self.frames.borrow().render.clone();
        if let Some((location, render)) = render {
            self.call_macrotask(location, || render(self.frame_timestamp()));
        }
    }
}
