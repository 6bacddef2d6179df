//! Frames from the frame clock of a GTK widget.

use std::cell::{Cell, RefCell};

use glib::{ControlFlow, WeakRef};
use gtk4::prelude::*;
use gtk4::{TickCallbackId, Widget};

use crate::frames::Frames;

/// Takes frames from the frame clock of `widget`, whenever it is mapped.
///
/// Frame callbacks and their microtasks then run in the clock's update phase, before layout and
/// paint. Of several such widgets, the one whose clock ticks most often is used, so frames go on
/// when a window is minimised and its clock stops. With none mapped, frames come at 60 Hz.
///
/// # Panics
///
/// Panics if no loop is [attached](crate::attach) on this thread.
#[track_caller]
pub fn drive_frames(widget: &impl IsA<Widget>) {
    let frames = Frames::current().expect(
        "no microtick loop is attached to GLib on this thread: call `microtick_gtk::attach` \
         first, and keep what it returns",
    );
    let widget = widget.as_ref();
    if frames.clock.add(widget) {
        widget.connect_map(|_| choose_again());
        widget.connect_unmap(|_| choose_again());
        choose_again();
    }
}

fn choose_again() {
    if let Some(frames) = Frames::current() {
        frames.clock.stop();
        frames.schedule();
    }
}

#[derive(Default)]
pub(crate) struct FrameClock {
    widgets: RefCell<Vec<WeakRef<Widget>>>,
    /// Present only while frames are wanted, because a tick callback keeps the clock running.
    ticks: RefCell<Vec<TickCallbackId>>,
    /// The index of the tick that ran the latest frame.
    leader: Cell<Option<usize>>,
    /// Those that have left the requested frame to the leader. They do so only once.
    waiting: RefCell<Vec<usize>>,
}

impl FrameClock {
    /// Tells whether the widget is new.
    fn add(&self, widget: &Widget) -> bool {
        let mut widgets = self.widgets.borrow_mut();
        widgets.retain(|known| known.upgrade().is_some());
        let is_new = widgets
            .iter()
            .all(|known| known.upgrade().as_ref() != Some(widget));
        if is_new {
            widgets.push(widget.downgrade());
        }
        is_new
    }

    /// Tells whether a tick is coming.
    pub(crate) fn start(&self) -> bool {
        let mut ticks = self.ticks.borrow_mut();
        if ticks.is_empty() {
            let widgets = self.widgets.borrow();
            let mapped = widgets
                .iter()
                .filter_map(WeakRef::upgrade)
                .filter(Widget::is_mapped);
            ticks.extend(
                mapped
                    .enumerate()
                    .map(|(index, widget)| widget.add_tick_callback(move |_, _| on_tick(index))),
            );
        }
        !ticks.is_empty()
    }

    /// Tells whether this tick is to run the frame. GTK does not say when a clock has stopped.
    fn takes_the_lead(&self, tick: usize) -> bool {
        let mut waiting = self.waiting.borrow_mut();
        let leads =
            self.leader.get().is_none_or(|leader| leader == tick) || waiting.contains(&tick);
        if leads {
            self.leader.set(Some(tick));
            waiting.clear();
        } else {
            waiting.push(tick);
        }
        leads
    }

    pub(crate) fn detach(&self) {
        self.widgets.take();
        self.stop();
    }

    fn stop(&self) {
        self.leader.take();
        self.waiting.take();
        self.ticks
            .take()
            .into_iter()
            .for_each(TickCallbackId::remove);
    }
}

fn on_tick(tick: usize) -> ControlFlow {
    if let Some(frames) = Frames::current()
        && frames.clock.takes_the_lead(tick)
        && !frames.run()
    {
        frames.clock.stop();
    }
    // Only `stop` removes a callback, so `ticks` is right even if the frame unmaps the widget.
    ControlFlow::Continue
}
