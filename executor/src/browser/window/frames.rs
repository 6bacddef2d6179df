//! Rule 9: when a frame runs, and what runs in it.

use std::mem;
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

use microtick_timers::Instant;

use super::{FramesAndIdle, Requests};
use crate::report::Origin;
use crate::scheduler::{Action, ActionKey, Event, Loop, Macrotask, Work};

const FRAMES_PER_SECOND: u128 = 60;
const NANOS_PER_SECOND: u128 = 1_000_000_000;

type Render = (&'static Location<'static>, Rc<dyn Fn(Instant)>);

#[derive(Default)]
pub(super) struct Frames {
    requests: Requests,
    wants_render: bool,
    /// When the next frame is due, if the loop makes its own and one was requested.
    due: Option<Instant>,
    /// Where the 60 Hz grid starts. With `None`, at the first request.
    pub(super) origin: Option<Instant>,
    latest_timestamp: Option<Instant>,
    /// The number of the latest frame's last turn.
    last_turn: Option<u64>,
    is_before_render: bool,
    render: Option<Render>,
    /// Set if the host makes the frames.
    pub(super) ask_host: Option<Rc<dyn Fn()>>,
    has_asked_host: bool,
    /// The host offered a frame when none could run.
    pub(super) has_missed_frame: bool,
}

impl Frames {
    /// The point of the grid that comes `steps` after the last one at or before `now`.
    fn grid_point(&mut self, now: Instant, steps: u128) -> Instant {
        let origin = *self.origin.get_or_insert(now);
        let number = (now - origin).as_nanos() * FRAMES_PER_SECOND / NANOS_PER_SECOND + steps;
        let nanos = (number * NANOS_PER_SECOND).div_ceil(FRAMES_PER_SECOND);
        origin + Duration::from_nanos(nanos as u64)
    }

    pub(super) fn is_requested(&mut self, state: &Loop) -> bool {
        self.wants_render || self.requests.first(state).is_some()
    }

    /// When the loop's own next frame is due.
    pub(super) fn next_time(&mut self, state: &Loop) -> Option<Instant> {
        self.due.filter(|_| self.is_requested(state))
    }

    /// Forgets a frame whose requests were all cancelled, before its time passes.
    ///
    /// Not for use within a turn: one that cancels a request and makes another keeps the frame, or
    /// a run of such turns would put it off for ever.
    pub(super) fn forget_if_unwanted(&mut self, state: &Loop) {
        self.due = self.next_time(state);
    }

    /// When the next frame is likely, whoever makes it.
    pub(super) fn expected_time(&mut self, state: &Loop, now: Instant) -> Option<Instant> {
        if !(self.has_asked_host && self.is_requested(state)) {
            return self.next_time(state);
        }
        self.origin = self.latest_timestamp;
        Some(self.grid_point(now, 1))
    }
}

impl FramesAndIdle {
    pub(in crate::browser) fn set_render_callback(&self, render: Render) {
        self.frames.borrow_mut().render = Some(render);
    }

    pub(in crate::browser) fn latest_timestamp(&self) -> Instant {
        self.frames
            .borrow()
            .latest_timestamp
            .unwrap_or_else(Instant::now)
    }

    pub(in crate::browser) fn add_to_frame(&self, state: &Loop, action: Action) -> ActionKey {
        let key = state.macrotasks().insert(action);
        state.announce(|| Event::Requested(Macrotask::Frame(key)));
        self.request_frame(state, |frames| frames.requests.push(state, key));
        key
    }

    pub(in crate::browser) fn request_render(&self, state: &Loop) {
        if !self.frames.borrow().is_before_render {
            self.request_frame(state, |frames| frames.wants_render = true);
        }
    }

    /// Makes the `change`, and then sees that a frame comes if one is wanted.
    fn request_frame(&self, state: &Loop, change: impl FnOnce(&mut Frames)) {
        let mut frames = self.frames.borrow_mut();
        if !state.status().is_busy() {
            frames.forget_if_unwanted(state);
        }
        change(&mut frames);
        if !frames.is_requested(state) {
            return;
        }
        if let Some(ask_host) = frames.ask_host.clone() {
            if !mem::replace(&mut frames.has_asked_host, true) {
                drop(frames);
                state.reporter().call(Origin::Foreign, || ask_host());
            }
        } else if frames.due.is_none() {
            let now = Instant::now();
            let [passed, due] = [0, 1].map(|steps| frames.grid_point(now, steps));
            frames.due = Some(due);
            drop(frames);
            if let Some(chooser) = state.seams().chooser.get() {
                chooser.note_point(passed);
                chooser.note_point(due);
            }
            state.add_work(Work::Deadline, || None);
        }
    }

    pub(super) fn ask_for_missed_frame(&self, state: &Loop) {
        if mem::take(&mut self.frames.borrow_mut().has_missed_frame) {
            self.request_frame(state, |frames| frames.has_asked_host = false);
        }
    }

    /// Has the loop make the frames from now on, for a host that has stopped. They no longer
    /// render, since the host's window may have gone.
    pub(super) fn take_over_frames(&self, state: &Loop) {
        let Some(ask_host) = self.frames.borrow_mut().ask_host.take() else {
            return;
        };
        let render = self.frames.borrow_mut().render.take();
        state
            .reporter()
            .call(Origin::Foreign, || drop((ask_host, render)));
        self.request_frame(state, |frames| frames.has_asked_host = false);
    }

    pub(super) fn is_frame_due(&self, state: &Loop) -> bool {
        let due = self.frames.borrow_mut().next_time(state);
        due.is_some_and(|due| due <= Instant::now())
    }

    /// Two frames never run back to back while a macrotask waits.
    fn owes_a_turn_between_frames(&self, state: &Loop) -> bool {
        let is_after_frame = self.frames.borrow().last_turn == Some(state.status().turns);
        is_after_frame && state.macrotasks().has_queued()
    }

    /// Runs the loop's own frame, or returns `false` if none is next.
    pub(super) fn run_own_frame(&self, state: &Loop) -> bool {
        self.frames.borrow_mut().forget_if_unwanted(state);
        let runs = self.is_frame_due(state) && !self.owes_a_turn_between_frames(state);
        if runs {
            let timestamp = self.frames.borrow_mut().grid_point(Instant::now(), 0);
            self.run_frame(state, timestamp);
        }
        runs
    }

    /// Runs a frame that the host has made, after any turn that is owed.
    pub(super) fn run_frame_in_order(&self, state: &Loop, timestamp: Instant) {
        state.find_ready_work();
        while !state.reporter().is_halted() && self.owes_a_turn_between_frames(state) {
            state.run_queued_macrotask();
        }
        self.run_frame(state, timestamp);
    }

    /// Runs the callbacks requested so far, each in a turn, and then the render callback.
    fn run_frame(&self, state: &Loop, timestamp: Instant) {
        self.idle.borrow_mut().end_period();
        let mut frames = self.frames.borrow_mut();
        (frames.due, frames.has_asked_host, frames.wants_render) = (None, false, false);
        // Later frames may have run behind a dialog since the host offered this one.
        frames.latest_timestamp = frames.latest_timestamp.max(Some(timestamp));
        frames.is_before_render = true;
        let (mut batch, render) = (mem::take(&mut frames.requests), frames.render.clone());
        drop(frames);

        while !state.reporter().is_halted()
            && let Some(key) = batch.pop(state)
        {
            state.run_macrotask(Macrotask::Frame(key));
        }
        self.frames.borrow_mut().is_before_render = false;
        if state.reporter().is_halted() {
            // The rest of this frame waits for the next.
            self.request_frame(state, |frames| {
                batch.0.append(&mut frames.requests.0);
                (frames.requests, frames.wants_render) = (batch, true);
            });
        } else if let Some((location, render)) = render {
            state.run_turn(Macrotask::Render(location), || {
                state.reporter().call(Origin::Callback(location), || {
                    render(self.latest_timestamp())
                });
                Some(location)
            });
        }
        self.frames.borrow_mut().last_turn = Some(state.status().turns);
    }
}
