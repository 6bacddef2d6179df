//! Loops set up for tests, and wakers to poll with by hand.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use microtick::{Builder, Diagnostic, EventLoop, OnPanic};

use crate::Log;

/// A loop on the virtual clock, in which a failed assertion anywhere fails the test.
pub fn virtual_loop() -> EventLoop {
    let builder = EventLoop::builder().virtual_time();
    builder.on_panic(OnPanic::Propagate).build().unwrap()
}

/// Builds a loop that logs its diagnostics.
pub fn reporting_loop(builder: Builder) -> (EventLoop, Log<Diagnostic>) {
    let reports = Log::new();
    let log = reports.clone();
    let builder = builder.on_diagnostic(move |diagnostic| log.push(diagnostic.clone()));
    (builder.build().unwrap(), reports)
}

/// A waker that calls `f`.
pub fn waker_fn(f: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Call<F>(F);
    impl<F: Fn()> Wake for Call<F> {
        fn wake(self: Arc<Self>) {
            (self.0)();
        }
    }
    Arc::new(Call(f)).into()
}

/// Polls `future` once with `waker`.
pub fn poll_with<F: Future + Unpin>(waker: &Waker, future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(waker))
}

/// The waker of the task that awaits this.
pub async fn current_waker() -> Waker {
    std::future::poll_fn(|cx| Poll::Ready(cx.waker().clone())).await
}
