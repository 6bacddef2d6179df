//! What every kind of host has in common: when it has to pump. A [`Notify`] only says how it is told.

use std::io;
use std::rc::Rc;
use std::task::Waker;

use microtick_timers::Instant;

use crate::scheduler::{self, Caller, Host, Look, Loop, Work};
use crate::support::io_error;

/// How one kind of host is told to pump. No method may run the loop.
pub(super) trait Notify: 'static {
    /// The loop stops running with work left.
    fn leave_with_work(&self);

    /// The loop stops running with nothing ready until `deadline`, on the real clock. `set_unparker`
    /// has other threads' wakes and posts call a waker, or returns `false` if one has come already.
    fn leave_idle(&self, deadline: Option<Instant>, set_unparker: impl FnOnce(Waker) -> bool);

    /// Work has been made while the host has control.
    fn notify(&self);

    /// The next deadline may have moved while the host has control. A pump would find that out.
    fn move_deadline(&self, _state: &Loop, may_be_sooner: bool) {
        if may_be_sooner {
            self.notify();
        }
    }

    /// Comes ahead of the search for work that decides how the loop leaves.
    fn before_leaving(&self, _state: &Loop) {}

    // These are as in `Host`.

    fn enter(&self, caller: Caller);

    fn note_pump(&self) {}

    fn look(&self, _look: Look, _has_control: bool, driver_look: &dyn Fn()) {
        driver_look();
    }

    fn shut_down(&self) {}
}

/// Gives this thread's loop the host that `make` returns, which has control from then on.
pub(super) fn attach<N: Notify>(make: impl FnOnce() -> io::Result<N>) -> io::Result<()> {
    scheduler::with(|state| {
        let seams = state.seams();
        if seams.host.is_set() {
            return Err(io_error(
                io::ErrorKind::AlreadyExists,
                "this loop has a host already: use either `Builder::host` or `host::descriptor`, once",
            ));
        }
        crate::work::guest::current().map_or(Ok(()), |guest| guest.make_way_for_host(state))?;
        seams.host.replace(Some(Rc::new(Hosted(make()?))));
        state.enter(Caller::Host, || Ok(()))
    })
}

struct Hosted<N>(N);

impl<N: Notify> Host for Hosted<N> {
    fn notice_work(&self, state: &Loop, work: Work) {
        match work {
            // The poller has the source already, and the host is waiting for the poller.
            Work::Source => {}
            Work::Microtask | Work::Macrotask => self.0.notify(),
            Work::Deadline | Work::Clock => self.0.move_deadline(state, true),
            Work::Cancelled => self.0.move_deadline(state, false),
        }
    }

    fn leave(&self, state: &Loop) {
        self.0.before_leaving(state);
        if state.find_ready_work() {
            return self.0.leave_with_work();
        }
        let deadline = state.next_deadline().filter(|_| !scheduler::is_virtual());
        self.0
            .leave_idle(deadline, |waker| state.inbox().shared().set_unparker(waker));
    }

    fn enter(&self, caller: Caller) {
        self.0.enter(caller);
    }

    fn note_pump(&self) {
        self.0.note_pump();
    }

    fn look(&self, look: Look, has_control: bool, driver_look: &dyn Fn()) {
        self.0.look(look, has_control, driver_look);
    }

    fn shut_down(&self) {
        self.0.shut_down();
    }
}
