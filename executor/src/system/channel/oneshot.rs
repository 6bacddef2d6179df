//! A channel for one message.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use futures_core::FusedFuture;

use super::{RecvError, SendError, TryRecvError};
use crate::observe::with_waker_via;
use crate::report::Via;
use crate::support::oneshot;
use crate::work::blocking_wait::{forbid_on_loop, wait_blocking};
use crate::work::budget::{Budget, poll_in_order, yield_if_busy};

/// A channel for one message. Await the receiver to get it.
///
/// ```
/// let (sender, receiver) = microtick::channel::oneshot();
/// std::thread::spawn(move || sender.send(7));
/// assert_eq!(microtick::block_on(receiver), Ok(7));
/// ```
pub fn oneshot<T>() -> (OneshotSender<T>, OneshotReceiver<T>) {
    let (sender, inner) = oneshot::visible_channel();
    let receiver = OneshotReceiver {
        inner,
        has_waited: false,
        has_ended: false,
    };
    (OneshotSender(sender), receiver)
}

/// The sending end of a [`oneshot`](oneshot()). Dropping it unused gives the receiver a
/// [`RecvError`].
pub struct OneshotSender<T>(oneshot::Sender<T>);

impl<T> OneshotSender<T> {
    /// Sends `value`. It never waits.
    ///
    /// # Errors
    ///
    /// Hands `value` back if the receiver has been closed or dropped.
    pub fn send(self, value: T) -> Result<(), SendError<T>> {
        self.0.send(value).map_err(SendError)
    }

    /// Waits until the receiver has been closed or dropped, so that work for it can stop.
    pub async fn closed(&mut self) {
        if self.is_closed() {
            return yield_if_busy().await;
        }
        let poll = |waker: &Waker| self.0.poll_closed(&mut Context::from_waker(waker));
        poll_fn(|cx| {
            ready!(poll_in_order(cx.waker()));
            with_waker_via(Via::Closing, cx.waker(), poll)
        })
        .await;
    }

    /// Whether the receiver has been closed or dropped.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

impl<T> fmt::Debug for OneshotSender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OneshotSender")
            .field("is_closed", &self.is_closed())
            .finish()
    }
}

/// The receiving end of a [`oneshot`](oneshot()), and a future for its message.
///
/// Await `&mut receiver` in a timeout or a `select!`, and nothing is lost. Once it has given its
/// message it is closed. Dropping it drops a message that it holds.
#[must_use = "dropping it closes the channel"]
pub struct OneshotReceiver<T> {
    inner: oneshot::Receiver<T>,
    /// A message that wakes it spends no budget.
    has_waited: bool,
    has_ended: bool,
}

impl<T> OneshotReceiver<T> {
    /// The message, if it is there now.
    ///
    /// # Errors
    ///
    /// If it has not been sent, or has been received already.
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        if !self.inner.is_ready() {
            return Err(TryRecvError::Empty);
        }
        self.has_ended = true;
        self.inner.close().ok_or(TryRecvError::Closed)
    }

    /// As awaiting it, but this blocks the thread.
    ///
    /// # Errors
    ///
    /// If the channel was closed with no message in it.
    ///
    /// # Panics
    ///
    /// If it is called from a task or callback, even when the message is there.
    #[cfg(not(target_family = "wasm"))]
    #[track_caller]
    pub fn recv_blocking(self) -> Result<T, RecvError> {
        forbid_on_loop("`recv_blocking`", "await the receiver, or call `try_recv`");
        wait_blocking(|waker| self.inner.poll(&mut Context::from_waker(waker))).ok_or(RecvError)
    }

    /// Refuses a later message. One that has been sent can still be received.
    pub fn close(&mut self) {
        self.inner.refuse();
    }
}

impl<T> Future for OneshotReceiver<T> {
    type Output = Result<T, RecvError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        ready!(poll_in_order(cx.waker()));
        if !self.has_waited && self.inner.is_ready() {
            ready!(Budget::poll_shared(cx));
        }
        let poll = with_waker_via(Via::Message, cx.waker(), |waker| {
            self.inner.poll(&mut Context::from_waker(waker))
        });
        self.has_waited = poll.is_pending();
        self.has_ended = poll.is_ready();
        poll.map(|message| message.ok_or(RecvError))
    }
}

impl<T> FusedFuture for OneshotReceiver<T> {
    fn is_terminated(&self) -> bool {
        self.has_ended
    }
}

impl<T> fmt::Debug for OneshotReceiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OneshotReceiver")
            .field("is_ready", &self.inner.is_ready())
            .finish()
    }
}
