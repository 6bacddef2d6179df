//! A place for a shared value, which lends it with nothing borrowed.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Unless it `CAN_BE_SET`, the code that would use its value is left out.
pub(crate) struct RcCell<T: ?Sized, const CAN_BE_SET: bool = true> {
    value: RefCell<Option<Rc<T>>>,
    /// Most are empty and are asked at every turn, and this spares them the borrow.
    is_set: Cell<bool>,
}

impl<T: ?Sized, const CAN_BE_SET: bool> RcCell<T, CAN_BE_SET> {
    pub(crate) const fn new() -> Self {
        Self {
            value: RefCell::new(None),
            is_set: Cell::new(false),
        }
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<Rc<T>> {
        self.is_set().then(|| self.cloned())?
    }

    #[cfg_attr(not(target_family = "wasm"), inline)]
    #[cfg_attr(target_family = "wasm", inline(never))]
    fn cloned(&self) -> Option<Rc<T>> {
        self.value.borrow().clone()
    }

    /// Lends the value to `f`. With none, this gives the default: `()`, `false` or `None`.
    #[inline]
    pub(crate) fn with<R: Default>(&self, f: impl FnOnce(&T) -> R) -> R {
        self.get().map(|value| f(&value)).unwrap_or_default()
    }

    pub(crate) fn replace(&self, new: Option<Rc<T>>) -> Option<Rc<T>> {
        debug_assert!(CAN_BE_SET || new.is_none());
        self.is_set.set(new.is_some());
        self.value.replace(new)
    }

    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        CAN_BE_SET && self.is_set.get()
    }
}
