//! What children cost in threads and descriptors, and that none is left a zombie.

use std::path::Path;

use futures::FutureExt;
use futures::future::try_join_all;
use microtick::net::UnixStream;
use microtick::process::ChildStdin;
use microtick::time::sleep;
use microtick::{EventLoop, block_on, spawn};
use microtick_tests::{in_child_process, ms};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::children::{cat, shell};
use crate::support::{after_a_macrotask, threads, wait_until};

/// A zombie still has its directory.
fn is_reaped(id: u32) -> bool {
    !Path::new(&format!("/proc/{id}")).exists()
}

fn descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}

/// Drops a child that runs until the result is dropped.
fn orphan() -> (u32, Option<ChildStdin>) {
    let mut child = cat();
    (child.id(), child.stdin.take())
}

#[test]
fn the_loop_reaps_with_no_thread_and_run_does_not_wait() {
    in_child_process(|| {
        let event_loop = EventLoop::new().unwrap();
        // The first wait makes the poller's descriptors. A short sleep may be due without one.
        event_loop.block_on(async {
            let (quiet, _peer) = UnixStream::pair().unwrap();
            assert!(quiet.readable().now_or_never().is_none());
        });
        let before = (threads("").len(), descriptors());
        let (ids, inputs): (Vec<_>, Vec<_>) = (0..20).map(|_| orphan()).unzip();
        event_loop.run();
        event_loop
            .block_on(try_join_all((0..20).map(|_| shell("echo").output())))
            .unwrap();
        assert_eq!(threads("").len(), before.0);
        drop(inputs);
        event_loop.block_on(async {
            while !ids.iter().copied().all(is_reaped) {
                sleep(ms(2)).await;
            }
        });
        assert_eq!((threads("").len(), descriptors()), before);
    });
}

#[test]
fn one_thread_reaps_what_outlives_its_loop_and_then_ends() {
    in_child_process(|| {
        let before = (threads("").len(), descriptors());
        for _ in 0..2 {
            let orphans = block_on(async {
                let mut orphans: Vec<_> = (0..10).map(|_| orphan()).collect();
                let mut in_task = cat();
                orphans.push((in_task.id(), in_task.stdin.take()));
                spawn(async move { in_task.wait().await });
                orphans
            });
            let mut after_loop = block_on(async { cat() });
            let last = (after_loop.id(), after_loop.stdin.take());
            drop(after_loop);
            assert_eq!(threads("").len(), before.0 + 1);
            for (id, input) in orphans.into_iter().chain([last]) {
                assert!(!is_reaped(id));
                drop(input);
                wait_until(|| is_reaped(id));
            }
            wait_until(|| (threads("").len(), descriptors()) == before);
        }
    });
}

#[test]
fn with_no_descriptor_to_be_had_a_thread_waits() {
    in_child_process(|| {
        block_on(async {
            let (mut child, limit) = (cat(), getrlimit(Resource::Nofile));
            let (input, before) = (child.stdin.take(), threads("").len());
            let current = Some(0);
            setrlimit(Resource::Nofile, Rlimit { current, ..limit }).unwrap();
            assert!(child.wait().now_or_never().is_none());
            setrlimit(Resource::Nofile, limit).unwrap();
            assert_eq!(threads("").len(), before + 1);
            drop(input);
            assert!(after_a_macrotask(child.wait()).await.unwrap().success());
        });
    });
}
