//! Refused operations whose wakers are another library's.
//!
//! A combinator such as `FuturesUnordered` polls its futures in the order in which they are woken. So
//! a task's refused wakers wait in a queue, and each macrotask wakes a budget's worth of them.
//!
//! The waker may instead be that of another executor's `block_on`, which keeps the loop from reaching
//! any macrotask. Only waking it can tell. That moves its future to the back of a combinator, so one
//! wake that reaches the loop answers for every waker of that vtable in the same poll.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::mem::{self, ManuallyDrop};
use std::ptr;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

use microtick_common::budget::{self, OPERATIONS_PER_TURN};
use microtick_common::per_thread;

use crate::report::Origin;
use crate::scheduler::{self, Action, Priority, key_of};
use crate::work::queue_action;

/// How many wakes in one poll may miss the loop before operations are let through. A combinator
/// that does lead there gives up polling well before this.
const MISSED_WAKES: u8 = 32;

/// A task's index, or `None` for callbacks.
type Task = Option<u32>;

per_thread! {
    // Each queue has one macrotask queued. The loop's end runs those too, which leaves nothing to drop.
    static QUEUES: ManuallyDrop<RefCell<BTreeMap<Task, Queue>>> = ManuallyDrop::new(RefCell::new(BTreeMap::new()));
}

/// What `Waker::will_wake` compares, in a form that has an order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct WakerId {
    data: usize,
    vtable: usize,
}

impl WakerId {
    fn of(waker: &Waker) -> Self {
        Self {
            data: waker.data().addr(),
            vtable: ptr::from_ref(waker.vtable()).addr(),
        }
    }
}

/// One task's refused wakers. No method calls or drops one.
#[derive(Default)]
struct Queue {
    wakers: VecDeque<Waker>,
    /// Whether each of `wakers` is known to lead to the loop.
    reaches_loop: BTreeMap<WakerId, bool>,
    /// Those that the last macrotask woke. They are kept so that no newcomer gets the same address.
    batch: Vec<Waker>,
    /// How many have been put at the front since then.
    returned: usize,
    wakes: TrialWakes,
}

/// What waking has shown in one poll.
#[derive(Default)]
struct TrialWakes {
    /// The turn, and the count of polls.
    poll: (u64, u64),
    vtables_that_reach_loop: Vec<usize>,
    missed: u8,
}

impl Queue {
    /// Hands `waker` back if it is in the queue already.
    fn insert(&mut self, waker: Waker) -> Option<Waker> {
        let id = WakerId::of(&waker);
        if self.reaches_loop.contains_key(&id) {
            return Some(waker);
        }
        let is_own = key_of(&waker).is_some();
        self.reaches_loop.insert(id, is_own);
        // One that has had a whole budget to itself goes to the back, as a socket's waiter does.
        let first = self.batch.iter().find(|woken| key_of(woken).is_none());
        let has_spent_budget = !budget::is_refused() && first.map(WakerId::of) == Some(id);
        if is_own {
            // Each batch polls the task anyway.
            self.wakers.push_front(waker);
            self.returned += 1;
        } else if self.is_in_batch(id) && !has_spent_budget {
            self.wakers.insert(self.returned, waker);
            self.returned += 1;
        } else {
            self.wakers.push_back(waker);
        }
        None
    }

    fn is_in_batch(&self, id: WakerId) -> bool {
        self.batch.iter().any(|woken| WakerId::of(woken) == id)
    }

    /// Marks `id` as leading to the loop if that has been shown, and says whether it has.
    fn verify(&mut self, id: WakerId) -> bool {
        let poll = (
            budget::turn(),
            scheduler::with(|state| state.status().polls),
        );
        if self.wakes.poll != poll {
            self.wakes = TrialWakes {
                poll,
                ..TrialWakes::default()
            };
        }
        self.reaches_loop.get_mut(&id).is_some_and(|reaches_loop| {
            *reaches_loop |= self.wakes.vtables_that_reach_loop.contains(&id.vtable);
            *reaches_loop
        })
    }

    /// Whether `waker` waits here, or has come after others of its combinator that do.
    fn is_behind_others(&self, waker: &Waker) -> bool {
        let id = WakerId::of(waker);
        let last = self.wakers.back().map(WakerId::of);
        let is_newcomer = key_of(waker).is_none() && !self.is_in_batch(id);
        let last_sibling = last.filter(|last| is_newcomer && last.vtable == id.vtable);
        let is_verified = |id| self.reaches_loop.get(&id) == Some(&true);
        is_verified(id) || last_sibling.is_some_and(is_verified)
    }

    /// Takes out those that have been woken in vain, which would pile up under a long `block_on`.
    fn take_unverified(&mut self) -> VecDeque<Waker> {
        self.reaches_loop.retain(|_, reaches_loop| *reaches_loop);
        let is_verified = |waker: &Waker| self.reaches_loop.contains_key(&WakerId::of(waker));
        let (verified, others) = mem::take(&mut self.wakers)
            .into_iter()
            .partition(is_verified);
        self.wakers = verified;
        self.returned = self.returned.min(self.wakers.len());
        others
    }

    /// Takes enough to spend a budget, so that operations which start later are refused in turn.
    fn take_batch(&mut self) -> Vec<Waker> {
        let (mut batch, mut foreign) = (Vec::new(), 0);
        self.returned = 0;
        while foreign < OPERATIONS_PER_TURN
            && let Some(waker) = self.wakers.pop_front()
        {
            self.reaches_loop.remove(&WakerId::of(&waker));
            foreign += u8::from(key_of(&waker).is_none());
            batch.push(waker);
        }
        batch
    }
}

/// Has a macrotask wake `waker`. It is ready if that macrotask seems unable to come.
pub(super) fn wait(waker: &Waker) -> Poll<()> {
    let (task, copy) = (running_task(), waker.clone());
    if !QUEUES.with(|queues| queues.borrow().contains_key(&task)) {
        Arc::new(NextBatch(task)).schedule();
    }
    // A clone need not equal its original, and the queue knows it by the clone.
    let id = WakerId::of(&copy);
    let _dropped_outside_the_borrow = with_queue(task, |queue| queue.insert(copy));
    if with_queue(task, |queue| queue.verify(id)) {
        return Poll::Pending;
    }
    let reaches_loop = scheduler::with(|state| state.try_wake_through(waker));
    let unverified = with_queue(task, |queue| {
        if reaches_loop {
            queue.wakes.vtables_that_reach_loop.push(id.vtable);
            queue.verify(id);
        } else {
            queue.wakes.missed = queue.wakes.missed.saturating_add(1);
        }
        (!reaches_loop && queue.wakes.missed > MISSED_WAKES).then(|| queue.take_unverified())
    });
    unverified.map_or(Poll::Pending, |_| Poll::Ready(()))
}

/// Starts the count again, once a spent budget has been renewed. If any operation that is let through
/// did so, one that wraps another would take the place of the inner one for ever.
pub(super) fn forget_missed_wakes() {
    QUEUES.with(|queues| {
        if let Some(queue) = queues.borrow_mut().get_mut(&running_task()) {
            queue.wakes.missed = 0;
        }
    });
}

/// Whether the running task has a queue. Its own waker then waits there too, or the task would be
/// polled while its combinator still looked empty.
#[inline]
pub(super) fn has_waiters() -> bool {
    ask(|_| true)
}

/// Whether `waker` has to wait for a later batch of the running task's.
#[inline]
pub(super) fn is_behind_others(waker: &Waker) -> bool {
    ask(|queue| queue.is_behind_others(waker))
}

#[inline(always)]
fn ask(question: impl FnOnce(&Queue) -> bool) -> bool {
    #[cold]
    fn ask_queue(question: impl FnOnce(&Queue) -> bool) -> bool {
        QUEUES.with(|queues| queues.borrow().get(&running_task()).is_some_and(question))
    }
    QUEUES.with(|queues| !queues.borrow().is_empty()) && ask_queue(question)
}

fn running_task() -> Task {
    scheduler::with(|state| Some(state.tasks().borrow().running()?.index()))
}

fn with_queue<R>(task: Task, f: impl FnOnce(&mut Queue) -> R) -> R {
    QUEUES.with(|queues| f(queues.borrow_mut().entry(task).or_default()))
}

/// A queue's macrotask. It is a waker, because the loop's end wakes those and drops callbacks.
struct NextBatch(Task);

impl NextBatch {
    fn schedule(self: Arc<Self>) {
        let action = Action::Wake(self.into());
        scheduler::with(|state| queue_action(state, Priority::UserVisible, action));
    }
}

impl Wake for NextBatch {
    fn wake(self: Arc<Self>) {
        let batch = with_queue(self.0, Queue::take_batch);
        if batch.is_empty() {
            let _dropped_outside_the_borrow = QUEUES.with(|queues| {
                let mut queues = queues.borrow_mut();
                let queue = queues.remove(&self.0);
                if queues.is_empty() {
                    // An emptied map keeps a node, which the thread's end would leak.
                    queues.clear();
                }
                queue
            });
            return;
        }
        for waker in &batch {
            scheduler::with(|state| {
                state
                    .reporter()
                    .call(Origin::Foreign, || waker.wake_by_ref())
            });
        }
        let _dropped_outside_the_borrow =
            with_queue(self.0, |queue| mem::replace(&mut queue.batch, batch));
        // Last, so that under `with_priority` this batch is polled before the next is woken.
        self.schedule();
    }
}
