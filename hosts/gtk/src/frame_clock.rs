//! Frames from the frame clock of a GTK widget.

use std::cell::RefCell;

use glib::{ControlFlow, WeakRef};
use gtk4::prelude::*;
use gtk4::{TickCallbackId, Widget};

use crate::frames::Frames;

/// Takes frames from the frame clock of `widget`, whenever it is mapped.
///
/// Frame callbacks and their microtasks then run in the clock's update phase, before layout and
/// paint. Of several such widgets the first that is mapped is used. With none, frames come at 60 Hz.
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
    tick: RefCell<Option<TickCallbackId>>,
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
        let mut tick = self.tick.borrow_mut();
        if tick.is_none() {
            let widgets = self.widgets.borrow();
            let mapped = widgets
                .iter()
                .filter_map(WeakRef::upgrade)
                .find(Widget::is_mapped);
            *tick = mapped.map(|widget| widget.add_tick_callback(|_, _| on_tick()));
        }
        tick.is_some()
    }

    pub(crate) fn detach(&self) {
        self.widgets.take();
        self.stop();
    }

    fn stop(&self) {
        if let Some(tick) = self.tick.take() {
            tick.remove();
        }
    }
}

fn on_tick() -> ControlFlow {
    if let Some(frames) = Frames::current()
        && !frames.run()
    {
        frames.clock.stop();
    }
    // Only `stop` removes the callback, so `tick` is right even if the frame unmaps the widget.
    ControlFlow::Continue
}
