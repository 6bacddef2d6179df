//! Makes each click a macrotask of its own.
//!
//! egui gives one pass all the input since the last, and a widget then reports two clicks as one.
//! So what follows a click waits for the next frame of its viewport.

use eframe::egui::{Context, Event};

/// The clicks of one viewport.
#[derive(Default)]
pub(crate) struct Clicks {
    held_back: Vec<Event>,
    admitted_click: bool,
}

impl Clicks {
    pub(crate) fn admit_one(&mut self, events: &mut Vec<Event>) {
        events.splice(..0, self.held_back.drain(..));
        let release = events
            .iter()
            .position(|event| matches!(event, Event::PointerButton { pressed: false, .. }));
        if let Some(release) = release {
            self.held_back = events.split_off(release + 1);
        }
        self.admitted_click = release.is_some();
    }

    pub(crate) fn after_ui(&mut self, context: &Context) {
        if std::mem::take(&mut self.admitted_click) {
            // The pass laid out its widgets before the click's microtasks ran.
            context.request_discard("microtasks ran after a click");
        }
        if !self.held_back.is_empty() {
            context.request_repaint();
        }
    }
}
