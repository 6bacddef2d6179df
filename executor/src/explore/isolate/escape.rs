//! Failing a run that would leave the simulation, aborts or hangs, and naming the code that did it.

use std::backtrace::Backtrace;
use std::ffi::c_int;
use std::io::Write;
use std::sync::OnceLock;
use std::time::Duration;
use std::{io, thread};

use microtick_common::AsyncContext;

use super::libc::clocks;
use super::run;
use crate::explore::run::on_machine;

/// How many of the innermost callers are named.
const MOST_CALLERS: usize = 3;
/// These crates only pass a call on.
const GO_BETWEENS: [&str; 10] = [
    "std",
    "core",
    "alloc",
    "microtick",
    "microtick-common",
    "microtick-io",
    "microtick-timers",
    "mio",
    "socket2",
    "tokio",
];
/// Enough to read a binary's symbols on, once the thread's own stack has overflowed.
const SIGNAL_STACK_SIZE: usize = 1 << 20;
/// Reading a large binary's symbols takes seconds.
const TIME_TO_NAME_CALLERS: Duration = Duration::from_secs(30);

static LOOP_THREAD: OnceLock<libc::pthread_t> = OnceLock::new();
/// Why the loop's thread has been sent a signal.
static CAUSE: OnceLock<String> = OnceLock::new();

/// Fails the run for a call that cannot be simulated.
pub(super) fn escape(what: &str, remedy: &str) -> ! {
    fail(&format!("{what} would escape the simulation: {remedy}"))
}

/// Ends the run's process, having logged `cause` and this thread's callers.
pub(super) fn fail(cause: &str) -> ! {
    let at = Duration::from_nanos(clocks::elapsed());
    run::outside(|| {
        // First without the callers, since finding them may fail in a process that is broken.
        run::log(|part| {
            part.failure = Some(cause.to_owned());
            part.story.ending = Some(format!("at {at:?}{}", on_machine(&AsyncContext::current())));
        });
        if run::is_told() {
            let callers = callers(&Backtrace::force_capture().to_string());
            run::log(|part| part.failure = Some(format!("{cause}{callers}")));
            _ = io::stdout().flush();
        }
    });
    run::exit(1)
}

/// A line for each of the innermost places in the program's own code, or in its libraries'.
fn callers(backtrace: &str) -> String {
    let own_source = file!().trim_end_matches("explore/isolate/escape.rs");
    // In a checkout, as for a dependency by path or git, the inner crates lie beside this one.
    let inner_sources = ["common", "io", "timers"]
        .map(|it| own_source.replace("executor/src/", &format!("{it}/src/")));
    let is_between = |place: &str| {
        let is_in = |name| {
            place.contains(&format!("/library/{name}/"))
                || (0..=9).any(|digit| place.contains(&format!("/{name}-{digit}.")))
        };
        place.contains(own_source)
            || inner_sources.iter().any(|it| place.contains(it))
            || GO_BETWEENS.into_iter().any(is_in)
    };
    let (mut lines, mut callers) = (backtrace.lines().map(str::trim).peekable(), Vec::new());
    while let Some(line) = lines.next() {
        let function = line.split_once(": ").map_or(line, |(_, function)| function);
        // Without debug information there is only the name, which for C's functions has no path.
        let of_crate = function
            .trim_start_matches(['<', '&'])
            .split_once("::")
            .map(|it| it.0.replace('_', "-"));
        match lines.next_if(|it| it.starts_with("at ")) {
            Some(place) if place.contains(".rs:") && !is_between(place) => {
                callers.push(format!("\n  called {place}"))
            }
            None if of_crate
                .is_some_and(|it| !GO_BETWEENS.contains(&&*it) && !it.contains(' ')) =>
            {
                callers.push(format!("\n  called in {function}"))
            }
            _ => {}
        }
    }
    callers.dedup();
    callers.into_iter().take(MOST_CALLERS).collect()
}

/// Call it on the loop's thread, as that starts.
pub(super) fn note_loop_thread() {
    let room = Box::leak(Box::<[u8]>::new_uninit_slice(SIGNAL_STACK_SIZE));
    let stack = libc::stack_t {
        ss_sp: room.as_mut_ptr().cast(),
        ss_flags: 0,
        ss_size: room.len(),
    };
    // SAFETY: the room is never freed, and nothing else has it.
    unsafe {
        libc::sigaltstack(&stack, std::ptr::null_mut());
        _ = LOOP_THREAD.set(libc::pthread_self());
    }
}

/// As [`fail`], from another thread than the loop's, whose callers it names.
pub(super) fn fail_loop_thread(cause: &str) -> ! {
    run::log(|part| part.failure = Some(cause.to_owned()));
    if let Some(&thread) = LOOP_THREAD.get().filter(|_| run::is_told()) {
        _ = CAUSE.set(cause.to_owned());
        // SAFETY: that thread is never joined.
        unsafe { libc::pthread_kill(thread, libc::SIGABRT) };
        thread::sleep(TIME_TO_NAME_CALLERS);
    }
    run::exit(1)
}

/// Has an abort, and a call that [`forbid_real_sockets`] traps, [`fail`] the run.
pub(super) fn handle_signals() {
    extern "C" fn handler(signal: c_int) {
        match CAUSE.get() {
            Some(cause) => fail(cause),
            None if signal == libc::SIGSYS => escape(
                "a real socket, made without libc's `socket`,",
                "use tokio's, std's or microtick's sockets",
            ),
            None => fail(
                "the run aborted, as after a stack overflow or a panic that cannot unwind: see its output",
            ),
        }
    }
    for signal in [libc::SIGABRT, libc::SIGSYS] {
        // SAFETY: the handler may deadlock, as in `malloc`, but never returns to the code that it
        // interrupts. The run is being watched, and a deadlock ends it too.
        unsafe { libc::signal(signal, handler as extern "C" fn(c_int) as usize) };
    }
}

/// Has the kernel trap this thread, and its forks, if they make an internet socket. rustix and libc's
/// own resolver make system calls that no symbol can intercept.
pub(super) fn forbid_real_sockets() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};
    let step = |code: u32, k, jt, jf| sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let skip_by = |value, if_equal, otherwise| step(BPF_JMP | BPF_JEQ, value, if_equal, otherwise);
    let low_half = if cfg!(target_endian = "big") { 4 } else { 0 };
    let mut filter = [
        load(std::mem::offset_of!(seccomp_data, nr)),
        skip_by(libc::SYS_socket as u32, 0, 4),
        load(std::mem::offset_of!(seccomp_data, args) + low_half),
        skip_by(libc::AF_INET as u32, 1, 0),
        skip_by(libc::AF_INET6 as u32, 0, 1),
        step(BPF_RET, libc::SECCOMP_RET_TRAP, 0, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0),
    ];
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    // SAFETY: the kernel copies the program, which lives until then. An emulator may refuse it.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize);
        libc::prctl(
            libc::PR_SET_SECCOMP,
            libc::SECCOMP_MODE_FILTER as usize,
            &raw const program,
        );
    }
}
