//! When frames and idle callbacks run. A loop has none of this until either is asked for.

mod frames;
mod idle;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use crate::report::Origin;
use crate::scheduler::{self, ActionKey, Extension, Loop, Window, WindowEvent};
use crate::support::push_and_retain;

#[derive(Default)]
pub(crate) struct FramesAndIdle {
    frames: RefCell<frames::Frames>,
    idle: RefCell<idle::IdleQueue>,
}

/// Keeps the callback of `Builder::frames` until the first request, which may never be linked.
#[derive(Default)]
struct FrameSource(Cell<Option<Rc<dyn Fn()>>>);

impl Extension for FrameSource {
    /// The host has stopped, so any frames from here on are the loop's own.
    fn finish(&self, state: &Loop) {
        state.reporter().call(Origin::Foreign, || self.0.set(None));
    }
}

/// Has the host make the frames of a new loop, when `request` asks for one.
pub(super) fn set_frame_source(request: Rc<dyn Fn()>) {
    let source = || FrameSource(Cell::new(Some(request)));
    scheduler::with(|state| state.seams().extension(source));
}

/// Lends the frames and idle callbacks of this thread's loop, which must exist.
pub(crate) fn with_window<R>(f: impl FnOnce(&FramesAndIdle, &Loop) -> R) -> R {
    scheduler::with(|state| {
        let known = state.seams().window.get().map(|it| it as Rc<dyn Any>);
        let window = known.and_then(|it| it.downcast().ok()).unwrap_or_else(|| {
            let new = Rc::new(FramesAndIdle::default());
            new.frames.borrow_mut().origin = timers::virtual_start();
            new.frames.borrow_mut().ask_host =
                state.seams().extension(FrameSource::default).0.take();
            state.seams().window.replace(Some(new.clone()));
            new
        });
        f(&window, state)
    })
}

impl Window for FramesAndIdle {
    fn run_due_frame(&self, state: &Loop) -> bool {
        self.run_own_frame(state)
    }

    fn run_host_frame(&self, state: &Loop, timestamp: Instant) {
        self.run_frame_in_order(state, timestamp);
    }

    fn run_idle_callback(&self, state: &Loop) -> bool {
        self.run_next_idle_callback(state)
    }

    fn has_ready_work(&self, state: &Loop) -> bool {
        self.is_frame_due(state) || self.idle.borrow_mut().has_ready_callback(state)
    }

    fn is_frame_requested(&self, state: &Loop) -> bool {
        self.frames.borrow_mut().is_requested(state)
    }

    fn next_deadline(&self, state: &Loop) -> Option<Instant> {
        let frame = self.frames.borrow_mut().next_time(state);
        frame.into_iter().chain(self.next_idle_period(state)).min()
    }

    fn notice(&self, state: &Loop, event: WindowEvent) {
        match event {
            WindowEvent::Entering => self.frames.borrow_mut().forget_if_unwanted(state),
            WindowEvent::Leaving => self.ask_for_missed_frame(state),
            WindowEvent::TimerQueued => self.idle.borrow_mut().end_period(),
            WindowEvent::FrameMissed => self.frames.borrow_mut().has_missed_frame = true,
            WindowEvent::HostGone => self.take_over_frames(state),
        }
    }
}

/// Callbacks in the order in which they were requested. Some may have been cancelled.
#[derive(Default)]
struct Requests(VecDeque<ActionKey>);

impl Requests {
    fn push(&mut self, state: &Loop, key: ActionKey) {
        push_and_retain(&mut self.0, key, |&key| state.macrotasks().contains(key));
    }

    /// The oldest that has not been cancelled. Those ahead of it are dropped.
    fn first(&mut self, state: &Loop) -> Option<ActionKey> {
        while !state.macrotasks().contains(*self.0.front()?) {
            self.0.pop_front();
        }
        self.0.front().copied()
    }

    fn pop(&mut self, state: &Loop) -> Option<ActionKey> {
        self.first(state).and_then(|_| self.0.pop_front())
    }
}
