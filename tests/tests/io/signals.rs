//! Signals. Each test has a process of its own, and signals only that.

use std::ffi::c_int;
use std::future::pending;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier, mpsc};
use std::{env, thread};

use futures::{FutureExt, StreamExt};
use microtick::signal::{SignalKind, ctrl_c, signal};
use microtick::time::{set_timeout, timeout};
use microtick::{block_on, set_immediate, spawn, spawn_blocking, yield_if_busy, yield_now};
use microtick_tests::{Log, in_child_process, ms, watchdog};
use signal_hook::consts::{SIGKILL, SIGSEGV};

/// Returns once the handler has run.
pub(crate) fn raise(kind: SignalKind) {
    signal_hook::low_level::raise(kind.as_raw()).unwrap();
}

pub(crate) const SIG_DFL: usize = 0;
pub(crate) const SIG_IGN: usize = 1;

/// A shell ignores Ctrl-C in a background job, so a test cannot rely on what it inherits.
#[allow(unsafe_code)]
pub(crate) fn set_action(kind: SignalKind, action: usize) {
    unsafe extern "C" {
        fn signal(number: c_int, action: usize) -> usize;
    }
    assert!(matches!(action, SIG_DFL | SIG_IGN));
    // SAFETY: this is C's declaration, and neither action runs any code.
    assert_ne!(unsafe { signal(kind.as_raw(), action) }, usize::MAX);
}

/// What a process prints when the next signal is to end it.
pub(crate) const LAST_WORDS: &str = "the process has lived until now";

/// Runs `test` alone in a new process, which `kind` must end once it has printed [`LAST_WORDS`].
pub(crate) fn assert_killed_by(kind: SignalKind, test: impl FnOnce() + Send + 'static) {
    const VARIABLE: &str = "MICROTICK_TEST_KILLED";
    if env::var_os(VARIABLE).is_some() {
        set_action(kind, SIG_DFL);
        return watchdog(test);
    }
    let output = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env(VARIABLE, "1")
        .output()
        .unwrap();
    assert_eq!(output.status.signal(), Some(kind.as_raw()), "{output:?}");
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(stdout.contains(LAST_WORDS), "it ended too soon: {output:?}");
}

pub(crate) fn raise_to_kill(kind: SignalKind) {
    println!("{LAST_WORDS}");
    raise(kind);
}

/// Calls `f` while this thread's loop is ending.
fn at_teardown(f: impl FnOnce() + 'static) {
    struct OnDrop(Option<Box<dyn FnOnce()>>);
    impl Drop for OnDrop {
        fn drop(&mut self) {
            self.0.take().unwrap()();
        }
    }
    let on_drop = OnDrop(Some(Box::new(f)));
    spawn(async move {
        let _on_drop = on_drop;
        pending::<()>().await;
    });
}

#[test]
fn ctrl_c_listens_from_its_call_even_before_there_is_a_loop() {
    in_child_process(|| {
        let interrupted = ctrl_c();
        raise(SignalKind::INTERRUPT);
        block_on(interrupted).unwrap();
        block_on(async {
            set_timeout(ms(1), || raise(SignalKind::INTERRUPT));
            ctrl_c().await.unwrap();
        });
    });
}

#[test]
fn each_delivery_is_a_macrotask_even_if_it_came_first() {
    in_child_process(|| {
        block_on(async {
            let (log, mut hangups) = (Log::new(), signal(SignalKind::HANGUP).unwrap());
            for _ in 0..3 {
                raise(SignalKind::HANGUP);
                set_immediate(log.pusher("queued before"));
                hangups.next().await.unwrap().unwrap();
                assert_eq!(log.take(), ["queued before"]);
            }
        });
    });
}

#[test]
fn a_burst_counts_once_and_other_kinds_not_at_all() {
    in_child_process(|| {
        block_on(async {
            let mut first = signal(SignalKind::USER_DEFINED_1).unwrap();
            let mut second = signal(SignalKind::USER_DEFINED_2).unwrap();
            (0..1000).for_each(|_| raise(SignalKind::USER_DEFINED_1));
            assert!(first.recv().now_or_never().is_none());
            first.recv().await.unwrap();
            assert!(timeout(ms(10), first.recv()).await.is_err());
            assert!(timeout(ms(10), second.recv()).await.is_err());
        });
    });
}

#[test]
fn every_loop_that_listens_hears_it() {
    in_child_process(|| {
        let listening = Arc::new(Barrier::new(3));
        let threads = [listening.clone(), listening.clone()].map(|listening| {
            thread::spawn(move || {
                block_on(async {
                    let mut terminations = signal(SignalKind::TERMINATE)?;
                    listening.wait();
                    terminations.recv().await
                })
            })
        });
        listening.wait();
        raise(SignalKind::TERMINATE);
        for thread in threads {
            thread.join().unwrap().unwrap();
        }
    });
}

#[test]
fn a_signal_that_cannot_be_handled_is_refused() {
    in_child_process(|| {
        let error = signal(SignalKind::HANGUP).unwrap_err();
        assert!(error.to_string().contains("microtick::block_on"), "{error}");
        block_on(async {
            for (number, name) in [
                (SIGKILL, "SIGKILL"),
                (SIGSEGV, "SIGSEGV"),
                (-1, "-1"),
                (0, "0"),
            ] {
                let error = signal(SignalKind::from_raw(number)).unwrap_err();
                assert_eq!(error.kind(), ErrorKind::InvalidInput);
                assert!(error.to_string().contains(name), "{error}");
            }
        });
    });
}

#[test]
fn a_signal_that_nobody_hears_is_kept_once_and_is_still_a_macrotask() {
    in_child_process(|| {
        set_action(SignalKind::INTERRUPT, SIG_DFL);
        drop(ctrl_c());
        block_on(async {
            for _ in 0..3 {
                raise(SignalKind::INTERRUPT);
                let log = Log::new();
                set_immediate(log.pusher("queued before"));
                ctrl_c().await.unwrap();
                assert_eq!(log.take(), ["queued before"]);
                assert!(timeout(ms(5), ctrl_c()).await.is_err());
            }
        });
    });
}

#[test]
fn a_repeat_of_a_kept_ctrl_c_ends_the_process() {
    assert_killed_by(SignalKind::INTERRUPT, || {
        block_on(async {
            set_timeout(ms(1), || raise(SignalKind::INTERRUPT));
            ctrl_c().await.unwrap();
            raise(SignalKind::INTERRUPT);
            raise_to_kill(SignalKind::INTERRUPT);
        });
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_repeat_of_a_kept_real_time_signal_ends_the_process() {
    let kind = SignalKind::from_raw(libc::SIGRTMIN());
    assert_killed_by(kind, move || {
        block_on(async { drop(signal(kind).unwrap()) });
        raise(kind);
        raise_to_kill(kind);
    });
}

#[test]
fn a_dropped_listener_passes_on_a_delivery_that_only_others_returned() {
    in_child_process(|| {
        block_on(async {
            let (first, second) = (ctrl_c(), ctrl_c());
            raise(SignalKind::INTERRUPT);
            first.await.unwrap();
            drop(second);
            ctrl_c().await.unwrap();
            assert!(timeout(ms(5), ctrl_c()).await.is_err());
        });
    });
}

#[test]
fn a_listener_that_is_made_before_the_last_is_dropped_gets_its_delivery() {
    in_child_process(|| {
        block_on(async {
            let old = ctrl_c();
            raise(SignalKind::INTERRUPT);
            let new = ctrl_c();
            drop(old);
            new.await.unwrap();
            assert!(timeout(ms(5), ctrl_c()).await.is_err());
        });
    });
}

#[test]
fn ctrl_c_that_is_made_anew_in_each_round_ends_a_busy_select() {
    async fn is_interrupted(mut work: impl AsyncFnMut()) -> bool {
        for round in 0..1000 {
            let interrupted = ctrl_c();
            if round == 10 {
                raise(SignalKind::INTERRUPT);
            }
            futures::select_biased! {
                result = interrupted.fuse() => return result.is_ok() && round >= 10,
                () = work().fuse() => {}
            }
        }
        false
    }
    in_child_process(|| {
        block_on(async {
            assert!(is_interrupted(async || yield_now().await).await);
            assert!(is_interrupted(async || yield_if_busy().await).await);
        });
    });
}

#[test]
fn a_signal_that_was_ignored_or_handled_or_is_harmless_is_kept_and_never_kills() {
    in_child_process(|| {
        set_action(SignalKind::HANGUP, SIG_IGN);
        let is_handled = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(SignalKind::TERMINATE.as_raw(), is_handled.clone()).unwrap();
        for kind in [
            SignalKind::HANGUP,
            SignalKind::PIPE,
            SignalKind::TERMINATE,
            SignalKind::CHILD,
            SignalKind::WINDOW_CHANGE,
        ] {
            block_on(async {
                drop(signal(kind).unwrap());
                at_teardown(move || raise(kind));
            });
            (0..3).for_each(|_| raise(kind));
            block_on(async { signal(kind)?.recv().await }).unwrap();
        }
        assert!(is_handled.load(Ordering::SeqCst));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_repeat_of_ctrl_z_stops_the_process_and_is_then_no_longer_kept() {
    in_child_process(|| {
        let kind = SignalKind::from_raw(libc::SIGTSTP);
        set_action(kind, SIG_DFL);
        block_on(async {
            drop(signal(kind).unwrap());
            raise(kind);
            let resume = "until grep -q '^State:.T' /proc/$PPID/status; do
                kill -0 $PPID || exit; sleep 0.01
            done; kill -CONT $PPID";
            let mut shell = Command::new("sh").args(["-c", resume]).spawn().unwrap();
            raise(kind);
            assert!(shell.wait().unwrap().success());
            assert!(timeout(ms(5), signal(kind).unwrap().recv()).await.is_err());
        });
    });
}

#[test]
fn the_listeners_of_a_loop_that_is_ending_do_not_count() {
    assert_killed_by(SignalKind::TERMINATE, || {
        block_on(async {
            let old = signal(SignalKind::TERMINATE).unwrap();
            at_teardown(move || {
                let _listeners = (old, signal(SignalKind::TERMINATE).unwrap());
                raise_to_kill(SignalKind::TERMINATE);
            });
        });
    });
}

#[test]
fn a_listener_that_outlives_its_loop_counts_again() {
    in_child_process(|| {
        set_action(SignalKind::INTERRUPT, SIG_DFL);
        let interrupted = ctrl_c();
        block_on(async {});
        (0..3).for_each(|_| raise(SignalKind::INTERRUPT));
        block_on(interrupted).unwrap();
    });
}

#[test]
fn a_loop_that_ends_makes_no_signal_fatal_that_a_running_loop_listens_for() {
    fn raise_as_another_loop_ends(count: usize) {
        let other = thread::spawn(move || {
            block_on(async {
                at_teardown(move || (0..count).for_each(|_| raise(SignalKind::INTERRUPT)));
            });
        });
        other.join().unwrap();
    }
    in_child_process(|| {
        set_action(SignalKind::INTERRUPT, SIG_DFL);
        block_on(async {
            let interrupted = ctrl_c();
            raise_as_another_loop_ends(3);
            interrupted.await.unwrap();
            // This loop is now between two listeners.
            raise_as_another_loop_ends(1);
            ctrl_c().await.unwrap();
        });
    });
}

#[test]
fn ctrl_c_ends_an_exit_that_waits_whoever_listens() {
    assert_killed_by(SignalKind::INTERRUPT, || {
        block_on(async {
            let (_listener, (pressed, presses)) = (ctrl_c(), mpsc::channel());
            spawn_blocking(move || {
                loop {
                    raise(SignalKind::INTERRUPT);
                    _ = pressed.send(());
                    thread::sleep(ms(2));
                }
            });
            presses.iter().take(3).for_each(drop);
            println!("{LAST_WORDS}");
            microtick::process::exit(0);
        });
    });
}
