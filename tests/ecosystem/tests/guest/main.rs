//! tokio as the loop's guest. Its large crates are tested by `.ci/tokio`.

#![cfg(not(loom))]

mod budget;
mod clock;
mod ending;
mod hosted;
mod misuse;
mod order;
mod recording;
mod sleeping;
mod streams;
mod system;
#[allow(dead_code, reason = "the tests of hosting use the rest")]
#[path = "../../../tests/host/toolkit.rs"]
mod toolkit;

use microtick::{Builder, EventLoop, OnPanic, queue_microtask, spawn, yield_now};
use microtick_tests::{Log, watchdog};
use tokio::net::TcpStream;
use toolkit::Peer;

fn builder() -> Builder {
    EventLoop::builder().tokio().on_panic(OnPanic::Propagate)
}

/// Runs a test under a watchdog, on the real clock.
#[track_caller]
fn run(test: impl AsyncFnOnce() + Send + 'static) {
    watchdog(|| builder().build().unwrap().block_on(test()));
}

/// A socket of tokio's.
fn connected() -> (TcpStream, Peer) {
    let (near_end, peer) = Peer::connect();
    (TcpStream::from_std(near_end).unwrap(), peer)
}

/// Spawns a task that logs the end of `event`, and then has a microtask log too.
fn log_turn(log: &Log<String>, name: impl ToString, event: impl Future + 'static) {
    let (log, name) = (log.clone(), name.to_string());
    spawn(async move {
        event.await;
        queue_microtask(log.pusher(format!("{name}'s microtask")));
        log.push(name);
    });
}

/// Checks that each of `count` events had a checkpoint to itself. Their order is tokio's.
#[track_caller]
fn assert_a_turn_each(log: &[String], count: usize) {
    let mut names: Vec<usize> = log.iter().filter_map(|entry| entry.parse().ok()).collect();
    let turns = names.iter();
    let expected = turns.flat_map(|name| [name.to_string(), format!("{name}'s microtask")]);
    assert_eq!(log, Vec::from_iter(expected));
    names.sort_unstable();
    assert_eq!(names, Vec::from_iter(0..count));
}

async fn turns_until(is_done: impl Fn() -> bool) {
    while !is_done() {
        yield_now().await;
    }
}
