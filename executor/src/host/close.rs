//! Letting a task decide whether a window closes.

use std::cell::Cell;
use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;

use crate::scheduler;
use crate::support::OnDrop;
use crate::work::spawn_at;

type Confirm = dyn Fn() -> Pin<Box<dyn Future<Output = bool>>>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Idle,
    Asking,
    Confirmed,
}

/// Holds back a request to close a window until a task has agreed to it.
///
/// A toolkit wants its answer at once. So the guard refuses, runs the task, and has the request made
/// again if that returns `true`. Each adapter's `confirm_close` is built on it.
///
/// ```
/// use std::time::Duration;
/// use microtick::host::{CloseGuard, pump};
///
/// let _event_loop = microtick::EventLoop::new()?;
/// let guard = CloseGuard::new(async || true);
/// assert!(!guard.may_close(|| println!("the toolkit is asked to close the window")));
/// pump(Duration::from_millis(2));
/// assert!(guard.may_close(|| unreachable!()));
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct CloseGuard {
    confirm: Rc<Confirm>,
    location: &'static Location<'static>,
    state: Rc<Cell<State>>,
}

impl CloseGuard {
    /// `confirm` may save, or ask the user. If it panics, the window stays open.
    #[track_caller]
    pub fn new(confirm: impl AsyncFn() -> bool + 'static) -> Self {
        let confirm = Rc::new(confirm);
        Self {
            confirm: Rc::new(move || {
                let confirm = confirm.clone();
                Box::pin(async move { confirm().await })
            }),
            location: Location::caller(),
            state: Rc::new(Cell::new(State::Idle)),
        }
    }

    /// Answers the toolkit's request to close.
    ///
    /// The answer is `true` once for each time that the task has agreed, and always when the thread
    /// has no loop or [a signal is ending the app](super::on_shutdown_signal). Otherwise this spawns
    /// the task, unless it is running already, and the task calls `request_again` if it agrees.
    pub fn may_close(&self, request_again: impl FnOnce() + 'static) -> bool {
        match self.state.get() {
            _ if super::shutdown::is_requested() => {}
            State::Confirmed => self.state.set(State::Idle),
            State::Asking => return false,
            State::Idle if !scheduler::exists() => {}
            State::Idle => {
                self.ask(request_again);
                return false;
            }
        }
        true
    }

    fn ask(&self, request_again: impl FnOnce() + 'static) {
        self.state.set(State::Asking);
        let (answer, state) = ((self.confirm)(), self.state.clone());
        // The task may panic, or be dropped before its first poll.
        let asking = OnDrop({
            let state = state.clone();
            move || state.set(State::Idle)
        });
        let task = async move {
            let agrees = answer.await;
            drop(asking);
            if agrees {
                state.set(State::Confirmed);
                request_again();
            }
        };
        spawn_at(task, self.location);
    }
}

impl fmt::Debug for CloseGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CloseGuard")
            .field("state", &self.state.get())
            .finish_non_exhaustive()
    }
}
