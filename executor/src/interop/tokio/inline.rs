//! A `poll_fn` that is always inlined, where std's would be a call on the path of each event.

use std::pin::Pin;
use std::task::{Context, Poll};

pub(super) struct PollFn<F>(F);

#[inline(always)]
pub(super) fn poll_fn<T, F: FnMut(&mut Context<'_>) -> Poll<T>>(f: F) -> PollFn<F> {
    PollFn(f)
}

impl<T, F: FnMut(&mut Context<'_>) -> Poll<T> + Unpin> Future for PollFn<F> {
    type Output = T;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        (self.0)(cx)
    }
}
