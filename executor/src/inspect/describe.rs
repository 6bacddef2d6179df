//! The loop's own keys, in the public words that every probe uses.

use super::Kind;
use crate::diagnostic::Origin;
use crate::macrotask::Macrotask;
use crate::microtask::Microtask;
use crate::state::Loop;

impl Kind {
    pub(super) fn of_microtask(microtask: Microtask) -> Self {
        match microtask {
            Microtask::Task(_) => Self::Poll,
            Microtask::Callback(_) => Self::Microtask,
            Microtask::NextTick(_) => Self::NextTick,
        }
    }

    /// `macrotask` must not have started yet.
    pub(super) fn of_macrotask(state: &Loop, macrotask: Macrotask) -> Self {
        match macrotask {
            Macrotask::Timer(_) => Self::Timer,
            Macrotask::Source(_) => Self::Source,
            Macrotask::Callback(_) if state.location_of(macrotask).is_some() => Self::Immediate,
            Macrotask::Callback(_) => Self::Yield,
            Macrotask::Relay(_) => Self::Wake,
            Macrotask::Post => Self::Post,
            Macrotask::Root(_) => Self::BlockOn,
            Macrotask::Dispatch(_) => Self::Dispatch,
            Macrotask::Frame(_) => Self::Frame,
            Macrotask::Render => Self::Render,
            Macrotask::Idle(_) => Self::Idle,
        }
    }
}

/// The code that `macrotask` is about to run. One that only wakes has none.
pub(super) fn origin_of_macrotask(state: &Loop, macrotask: Macrotask) -> Option<Origin> {
    match macrotask {
        Macrotask::Root(index) => state.origin_of(Microtask::Task(index)),
        _ => state.location_of(macrotask).map(Origin::Callback),
    }
}
