//! Where trouble is printed: standard error.

use std::fmt::Display;
use std::io::{self, Write};

/// Not `eprintln!`, which panics if standard error is closed.
pub(crate) fn print_error(error: impl Display) {
    _ = writeln!(io::stderr(), "microtick: {error}");
}

/// For an end that must come even if standard error is the very pipe that a job is stuck on. Another
/// thread does the writing, and gets one second.
#[cfg(not(loom))]
pub(super) fn print_error_in_time(lines: Vec<String>) {
    use std::sync::{Arc, Condvar, Mutex};
    use std::thread;
    use std::time::Duration;

    if lines.is_empty() {
        return;
    }
    // Not a channel, whose wait needs thread-locals that an exit has destroyed.
    let printed = Arc::new((Mutex::new(false), Condvar::new()));
    let print = {
        let printed = printed.clone();
        move || {
            lines.iter().for_each(print_error);
            *printed.0.lock().expect("nothing panics under the lock") = true;
            printed.1.notify_one();
        }
    };
    if thread::Builder::new().spawn(print.clone()).is_err() {
        print();
    }
    let is_printed = printed.0.lock().expect("nothing panics under the lock");
    let limit = Duration::from_secs(1);
    drop((printed.1).wait_timeout_while(is_printed, limit, |is_printed| !*is_printed));
}

/// std's hook shows a panic already, and the loop names its task once it has unwound.
#[inline(always)]
pub(crate) fn show_panics(_: fn() -> Option<String>) {}
