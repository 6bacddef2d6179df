//! The budget that a channel's senders share, so that a new clone for each message does not escape it.

use microtick_common::budget::thread_id;

use crate::work::budget::{Budget, is_on_loop};

/// A budget that belongs to the first loop's thread that sends. Each thread counts its own turns, so
/// two would renew it for each other: the rest spend their thread's shared budget.
#[derive(Default)]
pub(super) struct SendersBudget {
    /// A `thread_id`, or 0.
    owner: usize,
    budget: Budget,
}

impl SendersBudget {
    #[inline(always)]
    pub(super) fn try_spend(&mut self) -> bool {
        if self.owner == thread_id() {
            return self.budget.try_spend();
        }
        self.try_spend_as_other_thread()
    }

    #[inline(never)]
    fn try_spend_as_other_thread(&mut self) -> bool {
        if !is_on_loop() {
            return true;
        }
        if self.owner == 0 {
            self.owner = thread_id();
            return self.budget.try_spend();
        }
        Budget::with_shared(Budget::try_spend)
    }

    /// Renews what this thread spends.
    pub(super) fn renew(&mut self) {
        if self.owner == thread_id() {
            self.budget = Budget::new();
        } else {
            Budget::with_shared(|budget| *budget = Budget::new());
        }
    }
}
