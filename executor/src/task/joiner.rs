//! Who waits for a task's outcome, in one word of its cell.

use super::{LoopId, TaskKey};

/// Who gets a task's outcome.
#[derive(Clone, Copy)]
pub(crate) enum Joiner {
    /// The join handle, which is not waiting.
    Absent,
    /// Nobody: the join handle has been dropped.
    Detached,
    /// The join handle, which was last polled with this task's waker.
    Task(TaskKey),
    /// The join handle, which was last polled with the waker that the loop keeps under this key.
    Foreign(usize),
    BlockOn,
}

/// A [`Joiner`] is kept as a [`TaskKey`]. The other kinds take the numbers of keys that name no loop.
impl Joiner {
    const FIRST_FOREIGN: usize = 3;

    #[inline]
    pub(super) fn to_key(self) -> TaskKey {
        TaskKey::from_bits(match self {
            Self::Absent => 0,
            Self::Detached => 1,
            Self::BlockOn => 2,
            Self::Foreign(key) => Self::FIRST_FOREIGN + key,
            Self::Task(key) => return key,
        })
    }

    #[inline]
    pub(super) fn from_key(key: TaskKey) -> Self {
        match key.to_bits() {
            _ if key.loop_id() != LoopId::NONE => Self::Task(key),
            0 => Self::Absent,
            1 => Self::Detached,
            2 => Self::BlockOn,
            bits => Self::Foreign(bits - Self::FIRST_FOREIGN),
        }
    }
}
