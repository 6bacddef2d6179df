//! Running the loop for a while.

use std::cell::Cell;
use std::time::Duration;

use microtick::host::wasm;

use crate::exception;

/// How long turns may keep input and painting waiting: half a frame at 120 Hz.
const BUDGET: Duration = Duration::from_millis(4);

thread_local! {
    static HAS_QUEUED_JS_MICROTASK: Cell<bool> = const { Cell::new(false) };
}

/// What the loop has ready, for the callback of [`hosted`](crate::hosted) to run.
#[derive(Clone, Copy, Debug)]
#[must_use = "the loop stands still until this is run"]
pub struct Work {
    /// Not in a microtask of the browser's, where a yield would not let it have its turn.
    has_turns: bool,
}

impl Work {
    pub(crate) const MICROTASKS: Self = Self { has_turns: false };
    pub(crate) const TURNS: Self = Self { has_turns: true };

    /// Runs a checkpoint, or turns for up to 4 ms. The browser is asked to come back for the rest.
    pub fn run(self) {
        if !self.has_turns {
            return exception::guard(|| wasm::pump_while(|| false));
        }
        HAS_QUEUED_JS_MICROTASK.set(false);
        // The budget starts with the first turn, so that there always is one.
        let mut end = None;
        let goes_on = || {
            let now = wasm::real_now();
            // `dispatchEvent` returns to its task even if the handler has thrown.
            !exception::has_stopped()
                && !HAS_QUEUED_JS_MICROTASK.get()
                && now < *end.get_or_insert(now + BUDGET)
        };
        exception::guard(|| wasm::pump_while(goes_on));
    }
}

/// Returns to the browser after this turn, so that its microtasks run before the next.
pub(crate) fn let_js_microtasks_run() {
    HAS_QUEUED_JS_MICROTASK.set(true);
}
