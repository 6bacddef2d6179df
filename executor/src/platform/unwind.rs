//! Catching a panic, and what to do with its payload.

use std::any::Any;
use std::panic::AssertUnwindSafe;

use super::hooks;

pub(crate) type Payload = Box<dyn Any + Send>;

#[inline]
pub(crate) fn catch<R>(f: impl FnOnce() -> R) -> Result<R, Payload> {
    hooks::catch_unwind(AssertUnwindSafe(f))
}

pub(crate) fn message(payload: &Payload) -> String {
    let literal = payload.downcast_ref::<&str>().copied();
    let text = literal.or(payload.downcast_ref().map(String::as_str));
    text.unwrap_or("(a payload that is not text)").to_owned()
}

/// Drops a payload, whose destructor may panic in its turn. A third is leaked, to make an end.
pub(crate) fn discard(payload: Payload) {
    if let Err(second) = catch(|| drop(payload))
        && let Err(third) = catch(|| drop(second))
    {
        std::mem::forget(third);
    }
}
