//! Holding back `CloseRequested` until a task has agreed to it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use microtick::host::CloseGuard;
use winit::window::{Window, WindowId};

#[derive(Default)]
pub(crate) struct Closing {
    guards: RefCell<Vec<(Weak<Window>, CloseGuard)>>,
    confirmed: Rc<RefCell<VecDeque<WindowId>>>,
}

impl Closing {
    pub(crate) fn guard(&self, window: &Arc<Window>, guard: CloseGuard) {
        let window = Arc::downgrade(window);
        let is_stale = |known: &Weak<Window>| known.strong_count() == 0 || known.ptr_eq(&window);
        // They hold the user's closures, so they are dropped with nothing borrowed.
        let _stale: Vec<_> = (self.guards.borrow_mut())
            .extract_if(.., |(known, _)| is_stale(known))
            .collect();
        self.guards.borrow_mut().push((window, guard));
    }

    pub(crate) fn may_close(&self, id: WindowId) -> bool {
        let guard = (self.guards.borrow().iter())
            .find(|(window, _)| window.upgrade().is_some_and(|window| window.id() == id))
            .map(|(_, guard)| guard.clone());
        let confirmed = Rc::clone(&self.confirmed);
        guard.is_none_or(|guard| guard.may_close(move || confirmed.borrow_mut().push_back(id)))
    }

    pub(crate) fn forget_guards(&self) {
        self.guards.take();
    }

    /// A window whose request is to be made again.
    pub(crate) fn next_confirmed(&self) -> Option<WindowId> {
        self.confirmed.borrow_mut().pop_front()
    }
}
