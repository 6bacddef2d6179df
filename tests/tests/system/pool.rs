//! The pool's threads, and cancelling a job.

use std::sync::{Arc, RwLock, mpsc};
use std::thread;

use microtick::{Diagnostic, EventLoop, JoinHandle, spawn_blocking, spawn_blocking_with};
use microtick_tests::{in_child_process, ms, reporting_loop, watchdog};

use crate::support::{run, wait_until};

/// A job that has begun, and says when it has seen its flag.
fn job_until_cancelled() -> (JoinHandle<()>, mpsc::Receiver<bool>) {
    let (sender, flags) = mpsc::channel();
    let job = spawn_blocking_with(move |cancelled| {
        sender.send(cancelled.is_cancelled()).unwrap();
        wait_until(|| cancelled.is_cancelled());
        sender.send(true).unwrap();
    });
    assert_eq!(flags.recv(), Ok(false));
    (job, flags)
}

#[test]
fn abort_sets_the_flag() {
    run(async || {
        let (job, flags) = job_until_cancelled();
        job.abort();
        assert!(job.await.unwrap_err().is_cancelled());
        assert_eq!(flags.recv(), Ok(true));
    });
}

#[test]
fn dropping_the_loop_sets_the_flag_and_dropping_the_handle_does_not() {
    watchdog(|| {
        let event_loop = EventLoop::new().unwrap();
        let (job, flags) = job_until_cancelled();
        drop(job);
        event_loop.block_on(microtick::time::sleep(ms(20)));
        assert!(flags.try_recv().is_err());
        drop(event_loop);
        assert_eq!(flags.recv(), Ok(true));
    });
}

#[test]
fn a_job_that_ended_was_not_cancelled() {
    run(async || {
        let flag = spawn_blocking_with(Clone::clone).await.unwrap();
        assert!(!flag.is_cancelled());
    });
}

#[test]
fn the_panic_of_an_aborted_job_is_reported_once() {
    watchdog(|| {
        let (event_loop, reports) = reporting_loop(EventLoop::builder());
        let (begun, wait) = mpsc::channel();
        let job = spawn_blocking_with(move |cancelled| {
            begun.send(()).unwrap();
            wait_until(|| cancelled.is_cancelled());
            panic!("too late");
        });
        wait.recv().unwrap();
        job.abort();
        event_loop.run();
        drop((job, event_loop));
        let reports = reports.take();
        assert!(
            matches!(&reports[..], [Diagnostic::Panic { message, .. }] if message == "too late")
        );
    });
}

#[test]
fn a_jobs_end_takes_no_room_from_posts() {
    watchdog(|| {
        let event_loop = EventLoop::builder().post_limit(1).build().unwrap();
        event_loop.block_on(spawn_blocking(|| ())).unwrap();
        assert!(microtick::Handle::current().post(|| ()).is_ok());
    });
}

#[test]
fn threads_are_bounded_and_an_aborted_job_that_waits_for_one_never_runs() {
    in_child_process(|| {
        let (event_loop, gate) = (EventLoop::new().unwrap(), Arc::new(RwLock::new(())));
        let (closed, (sender, threads)) = (gate.write().unwrap(), mpsc::channel());
        for _ in 0..600 {
            let (gate, sender) = (gate.clone(), sender.clone());
            spawn_blocking(move || {
                sender.send(thread::current().id()).unwrap();
                drop(gate.read());
            });
        }
        let aborted = spawn_blocking(move || sender.send(thread::current().id()));
        aborted.abort();
        event_loop.block_on(aborted).unwrap_err();
        drop(closed);
        event_loop.run();
        let threads: Vec<_> = threads.iter().collect();
        assert_eq!(threads.len(), 600);
        assert!(std::collections::HashSet::<_>::from_iter(threads).len() <= 512);
    });
}

#[cfg(unix)]
#[test]
fn saves_that_wait_for_a_thread_hold_no_descriptor() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    in_child_process(|| {
        let limit = getrlimit(Resource::Nofile);
        let current = Some(32);
        setrlimit(Resource::Nofile, Rlimit { current, ..limit }).unwrap();
        let (event_loop, directory) = (EventLoop::new().unwrap(), tempfile::tempdir().unwrap());
        // Each of these holds a thread until its sender is dropped.
        let mut holds = Vec::from_iter((0..512).map(|_| {
            let (sender, receiver) = mpsc::channel::<()>();
            spawn_blocking(move || receiver.recv());
            sender
        }));
        let save = |name: u8| microtick::fs::replace(directory.path().join(name.to_string()), "");
        let saves = Vec::from_iter((0..64).map(|name| microtick::spawn(save(name))));
        // This frees one thread, once all the saves have started.
        let one = holds.pop();
        microtick::queue_microtask(move || drop(one));
        for saved in event_loop.block_on(futures::future::join_all(saves)) {
            saved.unwrap().unwrap();
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_thread_is_not_woken() {
    use microtick_tests::ThreadWatch;

    in_child_process(|| {
        let worker = microtick::block_on(async { spawn_blocking(ThreadWatch::current).await });
        worker.unwrap().until_asleep_for(1200);
        // The wait would also have ended with the thread.
        assert_eq!(crate::support::threads("microtick-pool").len(), 1);
    });
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[test]
fn with_no_thread_to_be_had_each_call_gives_an_error() {
    use crate::support::{printed, scenario};

    watchdog(|| {
        let mut command = scenario("no-thread");
        command.env("RUST_MIN_STACK", (1u64 << 60).to_string());
        let (errors, _) = printed(command.output().unwrap());
        let clear = errors.matches("no thread could be started for blocking work");
        assert_eq!(clear.count(), 4, "{errors}");
    });
}

#[cfg(target_os = "linux")]
#[test]
#[allow(unsafe_code)]
fn the_child_of_a_fork_has_a_pool_of_its_own_and_waits_for_no_job_of_its_parents() {
    use rustix::process::{Pid, WaitOptions, waitpid};

    in_child_process(|| {
        let builder = EventLoop::builder().grace_period(ms(1_000_000));
        let (release, released) = mpsc::channel::<()>();
        builder.build().unwrap().block_on(async {
            spawn_blocking(move || released.recv());
            spawn_blocking(|| ()).await.unwrap();
        });
        // SAFETY: the other threads are asleep, and hold no lock that the child takes.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let code = microtick::block_on(async { spawn_blocking(|| 7).await.unwrap() });
            std::process::exit(code);
        }
        let (_, status) = waitpid(Pid::from_raw(child), WaitOptions::empty())
            .unwrap()
            .unwrap();
        assert_eq!(status.exit_status(), Some(7));
        drop(release);
    });
}
