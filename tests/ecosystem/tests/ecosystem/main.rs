//! Other people's crates, unchanged, on microtick. Every socket is on loopback.

#![cfg(not(loom))]

mod futures_crate;
mod http;
mod simulated;
mod smol_crates;
mod tls;
mod tokio_sync;
mod websocket;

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
        microtick_tests::with_threads(expected, || builder.build().unwrap().block_on(test()));
    });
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
