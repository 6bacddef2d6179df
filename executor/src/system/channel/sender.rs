//! The sending end.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::{fmt, mem};

use super::room::RoomRequest;
use super::shared::{Locked, Shared};
use super::{OwnedPermit, Permit, SendError, TrySendError};
use crate::observe::waker_via;
use crate::report::Via;
use crate::support::Ticket;
use crate::work::blocking_wait::{forbid_on_loop, wait_blocking};
use crate::work::budget::{poll_in_order, yield_if_busy};

/// The sending end of a [`bounded`](super::bounded) or [`unbounded`](super::unbounded) channel.
///
/// Clone it for more senders. When the last is dropped, the receiver gets what is left and then
/// `None`.
pub struct Sender<T> {
    pub(super) shared: Arc<Shared<T>>,
}

impl<T> Sender<T> {
    /// Sends `value`, once the senders that came before it have had room and there is more.
    ///
    /// If this is cancelled, `value` is dropped unsent, and its place goes to the next sender. To
    /// keep the value, [`reserve`](Self::reserve) first.
    ///
    /// # Errors
    ///
    /// Hands `value` back if the receiver has been closed or dropped.
    #[inline]
    pub fn send(&self, value: T) -> impl Future<Output = Result<(), SendError<T>>> {
        Sending {
            request: RoomRequest::new(&self.shared),
            value: Some(value),
        }
    }

    /// Sends `value` if there is room now. It has no budget, and works anywhere.
    ///
    /// # Errors
    ///
    /// Hands `value` back if the channel is full or closed.
    #[inline]
    pub fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        let mut state = self.shared.lock();
        if !self.shared.take_room(&mut state) && !state.is_closed {
            return Err(TrySendError::Full(value));
        }
        Ok(deliver(state, value)?)
    }

    /// As [`send`](Self::send), but it blocks the thread. It waits in the same queue.
    ///
    /// # Errors
    ///
    /// Hands `value` back if the receiver has been closed or dropped.
    ///
    /// # Panics
    ///
    /// If it is called from a task or callback, even when there is room.
    #[inline]
    #[cfg(not(target_family = "wasm"))]
    #[track_caller]
    pub fn send_blocking(&self, value: T) -> Result<(), SendError<T>> {
        forbid_on_loop("`send_blocking`", "await `send`, or call `try_send`");
        let mut state = self.shared.lock();
        if !self.shared.take_room(&mut state) {
            drop(state);
            let mut request = RoomRequest::new(&self.shared);
            state = wait_blocking(|waker| request.poll(waker));
        }
        deliver(state, value)
    }

    /// Waits for room as [`send`](Self::send) does, and keeps it for one message.
    ///
    /// No message is at stake meanwhile, so this is the one to put in a timeout or a `select!`.
    ///
    /// # Errors
    ///
    /// If the receiver has been closed or dropped.
    pub async fn reserve(&self) -> Result<Permit<'_, T>, SendError<()>> {
        let shared = &*self.shared;
        let mut request = RoomRequest::new(shared);
        if poll_fn(|cx| request.poll(cx.waker())).await.is_closed {
            return Err(SendError(()));
        }
        Ok(Permit { shared })
    }

    /// Keeps room for one message, if there is any now. It has no budget, and works anywhere.
    ///
    /// # Errors
    ///
    /// If the channel is full or closed.
    pub fn try_reserve(&self) -> Result<Permit<'_, T>, TrySendError<()>> {
        let (shared, mut state) = (&*self.shared, self.shared.lock());
        if state.is_closed {
            return Err(TrySendError::Closed(()));
        }
        if !shared.take_room(&mut state) {
            return Err(TrySendError::Full(()));
        }
        Ok(Permit { shared })
    }

    /// As [`reserve`](Self::reserve), but the permit owns this sender. Clone it first to keep one.
    ///
    /// ```
    /// microtick::block_on(async {
    ///     let (sender, mut receiver) = microtick::channel::bounded(1);
    ///     let permit = sender.reserve_owned().await.unwrap();
    ///     microtick::spawn(async move { _ = permit.send(7) });
    ///     assert_eq!(receiver.recv().await, Some(7));
    /// });
    /// ```
    ///
    /// # Errors
    ///
    /// If the receiver has been closed or dropped.
    pub async fn reserve_owned(self) -> Result<OwnedPermit<T>, SendError<()>> {
        mem::forget(self.reserve().await?);
        Ok(OwnedPermit { sender: Some(self) })
    }

    /// As [`try_reserve`](Self::try_reserve), but the permit owns this sender.
    ///
    /// # Errors
    ///
    /// Hands the sender back if the channel is full or closed.
    pub fn try_reserve_owned(self) -> Result<OwnedPermit<T>, TrySendError<Self>> {
        match self.try_reserve().map(mem::forget) {
            Ok(()) => Ok(OwnedPermit { sender: Some(self) }),
            Err(TrySendError::Full(())) => Err(TrySendError::Full(self)),
            Err(TrySendError::Closed(())) => Err(TrySendError::Closed(self)),
        }
    }

    /// Waits until the receiver has been closed or dropped.
    pub async fn closed(&self) {
        if self.is_closed() {
            return yield_if_busy().await;
        }
        let (shared, ticket) = (&*self.shared, None);
        let mut wait = CloseWait { shared, ticket };
        poll_fn(|cx| wait.poll(cx.waker())).await;
    }

    /// Whether the receiver has been closed or dropped.
    pub fn is_closed(&self) -> bool {
        self.shared.lock().is_closed
    }

    /// How many messages have been sent and not received.
    pub fn len(&self) -> usize {
        self.shared.len()
    }

    /// Whether every message has been received.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The most messages that the channel holds, or `None` if it is unbounded.
    pub fn capacity(&self) -> Option<usize> {
        self.shared.capacity()
    }

    /// Whether both send to the same receiver.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.shared.lock().senders += 1;
        let shared = self.shared.clone();
        Self { shared }
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        state.senders -= 1;
        if state.senders == 0 {
            wake_receiver(state);
        }
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender")
            .field("len", &self.len())
            .field("capacity", &self.capacity())
            .field("is_closed", &self.is_closed())
            .finish()
    }
}

/// The future of `send`. Unlike an `async fn` or `poll_fn`, its common case is inlined.
struct Sending<'a, T> {
    request: RoomRequest<'a, T>,
    value: Option<T>,
}

impl<T> Unpin for Sending<'_, T> {}

impl<T> Future for Sending<'_, T> {
    type Output = Result<(), SendError<T>>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { request, value } = self.get_mut();
        assert!(value.is_some(), "a `send` was polled after it had finished");
        let take = |value: &mut Option<T>| value.take().expect("checked above");
        Poll::Ready(match request.take_at_once(cx.waker()) {
            Ok(state) => deliver(state, take(value)),
            Err(state) => deliver(ready!(request.wait(state, cx.waker())), take(value)),
        })
    }
}

/// Queues `value` in the room that was taken for it, unless the channel is closed.
#[inline(always)]
pub(super) fn deliver<T>(mut state: Locked<'_, T>, value: T) -> Result<(), SendError<T>> {
    if state.is_closed {
        return Err(SendError(value));
    }
    state.queue.push_back(value);
    wake_receiver(state);
    Ok(())
}

#[inline(always)]
fn wake_receiver<T>(mut state: Locked<'_, T>) {
    if let Some(receiver) = state.receiver.take() {
        drop(state);
        receiver.wake();
    }
}

/// One wait for the receiver to close.
struct CloseWait<'a, T> {
    shared: &'a Shared<T>,
    ticket: Option<Ticket>,
}

impl<T> CloseWait<'_, T> {
    fn poll(&mut self, waker: &Waker) -> Poll<()> {
        ready!(poll_in_order(waker));
        let mut waker = waker_via(Via::Closing, waker);
        let mut state = self.shared.lock();
        if state.is_closed {
            return Poll::Ready(());
        }
        match self.ticket.and_then(|it| state.watchers.get_mut(it)) {
            Some(stored) => mem::swap(stored, &mut waker),
            None => self.ticket = Some(state.watchers.push(waker)),
        }
        Poll::Pending
    }
}

impl<T> Drop for CloseWait<'_, T> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            let _dropped_outside_the_lock = self.shared.lock().watchers.remove(ticket);
        }
    }
}
