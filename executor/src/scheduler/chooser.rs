//! The seam through which a search changes the order.

use std::rc::Rc;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::{Loop, Priority};

/// Makes the choices that the rules leave to chance. Each call has nothing of the loop borrowed.
pub(crate) trait Chooser {
    /// A macrotask of `priority` is about to get its turn. This may put another in front of it.
    fn before_turn(&self, state: &Loop, priority: Priority);

    /// How late the timer that is ready at `deadline` is.
    fn lateness(&self, deadline: Instant) -> Duration;

    /// How long, in real time, the loop may sleep when only I/O or a thread can wake it.
    fn patience(&self, state: &Loop) -> Option<Duration>;

    /// With nothing ready, moves the virtual clock in the loop's place. Says whether it did all
    /// that was needed, or else the loop waits as usual.
    #[cfg(all(feature = "sim", not(loom)))]
    fn pass_time(&self, state: &Loop) -> bool;

    /// Who decides when blocking jobs run, if not the pool.
    #[cfg(all(feature = "sim", not(loom)))]
    fn jobs(&self) -> Option<&dyn super::JobKeeper>;
}

impl Loop {
    pub(crate) fn set_chooser(&self, chooser: Rc<dyn Chooser>) {
        self.chooser.replace(Some(chooser));
        timers::change_hooks(|hooks| {
            hooks.lateness = Some(|deadline| {
                let chooser = super::with(Loop::chooser);
                chooser.map_or(Duration::ZERO, |chooser| chooser.lateness(deadline))
            });
        });
    }

    pub(crate) fn chooser(&self) -> Option<Rc<dyn Chooser>> {
        self.chooser.borrow().clone()
    }

    #[inline(always)]
    pub(super) fn consult_chooser(&self) {
        if self.chooser.borrow().is_some() {
            self.let_chooser_go_first();
        }
    }

    #[cold]
    fn let_chooser_go_first(&self) {
        self.queue_posts_and_due_timers();
        if let Some((priority, chooser)) = self.highest_queued_priority().zip(self.chooser()) {
            chooser.before_turn(self, priority);
        }
    }
}
