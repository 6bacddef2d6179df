//! A future that owns something else too.

use std::pin::Pin;
use std::task::{Context, Poll};

pin_project_lite::pin_project! {
    /// Drops `guard` right after `future`. An `async` block would take twice the room of `future`.
    pub(crate) struct Guarded<F, G> {
        #[pin]
        pub(crate) future: F,
        pub(crate) guard: G,
    }
}

impl<F: Future, G> Future for Guarded<F, G> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.project().future.poll(cx)
    }
}
