//! Ctrl-C and Unix signals, as macrotasks.
//!
//! Listening replaces a signal's default action for the rest of the process's life: once the last
//! listener is dropped, the signal is ignored. Every listener, on any thread, hears each signal.

#[cfg(unix)]
mod unix;

use std::io;

#[cfg(unix)]
pub use unix::{Signal, SignalKind, signal};

/// Waits for Ctrl-C. It listens from this call on, not from its first poll.
///
/// A Ctrl-C that comes between two calls is missed, and so is one that a cancelled call had not
/// returned. To miss none on Unix, keep one `Signal`.
///
/// ```no_run
/// microtick::block_on(async {
///     microtick::signal::ctrl_c().await?;
///     println!("shutting down");
///     std::io::Result::Ok(())
/// });
/// ```
///
/// # Errors
///
/// If the handler cannot be installed.
pub fn ctrl_c() -> impl Future<Output = io::Result<()>> {
    #[cfg(unix)]
    {
        let interrupts = unix::Registration::new(SignalKind::INTERRUPT);
        async move { interrupts?.into_signal()?.recv().await }
    }
    #[cfg(windows)]
    {
        use futures_core::Stream;

        let interrupts = crate::work::forbid_simulation("a signal")
            .and_then(|()| async_signal::Signals::new([async_signal::Signal::Int]));
        async move {
            let mut interrupts = std::pin::pin!(interrupts?);
            let next = std::future::poll_fn(|cx| interrupts.as_mut().poll_next(cx));
            next.await.transpose()?;
            // The wake came from the console's thread, and so was only a microtask.
            crate::work::yield_now().await;
            Ok(())
        }
    }
}
