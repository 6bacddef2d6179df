//! Ending an app in order when a signal asks it to end.

use std::io;

use crate::work::require_loop;

/// Calls `quit` when `SIGTERM`, `SIGINT` or `SIGHUP` comes, in place of ending the process at once.
///
/// `quit` has to make the app drop its loop and return from `main`. So keep-alive tasks finish, and
/// the process then ends with the signal's status. From the signal on, no
/// [`CloseGuard`](super::CloseGuard) refuses. Each adapter calls this, and off Unix it does nothing.
///
/// - A second signal ends the process at once, and so does a first after the loop has gone. The
///   pair that a log-out or a closed terminal sends counts as one.
/// - A signal that the program ignores or handles is left to it, even if it starts to later on.
/// - If the signal has come already, `quit` is called all the same.
///
/// A task waits for the signal, so [`EventLoop::run`](crate::EventLoop::run) does too.
///
/// ```
/// let (quit, quitting) = microtick::channel::oneshot();
/// let _event_loop = microtick::EventLoop::new()?;
/// microtick::host::on_shutdown_signal(move || _ = quit.send(()))?;
/// # drop(quitting);
/// # std::io::Result::Ok(())
/// ```
///
/// # Errors
///
/// If the process is out of descriptors.
///
/// # Panics
///
/// If this thread has no event loop.
#[track_caller]
pub fn on_shutdown_signal(quit: impl FnOnce() + 'static) -> io::Result<()> {
    require_loop("`host::on_shutdown_signal`");
    #[cfg(all(unix, not(loom)))]
    if !crate::work::is_simulated()
        && let Some((deferral, signalled)) = crate::platform::shutdown::Deferral::new()?
    {
        let signalled = crate::platform::io::watch_as_is(signalled)?;
        let wait = async move {
            // A task is dropped after the keep-alive tasks have ended, so this covers them too.
            let _deferral = deferral;
            if signalled.readable().await.is_ok() {
                quit();
            }
        };
        // It stands for the whole app, wherever it is asked for.
        crate::work::outside_scope(|| crate::work::spawn_named("shutdown signal", wait));
    }
    #[cfg(not(all(unix, not(loom))))]
    drop(quit);
    Ok(())
}

/// Whether such a signal has come.
pub(super) fn is_requested() -> bool {
    #[cfg(all(unix, not(loom)))]
    return crate::platform::shutdown::deferred_signal().is_some();
    #[cfg(not(all(unix, not(loom))))]
    false
}
