//! One value, from any thread to one task.

use std::mem;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use crate::platform::visible::{Mutex, MutexGuard, hidden_mutex};

/// For the loop's own use. Loom does not see it, or each job would multiply a model's runs.
pub(crate) fn channel<T>() -> (Sender<T>, Receiver<T>) {
    ends(hidden_mutex(State::Open([None, None])))
}

/// For users, whose loom models must see its steps.
pub(crate) fn visible_channel<T>() -> (Sender<T>, Receiver<T>) {
    ends(Mutex::new(State::Open([None, None])))
}

fn ends<T>(state: Mutex<State<T>>) -> (Sender<T>, Receiver<T>) {
    let shared = Arc::new(state);
    (Sender(shared.clone()), Receiver(shared))
}

/// Dropping it unused gives the receiver `None`.
pub(crate) struct Sender<T>(Arc<Mutex<State<T>>>);

/// Dropping it drops a value that was sent, and makes a later send fail.
pub(crate) struct Receiver<T>(Arc<Mutex<State<T>>>);

enum State<T> {
    /// What waits at each `End`.
    Open([Option<Waker>; 2]),
    /// `None` if nothing was sent, or it has been taken.
    Closed(Option<T>),
}

#[derive(Clone, Copy)]
enum End {
    Sender,
    Receiver,
}

fn lock<T>(state: &Mutex<State<T>>) -> MutexGuard<'_, State<T>> {
    state.lock().expect("no user code runs under the lock")
}

/// Closes the channel with `value` in it and wakes `other`. If it was closed, it hands `value` back.
fn close_with<T>(state: &Mutex<State<T>>, value: Option<T>, other: End) -> Option<T> {
    let mut state = lock(state);
    let State::Open(wakers) = &mut *state else {
        return value;
    };
    let mut wakers = mem::take(wakers);
    *state = State::Closed(value);
    drop(state);
    if let Some(waker) = wakers[other as usize].take() {
        waker.wake();
    }
    None
}

/// Gives `f` the value's place once the channel is closed. Until then it leaves a waker at `end`.
fn poll_closed<T, R>(
    state: &Mutex<State<T>>,
    end: End,
    cx: &Context<'_>,
    f: impl FnOnce(&mut Option<T>) -> R,
) -> Poll<R> {
    let mut waker = Some(cx.waker().clone());
    match &mut *lock(state) {
        State::Open(wakers) => mem::swap(&mut wakers[end as usize], &mut waker),
        State::Closed(value) => return Poll::Ready(f(value)),
    }
    Poll::Pending
}

impl<T> Sender<T> {
    /// Hands `value` back if one has been sent already, or the receiver has gone.
    pub(crate) fn send(&self, value: T) -> Result<(), T> {
        close_with(&self.0, Some(value), End::Receiver).map_or(Ok(()), Err)
    }

    pub(crate) fn is_closed(&self) -> bool {
        matches!(*lock(&self.0), State::Closed(_))
    }

    pub(crate) fn poll_closed(&self, cx: &mut Context<'_>) -> Poll<()> {
        poll_closed(&self.0, End::Sender, cx, |_| {})
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        close_with(&self.0, None, End::Receiver);
    }
}

impl<T> Receiver<T> {
    pub(crate) fn poll(&self, cx: &mut Context<'_>) -> Poll<Option<T>> {
        poll_closed(&self.0, End::Receiver, cx, Option::take)
    }

    /// Whether the sender has sent or gone.
    pub(crate) fn is_ready(&self) -> bool {
        matches!(*lock(&self.0), State::Closed(_))
    }

    /// Refuses a later value, and keeps one that was sent.
    pub(crate) fn refuse(&self) {
        close_with(&self.0, None, End::Sender);
    }

    /// Refuses a later value, and gives one that was sent.
    pub(crate) fn close(&self) -> Option<T> {
        let state = mem::replace(&mut *lock(&self.0), State::Closed(None));
        match state {
            State::Open([Some(sender), _]) => sender.wake(),
            State::Open(_) => {}
            State::Closed(value) => return value,
        }
        None
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.close();
    }
}
