//! Taking one event through an emitter's listeners.

use microtick_common::Serial;

use super::{Emitter, Listener, ListenerId};
use crate::scheduler::{self, Callback, Job, Origin, When};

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

    /// The macrotask of a post. As in a frame, each callback has a turn, and nothing comes between.
    pub(super) fn run_in_turns(mut self) {
        if self.call_next()
            && let Some(location) = self.peek(|_, next| next.location)
        {
            let rest = Job::Call(Callback::new(location, || self.run_in_turns()));
            scheduler::with(|state| state.schedule(rest, When::NextTurn));
        }
    }

    fn peek<R>(&self, f: impl FnOnce(Serial, &Listener<E>) -> R) -> Option<R> {
        let listeners = self.emitter.0.borrow();
        let (serial, listener) = listeners.after(self.last_called).next()?;
        (serial < self.end).then(|| f(serial, listener))
    }

    /// Calls one listener, or returns `false` if none is left.
    fn call_next(&mut self) -> bool {
        let next = self.peek(|serial, l| (serial, l.callback.clone(), l.location, l.is_once));
        let Some((serial, callback, location, is_once)) = next else {
            return false;
        };
        self.last_called = Some(serial);
        if is_once {
            self.emitter.off(ListenerId(serial));
        }
        scheduler::with(|state| state.call(Origin::Callback(location), || callback(&self.event)));
        true
    }
}
