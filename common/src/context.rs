//! What work inherits from the code that made it.
//!
//! Each task, callback, reaction and timer keeps the context in which it was made, and runs in that,
//! whatever woke it. Most programs have only the empty one, which is a null pointer.

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use crate::Scope;

crate::per_thread! {
    static CURRENT: ManuallyDrop<Cell<Option<Rc<Node>>>> = ManuallyDrop::new(Cell::new(None));
}

#[inline]
fn with_current<R>(f: impl FnOnce(&Option<Rc<Node>>) -> R) -> R {
    CURRENT.with(|current| {
        let node = current.take();
        let result = f(&node);
        current.set(node);
        result
    })
}

/// Some values and a cancel scope, as in JavaScript's `AsyncContext`.
#[derive(Clone, Default)]
pub struct AsyncContext(Option<Rc<Node>>);

/// A copy of the one that it was made from, with one change. It has no link to that, so neither depth
/// nor a value that is hidden costs anything.
#[derive(Clone, Default)]
struct Node {
    /// At most one for each key and type.
    values: Vec<(usize, Rc<dyn Any>)>,
    scope: Option<Rc<Scope>>,
    /// Shared by all that descend from one context which was made from the empty one.
    is_cancelled: Rc<Cell<bool>>,
}

impl AsyncContext {
    /// The context of the running code.
    #[inline]
    pub fn current() -> Self {
        Self(with_current(Option::clone))
    }

    /// Whether the running code's has no value and no scope.
    #[inline]
    pub fn is_current_empty() -> bool {
        with_current(Option::is_none)
    }

    /// A context inside this one, in which `value` is the one of its type.
    #[must_use]
    pub fn with(&self, value: impl Any) -> Self {
        self.with_at(0, value)
    }

    /// The innermost value of this type.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.get_at(0)
    }

    /// As [`with`](Self::with), for a type that has a value for each `key`.
    #[must_use]
    pub fn with_at<T: Any>(&self, key: usize, value: T) -> Self {
        self.changed(|node| {
            node.values.retain(|it| it.0 != key || !it.1.is::<T>());
            node.values.push((key, Rc::new(value)));
        })
    }

    /// The innermost value of this type and `key`.
    pub fn get_at<T: Any>(&self, key: usize) -> Option<&T> {
        let values = self.0.as_ref()?.values.iter();
        values
            .filter(|it| it.0 == key)
            .find_map(|it| it.1.downcast_ref())
    }

    /// A context inside this one, whose work belongs to `scope`.
    #[must_use]
    pub fn with_scope(&self, scope: Rc<Scope>) -> Self {
        self.changed(|node| node.scope = Some(scope))
    }

    /// A context with the same values, whose work belongs to no scope.
    #[must_use]
    pub fn outside_scope(self) -> Self {
        match self.scope() {
            Some(_) => self.changed(|node| node.scope = None),
            None => self,
        }
    }

    /// The scope to which its work belongs.
    #[inline]
    pub fn scope(&self) -> Option<&Rc<Scope>> {
        self.0.as_ref()?.scope.as_ref()
    }

    fn changed(&self, change: impl FnOnce(&mut Node)) -> Self {
        let mut node = self.0.as_deref().cloned().unwrap_or_default();
        change(&mut node);
        Self(Some(Rc::new(node)))
    }

    /// Cancels the outermost context round this one, and so all inside that, in any scope or none. It
    /// is what a crash does to a simulated machine.
    pub fn cancel(&self) {
        if let Some(node) = &self.0 {
            node.is_cancelled.set(true);
        }
    }

    /// Whether [`cancel`](Self::cancel) has reached it. The end of its scope does not count.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.as_ref().is_some_and(|node| node.is_cancelled.get())
    }

    /// Whether its scope has been cancelled.
    #[inline]
    pub fn has_scope_ended(&self) -> bool {
        self.scope().is_some_and(|scope| scope.is_cancelled())
    }

    /// Whether its work may run. If not, that is dropped at the latest when it would have.
    #[inline]
    pub fn is_live(&self) -> bool {
        !self.is_cancelled() && !self.has_scope_ended()
    }

    /// Makes it the current one until the result is dropped.
    #[inline]
    pub fn enter(self) -> Entered {
        Entered(CURRENT.with(|current| current.replace(self.0)))
    }
}

impl fmt::Debug for AsyncContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncContext").finish_non_exhaustive()
    }
}

/// Puts back the context that was current before.
#[must_use]
pub struct Entered(Option<Rc<Node>>);

impl Drop for Entered {
    #[cfg_attr(not(target_family = "wasm"), inline)]
    #[cfg_attr(target_family = "wasm", inline(never))]
    fn drop(&mut self) {
        CURRENT.with(|current| current.replace(self.0.take()));
    }
}

impl fmt::Debug for Entered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entered").finish_non_exhaustive()
    }
}
