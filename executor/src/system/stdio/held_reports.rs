//! Holding reports and the messages of panics while an app has the terminal.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::{self, PanicHookInfo};
use std::{fmt, thread};

use crate::platform::held_reports::{count, hold, keep, release, release_all};
use crate::platform::print_line;

/// Holds what microtick would print, and the message of each panic, while an app has the screen.
///
/// When the result is dropped, `restore` is called to give the terminal back, and then all that was
/// held goes to standard error. The same happens if the process exits first, or a panic is about to
/// abort it. It applies to every thread. Past 1,000 reports, the rest are only counted.
///
/// The panic hooks that were set before this call do not run meanwhile. So call it after
/// `ratatui::init`, whose hook gives up the screen even for a task's panic, which the app outlives.
///
/// ```
/// # fn leave_the_alternate_screen() {}
/// let held = microtick::io::hold_reports(leave_the_alternate_screen);
/// microtick::block_on(async {
///     _ = microtick::spawn(async { panic!("not shown yet") }).await;
/// });
/// drop(held);
/// ```
///
/// # Panics
///
/// If this thread is panicking.
pub fn hold_reports(restore: impl FnOnce() + Send + 'static) -> HeldReports {
    // A hook cannot be removed during an unwind, so this one stays and passes later panics on.
    let earlier = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if will_abort(panic) {
            release_all().iter().for_each(print_line);
        }
        if !keep(Message(panic)) {
            earlier(panic);
        }
    }));
    HeldReports(hold(Box::new(restore)))
}

/// The guard of [`hold_reports`]. Dropping it restores the terminal, and prints what was held.
#[derive(Debug)]
#[must_use = "reports are held only until this is dropped: bind it to a name, such as `_held`"]
pub struct HeldReports(u64);

impl HeldReports {
    /// How many reports wait to be shown, for an app to tell its user.
    pub fn count(&self) -> usize {
        count()
    }
}

impl Drop for HeldReports {
    fn drop(&mut self) {
        release(self.0).iter().for_each(print_line);
    }
}

/// `PanicHookInfo::can_unwind` is unstable, so std's own words have to tell.
fn will_abort(panic: &PanicHookInfo<'_>) -> bool {
    const LAST_WORDS: [&str; 2] = [
        "panic in a destructor during cleanup",
        "panic in a function that cannot unwind",
    ];
    let message = panic.payload().downcast_ref::<&str>();
    cfg!(panic = "abort") || message.is_some_and(|message| LAST_WORDS.contains(message))
}

/// Shows a panic as std's hook does. The backtrace is of the place where it is shown.
struct Message<'a>(&'a PanicHookInfo<'a>);

impl fmt::Display for Message<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (thread, backtrace) = (thread::current(), Backtrace::capture());
        let name = thread.name().unwrap_or("<unnamed>");
        write!(f, "thread '{name}' {}", self.0)?;
        if backtrace.status() == BacktraceStatus::Captured {
            write!(f, "\nstack backtrace:\n{backtrace}")?;
        }
        Ok(())
    }
}
