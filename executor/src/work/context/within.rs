//! A future that runs in a context of its own.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use microtick_common::AsyncContext;

/// What a [`Within`] adds to the context round it.
pub(super) trait Layer {
    fn begin(self, outer: &AsyncContext) -> AsyncContext;

    /// The future has finished, or is about to be dropped.
    fn end(_inner: &AsyncContext) {}
}

pin_project_lite::pin_project! {
    /// Polls and drops `future` inside `layer`. An `async` block would take twice its room.
    ///
    /// The context round it is that of its first poll. In `a(b(future))`, `b` is made before `a`.
    pub(super) struct Within<F, L: Layer> {
        #[pin]
        future: Option<F>,
        layer: Option<L>,
        context: AsyncContext,
    }

    impl<F, L: Layer> PinnedDrop for Within<F, L> {
        fn drop(this: Pin<&mut Self>) {
            this.end();
        }
    }
}

impl<F, L: Layer> Within<F, L> {
    pub(super) fn new(layer: L, future: F) -> Self {
        Self {
            future: Some(future),
            layer: Some(layer),
            context: AsyncContext::default(),
        }
    }

    fn context(self: Pin<&mut Self>) -> &mut AsyncContext {
        let this = self.project();
        if let Some(layer) = this.layer.take() {
            *this.context = layer.begin(&AsyncContext::current());
        }
        this.context
    }

    fn end(mut self: Pin<&mut Self>) {
        if self.future.is_some() {
            let context = std::mem::take(self.as_mut().context());
            L::end(&context);
            let _entered = context.enter();
            self.project().future.set(None);
        }
    }
}

impl<F: Future, L: Layer> Future for Within<F, L> {
    type Output = F::Output;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let entered = self.as_mut().context().clone().enter();
        let future = self.as_mut().project().future.as_pin_mut().expect(
            "a scope was polled after it gave its output: keep the output, or use `FutureExt::fuse`",
        );
        let output = ready!(future.poll(cx));
        drop(entered);
        self.end();
        Poll::Ready(output)
    }
}
