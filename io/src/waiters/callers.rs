//! The tickets of several callers of `poll_` methods on one direction.
//!
//! Such a caller gives no notice when it is cancelled, so wakers would pile up on a quiet source.
//! Once there are too many, a *sweep* wakes them and drops their wakers, and the live ones wait
//! again. The limit has to rise above the number of live ones, or each sweep would cause the next.
//! So each sweep keeps one caller as a *sample*. If that returns, the number of arrivals while it was
//! away is the room that the callers need.

use std::collections::HashMap;
use std::mem;
use std::task::Waker;

use microtick_common::{Ticket, WaitQueue, mix};

use super::WakerId;

/// Up to this many callers, there is no sweep.
const LEAST_LIMIT: usize = 64;

/// What `Scheduler::running_task` gave as a caller began to wait.
pub(super) type Task = Option<u64>;

#[derive(Default)]
pub(super) struct Callers {
    /// The tickets of those who have come since the last sweep.
    pub(super) tickets: HashMap<WakerId, (Ticket, Task)>,
    /// The tickets of the last sweep, for those who return before the next. Until then a waker that
    /// does nothing stands in the queue for each.
    swept: HashMap<WakerId, (Ticket, Task)>,
    /// The most room that a sample has shown to be needed.
    limit: usize,
    /// How many callers have come without a ticket in `tickets`. Delays are measured in these.
    arrivals: u64,
    sweeps: u64,
    /// A sample's index is the number of trailing zeros in its sweep's number. So each is kept twice
    /// as long as the one before it, and however long a delay is, one outlasts it.
    samples: Vec<Sample>,
}

struct Sample {
    /// Held so that no other waker can be allocated at its address.
    waker: Waker,
    task: Task,
    swept_at: u64,
    has_task_returned: bool,
    has_waker_returned: bool,
}

impl Callers {
    /// Notes that `caller` is about to wait, and returns its ticket if it has one.
    ///
    /// A sample has returned when its waker does, in the same task: a waker that is only a number, as
    /// the loop's are, comes round again with a later task. Its task's first return counts too, for a
    /// caller that makes a new waker for each poll.
    pub(super) fn arrive(&mut self, caller: WakerId, task: Task) -> Option<Ticket> {
        let held = self.tickets.get(&caller).copied();
        self.arrivals += u64::from(held.is_none());
        for sample in self.samples.iter_mut().filter(|it| it.task == task) {
            let is_same_waker = WakerId::of(&sample.waker) == caller;
            let is_news = !sample.has_task_returned || is_same_waker && !sample.has_waker_returned;
            if is_news {
                self.limit = self
                    .limit
                    .max(3 * (self.arrivals - sample.swept_at) as usize);
            }
            sample.has_task_returned = true;
            sample.has_waker_returned |= is_same_waker;
        }
        Some(held.or_else(|| self.swept.remove(&caller))?.0)
    }

    #[cold]
    pub(super) fn release(&mut self, caller: WakerId, queue: &WaitQueue) -> Option<Ticket> {
        self.tickets
            .get(&caller)
            .filter(|it| !queue.contains(it.0))?;
        Some(self.tickets.remove(&caller)?.0)
    }

    /// A sweep walks the whole queue, so it waits for enough callers to share that cost.
    pub(super) fn is_sweep_due(&self, queue: &WaitQueue) -> bool {
        self.tickets.len() > self.limit.max(queue.len() / 4).max(LEAST_LIMIT)
    }

    /// Takes the callers' wakers out of `queue`, oldest first, and chooses the sample among them.
    pub(super) fn sweep(&mut self, queue: &mut WaitQueue) -> (Vec<Waker>, usize) {
        for (_, (ticket, _)) in mem::replace(&mut self.swept, mem::take(&mut self.tickets)) {
            queue.remove(ticket);
        }
        let mut wakers = Vec::new();
        queue.for_each(|ticket, waker| {
            if self
                .swept
                .get(&WakerId::of(waker))
                .is_some_and(|it| it.0 == ticket)
            {
                wakers.push(mem::replace(waker, Waker::noop().clone()));
            }
        });
        // The choice varies, so that no pattern of arrivals can hide a slow caller for ever.
        let sample = mix(self.sweeps, 0) as usize % wakers.len().max(1);
        (wakers, sample)
    }

    pub(super) fn keep_sample(&mut self, waker: Waker) -> Option<Waker> {
        self.sweeps += 1;
        let new = Sample {
            task: self.swept.get(&WakerId::of(&waker)).and_then(|it| it.1),
            waker,
            swept_at: self.arrivals,
            has_task_returned: false,
            has_waker_returned: false,
        };
        match self.samples.get_mut(self.sweeps.trailing_zeros() as usize) {
            Some(old) => return Some(mem::replace(old, new).waker),
            None => self.samples.push(new),
        }
        None
    }
}
