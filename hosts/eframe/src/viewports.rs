//! Gives every viewport its own clicks, and makes a deferred one's callback a macrotask.
//!
//! This is a plugin because `App` hears only of the root viewport.

use std::sync::Arc;

use eframe::egui::{Context, FullOutput, Plugin, RawInput, Ui, ViewportIdMap};
use microtick::host;

use crate::clicks::Clicks;
use crate::frames::Frames;

pub(crate) struct Viewports {
    clicks: ViewportIdMap<Clicks>,
    frames: Arc<Frames>,
}

impl Viewports {
    pub(crate) fn new(frames: Arc<Frames>) -> Self {
        Self {
            clicks: ViewportIdMap::default(),
            frames,
        }
    }
}

impl Plugin for Viewports {
    fn debug_name(&self) -> &'static str {
        "microtick"
    }

    fn input_hook(&mut self, context: &Context, input: &mut RawInput) {
        let id = input.viewport_id;
        // A frame's second pass is there to show what the first one's click did.
        if context.viewport_for(id, |viewport| viewport.output.num_completed_passes) == 0 {
            self.clicks.retain(|id, _| input.viewports.contains_key(id));
            let clicks = self.clicks.entry(id).or_default();
            clicks.admit_one(&mut input.events);
        }
    }

    fn on_end_pass(&mut self, ui: &mut Ui) {
        if let Some(clicks) = self.clicks.get_mut(&ui.ctx().viewport_id()) {
            clicks.after_ui(ui.ctx());
        }
    }

    /// Each pass gives eframe the app's own callbacks again, so none is wrapped twice.
    fn output_hook(&mut self, _: &Context, output: &mut FullOutput) {
        for viewport in output.viewport_output.values_mut() {
            if let Some(show) = viewport.viewport_ui_cb.take() {
                let frames = Arc::clone(&self.frames);
                viewport.viewport_ui_cb = Some(Arc::new(move |ui| {
                    frames.before_ui(ui.ctx());
                    host::dispatch(|| show(ui));
                }));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use eframe::egui::{Event, Modifiers, PointerButton, ViewportId, pos2};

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
    fn each_viewport_gets_its_own_clicks_one_a_frame_and_in_order() {
        let context = Context::default();
        context.add_plugin(Viewports::new(Arc::default()));
        let (root, child) = (ViewportId::ROOT, ViewportId::from_hash_of("child"));
        let frame = |viewport_id, events| {
            let mut input = RawInput {
                viewport_id,
                events,
                ..RawInput::default()
            };
            input.viewports.entry(child).or_default().parent = Some(root);
            let mut seen = Vec::new();
            let output = context.run_ui(input, |ui| seen.extend(ui.input(|i| i.events.clone())));
            output.drop_without_applying_deltas();
            seen
        };
        let twice = vec![release(1.0), release(2.0)];
        assert_eq!(frame(child, twice), [release(1.0)]);
        assert_eq!(frame(root, vec![]), []);
        assert_eq!(frame(child, vec![release(3.0)]), [release(2.0)]);
        assert_eq!(frame(child, vec![]), [release(3.0)]);
    }
}
