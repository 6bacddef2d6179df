//! When the host's `wake` is called, and when it is not.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::sync::mpsc;
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use futures::channel::oneshot;
use microtick::host::{Pumped, dispatch, pump};
use microtick::time::{Instant, set_timeout, sleep};
use microtick::{Handle, Priority, set_immediate, spawn, spawn_blocking};
use microtick_tests::{Log, OnDrop, ms};

use crate::toolkit::{AMPLE, HOUR, hosted, spawn_reader};

type Work = Box<dyn FnOnce()>;

/// Every way to make work on the loop's own thread.
const WAYS: [fn(Work); 9] = [
    |work| _ = spawn(async { work() }),
    |work| microtick::queue_microtask(work),
    |work| microtick::next_tick(work),
    |work| _ = set_immediate(work),
    |work| _ = microtick::post_task(Priority::Background, work),
    |work| _ = set_timeout(Duration::ZERO, work),
    |work| _ = set_timeout(ms(5), work),
    |work| _ = microtick::request_animation_frame(|_| work()),
    |work| _ = microtick::request_idle_callback(|_| work()),
];

fn each_way_gets_its_pump(call: fn(&dyn Fn())) {
    hosted(move |toolkit| {
        set_timeout(HOUR, || {});
        // Twice, so that each also follows an idle period and a frame.
        for way in WAYS.into_iter().chain(WAYS) {
            let is_done = Rc::new(Cell::new(false));
            call(&|| {
                let is_done = is_done.clone();
                way(Box::new(move || is_done.set(true)));
            });
            toolkit.run_until(|| is_done.get());
        }
    });
}

#[test]
fn new_work_wakes_a_sleeping_host() {
    each_way_gets_its_pump(|make| make());
}

#[test]
fn work_that_a_handler_leaves_wakes_the_host() {
    each_way_gets_its_pump(|make| dispatch(make));
}

#[test]
fn an_abort_outside_a_pump_wakes_the_host() {
    hosted(|toolkit| {
        let log = Log::new();
        let guard = OnDrop::new(log.pusher("dropped"));
        let task = spawn(async move {
            let _guard = guard;
            pending::<()>().await;
        });
        toolkit.answer();
        task.abort();
        toolkit.answer();
        assert_eq!(log.take(), ["dropped"]);
    });
}

#[test]
fn the_hosts_wake_is_never_called_inside_waker_wake() {
    hosted(|toolkit| {
        let wakers = Log::<Waker>::new();
        let sink = wakers.clone();
        spawn(poll_fn(move |cx| {
            sink.push(cx.waker().clone());
            Poll::<()>::Pending
        }));
        toolkit.answer();
        let here: fn(Waker) = Waker::wake;
        let elsewhere = |waker: Waker| thread::spawn(|| waker.wake()).join().unwrap();
        for wake in [here, elsewhere] {
            wake(wakers.take().pop().unwrap());
            assert_eq!(toolkit.sleep().name(), Some("microtick-host"));
            pump(AMPLE);
        }
        assert_eq!(wakers.take().len(), 1);
    });
}

#[test]
fn a_timer_wakes_the_host_once_and_not_early() {
    hosted(|toolkit| {
        let (log, start) = (Log::new(), Instant::now());
        dispatch(|| set_timeout(ms(30), log.pusher("timer")));
        toolkit.sleep();
        assert!(start.elapsed() >= ms(30));
        pump(AMPLE);
        assert_eq!(log.take(), ["timer"]);
        toolkit.assert_not_woken();
    });
}

#[test]
fn a_timer_that_a_handler_cancels_does_not_wake_the_host() {
    hosted(|toolkit| {
        dispatch(|| set_timeout(ms(20), || {}).cancel());
        toolkit.assert_not_woken();
    });
}

#[test]
fn a_post_and_the_end_of_a_job_wake_the_host() {
    hosted(|toolkit| {
        let (release, released) = mpsc::channel();
        let job = dispatch(|| spawn_blocking(move || released.recv().unwrap()));
        toolkit.assert_not_woken();
        let handle = Handle::current();
        thread::spawn(move || assert!(handle.post(move || release.send(()).unwrap()).is_ok()));
        toolkit.finish(&job);
    });
}

#[test]
fn a_readable_socket_wakes_the_host_once_however_late_the_pump() {
    hosted(|toolkit| {
        let (reader, mut peer) = dispatch(spawn_reader);
        peer.send();
        toolkit.sleep();
        toolkit.assert_not_woken();
        // A handler is no answer to a wake.
        dispatch(|| {});
        toolkit.assert_not_woken();
        pump(AMPLE);
        assert!(reader.is_finished());
    });
}

#[test]
fn work_of_every_kind_shares_one_wake() {
    hosted(|toolkit| {
        let log = Log::new();
        for _ in 0..100 {
            WAYS[..6]
                .iter()
                .for_each(|way| way(Box::new(log.pusher(()))));
            assert!(Handle::current().post(|| {}).is_ok());
        }
        toolkit.sleep();
        toolkit.assert_not_woken();
        pump(AMPLE);
        assert_eq!(log.take().len(), 600);
        toolkit.assert_not_woken();
    });
}

#[test]
fn a_pump_that_leaves_work_wakes_the_host_again() {
    hosted(|toolkit| {
        dispatch(|| [(); 3].map(|()| set_immediate(|| {})));
        for expected in [Pumped::More, Pumped::More, Pumped::Idle] {
            toolkit.sleep();
            assert_eq!(pump(Duration::ZERO), expected);
        }
        toolkit.assert_not_woken();
    });
}

#[test]
fn an_idle_loop_never_wakes_the_host() {
    hosted(|toolkit| {
        let (_reader, _peer) = dispatch(spawn_reader);
        dispatch(|| [HOUR, Duration::MAX].map(|delay| spawn(sleep(delay))));
        dispatch(|| {});
        toolkit.assert_not_woken();
    });
}

#[test]
fn no_wake_from_a_thread_is_lost_round_pumps_and_handlers() {
    hosted(|toolkit| {
        let (ask, asked) = mpsc::channel::<oneshot::Sender<()>>();
        thread::spawn(|| asked.into_iter().try_for_each(|reply| reply.send(())));
        let task = spawn(async move {
            for _ in 0..300 {
                let (reply, replied) = oneshot::channel();
                ask.send(reply).unwrap();
                replied.await.unwrap();
            }
        });
        toolkit.run_until(|| {
            dispatch(|| {});
            task.is_finished()
        });
    });
}
