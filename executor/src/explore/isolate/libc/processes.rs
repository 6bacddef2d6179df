//! Threads and processes, which a run may not start, or end.

use std::ffi::{c_char, c_int, c_void};

use crate::explore::isolate::escape::{escape, fail};
use crate::explore::isolate::run;

pub unsafe fn pthread_create(
    _: *mut c_void,
    _: *const c_void,
    _: *const c_void,
    _: *mut c_void,
) -> Option<c_int> {
    #[cfg(feature = "tokio")]
    if run::is_inside() && crate::explore::isolate::tokio::admit_thread() {
        return None;
    }
    run::is_inside().then(|| {
        escape(
            "a thread of the program's own",
            "use `spawn_blocking`, or a task",
        )
    })
}

pub unsafe fn fork() -> Option<c_int> {
    run::is_inside().then(|| escape("a child process", "put a stand-in in its place"))
}

pub unsafe fn posix_spawn(
    _: *mut c_int,
    _: *const c_char,
    _: *const c_void,
    _: *const c_void,
    _: *const c_void,
    _: *const c_void,
) -> Option<c_int> {
    // SAFETY: it only fails the run.
    unsafe { fork() }
}

pub use posix_spawn as posix_spawnp;

pub unsafe fn system(_: *const c_char) -> Option<c_int> {
    // SAFETY: it only fails the run.
    unsafe { fork() }
}

pub unsafe fn popen(_: *const c_char, _: *const c_char) -> Option<*mut c_void> {
    // SAFETY: it only fails the run.
    unsafe { fork() }.and(None)
}

pub unsafe fn exit(status: c_int) -> Option<()> {
    run::is_inside().then(|| {
        fail(&format!("the run called `process::exit({status})`, which would end every machine: return from its `main`, or call `Machine::crash`"))
    })
}
