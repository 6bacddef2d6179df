//! The one handler that a Unix signal keeps from its first listener on.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io;
use std::sync::Mutex;

use signal_hook::low_level;

use super::listener;
use crate::platform::SIGNAL_LIMIT;
use crate::platform::shutdown::has_default_action;

/// Installs the handler unless it is there, and gives the signal's number as an index.
pub(super) fn install(number: c_int) -> io::Result<usize> {
    static IS_INSTALLED: Mutex<[bool; SIGNAL_LIMIT]> = Mutex::new([false; SIGNAL_LIMIT]);

    let signal = usize::try_from(number).unwrap_or(usize::MAX);
    let mut is_installed = IS_INSTALLED.lock().expect("nothing panics under the lock");
    let is_installed = is_installed.get_mut(signal);
    let is_installed = is_installed.ok_or(io::Error::from_raw_os_error(libc::EINVAL))?;
    if !*is_installed {
        // Whoever ignored the signal, or handles it too, does not expect it to end the process.
        let had_default_action = has_default_action(number);
        let handler = move || {
            if listener::deliver(signal) && had_default_action {
                take_default_action(number, signal);
            }
        };
        // SAFETY: the handler uses only atomics and async-signal-safe calls, and cannot panic.
        unsafe { low_level::register(number, handler) }?;
        *is_installed = true;
    }
    Ok(signal)
}

fn take_default_action(number: c_int, signal: usize) {
    // A request to stop is met here, so a later listener must not act on it again.
    if matches!(number, libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU) {
        listener::discard_kept(signal);
    }
    // signal-hook does not know the real-time signals and a few others, which all end the process.
    if low_level::emulate_default_handler(number).is_err() {
        // SAFETY: `signal` is async-signal-safe, and `SIG_DFL` runs no code of this process.
        unsafe { libc::signal(number, libc::SIG_DFL) };
        _ = low_level::raise(number);
    }
}
