//! A closure that waits to be called.

use std::panic::Location;

use microtick_common::AsyncContext;

/// A closure of the user's, with the place and the context in which it was handed over.
pub(crate) struct Callback {
    pub(crate) location: &'static Location<'static>,
    pub(crate) context: AsyncContext,
    pub(crate) closure: Box<dyn FnOnce()>,
}

impl Callback {
    pub(crate) fn new(location: &'static Location<'static>, f: impl FnOnce() + 'static) -> Self {
        Self {
            location,
            context: AsyncContext::current(),
            closure: Box::new(f),
        }
    }

    /// One that only holds `value`, to drop it in `context`.
    pub(crate) fn holding(
        location: &'static Location<'static>,
        context: AsyncContext,
        value: impl Sized + 'static,
    ) -> Self {
        Self {
            location,
            context,
            closure: Box::new(|| drop(value)),
        }
    }

    /// For the loop's own work, which no context may cancel.
    pub(crate) fn without_context(self) -> Self {
        let context = AsyncContext::default();
        Self { context, ..self }
    }

    /// Drops it in its context.
    pub(crate) fn discard(self) {
        let _entered = self.context.enter();
        drop(self.closure);
    }

    /// Calls it in its context, or if that has been cancelled, drops it there.
    pub(crate) fn run(self) {
        if !self.context.is_live() {
            return self.discard();
        }
        let _entered = self.context.enter();
        (self.closure)();
    }
}
