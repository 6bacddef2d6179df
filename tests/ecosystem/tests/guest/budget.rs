//! Whatever of tokio's stays ready gives way to the loop's timers.

use std::cell::Cell;
use std::io::Write;
use std::rc::Rc;
use std::thread;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use microtick::time::{set_timeout, timeout};
use microtick::{set_immediate, spawn, yield_microtask};
use microtick_tests::{Log, ms};
use tokio::io::AsyncReadExt;
use tokio::sync::mpsc;

use crate::{connected, run};

/// Receives from a channel that never runs dry.
pub(crate) async fn drain_endless_backlog() {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    loop {
        sender.send(()).unwrap();
        receiver.recv().await;
    }
}

#[test]
fn timeouts_fire_round_a_backlog() {
    run(async || {
        // In the first poll of `block_on`'s future, in a task, and behind another library's waker.
        timeout(ms(5), drain_endless_backlog()).await.unwrap_err();
        let task = spawn(timeout(ms(5), drain_endless_backlog()));
        task.await.unwrap().unwrap_err();
        let mut set = FuturesUnordered::from_iter([drain_endless_backlog()]);
        timeout(ms(5), set.next()).await.unwrap_err();
        let theirs = tokio::time::timeout(ms(5), drain_endless_backlog());
        theirs.await.unwrap_err();
    });
}

#[test]
fn a_timeout_fires_round_a_flooded_socket() {
    run(async || {
        let (mut socket, mut peer) = connected();
        peer.send();
        drop(peer.near_end);
        let flood = thread::spawn(move || while peer.stream.write_all(&[0; 1 << 16]).is_ok() {});
        // A byte at a time, so that the socket never runs dry.
        let read = async { while socket.read_u8().await.is_ok() {} };
        timeout(ms(20), read).await.unwrap_err();
        drop(socket);
        flood.join().unwrap();
    });
}

#[test]
fn yielding_in_a_loop_starves_no_timer() {
    run(async || {
        let has_fired = Rc::new(Cell::new(false));
        let flag = has_fired.clone();
        set_timeout(ms(2), move || flag.set(true));
        while !has_fired.get() {
            tokio::task::yield_now().await;
        }
    });
}

#[microtick::test(tokio)]
async fn a_yield_holds_inside_a_combinator_that_wakes_itself_and_a_recording_follows() {
    let (log, recorder) = (Log::new(), microtick::inspect::Recorder::start());
    set_immediate(log.pusher("macrotask"));
    let sink = log.clone();
    let mut set = FuturesUnordered::from_iter([async {
        spawn(async move { sink.push("microtask") });
        tokio::task::yield_now().await;
    }]);
    set.next().await;
    assert_eq!(log.take(), ["microtask", "macrotask"]);

    let last = microtick::spawn_named("last", async { microtick::inspect::mark("here") });
    last.await.unwrap();
    let recording = recorder.finish();
    let marked = recording.run(recording.marks()[0].run().unwrap()).unwrap();
    assert!(marked.origin().to_string().contains("last"), "{marked:?}");
}

#[microtick::test(tokio)]
async fn a_yield_is_one_macrotask_behind_those_that_are_queued() {
    let log = Log::new();
    set_immediate(log.pusher("before"));
    let later = log.pusher("after");
    set_immediate(|| _ = set_immediate(later));
    tokio::task::yield_now().await;
    log.push("resumed");
    tokio::task::yield_now().await;
    assert_eq!(log.take(), ["before", "resumed", "after"]);
}

#[microtick::test(tokio)]
async fn each_poll_has_a_whole_budget() {
    let log = Log::new();
    set_immediate(log.pusher("macrotask"));
    for _ in 0..10 {
        for _ in 0..100 {
            tokio::task::coop::consume_budget().await;
        }
        yield_microtask().await;
    }
    log.push("ten polls");
    for _ in 0..200 {
        tokio::task::coop::consume_budget().await;
    }
    assert_eq!(log.take(), ["ten polls", "macrotask"]);
}
