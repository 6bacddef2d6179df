//! What a channel's ends share, and how they keep count of its room.
//!
//! A sender takes the lock for each message. The receiver takes the whole queue under one lock, as
//! its *batch*, and then publishes how much of that is left in one atomic. So each message's room
//! is free from the moment it is received, and the capacity is exact.
//!
//! A sender that is about to wait sets [`HAS_WAITERS`] in that same atomic. Either it sees the room
//! that the receiver has just made, or the receiver sees the flag and takes the lock to admit it.
//!
//! No waker is cloned, woken or dropped under the lock, and no message is dropped there.
//!
//! The path of a message that need not wait is `#[inline(always)]` at both ends. With plain
//! `#[inline]`, a message takes up to 4% more instructions.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::task::{Poll, Waker};

use super::budget::SendersBudget;
use crate::platform::visible::{AtomicUsize, Mutex, MutexGuard, lock_with_backoff};
use crate::support::WaitQueue;

/// The capacity of a channel that has no limit.
pub(super) const UNBOUNDED: usize = usize::MAX;
const HAS_WAITERS: usize = 1 << (usize::BITS - 1);

pub(super) type Locked<'a, T> = MutexGuard<'a, State<T>>;

pub(super) struct Shared<T> {
    state: Mutex<State<T>>,
    gauge: Gauge,
}

/// What the receiver uses for each message. It has a cache line to itself, or each message
/// received would stall a sender's thread.
#[repr(align(64))]
struct Gauge {
    capacity: usize,
    /// The length of the receiver's batch, which grows only under the lock, and `HAS_WAITERS`.
    batch: AtomicUsize,
}

pub(super) struct State<T> {
    pub(super) queue: VecDeque<T>,
    /// The capacity, less the queue, `batch_length`, and what is kept for permits and for senders
    /// that have been admitted.
    pub(super) room: usize,
    /// The batch's length when it was last read. It can only have shrunk since.
    batch_length: usize,
    /// Senders that wait for room. While there are any, there is none.
    pub(super) waiters: WaitQueue,
    /// Senders that wait in `closed`.
    pub(super) watchers: WaitQueue,
    pub(super) receiver: Option<Waker>,
    pub(super) senders: usize,
    pub(super) budget: SendersBudget,
    /// The receiver has closed the channel, and nothing more is queued.
    pub(super) is_closed: bool,
}

impl<T> Shared<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            state: Mutex::new(State {
                queue: VecDeque::new(),
                room: capacity,
                batch_length: 0,
                waiters: WaitQueue::default(),
                watchers: WaitQueue::default(),
                receiver: None,
                senders: 1,
                budget: SendersBudget::default(),
                is_closed: false,
            }),
            gauge: Gauge {
                capacity,
                batch: AtomicUsize::new(0),
            },
        }
    }

    #[inline]
    pub(super) fn lock(&self) -> Locked<'_, T> {
        self.state.lock().expect("no user code runs under the lock")
    }

    pub(super) fn len(&self) -> usize {
        let state = self.lock();
        state.queue.len() + (self.gauge.batch.load(Acquire) & !HAS_WAITERS)
    }

    pub(super) fn capacity(&self) -> Option<usize> {
        Some(self.gauge.capacity).filter(|&capacity| capacity != UNBOUNDED)
    }

    // For senders.

    /// Looks for room for a sender that has only just come, and so is behind those that wait.
    #[inline]
    pub(super) fn find_room(&self, state: &mut State<T>) -> bool {
        state.room > 0
            || state.waiters.is_empty() && state.reclaim_room(self.gauge.batch.load(Acquire))
    }

    /// Takes room for such a sender, if there is any.
    #[inline]
    pub(super) fn take_room(&self, state: &mut State<T>) -> bool {
        let has_room = self.find_room(state);
        state.room -= usize::from(has_room);
        has_room
    }

    /// Has the receiver admit a waiter when it next makes room. Fails if it has just made some.
    #[inline]
    pub(super) fn prepare_to_wait(&self, state: &mut State<T>) -> bool {
        !state.waiters.is_empty()
            || !state.reclaim_room(self.gauge.batch.fetch_or(HAS_WAITERS, AcqRel))
    }

    // For the receiver.

    /// A receiver that keeps up with a sender's thread would contend for the lock at each message.
    /// By backing off it gets them in batches.
    #[inline]
    pub(super) fn lock_for_receiver(&self) -> Locked<'_, T> {
        lock_with_backoff(&self.state).expect("no user code runs under the lock")
    }

    /// Trades the empty `batch` for the queue, and frees the room of its first message.
    /// Gives the waker of a sender that this admits.
    #[inline]
    pub(super) fn take_queue(
        &self,
        state: &mut State<T>,
        batch: &mut VecDeque<T>,
    ) -> Option<Waker> {
        mem::swap(&mut state.queue, batch);
        state.batch_length += batch.len();
        self.publish(state, batch.len().saturating_sub(1))
    }

    /// Frees the room of what has left the batch, with no lock unless senders wait.
    /// Gives the waker of a sender that this admits.
    #[inline]
    pub(super) fn shrink_batch(&self, length: usize) -> Option<Waker> {
        if self.gauge.capacity == UNBOUNDED {
            self.gauge.batch.store(length, Release);
        } else if self.gauge.batch.swap(length, AcqRel) & HAS_WAITERS != 0 {
            return self.admit_beside(length);
        }
        None
    }

    #[inline(never)]
    fn admit_beside(&self, length: usize) -> Option<Waker> {
        self.publish(&mut self.lock(), length)
    }

    #[inline]
    fn publish(&self, state: &mut State<T>, length: usize) -> Option<Waker> {
        let has_room = state.reclaim_room(length);
        let admitted = if has_room { state.admit() } else { None };
        let has_waiters = !state.waiters.is_empty();
        let flag = if has_waiters { HAS_WAITERS } else { 0 };
        self.gauge.batch.store(length | flag, Release);
        admitted
    }
}

impl<T> State<T> {
    #[inline]
    pub(super) fn takes_no_more(&self) -> bool {
        self.is_closed || self.senders == 0
    }

    /// Is ready if a message is queued or none can come. Otherwise it trades `waker`, if there is
    /// one, for the receiver's last.
    #[inline]
    pub(super) fn poll_message(&mut self, waker: &mut Option<Waker>) -> Poll<()> {
        if !self.queue.is_empty() || self.takes_no_more() {
            return Poll::Ready(());
        }
        if waker.is_some() {
            mem::swap(&mut self.receiver, waker);
        }
        Poll::Pending
    }

    /// Keeps room, of which there must be some, for the first waiter, and gives its waker.
    #[inline]
    pub(super) fn admit(&mut self) -> Option<Waker> {
        let admitted = self.waiters.pop()?;
        self.room -= 1;
        Some(admitted)
    }

    /// Takes back the room of what has left the `batch`, and says whether there is any room now.
    #[inline]
    fn reclaim_room(&mut self, batch: usize) -> bool {
        let length = batch & !HAS_WAITERS;
        self.room += mem::replace(&mut self.batch_length, length) - length;
        self.room > 0
    }
}
