//! Taking one event through an emitter's listeners.

use microtick_common::Serial;

use super::{Emitter, Listener, ListenerId};
use crate::report::Origin;
use crate::scheduler::{self, Action, Event, Macrotask};
use crate::support::Callback;

pub(super) struct Delivery<E> {
    emitter: Emitter<E>,
    event: E,
    last_called: Option<Serial>,
    /// Listeners from this one on were added during the delivery.
    end: Serial,
}

impl<E: 'static> Delivery<E> {
    pub(super) fn begin(emitter: Emitter<E>, event: E) -> Self {
        Self {
            emitter,
            event,
            last_called: None,
            end: Serial::next(),
        }
    }

    pub(super) fn run_at_once(mut self) {
        while self.call_next() {}
    }

    /// Delivers a posted event. As in a frame, each listener has a turn, and nothing comes between.
    pub(super) fn run_in_turns(mut self) {
        if self.call_next()
            && let Some(location) = self.peek(|_, next| next.location)
        {
            // The event has happened, whatever becomes of the code that posted it.
            let rest = Callback::new(location, || self.run_in_turns()).without_context();
            scheduler::with(|state| {
                let key = state.macrotasks().insert(Action::Call(rest));
                state.macrotasks().continuation.set(Some(key));
                state.announce(|| Event::Requested(Macrotask::Callback(key)));
            });
        }
    }

    fn peek<R>(&self, f: impl FnOnce(Serial, &Listener<E>) -> R) -> Option<R> {
        let listeners = self.emitter.0.borrow();
        let (serial, listener) = listeners.after(self.last_called).next()?;
        (serial < self.end).then(|| f(serial, listener))
    }

    /// Calls one listener, or returns `false` if none is left.
    fn call_next(&mut self) -> bool {
        let next = self.peek(|serial, it| {
            let call = (it.callback.clone(), it.location, it.context.clone());
            (serial, it.is_once, call)
        });
        let Some((serial, is_once, (callback, location, context))) = next else {
            return false;
        };
        self.last_called = Some(serial);
        let is_cancelled = !context.is_live();
        let (_entered, callback) = (context.enter(), callback);
        if is_once || is_cancelled {
            self.emitter.off(ListenerId(serial));
        }
        if !is_cancelled {
            scheduler::with(|it| {
                it.reporter()
                    .call(Origin::Callback(location), || callback(&self.event))
            });
        }
        true
    }
}
