//! Taking one event through an emitter's listeners.

use std::panic::Location;

use super::{Emitter, Listener, ListenerId};
use crate::callback::{self, Job};
use crate::diagnostic::Origin;
use crate::macrotask::Macrotask;
use crate::microtask::Callback;
use crate::probe::Event;
use crate::roster::Ticket;
use crate::state::{self, Loop};
use crate::{set_immediate, sys};

pub(super) struct Delivery<E> {
    emitter: Emitter<E>,
    event: E,
    last_called: Ticket,
    /// Listeners from this one on were added during the delivery.
    end: Ticket,
}

impl<E: 'static> Delivery<E> {
    pub(super) fn begin(emitter: Emitter<E>, event: E) -> Self {
        Self {
            emitter,
            event,
            last_called: Ticket::START,
            end: Ticket::issue(),
        }
    }

    pub(super) fn run_at_once(mut self) {
        while self.call_next() {}
    }

    /// The macrotask of a post. As in a frame, each callback has a turn, and nothing comes between.
    pub(super) fn run_in_turns(mut self) {
        while self.call_next()
            && let Some(location) = self.peek(|_, next| next.location)
        {
            state::with(|state| state.pass_turn_to(location));
            if state::with(|state| state.panics.is_halted()) {
                // A panic is leaving the loop. The rest get the event if it runs again.
                set_immediate(|| self.run_in_turns());
                return;
            }
        }
    }

    fn peek<R>(&self, f: impl FnOnce(Ticket, &Listener<E>) -> R) -> Option<R> {
        let listeners = self.emitter.0.borrow();
        let (ticket, listener) = listeners.after(self.last_called).next()?;
        (ticket < self.end).then(|| f(ticket, listener))
    }

    /// Calls one listener, or returns `false` if none is left.
    fn call_next(&mut self) -> bool {
        let next = self.peek(|ticket, l| (ticket, l.callback.clone(), l.location, l.is_once));
        let Some((ticket, callback, location, is_once)) = next else {
            return false;
        };
        self.last_called = ticket;
        if is_once {
            self.emitter.off(ListenerId(ticket));
        }
        state::with(|state| state.call(Origin::Callback(location), || callback(&self.event)));
        true
    }
}

impl Loop {
    /// From a macrotask: ends its turn with the checkpoint, and begins the turn of the listener that
    /// was added at `location`. The caller's `run_turn` ends that one.
    fn pass_turn_to(&self, location: &'static Location<'static>) {
        // Stands for the listener, so that probes know its place and its cause, and the check for
        // starvation knows that it waits.
        let key = callback::store(Job::Call(Callback::new(location, || {})), |_, key| {
            self.probe(|| Event::Requested(Macrotask::Callback(key)));
        });
        self.probe(|| Event::MacrotaskFinished);
        self.checkpoint();
        self.probe(|| Event::TurnFinished);

        self.turns.update(|turns| turns + 1);
        sys::io::begin_turn();
        self.probe(|| Event::MacrotaskStarted(Macrotask::Callback(key)));
        self.run_callback_at(key);
    }
}
