//! A host that is nothing but `poll(2)` on the loop's descriptor.

use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::thread;
use std::time::Duration;

use futures::channel::oneshot;
use microtick::host::{self, Pumped, dispatch, pump};
use microtick::time::{self, Instant, set_timeout, sleep};
use microtick::{
    EventLoop, Handle, next_frame, next_tick, queue_microtask, request_idle_callback,
    set_immediate, spawn, spawn_blocking,
};
use microtick_tests::{Log, in_child_process, ms, watchdog, with_threads};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::toolkit::{AMPLE, HOUR, flood, spawn_reader};

struct Host(OwnedFd);

impl Host {
    fn is_readable_within(&self, limit: Duration) -> bool {
        let limit = Timespec::try_from(limit).unwrap();
        poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&limit)).unwrap() > 0
    }

    fn is_readable(&self) -> bool {
        self.is_readable_within(ms(0))
    }

    /// Pumps only when it is told to, so a lost event hangs. Says how often that was.
    fn run_until(&self, is_done: impl Fn() -> bool) -> usize {
        let mut pumps = 0;
        while !is_done() {
            assert!(self.is_readable_within(HOUR));
            pump(AMPLE);
            pumps += 1;
        }
        pumps
    }
}

fn hosted(test: impl FnOnce(Host) + Send + 'static) {
    watchdog(|| {
        let _event_loop = EventLoop::new().unwrap();
        test(Host(host::descriptor().unwrap()));
    });
}

#[test]
fn work_made_outside_a_pump_keeps_the_descriptor_readable_until_the_next_pump() {
    hosted(|host| {
        type Work = Box<dyn FnOnce()>;
        let ways: [fn(Work); 6] = [
            |f| drop(spawn(async { f() })),
            |f| queue_microtask(f),
            |f| next_tick(f),
            |f| _ = set_immediate(f),
            |f| _ = request_idle_callback(|_| f()),
            |f| Handle::current().post(|| {}).map(|()| f()).unwrap(),
        ];
        for (number, make_work) in ways.into_iter().enumerate() {
            let log = Log::new();
            assert!(!host.is_readable(), "before {number}");
            make_work(Box::new(log.pusher(number)));
            assert!(host.is_readable() && host.is_readable(), "{number}");
            assert_eq!((pump(AMPLE), log.take()), (Pumped::Idle, vec![number]));
        }
        assert!(!host.is_readable());
    });
}

#[test]
fn work_that_a_dispatch_has_run_leaves_the_descriptor_quiet() {
    hosted(|host| {
        spawn(async {});
        dispatch(|| {});
        assert!(!host.is_readable());
        dispatch(|| set_immediate(|| {}));
        assert!(host.is_readable());
    });
}

#[test]
fn a_timer_makes_the_descriptor_readable_when_due_and_not_before() {
    hosted(|host| {
        set_timeout(HOUR, || {});
        assert!(!host.is_readable());
        for delay in [ms(0), Duration::from_micros(50), ms(20)] {
            let (log, deadline) = (Log::new(), Instant::now() + delay);
            set_timeout(delay, log.pusher(()));
            assert!(host.is_readable_within(HOUR) && Instant::now() >= deadline);
            pump(AMPLE);
            assert_eq!((log.take().len(), host.is_readable()), (1, false));
        }
    });
}

#[test]
fn a_cancelled_timer_leaves_the_descriptor_quiet() {
    hosted(|host| {
        set_timeout(ms(5), || {}).cancel();
        assert!(!host.is_readable_within(ms(30)));
        dispatch(|| set_timeout(ms(5), || {}).cancel());
        assert!(!host.is_readable_within(ms(30)));
    });
}

#[test]
fn a_socket_with_data_makes_the_descriptor_readable() {
    hosted(|host| {
        let (reader, mut peer) = dispatch(spawn_reader);
        pump(AMPLE);
        assert!(!host.is_readable_within(ms(20)));
        peer.send();
        assert_eq!(host.run_until(|| reader.is_finished()), 1);
        assert!(!host.is_readable());
    });
}

#[test]
fn a_look_outside_a_pump_loses_no_event() {
    hosted(|host| {
        let (reader, mut peer) = dispatch(spawn_reader);
        set_timeout(ms(0), || {});
        set_immediate(|| {});
        peer.send();
        set_timeout(ms(0), || {});
        set_immediate(|| {});
        host.run_until(|| reader.is_finished());
    });
}

#[test]
fn another_threads_wake_post_and_job_make_the_descriptor_readable() {
    hosted(|host| {
        for _ in 0..20 {
            let (sender, receiver) = oneshot::channel::<()>();
            let woken = dispatch(|| spawn(receiver));
            assert!(!host.is_readable());
            thread::spawn(|| drop(sender)).join().unwrap();
            assert_eq!(host.run_until(|| woken.is_finished()), 1);

            let handle = Handle::current();
            thread::spawn(move || handle.post(|| {}).unwrap())
                .join()
                .unwrap();
            assert!(host.is_readable());
            pump(AMPLE);
        }
        let job = spawn_blocking(|| thread::sleep(ms(5)));
        host.run_until(|| job.is_finished());
    });
}

#[test]
fn a_frame_makes_the_descriptor_readable() {
    hosted(|host| {
        let frames = spawn(async { (next_frame().await, next_frame().await) });
        host.run_until(|| frames.is_finished());
        assert!(!host.is_readable_within(ms(40)));
    });
}

#[test]
fn the_descriptor_stays_readable_after_a_pump_that_leaves_work() {
    hosted(|host| {
        flood();
        for _ in 0..3 {
            assert!(host.is_readable());
            assert_eq!(pump(ms(0)), Pumped::More);
        }
    });
}

#[test]
fn the_descriptor_works_behind_a_dialog_and_after_block_on() {
    hosted(|host| {
        let later = spawn(sleep(ms(30)));
        microtick::block_on(sleep(ms(1)));
        host.run_until(|| later.is_finished());

        let nested = Host(host.0.try_clone().unwrap());
        let dialog = spawn(host::modal(move || {
            let task = spawn(sleep(ms(2)));
            nested.run_until(|| task.is_finished());
        }));
        host.run_until(|| dialog.is_finished());
    });
}

#[test]
fn on_a_virtual_clock_only_an_advance_makes_a_timer_due() {
    watchdog(|| {
        let _event_loop = EventLoop::builder().virtual_time().build().unwrap();
        let host = Host(host::descriptor().unwrap());
        set_timeout(ms(2), || {});
        time::advance(ms(1));
        assert!(!host.is_readable_within(ms(20)));
        time::advance(ms(1));
        assert!(host.is_readable());
    });
}

#[test]
fn the_descriptor_needs_no_thread_and_is_quiet_once_the_loop_has_gone() {
    in_child_process(|| {
        let event_loop = EventLoop::new().unwrap();
        let host = with_threads(&[], || {
            let (host, task) = (Host(host::descriptor().unwrap()), spawn(sleep(ms(1))));
            host.run_until(|| task.is_finished());
            host
        });
        let (_reader, mut peer) = dispatch(spawn_reader);
        peer.send();
        set_timeout(ms(1), || {});
        spawn(async {});
        drop(event_loop);
        assert!(!host.is_readable_within(ms(20)));
    });
}

#[test]
fn a_second_host_and_a_running_loop_are_refused() {
    hosted(|_| {
        let error = host::descriptor().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AlreadyExists);
    });
    watchdog(|| {
        let _event_loop = EventLoop::builder().host(|| {}).build().unwrap();
        let error = host::descriptor().unwrap_err();
        assert!(error.to_string().contains("has a host already"), "{error}");
        let error = dispatch(host::descriptor).unwrap_err();
        assert!(error.to_string().contains("outside any task"), "{error}");
    });
}
