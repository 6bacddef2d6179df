//! Values that follow work.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::atomic::AtomicU8;

use microtick_common::AsyncContext;

use super::within::{Layer, Within};
use crate::work::IterativeDrop;

/// A value that work inherits from the code that made it, as JavaScript's `AsyncContext.Variable`.
///
/// Tasks, timers, callbacks, promise handlers and listeners see the value from where they were made,
/// whatever wakes them, and for as long as they live. It does not cross threads, so a blocking job
/// has none.
///
/// ```
/// use microtick::{AsyncLocal, block_on, spawn};
///
/// static REQUEST: AsyncLocal<u32> = AsyncLocal::new();
///
/// block_on(async {
///     let seen = REQUEST.scope(7, async { spawn(async { REQUEST.get() }).await });
///     assert_eq!(seen.await.unwrap(), Some(7));
///     assert_eq!(REQUEST.get(), None);
/// });
/// ```
///
/// It has to be a `static`, and `T` need not be `Send` or `Sync`.
///
/// ```compile_fail,E0716
/// const REQUEST: microtick::AsyncLocal<u32> = microtick::AsyncLocal::new();
/// REQUEST.get();
/// ```
pub struct AsyncLocal<T> {
    /// Its address is the key. An atomic is never merged with another static, or promoted to one.
    place: AtomicU8,
    value: PhantomData<fn(T) -> T>,
}

impl<T: 'static> AsyncLocal<T> {
    /// One that has no value anywhere.
    #[expect(clippy::new_without_default, reason = "only a static is of any use")]
    pub const fn new() -> Self {
        Self {
            place: AtomicU8::new(0),
            value: PhantomData,
        }
    }

    /// Runs `future` with `value`, which hides any that is set round it.
    ///
    /// It cancels nothing. The value is dropped once `future`, and all work that inherited it, have
    /// ended. Other `AsyncLocal`s have the values that they have where it is first polled.
    #[track_caller]
    pub fn scope<F: IntoFuture>(
        &'static self,
        value: T,
        future: F,
    ) -> impl Future<Output = F::Output> + use<T, F> {
        // The loop may be the last to let go of it, and must not be unwound by its destructor.
        let value = IterativeDrop::new(Location::caller(), value);
        Within::new(Binding(self, value), future.into_future())
    }

    /// A clone of the running code's value, or `None` outside any [`scope`](Self::scope).
    pub fn get(&'static self) -> Option<T>
    where
        T: Clone,
    {
        let context = AsyncContext::current();
        let value: &IterativeDrop<T> = context.get_at(self.key())?;
        Some(value.get().clone())
    }

    fn key(&'static self) -> usize {
        self.place.as_ptr().addr()
    }
}

impl<T> fmt::Debug for AsyncLocal<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncLocal").finish_non_exhaustive()
    }
}

struct Binding<T: 'static>(&'static AsyncLocal<T>, IterativeDrop<T>);

impl<T> Layer for Binding<T> {
    fn begin(self, outer: &AsyncContext) -> AsyncContext {
        outer.with_at(self.0.key(), self.1)
    }
}
