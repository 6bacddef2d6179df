//! Signals. Each test has a process of its own, and signals only that.

use std::io::ErrorKind;
use std::sync::{Arc, Barrier};
use std::thread;

use futures::{FutureExt, StreamExt};
use microtick::signal::{SignalKind, ctrl_c, signal};
use microtick::time::{set_timeout, timeout};
use microtick::{block_on, set_immediate};
use microtick_tests::{Log, in_child_process, ms};
use signal_hook::consts::{SIGKILL, SIGSEGV};

/// Returns once the handler has run.
fn raise(kind: SignalKind) {
    signal_hook::low_level::raise(kind.as_raw()).unwrap();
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
