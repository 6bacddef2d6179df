//! The heart of each future that waits for a macrotask: a yield, a frame or idle time.

use std::task::{Context, Poll, Waker};

use microtick_common::{Home, SentKey};

use super::away::post_to;
use crate::scheduler::{self, Action, ActionKey, Loop};
use crate::work::require_loop;

/// It is `Send`, and starts afresh on each loop that polls it.
#[derive(Debug)]
pub(crate) struct Waiter {
    home: Home,
    state: State,
}

#[derive(Clone, Copy, Debug)]
enum State {
    New,
    Requested(SentKey),
    Done,
}

/// What a [`Waiter`] does on a thread with no loop.
#[derive(Clone, Copy)]
pub(crate) enum OffLoop {
    /// It panics, and says what needed one.
    Panics(&'static str),
    /// The same, unless it has come from a loop. Then it yields to the executor that polls it.
    Yields(&'static str),
}

impl Waiter {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            home: Home::current(),
            state: State::New,
        }
    }

    /// Ready once its macrotask has run. The first poll in each loop has `request` see to that.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        off_loop: &OffLoop,
        request: impl Fn(&Loop, Action) -> ActionKey,
    ) -> Poll<()> {
        let is_waiting = |key| scheduler::with(|state| state.macrotasks().contains(key));
        match self.state {
            State::New if self.home.is_here() => self.request(cx.waker(), request),
            State::Requested(key) if self.home.is_here() => {
                if !is_waiting(key.into()) {
                    self.state = State::Done;
                    return Poll::Ready(());
                }
                let waker = cx.waker().clone();
                scheduler::with(|state| state.macrotasks().replace_waker(key.into(), waker));
            }
            State::Done => return Poll::Ready(()),
            State::New | State::Requested(_) => {
                self.poll_away(cx.waker().clone(), off_loop, request)
            }
        }
        Poll::Pending
    }

    #[inline(always)]
    fn request(&mut self, waker: &Waker, request: impl Fn(&Loop, Action) -> ActionKey) {
        let key = with_inlined(
            #[inline(always)]
            |state| request(state, Action::waking(waker)),
        );
        self.state = State::Requested(key.into());
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn poll_away(
        &mut self,
        waker: Waker,
        off_loop: &OffLoop,
        request: impl Fn(&Loop, Action) -> ActionKey,
    ) {
        let has_had_loop = [self.home, Home::current()] != [Home::NOWHERE; 2];
        match *off_loop {
            OffLoop::Yields(_) if has_had_loop && !scheduler::exists() => {
                *self = Self::new();
                self.state = State::Done;
                waker.wake();
            }
            OffLoop::Panics(what) | OffLoop::Yields(what) => {
                require_loop(what);
                *self = Self::new();
                self.request(&waker, request);
            }
        }
    }
}

impl Drop for Waiter {
    #[inline]
    fn drop(&mut self) {
        if let State::Requested(key) = self.state {
            cancel(self.home, key);
        }
    }
}

/// As `scheduler::with`. A large closure of its own type would be inlined into `LocalKey::try_with`,
/// which would then stay a call. Behind `dyn`, both are inlined into the caller.
#[inline(always)]
fn with_inlined<R>(f: impl Fn(&Loop) -> R) -> R {
    scheduler::with(&f as &dyn Fn(&Loop) -> R)
}

#[inline(never)]
fn cancel(home: Home, key: SentKey) {
    let cancel = move || _ = scheduler::with(|state| state.cancel(key.into()));
    if home.is_here() {
        return cancel();
    }
    post_to(home, cancel);
}
