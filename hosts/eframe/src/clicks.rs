//! Makes each click a macrotask of its own.
//!
//! egui gives one pass all the input since the last, and a widget then reports two clicks as one.
//! So what follows a click waits for the next frame.

use eframe::egui::{Context, Event};

#[derive(Default)]
pub(crate) struct Clicks {
    held_back: Vec<Event>,
    /// How many events were admitted since the last pass. While the window is hidden there is no
    /// pass, and eframe offers them again in front of the new ones.
    unconsumed: usize,
    admitted_click: bool,
}

impl Clicks {
    pub(crate) fn admit_one(&mut self, events: &mut Vec<Event>) {
        let gap = self.unconsumed.min(events.len());
        events.splice(gap..gap, self.held_back.drain(..));
        let release = events
            .iter()
            .position(|event| matches!(event, Event::PointerButton { pressed: false, .. }));
        if let Some(release) = release {
            self.held_back = events.split_off(release + 1);
        }
        self.admitted_click = release.is_some();
        self.unconsumed = events.len();
    }

    pub(crate) fn after_ui(&mut self, context: &Context) {
        self.unconsumed = 0;
        if std::mem::take(&mut self.admitted_click) {
            // The pass laid out its widgets before the click's microtasks ran.
            context.request_discard("microtasks ran after a click");
        }
        if !self.held_back.is_empty() {
            context.request_repaint();
        }
    }
}

#[cfg(test)]
mod tests {
    use eframe::egui::{Modifiers, PointerButton, pos2};

    use super::*;

    fn release(x: f32) -> Event {
        Event::PointerButton {
            pos: pos2(x, 0.0),
            button: PointerButton::Primary,
            pressed: false,
            modifiers: Modifiers::NONE,
        }
    }

    #[test]
    fn clicks_come_one_a_pass_and_in_order_across_a_hidden_spell() {
        let mut clicks = Clicks::default();
        let mut events = vec![release(1.0), release(2.0)];
        clicks.admit_one(&mut events);
        // Hidden: no pass takes the events, and they come back with a new one behind them.
        events.push(release(3.0));
        for x in [1.0, 2.0, 3.0] {
            clicks.admit_one(&mut events);
            assert_eq!(std::mem::take(&mut events), [release(x)]);
            clicks.after_ui(&Context::default());
        }
    }
}
