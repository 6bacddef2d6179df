//! The process's exit: it waits for blocking work, names what it cuts off, and then does not claim
//! success.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, Once, OnceLock};
use std::{mem, ptr};

use super::output::{print_error_in_time, print_held_in_time};
use super::{FreshAfterFork, exit_guard};

/// The status of a process that has cut work off, and would otherwise have had 0.
const FAILURE: c_int = 1;

#[derive(Default)]
struct Exit {
    /// Each line, and whether it tells of work that is cut off.
    reports: BTreeMap<u64, (Box<dyn Display + Send>, bool)>,
    has_cut_off: bool,
}

fn lock() -> MutexGuard<'static, Exit> {
    static EXIT: FreshAfterFork<Mutex<Exit>> = FreshAfterFork::new();
    EXIT.get().lock().expect("nothing panics under the lock")
}

/// Waits for the work that holds up the exit, and prints what is lost. Says whether work was cut off.
fn finish_jobs() -> bool {
    super::process_is_ending();
    print_held_in_time();
    let mut lines = exit_guard::wait_for_all();
    let mut has_cut_off = !lines.is_empty();
    let reports = mem::take(&mut lock().reports);
    for (message, is_failure) in reports.into_values() {
        lines.push(message.to_string());
        has_cut_off |= is_failure;
    }
    print_error_in_time(lines);
    let mut exit = lock();
    exit.has_cut_off |= has_cut_off;
    exit.has_cut_off
}

/// Ends the process, having waited while the other threads are sure to be alive.
pub(crate) fn exit(code: i32) -> ! {
    let must_fail = finish_jobs() && code == 0;
    std::process::exit(if must_fail { FAILURE } else { code })
}

/// Makes the exit status tell that work was cut off, which has been reported already.
pub(crate) fn fail_at_exit() {
    install_handler();
    lock().has_cut_off = true;
}

static END_LOOP: OnceLock<fn()> = OnceLock::new();

/// On Windows, has `end` called when `main` returns. A loop in a thread-local would otherwise be dropped
/// only after the exit handler, and after the other threads have been killed.
pub(crate) fn end_loop_at_exit(end: fn()) {
    if cfg!(windows) {
        END_LOOP.get_or_init(|| end);
    }
}

// SAFETY: these are C's declarations. Any function of its type may be a handler.
unsafe extern "C" {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    safe fn on_exit(handler: extern "C" fn(c_int, *mut ()), argument: *mut ()) -> c_int;
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    safe fn atexit(handler: extern "C" fn()) -> c_int;
    fn fflush(stream: *mut ()) -> c_int;
    safe fn _exit(status: c_int) -> !;
}

/// Has [`finish_jobs`] run when `main` returns, and on Unix in `std::process::exit`.
pub(super) fn install_handler() {
    extern "C" fn handler(status: c_int, _: *mut ()) {
        if let Some(end_loop) = END_LOOP.get().filter(|_| other_threads_live()) {
            end_loop();
        }
        let must_fail = other_threads_live() && finish_jobs() && status == 0;
        // SAFETY: a null pointer stands for all of C's streams, which only `exit` flushes.
        let flush = || unsafe { fflush(ptr::null_mut()) };
        #[cfg(unix)]
        if let Some(signal) = super::shutdown::deferred_signal() {
            flush();
            super::shutdown::die_of(signal);
        }
        if must_fail {
            flush();
            // A handler may not call `exit`, so this is the only way to another status.
            _exit(FAILURE);
        }
    }
    static INSTALLED: Once = Once::new();
    // Registering fails only for want of memory.
    INSTALLED.call_once(|| {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        on_exit(handler, ptr::null_mut());
        // Only glibc tells a handler the status.
        #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
        {
            extern "C" fn without_status() {
                handler(0, ptr::null_mut());
            }
            atexit(without_status);
        }
    });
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

/// A line for standard error, if the process exits before this is dropped. It is for what
/// `process::exit` would lose in silence, since that drops nothing.
pub(crate) struct ExitReport(u64);

impl ExitReport {
    /// With `is_failure`, it tells of work that is cut off, and so changes the exit status.
    pub(crate) fn new(message: impl Display + Send + 'static, is_failure: bool) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        install_handler();
        let (number, message) = (NEXT.fetch_add(1, Relaxed), Box::new(message));
        lock().reports.insert(number, (message, is_failure));
        Self(number)
    }
}

impl Drop for ExitReport {
    fn drop(&mut self) {
        lock().reports.remove(&self.0);
    }
}
