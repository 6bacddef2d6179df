//! When to run a frame: before the root viewport's paint, or a child's while the root gets none.

use std::sync::{Mutex, MutexGuard, PoisonError};

use eframe::egui::{Context, ViewportId, ViewportIdSet};

#[derive(Default)]
pub(crate) struct Frames(Mutex<State>);

#[derive(Default)]
struct State {
    is_requested: bool,
    /// The viewport that ran the latest frame.
    leader: ViewportId,
    /// Those that have left the requested frame to the leader. They do so only once.
    waiting: ViewportIdSet,
}

impl Frames {
    pub(crate) fn request(&self, context: &Context) {
        self.lock().is_requested = true;
        repaint_all(context);
    }

    pub(crate) fn before_ui(&self, context: &Context) {
        if context.current_pass_index() > 0 {
            return;
        }
        let (id, mut state) = (context.viewport_id(), self.lock());
        if id != ViewportId::ROOT {
            if !state.is_requested {
                return;
            }
            if id != state.leader && state.waiting.insert(id) {
                drop(state);
                return context.request_repaint();
            }
        }
        let waiting = std::mem::take(&mut state.waiting);
        (state.is_requested, state.leader) = (false, id);
        drop(state);
        microtick::host::frame(microtick::time::Instant::now());
        // They have painted already, and did not show this frame.
        for other in waiting.into_iter().filter(|&other| other != id) {
            context.request_repaint_of(other);
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Nothing tells which windows show the state that a task has changed.
pub(crate) fn repaint_all(context: &Context) {
    let ids: Vec<_> = context.input(|input| input.raw.viewports.keys().copied().collect());
    for id in ids {
        context.request_repaint_of(id);
    }
}
