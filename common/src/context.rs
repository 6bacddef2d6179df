//! What work inherits from the code that made it.
//!
//! Each task, callback, reaction and timer keeps the context in which it was made, and runs in that,
//! whatever woke it. Most programs have only the empty one, which is a null pointer.

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::mem::ManuallyDrop;
use std::rc::Rc;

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

/// A chain of values, of which the innermost of each type counts, as in JavaScript's `AsyncContext`.
#[derive(Clone, Default)]
pub struct AsyncContext(Option<Rc<Node>>);

struct Node {
    value: Box<dyn Any>,
    is_cancelled: Cell<bool>,
    outer: AsyncContext,
}

impl AsyncContext {
    /// The context of the running code.
    #[inline]
    pub fn current() -> Self {
        Self(with_current(Option::clone))
    }

    /// Whether the running code's has no value, and so cannot be cancelled either.
    #[inline]
    pub fn is_current_empty() -> bool {
        with_current(Option::is_none)
    }

    /// A context inside this one, which adds `value`.
    #[must_use]
    pub fn with(&self, value: impl Any) -> Self {
        Self(Some(Rc::new(Node {
            value: Box::new(value),
            is_cancelled: Cell::new(false),
            outer: self.clone(),
        })))
    }

    /// The innermost value of this type.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.nodes().find_map(|node| node.value.downcast_ref())
    }

    /// From now on, work of this context or of one inside it is dropped when it would have run.
    pub fn cancel(&self) {
        if let Some(node) = &self.0 {
            node.is_cancelled.set(true);
        }
    }

    /// Whether this context, or one round it, has been cancelled.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.nodes().any(|node| node.is_cancelled.get())
    }

    /// Makes it the current one until the result is dropped.
    #[inline]
    pub fn enter(self) -> Entered {
        Entered(CURRENT.with(|current| current.replace(self.0)))
    }

    #[inline]
    fn nodes(&self) -> impl Iterator<Item = &Node> {
        std::iter::successors(self.0.as_deref(), |node| node.outer.0.as_deref())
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
    #[inline]
    fn drop(&mut self) {
        CURRENT.with(|current| current.replace(self.0.take()));
    }
}

impl fmt::Debug for Entered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entered").finish_non_exhaustive()
    }
}
