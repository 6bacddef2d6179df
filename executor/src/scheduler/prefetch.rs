//! Reading ahead of a long queue of timers. It changes nothing but what is in the processor's cache.

use microtick_timers::driver as timers;

use super::{Loop, Macrotask, Priority, key_of};
use crate::support::out_of_line;

const BATCH: usize = 32;

impl Loop {
    /// Among very many sleeping tasks, a timer's turn misses the cache three times in a row: for the
    /// timer, its task's slot and the task. Here a whole batch waits for each together.
    #[inline]
    pub(super) fn prefetch_sleepers(&self) {
        // A page would sooner have less code.
        if cfg!(target_family = "wasm") || !self.status().turns.is_multiple_of(BATCH as u64) {
            return;
        }
        out_of_line(|| {
            let (mut keys, tasks) = ([None; BATCH], self.tasks.borrow());
            let queued = self.macrotasks.peek::<BATCH>(Priority::UserVisible);
            for (key, macrotask) in keys.iter_mut().zip(queued.iter().flatten()) {
                if let Macrotask::Timer(timer) = *macrotask {
                    *key = timers::read_waker(timer, key_of);
                }
            }
            let sleepers = keys
                .iter()
                .flatten()
                .filter_map(|key| tasks.get(key.index()));
            sleepers.for_each(|task| task.prefetch());
        });
    }
}
