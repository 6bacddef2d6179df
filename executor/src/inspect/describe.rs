//! The loop's own keys, in the public words that every observer uses.

use super::Kind;
use crate::observe::View;
use crate::scheduler::{Macrotask, Microtask};

impl Kind {
    pub(super) fn of_microtask(microtask: Microtask) -> Self {
        match microtask {
            Microtask::Task(_) => Self::Poll,
            Microtask::Callback(_) => Self::Microtask,
            Microtask::NextTick(_) => Self::NextTick,
        }
    }

    /// `macrotask` must not have started yet.
    pub(super) fn of_macrotask(view: View<'_>, macrotask: Macrotask) -> Self {
        match macrotask {
            Macrotask::Timer(_) => Self::Timer,
            Macrotask::Source(_) => Self::Source,
            Macrotask::Callback(_) if view.origin_of_macrotask(macrotask).is_some() => {
                Self::Immediate
            }
            Macrotask::Callback(_) => Self::Yield,
            Macrotask::Wake(_) => Self::Wake,
            Macrotask::Post => Self::Post,
            Macrotask::Root(_) => Self::BlockOn,
            Macrotask::Dispatch(_) => Self::Dispatch,
            Macrotask::Frame(_) => Self::Frame,
            Macrotask::Render(_) => Self::Render,
            Macrotask::Idle(_) => Self::Idle,
            Macrotask::Guest(_) => Self::Tokio,
        }
    }
}
