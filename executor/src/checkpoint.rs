//! The microtask checkpoint: rules 1 and 3.

use crate::microtask::Microtask;
use crate::probe::Event;
use crate::state::Loop;

impl Loop {
    /// Runs microtasks until none is left, or a panic has to unwind out of the loop.
    pub(crate) fn checkpoint(&self) {
        self.starvation.begin_checkpoint();
        // Most checkpoints have a single microtask, and so never read the clock.
        let unattended = u32::from(!self.probes.is_attached());
        self.microtasks.countdown.set(unattended);
        let mut has_joined_remote_wakes = false;
        while !self.panics.is_halted() {
            if self.has_next_ticks() {
                self.run_next_ticks();
            }
            self.run_microtasks();
            let has_more = self.has_next_ticks()
                || (!std::mem::replace(&mut has_joined_remote_wakes, true)
                    && self.join_remote_wakes())
                || self.run_one_at_end();
            if !has_more {
                break;
            }
        }
    }

    #[inline]
    fn has_next_ticks(&self) -> bool {
        !self.microtasks.next_ticks.borrow().is_empty()
    }

    #[inline(never)]
    fn run_next_ticks(&self) {
        let next_ticks = &self.microtasks.next_ticks;
        loop {
            let Some(location) = next_ticks.borrow().front().map(|next| next.location) else {
                return;
            };
            let next = Microtask::NextTick(location);
            if self.microtasks.countdown.get() == 0 && !self.attend(next) {
                return;
            }
            self.microtasks.countdown.update(|left| left - 1);
            let callback = next_ticks.borrow_mut().pop_front();
            self.run_probed(next, || self.run_callback(callback.expect("seen above")));
        }
    }

    #[inline]
    fn run_microtasks(&self) {
        while self.run_microtasks_until_countdown() && self.attend_to_next_microtask() {}
    }

    #[cold]
    fn attend_to_next_microtask(&self) -> bool {
        let next = self.next_microtask().expect("one is left");
        let goes_on = self.attend(next);
        if goes_on && self.probes.is_attached() {
            self.run_probed(next, || _ = self.run_microtasks_until_countdown());
        }
        goes_on
    }

    /// Everything that is not worth a test for each microtask happens here, when the countdown has
    /// run out. It is wound up again unless the checkpoint must stop.
    #[cold]
    fn attend(&self, next: Microtask) -> bool {
        let stride = self.watch_checkpoint(next);
        let goes_on = !self.panics.is_halted();
        if goes_on {
            let stride = if self.probes.is_attached() { 1 } else { stride };
            self.microtasks.countdown.set(stride);
        }
        goes_on
    }

    fn run_probed(&self, microtask: Microtask, run: impl FnOnce()) {
        self.probe(|| Event::MicrotaskStarted(microtask));
        run();
        self.probe(|| Event::MicrotaskFinished);
    }

    #[inline]
    fn run_one_at_end(&self) -> bool {
        let at_end = &self.microtasks.at_end;
        if at_end.borrow().is_empty() || self.panics.is_halted() {
            return false;
        }
        let callback = at_end.borrow_mut().pop_front();
        self.run_callback(callback.expect("seen above"));
        true
    }
}
