//! tokio's large crates, unchanged, with tokio as the loop's guest. Every socket is on loopback.

mod databases;
mod doubler;
mod grpc;
mod servers;
mod tls;
mod web;

// Depending on their crate would build much of `futures` for the sake of two functions.
#[allow(dead_code)]
#[path = "../../../src/isolation.rs"]
mod isolation;
#[allow(dead_code)]
#[path = "../../../src/threads.rs"]
mod threads;

use std::net::SocketAddr;
use std::time::Duration;

use microtick::{EventLoop, OnPanic};
use tokio::net::TcpListener;

/// tokio's pool for blocking jobs, which also looks names up.
const POOL: &str = "tokio-rt-worker";

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Runs a test alone in a process, and checks which threads exist at its end.
#[track_caller]
fn run(expected: &'static [&str], test: impl AsyncFnOnce() + Send + 'static) {
    isolation::in_child_process(move || {
        let _event_loop = threads::with_threads(expected, || {
            let builder = EventLoop::builder().tokio().on_panic(OnPanic::Propagate);
            let event_loop = builder.build().unwrap();
            event_loop.block_on(test());
            event_loop
        });
    });
}

async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// More than any buffer on the way holds, with a period that none of them shares.
fn payload() -> Vec<u8> {
    (0..=250).cycle().take(1 << 20).collect()
}
