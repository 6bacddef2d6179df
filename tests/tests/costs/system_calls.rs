//! The loop makes no system call that the program did not need.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use microtick::{block_on, queue_microtask, spawn, yield_microtask, yield_now};
use microtick_tests::{in_child_process, ms};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

/// Runs `work` on a thread whose first system call, but for getting memory or the time, kills the
/// process.
fn without_system_calls(work: fn()) {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    let allowed = [
        libc::SYS_brk,
        libc::SYS_mmap,
        libc::SYS_mprotect,
        libc::SYS_munmap,
        libc::SYS_madvise,
        // Most machines answer this one without entering the kernel.
        libc::SYS_clock_gettime,
    ];
    let rules = allowed.map(|call| (call, Vec::new())).into();
    let processor = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::KillProcess,
        SeccompAction::Allow,
        processor,
    );
    let program = BpfProgram::try_from(filter.unwrap()).unwrap();
    thread::spawn(move || {
        seccompiler::apply_filter(&program).unwrap();
        work();
        IS_DONE.store(true, SeqCst);
        // Ending the thread would be a system call, so it lasts until the process ends.
        loop {
            std::hint::spin_loop();
        }
    });
    while !IS_DONE.load(SeqCst) {
        thread::sleep(ms(1));
    }
}

#[test]
fn work_that_never_waits_makes_no_system_call() {
    in_child_process(|| {
        without_system_calls(|| {
            assert_eq!(block_on(async { 1 }), 1);
            block_on(async {
                queue_microtask(|| {});
                spawn(yield_microtask()).await.unwrap();
                yield_now().await;
            });
        });
    });
}
