//! One value, from any thread to one task.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};

pub(crate) fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let shared = Arc::new(Mutex::new(State::Waiting(None)));
    (Sender(shared.clone()), Receiver(shared))
}

/// Dropping it unused gives the receiver `None`.
pub(crate) struct Sender<T>(Arc<Mutex<State<T>>>);

/// Dropping it drops a value that was sent, and makes a later send fail.
pub(crate) struct Receiver<T>(Arc<Mutex<State<T>>>);

enum State<T> {
    Waiting(Option<Waker>),
    /// `None` if nothing was sent, or it has been taken.
    Closed(Option<T>),
}

fn lock<T>(state: &Mutex<State<T>>) -> MutexGuard<'_, State<T>> {
    state.lock().expect("no user code runs under the lock")
}

impl<T> Sender<T> {
    /// Hands `value` back if one has been sent already, or the receiver has gone.
    pub(crate) fn send(&self, value: T) -> Result<(), T> {
        self.close_with(Some(value)).map_or(Ok(()), Err)
    }

    pub(crate) fn is_closed(&self) -> bool {
        matches!(*lock(&self.0), State::Closed(_))
    }

    fn close_with(&self, value: Option<T>) -> Option<T> {
        let mut state = lock(&self.0);
        let State::Waiting(waker) = &mut *state else {
            return value;
        };
        let waker = waker.take();
        *state = State::Closed(value);
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
        None
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.close_with(None);
    }
}

impl<T> Receiver<T> {
    pub(crate) fn poll(&self, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let mut waker = Some(cx.waker().clone());
        match &mut *lock(&self.0) {
            State::Waiting(earlier) => mem::swap(earlier, &mut waker),
            State::Closed(value) => return Poll::Ready(value.take()),
        }
        Poll::Pending
    }

    /// Whether the sender has sent or gone.
    pub(crate) fn is_ready(&self) -> bool {
        matches!(*lock(&self.0), State::Closed(_))
    }

    /// Refuses a later value, and gives one that was sent.
    pub(crate) fn close(&self) -> Option<T> {
        let state = mem::replace(&mut *lock(&self.0), State::Closed(None));
        match state {
            State::Waiting(_) => None,
            State::Closed(value) => value,
        }
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.close();
    }
}
