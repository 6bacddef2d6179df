//! Putting off the default action of `SIGTERM`, `SIGINT` and `SIGHUP` until the process exits.
//!
//! The handler stands in for that action. So it is not installed through signal-hook, which would
//! hide that tokio or a listener of ours has taken a signal over since.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::{mem, process, ptr};

use libc::{SIG_DFL, SIGHUP, SIGINT, SIGTERM, sighandler_t, siginfo_t};

/// The first signal, or 0.
static FIRST: AtomicI32 = AtomicI32::new(0);
/// A bit for each signal that has come.
static RECEIVED: AtomicU32 = AtomicU32::new(0);
/// How many [`Deferral`]s there are.
static DEFERRALS: AtomicU32 = AtomicU32::new(0);
static PIPE: OnceLock<Pipe> = OnceLock::new();

/// The first signal writes a byte that is never read, so every loop sees it, however late it looks.
struct Pipe {
    reader: PipeReader,
    writer: PipeWriter,
    process: u32,
}

/// The child of a `fork` has none, since a signal to it must not end its parent.
fn pipe() -> Option<&'static Pipe> {
    PIPE.get().filter(|pipe| pipe.process == process::id())
}

/// While one lives, a first signal does not end the process until that exits.
pub(crate) struct Deferral(());

impl Deferral {
    /// Also gives a descriptor that is readable once a signal has come. The child of a `fork` gets
    /// nothing if its parent has called this.
    pub(crate) fn new() -> io::Result<Option<(Self, OwnedFd)>> {
        let ((reader, writer), process) = (io::pipe()?, process::id());
        _ = PIPE.set(Pipe {
            reader,
            writer,
            process,
        });
        let Some(pipe) = pipe() else { return Ok(None) };
        let reader = pipe.reader.try_clone()?;
        super::exit::install_handler();
        DEFERRALS.fetch_add(1, SeqCst);
        for signal in [SIGTERM, SIGINT, SIGHUP] {
            if action_of(signal) == SIG_DFL {
                set_action(signal, stand_in());
            }
        }
        Ok(Some((Self(()), reader.into())))
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        DEFERRALS.fetch_sub(1, SeqCst);
    }
}

/// The signal whose default action has been put off.
pub(crate) fn deferred_signal() -> Option<c_int> {
    Some(FIRST.load(SeqCst)).filter(|&signal| signal != 0 && pipe().is_some())
}

/// Whether the program has neither ignored the signal nor given it a handler.
#[cfg(feature = "signal")]
pub(crate) fn has_default_action(signal: c_int) -> bool {
    [SIG_DFL, stand_in()].contains(&action_of(signal))
}

/// Ends the process as `signal` does by default. It makes only async-signal-safe calls.
pub(super) fn die_of(signal: c_int) -> ! {
    set_action(signal, SIG_DFL);
    // SAFETY: all zeros is a valid `sigset_t`, and the pointers are to one that outlives the calls.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
        libc::raise(signal);
        // A container's first process is immune to default actions.
        libc::_exit(128 + signal)
    }
}

/// It uses only atomics, and async-signal-safe calls that succeed and so leave `errno` alone.
extern "C" fn handle(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // signal-hook, and so tokio, goes on calling the handler that it has replaced.
    if action_of(signal) != stand_in() {
        return;
    }
    // SAFETY: under `SA_SIGINFO` the system passes a valid pointer.
    let is_from_kernel = unsafe { (*info).si_pid() } == 0;
    // One event may send two: systemd follows `SIGTERM` with `SIGHUP` at a log-out, and as a
    // terminal closes, the kernel repeats the shell's `SIGHUP`.
    let of_same_event: u32 = match signal {
        SIGHUP if is_from_kernel => u32::MAX,
        SIGHUP => 1 << SIGTERM,
        SIGTERM => 1 << SIGHUP,
        _ => 0,
    };
    let earlier = RECEIVED.fetch_or(1 << signal, SeqCst);
    match pipe() {
        Some(pipe) if earlier == 0 && DEFERRALS.load(SeqCst) > 0 => {
            FIRST.store(signal, SeqCst);
            _ = rustix::io::write(&pipe.writer, &[0]);
        }
        Some(_) if earlier != 0 && earlier & !of_same_event == 0 => {}
        _ => die_of(signal),
    }
}

fn stand_in() -> sighandler_t {
    // A function may have several addresses, one for each place that names it.
    static HANDLER: extern "C" fn(c_int, *mut siginfo_t, *mut c_void) = handle;
    *std::hint::black_box(&HANDLER) as sighandler_t
}

/// A number that is no signal has the default action.
fn action_of(signal: c_int) -> sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`, and the call only writes the present one to it.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

fn set_action(signal: c_int, handler: sighandler_t) {
    // SAFETY: all zeros is a valid `sigaction`, and `handler` is `SIG_DFL` or `handle`.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler;
        action.sa_flags = (libc::SA_RESTART | libc::SA_SIGINFO) as _;
        if handler == SIG_DFL {
            action.sa_flags = 0;
        }
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}
