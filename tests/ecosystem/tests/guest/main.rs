//! tokio as the loop's guest. Its large crates are tested by `.ci/tokio`.

#![cfg(not(loom))]

mod assumptions;
mod budget;
mod clock;
mod differential;
mod ending;
mod hosted;
mod misuse;
mod order;
mod porting;
mod recording;
mod sleeping;
mod streams;
mod system;
mod timers;
#[allow(dead_code, reason = "the tests of hosting use the rest")]
#[path = "../../../tests/host/toolkit.rs"]
mod toolkit;
#[cfg(unix)]
mod watching;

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

/// As [`run`], on the virtual clock.
#[track_caller]
fn run_paused(test: impl AsyncFnOnce() + Send + 'static) {
    watchdog(|| builder().virtual_time().build().unwrap().block_on(test()));
}

/// What other crates' `yield_now` does.
async fn wake_self() {
    let mut has_woken = false;
    std::future::poll_fn(|cx| {
        if std::mem::replace(&mut has_woken, true) {
            return std::task::Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        std::task::Poll::Pending
    })
    .await;
}

/// A producer and its consumer, which never end.
fn traders() -> (impl Future<Output = ()>, impl Future<Output = ()>) {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    (
        async move { while sender.send(()).await.is_ok() {} },
        async move { while receiver.recv().await.is_some() {} },
    )
}

/// Two tasks of tokio's, each of which only a look can wake, pass a byte to and fro.
#[cfg(unix)]
fn spawn_rally(trips: u8) -> tokio::task::JoinHandle<()> {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let (mut near, mut far) = tokio::net::UnixStream::pair().unwrap();
    tokio::spawn(async move {
        while let Ok(byte) = far.read_u8().await {
            far.write_u8(byte).await.unwrap();
        }
    });
    tokio::spawn(async move {
        for byte in 0..trips {
            near.write_u8(byte).await.unwrap();
            assert_eq!(near.read_u8().await.unwrap(), byte);
        }
    })
}
