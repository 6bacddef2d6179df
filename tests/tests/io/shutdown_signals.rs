//! `host::on_shutdown_signal`. Each test has a process of its own, and signals only that.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use microtick::channel::oneshot;
use microtick::host::{CloseGuard, on_shutdown_signal};
use microtick::signal::{SignalKind, ctrl_c, signal};
use microtick::time::{sleep, timeout};
use microtick::{EventLoop, block_on, cancel_scope, spawn_blocking, spawn_keepalive, yield_now};
use microtick_tests::{in_child_process, ms};

use crate::signals::{
    LAST_WORDS, SIG_DFL, SIG_IGN, assert_killed_by, raise, raise_to_kill, set_action,
};

const TERMINATE: SignalKind = SignalKind::TERMINATE;
const INTERRUPT: SignalKind = SignalKind::INTERRUPT;
const HANGUP: SignalKind = SignalKind::HANGUP;

/// Gives a future that ends when the app is told to quit.
fn quitting() -> impl Future<Output = ()> {
    let (quit, quitting) = oneshot();
    on_shutdown_signal(move || _ = quit.send(())).unwrap();
    async { quitting.await.unwrap() }
}

fn use_default_actions() {
    for kind in [TERMINATE, INTERRUPT, HANGUP] {
        set_action(kind, SIG_DFL);
    }
}

/// The last words come from a blocking job, which a keep-alive task starts late and leaves behind.
fn assert_ends_in_order(status: SignalKind, signals: &'static [SignalKind]) {
    assert_killed_by(status, || {
        use_default_actions();
        block_on(async {
            // The end of the caller's scope must not undo it.
            let [quitting] = cancel_scope(async { [quitting()] }).await;
            yield_now().await;
            signals.iter().copied().for_each(raise);
            quitting.await;
            spawn_keepalive(async {
                sleep(ms(5)).await;
                spawn_blocking(|| {
                    thread::sleep(ms(20));
                    println!("{LAST_WORDS}");
                });
            });
        });
    });
}

#[test]
fn sigterm_ends_the_app_in_order() {
    assert_ends_in_order(TERMINATE, &[TERMINATE]);
}

#[test]
fn sigint_ends_the_app_in_order() {
    assert_ends_in_order(INTERRUPT, &[INTERRUPT]);
}

#[test]
fn sighup_ends_the_app_in_order() {
    assert_ends_in_order(HANGUP, &[HANGUP]);
}

#[test]
fn the_two_signals_of_a_log_out_count_as_one() {
    assert_ends_in_order(TERMINATE, &[TERMINATE, HANGUP]);
}

#[test]
fn the_two_signals_of_a_log_out_may_overtake_each_other() {
    assert_ends_in_order(HANGUP, &[HANGUP, TERMINATE]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_kernels_sighup_for_a_closed_terminal_is_no_second_signal() {
    use rustix::process::{ioctl_tiocsctty, setsid};
    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

    assert_killed_by(HANGUP, || {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
        let window = openpt(flags).unwrap();
        unlockpt(&window).unwrap();
        let terminal = ioctl_tiocgptpeer(&window, flags).unwrap();
        setsid().unwrap();
        ioctl_tiocsctty(&terminal).unwrap();
        block_on(async {
            on_shutdown_signal(|| {}).unwrap();
            raise(HANGUP);
            drop(window);
            // Another thread may get the signal.
            sleep(ms(50)).await;
            println!("{LAST_WORDS}");
        });
    });
}

#[test]
fn a_first_signal_spares_the_keepalive_tasks_of_a_loop_that_is_ending() {
    assert_killed_by(TERMINATE, || {
        block_on(async {
            on_shutdown_signal(|| {}).unwrap();
            spawn_keepalive(async {
                sleep(ms(5)).await;
                raise(TERMINATE);
                sleep(ms(5)).await;
                println!("{LAST_WORDS}");
            });
        });
    });
}

/// If the process outlives `last`, it aborts, which is the wrong status.
fn assert_ends_at_once(earlier: &'static [SignalKind], last: SignalKind) {
    assert_killed_by(last, move || {
        use_default_actions();
        let _event_loop = EventLoop::new().unwrap();
        on_shutdown_signal(|| {}).unwrap();
        earlier.iter().copied().for_each(raise);
        raise_to_kill(last);
        std::process::abort();
    });
}

#[test]
fn a_repeat_ends_the_process_at_once() {
    assert_ends_at_once(&[HANGUP], HANGUP);
}

#[test]
fn ctrl_c_after_another_signal_ends_the_process_at_once() {
    assert_ends_at_once(&[TERMINATE], INTERRUPT);
}

#[test]
fn a_signal_after_a_log_out_ends_the_process_at_once() {
    assert_ends_at_once(&[HANGUP, TERMINATE], TERMINATE);
}

#[test]
fn once_the_loop_has_gone_a_first_signal_ends_the_process_at_once() {
    assert_killed_by(TERMINATE, || {
        block_on(async { on_shutdown_signal(|| {}).unwrap() });
        raise_to_kill(TERMINATE);
        std::process::abort();
    });
}

#[test]
fn an_app_that_starts_after_the_signal_is_told_to_quit_too() {
    assert_killed_by(TERMINATE, || {
        block_on(async {
            on_shutdown_signal(|| {}).unwrap();
            raise(TERMINATE);
        });
        block_on(async { quitting().await });
        println!("{LAST_WORDS}");
    });
}

#[test]
fn no_close_guard_refuses_after_a_signal() {
    assert_killed_by(TERMINATE, || {
        let _event_loop = EventLoop::new().unwrap();
        on_shutdown_signal(|| {}).unwrap();
        let guard = CloseGuard::new(std::future::pending);
        assert!(!guard.may_close(|| {}));
        raise(TERMINATE);
        assert!(guard.may_close(|| {}));
        println!("{LAST_WORDS}");
    });
}

#[test]
fn a_signal_that_the_app_ignores_or_handles_is_left_to_it() {
    in_child_process(|| {
        use_default_actions();
        set_action(HANGUP, SIG_IGN);
        block_on(async {
            let mut earlier = signal(TERMINATE).unwrap();
            let quitting = quitting();
            let later = ctrl_c();
            for _ in 0..2 {
                [HANGUP, TERMINATE, INTERRUPT].into_iter().for_each(raise);
            }
            earlier.recv().await.unwrap();
            later.await.unwrap();
            assert!(timeout(ms(10), quitting).await.is_err());
        });
    });
}

/// tokio's signals go through signal-hook's registry too.
#[test]
fn a_signal_that_another_library_takes_over_is_left_to_it() {
    in_child_process(|| {
        block_on(async {
            let (quitting, has_come) = (quitting(), Arc::new(AtomicBool::new(false)));
            signal_hook::flag::register(TERMINATE.as_raw(), has_come.clone()).unwrap();
            raise(TERMINATE);
            raise(TERMINATE);
            assert!(has_come.load(Ordering::SeqCst));
            assert!(timeout(ms(10), quitting).await.is_err());
        });
    });
}

#[test]
fn a_repeat_still_gets_a_user_out_of_an_app_that_has_stopped_listening() {
    assert_killed_by(INTERRUPT, || {
        let _event_loop = EventLoop::new().unwrap();
        on_shutdown_signal(|| {}).unwrap();
        drop(ctrl_c());
        raise(INTERRUPT);
        raise_to_kill(INTERRUPT);
        std::process::abort();
    });
}
