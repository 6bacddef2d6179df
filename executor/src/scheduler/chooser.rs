//! The seam through which a search changes the order.

use std::rc::Rc;
use std::time::Duration;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::{Loop, Macrotask, Priority};

/// Makes the choices that the rules leave to chance. Each call has nothing of the loop borrowed.
pub(crate) trait Chooser {
    /// Which of the queued macrotasks goes next. There is at least one, and the first is the
    /// plain answer.
    fn choose(&self, state: &Loop, queued: &[(Priority, Macrotask)]) -> (Priority, Macrotask);

    /// How late the timer that is ready at `deadline` is.
    fn lateness(&self, deadline: Instant) -> Duration;

    /// How long, in real time, the loop may sleep when only I/O or a thread can wake it.
    fn patience(&self, state: &Loop) -> Option<Duration>;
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

    pub(super) fn chooser(&self) -> Option<Rc<dyn Chooser>> {
        self.chooser.borrow().clone()
    }

    #[inline(always)]
    pub(super) fn consult_chooser(&self) {
        if self.chooser.borrow().is_some() {
            self.move_chosen_to_front();
        }
    }

    #[cold]
    fn move_chosen_to_front(&self) {
        self.queue_posts_and_due_timers();
        let queued = self.queued_macrotasks();
        if let Some(chooser) = self.chooser().filter(|_| !queued.is_empty()) {
            let (priority, macrotask) = chooser.choose(self, &queued);
            self.move_to_front(priority, macrotask);
        }
    }
}
