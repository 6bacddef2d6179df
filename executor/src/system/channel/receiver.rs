//! The receiving end.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use std::{fmt, iter, mem, panic, thread};

use futures_core::{FusedStream, Stream};

use super::TryRecvError;
use super::shared::Shared;
use crate::observe::waker_via;
use crate::platform::catch;
use crate::report::Via;
use crate::system::unlocked;
use crate::work::blocking_wait::{forbid_on_loop, wait_blocking};
use crate::work::budget::Budget;

/// A buffer that a burst has made larger than this, in both bytes and messages, is freed once it
/// is empty. Smaller ones are kept, so that steady work does not allocate.
const KEPT_BYTES: usize = 64 << 10;
const KEPT_MESSAGES: usize = 16;

/// The receiving end of a [`bounded`](super::bounded) or [`unbounded`](super::unbounded) channel,
/// and a [`Stream`] of its messages.
///
/// Dropping it closes the channel, and drops the messages that are left.
pub struct Receiver<T> {
    batch: Batch<T>,
    budget: Budget,
    has_ended: bool,
}

/// The oldest messages, which have left the shared queue and still take up its room.
struct Batch<T> {
    shared: Arc<Shared<T>>,
    /// Never locked: the mutex only makes a receiver `Sync` whenever `T` is `Send`.
    messages: Mutex<VecDeque<T>>,
}

impl<T> Receiver<T> {
    pub(super) fn new(shared: Arc<Shared<T>>) -> Self {
        Self {
            batch: Batch {
                shared,
                messages: Mutex::default(),
            },
            budget: Budget::new(),
            has_ended: false,
        }
    }

    /// The next message, or `None` once the channel is closed and empty.
    ///
    /// Cancelling it loses nothing.
    #[inline]
    pub fn recv(&mut self) -> impl Future<Output = Option<T>> {
        Receiving(self)
    }

    /// Polls as [`recv`](Self::recv) does. Only the latest call's waker is woken.
    #[inline(always)]
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
        if unlocked(&mut self.batch.messages).len() > 1 && self.budget.try_spend() {
            return self.batch.poll_pop(None);
        }
        self.poll_recv_or_wait(cx)
    }

    #[inline(never)]
    fn poll_recv_or_wait(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
        if !self.budget.has_remaining() {
            // With nothing to receive there is no need for a turn, and a message can wake it.
            ready!(self.batch.poll_ready(cx.waker()));
        }
        let pop = |cx: &mut Context<'_>| self.batch.poll_pop(Some(cx.waker()));
        let message = ready!(self.budget.poll(cx, pop));
        self.has_ended = message.is_none();
        Poll::Ready(message)
    }

    /// Waits for a message, adds it and those behind it to `buffer`, and says how many it added.
    ///
    /// It adds at most `limit`. It gives 0 only if `limit` is 0, or the channel is closed and empty.
    /// A call is one operation of the budget, and cancelling it loses nothing.
    ///
    /// ```
    /// let (sender, mut receiver) = microtick::channel::unbounded();
    /// (1..=3).for_each(|number| sender.try_send(number).unwrap());
    /// let mut numbers = Vec::new();
    /// assert_eq!(microtick::block_on(receiver.recv_many(&mut numbers, 2)), 2);
    /// assert_eq!(numbers, [1, 2]);
    /// ```
    pub async fn recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> usize {
        poll_fn(|cx| self.poll_recv_many(cx, buffer, limit)).await
    }

    /// Polls as [`recv_many`](Self::recv_many) does. Only the latest call's waker is woken.
    pub fn poll_recv_many(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut Vec<T>,
        limit: usize,
    ) -> Poll<usize> {
        if limit == 0 {
            return self.budget.poll(cx, |_| Poll::Ready(0));
        }
        let Some(first) = ready!(self.poll_recv(cx)) else {
            return Poll::Ready(0);
        };
        buffer.push(first);
        // Only those that are there now, so that a sender's thread cannot keep this poll going.
        let more = self.len().min(limit - 1);
        buffer.reserve(more);
        buffer.extend(iter::from_fn(|| self.try_recv().ok()).take(more));
        Poll::Ready(1 + more)
    }

    /// The next message, if there is one now. It has no budget, and works anywhere.
    ///
    /// # Errors
    ///
    /// If the channel is empty.
    #[inline]
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        match self.batch.poll_pop(None) {
            Poll::Ready(message) => message.ok_or(TryRecvError::Closed),
            Poll::Pending => Err(TryRecvError::Empty),
        }
    }

    /// As [`recv`](Self::recv), but it blocks the thread.
    ///
    /// # Panics
    ///
    /// If it is called from a task or callback, even when a message is there.
    #[cfg(not(target_family = "wasm"))]
    #[track_caller]
    pub fn recv_blocking(&mut self) -> Option<T> {
        forbid_on_loop("`recv_blocking`", "await `recv`, or call `try_recv`");
        match self.batch.poll_pop(None) {
            Poll::Ready(message) => message,
            Poll::Pending => wait_blocking(|waker| self.batch.poll_pop(Some(waker))),
        }
    }

    /// Refuses later messages. Senders that wait get theirs back, and those that have been sent
    /// can still be received.
    pub fn close(&mut self) {
        let mut state = self.batch.shared.lock();
        state.is_closed = true;
        let senders = state.waiters.take_all().chain(state.watchers.take_all());
        let wakers = senders.chain(state.receiver.take());
        drop(state);
        for_each_despite_panics(wakers, Waker::wake);
    }

    /// Whether no more can be sent, because of [`close`](Self::close) or because no sender is left.
    pub fn is_closed(&self) -> bool {
        self.batch.shared.lock().takes_no_more()
    }

    /// How many messages have been sent and not received.
    pub fn len(&self) -> usize {
        self.batch.shared.len()
    }

    /// Whether every message has been received.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The most messages that the channel holds, or `None` if it is unbounded.
    pub fn capacity(&self) -> Option<usize> {
        self.batch.shared.capacity()
    }
}

/// The future of `recv`. Unlike an `async fn` or `poll_fn`, its common case is inlined.
struct Receiving<'a, T>(&'a mut Receiver<T>);

impl<T> Future for Receiving<'_, T> {
    type Output = Option<T>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        self.0.poll_recv(cx)
    }
}

impl<T> Batch<T> {
    /// Takes the oldest message, or leaves `waker` for the next.
    ///
    /// The message's room is given up first, so that it is still here if a waker panics.
    #[inline(always)]
    fn poll_pop(&mut self, waker: Option<&Waker>) -> Poll<Option<T>> {
        match unlocked(&mut self.messages).len() {
            0 => ready!(self.poll_refill(waker)),
            length => admit(self.shared.shrink_batch(length - 1)),
        }
        let messages = unlocked(&mut self.messages);
        let message = messages.pop_front();
        let kept = KEPT_BYTES.checked_div(size_of::<T>()).unwrap_or(usize::MAX);
        if messages.is_empty() && messages.capacity() > kept.max(KEPT_MESSAGES) {
            *messages = VecDeque::new();
        }
        Poll::Ready(message)
    }

    /// Trades the empty batch for the shared queue, and gives up the room of its first message.
    /// It is ready with nothing if the channel has ended.
    #[inline(always)]
    fn poll_refill(&mut self, waker: Option<&Waker>) -> Poll<()> {
        let mut waker = waker.map(|waker| waker_via(Via::Message, waker));
        let messages = unlocked(&mut self.messages);
        let mut state = self.shared.lock_for_receiver();
        ready!(state.poll_message(&mut waker));
        let admitted = self.shared.take_queue(&mut state, messages);
        drop(state);
        admit(admitted);
        Poll::Ready(())
    }

    /// Waits for a message as [`Self::poll_pop`] does, but leaves it in the channel.
    #[cold]
    fn poll_ready(&mut self, waker: &Waker) -> Poll<()> {
        if !unlocked(&mut self.messages).is_empty() {
            return Poll::Ready(());
        }
        let mut waker = Some(waker_via(Via::Message, waker));
        let mut state = self.shared.lock_for_receiver();
        state.poll_message(&mut waker)
    }
}

#[inline]
fn admit(sender: Option<Waker>) {
    if let Some(sender) = sender {
        sender.wake();
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.close();
    }
}

impl<T> Drop for Batch<T> {
    /// The messages go now, and not with the last sender, which may be inside one of them.
    fn drop(&mut self) {
        let queue = mem::take(&mut self.shared.lock().queue);
        admit(self.shared.shrink_batch(0));
        if mem::needs_drop::<T>() {
            let batch = mem::take(unlocked(&mut self.messages));
            for_each_despite_panics(batch.into_iter().chain(queue), drop);
        }
    }
}

/// Calls `f` with every item, and only then resumes the first panic, if that would not abort.
fn for_each_despite_panics<T>(items: impl Iterator<Item = T>, f: impl Fn(T)) {
    let panics = items.filter_map(|item| catch(|| f(item)).err());
    if let Some(first) = panics.reduce(|first, _| first)
        && !thread::panicking()
    {
        panic::resume_unwind(first);
    }
}

impl<T> Unpin for Receiver<T> {}

impl<T> Stream for Receiver<T> {
    type Item = T;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        self.poll_recv(cx)
    }
}

impl<T> FusedStream for Receiver<T> {
    fn is_terminated(&self) -> bool {
        self.has_ended
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver")
            .field("len", &self.len())
            .field("capacity", &self.capacity())
            .field("is_closed", &self.is_closed())
            .finish()
    }
}
