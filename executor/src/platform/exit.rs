//! Giving blocking jobs their grace when the process exits.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once};
use std::time::Duration;
use std::{fmt, thread};

use slab::Slab;

use super::job::{AtExit, JobInfo};
use super::{FreshAfterFork, pool};

/// How long the exit waits for standard error to take a report.
const REPORT_TIMEOUT: Duration = Duration::from_secs(1);

// SAFETY: this is C's declaration, and any function of that type may be registered.
unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Has [`finish_jobs`] run when `main` returns, and on Unix in `std::process::exit`.
pub(super) fn install_handler() {
    extern "C" fn handler() {
        if other_threads_live() {
            finish_jobs();
        }
    }
    static INSTALLED: Once = Once::new();
    // It fails only for want of memory.
    INSTALLED.call_once(|| _ = atexit(handler));
}

/// Windows ends the other threads, wherever they are, before it runs a DLL's handlers or any that
/// `ExitProcess` reaches. Their jobs will never end then, and their locks are never released.
#[cfg(windows)]
pub(super) fn other_threads_live() -> bool {
    // SAFETY: this is the documented signature, and the function only reads a flag.
    #[cfg_attr(not(target_arch = "x86"), link(name = "ntdll", kind = "raw-dylib"))]
    #[cfg_attr(
        target_arch = "x86",
        link(name = "ntdll", kind = "raw-dylib", import_name_type = "undecorated")
    )]
    unsafe extern "system" {
        safe fn RtlDllShutdownInProgress() -> u8;
    }
    RtlDllShutdownInProgress() == 0
}

#[cfg(not(windows))]
pub(super) fn other_threads_live() -> bool {
    true
}

/// Waits for the jobs that the exit would cut off, and reports those that outlast their grace.
pub(crate) fn finish_jobs() {
    super::process_is_ending();
    let mut report: String = pool::wind_down().iter().map(describe).collect();
    report.extend(
        exit_reports()
            .iter_mut()
            .filter_map(|(_, line)| line.take()),
    );
    if !report.is_empty() {
        print_in_time(report);
    }
}

/// A line for standard error, if the process exits before this is dropped.
///
/// It stands for an error that no call has returned, whose owner `process::exit` would not drop.
pub(crate) struct ExitReport(usize);

impl ExitReport {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        let line = format!("microtick: {message}\n");
        Self(exit_reports().insert(Some(line)))
    }
}

impl Drop for ExitReport {
    fn drop(&mut self) {
        exit_reports().try_remove(self.0);
    }
}

fn exit_reports() -> MutexGuard<'static, Slab<Option<String>>> {
    static LINES: FreshAfterFork<Mutex<Slab<Option<String>>>> = FreshAfterFork::new();
    LINES.get().lock().expect("nothing panics under the lock")
}

fn describe(job: &JobInfo) -> String {
    let (what, remedy) = match job.at_exit {
        AtExit::Finish => ("write", "Await it, or its `flush`, before exiting"),
        _ => (
            "blocking job",
            "Await it before exiting, have it check the flag of `spawn_blocking_with`",
        ),
    };
    format!(
        "microtick: the {what} from {} was cut off, because it had not ended {:?} after the \
         process began to exit. {remedy}, or raise `Builder::grace_period`\n",
        job.location, job.grace_period
    )
}

/// Standard error may be the very pipe that a job is stuck on, so another thread does the writing.
fn print_in_time(report: String) {
    // Not a channel, whose wait needs thread-locals that have been destroyed by now.
    let printed = Arc::new((Mutex::new(false), Condvar::new()));
    let print = {
        let printed = printed.clone();
        move || {
            _ = io::stderr().write_all(report.as_bytes());
            *printed.0.lock().expect("nothing panics under the lock") = true;
            printed.1.notify_one();
        }
    };
    if thread::Builder::new().spawn(print.clone()).is_err() {
        print();
    }
    let is_printed = printed.0.lock().expect("nothing panics under the lock");
    drop((printed.1).wait_timeout_while(is_printed, REPORT_TIMEOUT, |is_printed| !*is_printed));
}
