//! Where trouble is printed: standard error.

use std::fmt::Display;
use std::io::{self, Write};

pub(crate) fn print_error(error: impl Display) {
    print_line(format_args!("microtick: {error}"));
}

/// Not `eprintln!`, which panics if standard error is closed.
pub(crate) fn print_line(line: impl Display) {
    #[cfg(not(loom))]
    if super::held_reports::keep(&line) {
        return;
    }
    _ = writeln!(io::stderr(), "{line}");
}

/// Prints for an exit, which must come even if standard error is the very pipe that a job is stuck
/// on. Another thread does the writing, and gets one second.
#[cfg(not(loom))]
pub(super) fn print_error_in_time(errors: Vec<String>) {
    print_in_time(errors, print_error);
}

/// As [`print_error_in_time`], for the reports that are held.
#[cfg(not(loom))]
pub(super) fn print_held_in_time() {
    print_in_time(super::held_reports::release_all(), print_line);
}

#[cfg(not(loom))]
fn print_in_time(lines: Vec<String>, print: fn(String)) {
    use std::thread;
    use std::time::{Duration, Instant};

    if lines.is_empty() {
        return;
    }
    let (print, start) = (move || lines.into_iter().for_each(print), Instant::now());
    let Ok(printer) = thread::Builder::new().spawn(print.clone()) else {
        return print();
    };
    // A join has no timeout, and a channel's wait needs thread-locals that an exit has destroyed.
    while !printer.is_finished() && start.elapsed() < Duration::from_secs(1) {
        thread::sleep(Duration::from_millis(1));
    }
}

/// std's hook shows a panic already, and the loop names its task once it has unwound.
pub(crate) fn show_panics(_: fn() -> Option<String>) {}
