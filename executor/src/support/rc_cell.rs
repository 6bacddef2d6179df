//! A place for a shared value, which lends it with nothing borrowed.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub(crate) struct RcCell<T: ?Sized> {
    value: RefCell<Option<Rc<T>>>,
    /// Most are empty and are asked at every turn, and this spares them the borrow.
    is_set: Cell<bool>,
}

impl<T: ?Sized> RcCell<T> {
    pub(crate) const fn new() -> Self {
        Self {
            value: RefCell::new(None),
            is_set: Cell::new(false),
        }
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<Rc<T>> {
        self.is_set().then(|| self.value.borrow().clone())?
    }

    /// Lends the value to `f`. With none, this gives the default: `()`, `false` or `None`.
    #[inline]
    pub(crate) fn with<R: Default>(&self, f: impl FnOnce(&T) -> R) -> R {
        self.get().map(|value| f(&value)).unwrap_or_default()
    }

    pub(crate) fn replace(&self, new: Option<Rc<T>>) -> Option<Rc<T>> {
        self.is_set.set(new.is_some());
        self.value.replace(new)
    }

    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        self.is_set.get()
    }
}
