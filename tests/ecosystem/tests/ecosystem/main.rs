//! Other people's crates, unchanged, on microtick. Every socket is on loopback.

#![cfg(not(loom))]

mod futures_crate;
mod http;
mod smol_crates;
mod tls;
mod tokio_crates;
mod websocket;

use std::collections::BTreeSet;
use std::fs;

use microtick::net::{TcpListener, TcpStream};

/// Runs a test of a crate that brings no thread.
#[track_caller]
fn run(test: impl AsyncFnOnce() + Send + 'static) {
    run_with_threads(&[], test);
}

/// Runs a test alone in a process, and checks which named threads it leaves behind.
#[track_caller]
fn run_with_threads(expected: &'static [&str], test: impl AsyncFnOnce() + Send + 'static) {
    microtick_tests::in_child_process(move || {
        let builder = microtick::EventLoop::builder().on_panic(microtick::OnPanic::Propagate);
        let before = cfg!(target_os = "linux").then(thread_names);
        builder.build().unwrap().block_on(test());
        if let Some(before) = before {
            assert_eq!(Vec::from_iter(&thread_names() - &before), expected);
        }
    });
}

/// Without their numbers. A thread with no name of its own has its parent's.
fn thread_names() -> BTreeSet<String> {
    let threads = fs::read_dir("/proc/self/task").unwrap();
    let names = threads.flat_map(|thread| fs::read_to_string(thread?.path().join("comm")));
    let is_numbering = |c: char| !c.is_alphabetic();
    names
        .map(|name| name.trim_end_matches(is_numbering).to_owned())
        .collect()
}

/// The client's and the server's end of one connection.
async fn connected() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await;
    let (client, server) = (client.unwrap(), listener.accept().await.unwrap().0);
    client.set_nodelay(true).unwrap();
    server.set_nodelay(true).unwrap();
    (client, server)
}

/// More than any buffer on the way holds, with a period that none of them shares.
fn payload() -> Vec<u8> {
    (0..=250).cycle().take(4 << 20).collect()
}
