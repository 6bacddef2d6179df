//! One loop for each loom thread, and nothing shared between models.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::sync::{Barrier, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use futures::FutureExt;
use loom::thread;
use microtick::time::{Instant, advance};
use microtick::{EventLoop, block_on, host, spawn, yield_now};

use crate::SECOND;
use crate::oneshot::{Fault, Oneshot};

#[test]
fn two_loops_wake_each_other() {
    loom::model(|| {
        let (ping, pinged) = Oneshot::new(Fault::None);
        let (pong, ponged) = Oneshot::new(Fault::None);
        let other =
            thread::spawn(|| block_on(async move { pong.send(pinged.receive().await + 1) }));
        let reply = block_on(async {
            ping.send(7);
            ponged.receive().await
        });
        assert_eq!(reply, 8);
        other.join().unwrap();
    });
}

#[test]
fn each_loop_has_its_own_clock() {
    loom::model(|| {
        let spend = |time| {
            block_on(async {
                let start = Instant::now();
                advance(time);
                yield_now().await;
                assert_eq!(start.elapsed(), time);
            });
        };
        let other = thread::spawn(move || spend(SECOND));
        spend(2 * SECOND);
        other.join().unwrap();
    });
}

#[test]
fn models_on_parallel_threads_do_not_disturb_each_other() {
    // A wake that strayed into another model would be lost here, and add a poll there.
    let model = || {
        let mut polls = 0;
        let (sender, mut receiver) = futures::channel::oneshot::channel();
        thread::spawn(|| sender.send(()));
        let counted = poll_fn(|cx| {
            polls += 1;
            receiver.poll_unpin(cx)
        });
        block_on(counted).unwrap();
        assert_eq!(polls, 2);
    };
    let start = Barrier::new(4);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                start.wait();
                (0..500).for_each(|_| loom::model::Builder::new().check(model));
            });
        }
    });
}

#[test]
fn a_waker_from_an_earlier_run_wakes_nothing() {
    static STALE: Mutex<Vec<Waker>> = Mutex::new(Vec::new());
    let model = || {
        let mut polls = 0;
        let mut pause = Box::pin(yield_now());
        block_on(poll_fn(|cx| {
            polls += 1;
            if polls == 1 {
                let mut stale = STALE.lock().unwrap();
                stale.iter().for_each(Waker::wake_by_ref);
                stale.push(cx.waker().clone());
            }
            pause.as_mut().poll(cx)
        }));
        assert_eq!(polls, 2);
    };
    loom::model(model);
    loom::model(model);
    // Here there is no model, and any call to loom would panic.
    STALE.lock().unwrap().drain(..).for_each(Waker::wake);
}

#[test]
fn a_host_can_pump_but_gets_no_helper_thread() {
    loom::model(|| {
        let refusal = EventLoop::builder().host(|| {}).build().unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Unsupported);

        let _event_loop = EventLoop::new().unwrap();
        let task = spawn(poll_fn(|_| Poll::Ready(())));
        host::pump(Duration::ZERO);
        assert!(task.is_finished());
    });
}
