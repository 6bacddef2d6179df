//! Stand-ins for `ending.rs`, in builds that cannot listen for a signal.

pub(crate) struct Ending;

impl Ending {
    pub(crate) fn of_this_loop() -> Self {
        Self
    }
}

#[allow(dead_code, reason = "wasm and loom have no exit")]
pub(crate) fn process_is_ending() {}
