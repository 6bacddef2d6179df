//! Priorities, and turning a future's wakes into macrotasks.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use crate::macrotask::Macrotask;
use crate::probe::Event;
use crate::state::{self, Loop};
use crate::task::Word;

/// Which macrotasks go first: the highest priority that has any queued. The more urgent compares
/// greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Ahead of everything but a due frame.
    UserBlocking = 2,
    /// Timers, I/O, posts and all else that states no priority.
    #[default]
    UserVisible = 1,
    /// Only when nothing above is queued, but ahead of idle callbacks.
    Background = 0,
}

impl Priority {
    /// The place of its queue, counted from the highest.
    #[inline]
    pub(crate) fn rank(self) -> usize {
        Self::UserBlocking as usize - self as usize
    }
}

/// Turns each wake of `future` into a macrotask at `priority`. Its first poll is not delayed.
///
/// This is the cure for a future that keeps waking itself, or trading wakes with another, and so
/// would hold a checkpoint open.
///
/// ```
/// use std::{cell::Cell, rc::Rc, time::Duration};
/// use microtick::{Priority, time::set_timeout, with_priority, yield_microtask};
///
/// microtick::block_on(async {
///     let fired = Rc::new(Cell::new(false));
///     let flag = fired.clone();
///     set_timeout(Duration::from_millis(1), move || flag.set(true));
///     // On its own, this loop would never let the timer run.
///     with_priority(Priority::Background, async {
///         while !fired.get() {
///             yield_microtask().await;
///         }
///     })
///     .await;
/// });
/// ```
pub fn with_priority<F: IntoFuture>(priority: Priority, future: F) -> WithPriority<F::IntoFuture> {
    WithPriority {
        future: future.into_future(),
        priority,
        lease: None,
    }
}

pin_project_lite::pin_project! {
    /// The future of [`with_priority`].
    ///
    /// # Panics
    ///
    /// If it is polled on a thread that has no event loop.
    #[must_use = "a future does nothing unless it is awaited"]
    pub struct WithPriority<F> {
        #[pin]
        future: F,
        priority: Priority,
        lease: Option<Lease>,
    }
}

impl<F: Future> Future for WithPriority<F> {
    type Output = F::Output;

    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        state::require_loop("`with_priority`");
        let Some(word) = state::with(|state| state.renew(this.lease, *this.priority, cx.waker()))
        else {
            return Poll::Pending;
        };
        let poll = this.future.poll(&mut Context::from_waker(&word.waker()));
        if poll.is_ready() {
            *this.lease = None;
        }
        poll
    }
}

impl<F> fmt::Debug for WithPriority<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WithPriority")
            .field("priority", &self.priority)
            .finish_non_exhaustive()
    }
}

/// Stands between a future and its task: the future gets the relay's waker.
pub(crate) struct Relay {
    priority: Priority,
    pub(crate) outer: Option<Waker>,
    is_queued: bool,
    /// Its macrotask has run since the future was last polled.
    may_poll: bool,
}

pub(crate) type Relays = BTreeMap<Word, Relay>;

/// A future's hold on its relay.
struct Lease {
    loop_serial: u64,
    word: Word,
    not_send: PhantomData<*const ()>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        state::with(|state| {
            if state.serial.get() == self.loop_serial {
                state.tasks.borrow_mut().remove(self.word.index());
                let _dropped_outside_the_borrow = state.relays.borrow_mut().remove(&self.word);
                state.probe(|| Event::RelayDropped(self.word));
            }
        });
    }
}

impl Loop {
    /// Points the relay at `outer`, and gives its word if the future may be polled now.
    fn renew(&self, lease: &mut Option<Lease>, priority: Priority, outer: &Waker) -> Option<Word> {
        let outer = Some(outer.clone());
        lease.take_if(|lease| lease.loop_serial != self.serial.get());
        let word = (lease.get_or_insert_with(|| Lease {
            loop_serial: self.serial.get(),
            word: self.tasks.borrow_mut().insert_relay(self.id.get()),
            not_send: PhantomData,
        }))
        .word;
        let mut relays = self.relays.borrow_mut();
        let relay = relays.entry(word).or_insert(Relay {
            priority,
            outer: None,
            is_queued: false,
            may_poll: true,
        });
        let _replaced = std::mem::replace(&mut relay.outer, outer);
        let may_poll = std::mem::take(&mut relay.may_poll);
        drop(relays);
        may_poll.then_some(word)
    }

    pub(crate) fn wake_relay(&self, word: Word) {
        let mut relays = self.relays.borrow_mut();
        // A poll that is already granted will see what this wake announces.
        if let Some(relay) = relays
            .get_mut(&word)
            .filter(|r| !r.is_queued && !r.may_poll)
        {
            relay.is_queued = true;
            let priority = relay.priority;
            drop(relays);
            self.queue_macrotask(priority, Macrotask::Relay(word));
        }
    }

    pub(crate) fn run_relay(&self, word: Word) {
        let outer = self.relays.borrow_mut().get_mut(&word).and_then(|relay| {
            (relay.is_queued, relay.may_poll) = (false, true);
            relay.outer.take()
        });
        if let Some(outer) = outer {
            self.wake_foreign(outer);
        }
    }
}
