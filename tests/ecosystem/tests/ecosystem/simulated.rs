//! hyper, rustls and a WebSocket on the simulated network, with every default deviation.

use async_tungstenite::tungstenite::Message;
use async_tungstenite::{accept_async, client_async};
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, StreamExt};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper::{Request, Response, client, server};
use microtick::hyper::{Executor, Io, Timer};
use microtick::net::{TcpListener, TcpStream};
use microtick::{Explorer, sim, spawn};

use crate::http::echo;
use crate::tls::handshake;

/// Makes every run with one deviation, and then random ones with several.
#[track_caller]
fn search(test: impl AsyncFn()) {
    let report = Explorer::new().simulate().exhaustive(1).check(|| test());
    let report = report.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(report.is_complete(), "{report}");
    assert!(report.runs() > 10, "too little was varied: {report}");
    Explorer::new().simulate().runs(30).run(|| test());
}

/// Connects to another machine, which hands its end to `serve`.
async fn connect_to(serve: impl AsyncFn(TcpStream) + Copy + 'static) -> TcpStream {
    sim::machine("server", move || async move {
        let listener = TcpListener::bind("0.0.0.0:80").await.unwrap();
        serve(listener.accept().await.unwrap().0).await;
    });
    TcpStream::connect("server:80").await.unwrap()
}

fn post(body: &'static str) -> Request<Full<Bytes>> {
    let request = Request::post("http://server/");
    request.body(Full::from(body)).unwrap()
}

async fn body(response: hyper::Result<Response<Incoming>>) -> Bytes {
    response.unwrap().collect().await.unwrap().to_bytes()
}

#[test]
fn http1_keeps_its_connection() {
    search(async || {
        let stream = connect_to(async |stream| {
            let mut http = server::conn::http1::Builder::new();
            let http = http.timer(Timer);
            let served = http.serve_connection(Io::new(stream), service_fn(echo));
            served.await.unwrap();
        });
        let handshake = client::conn::http1::handshake(Io::new(stream.await));
        let (mut sender, connection) = handshake.await.unwrap();
        let connection = spawn(connection);
        for sent in ["first", "second"] {
            sender.ready().await.unwrap();
            assert_eq!(body(sender.send_request(post(sent)).await).await, sent);
        }
        drop(sender);
        connection.await.unwrap().unwrap();
    });
}

#[test]
fn http2_multiplexes_requests() {
    search(async || {
        let stream = connect_to(async |stream| {
            let http = server::conn::http2::Builder::new(Executor);
            let served = http.serve_connection(Io::new(stream), service_fn(echo));
            served.await.unwrap();
        });
        let handshake = client::conn::http2::handshake(Executor, Io::new(stream.await));
        let (mut sender, connection) = handshake.await.unwrap();
        spawn(connection);
        let pending = ["first", "second"].map(|sent| (sent, sender.send_request(post(sent))));
        for (sent, response) in pending {
            assert_eq!(body(response.await).await, sent);
        }
    });
}

/// Each run has new keys, so its records differ from the last run's in bytes and in length.
#[test]
fn tls_carries_data_both_ways_and_closes_cleanly() {
    search(async || {
        let (mut client, mut server) = handshake("localhost").await.unwrap();
        spawn(async move {
            let mut received = Vec::new();
            server.read_to_end(&mut received).await.unwrap();
            server.write_all(&received).await.unwrap();
            server.close().await.unwrap();
        });
        client.write_all(b"secret").await.unwrap();
        client.close().await.unwrap();
        let mut received = Vec::new();
        client.read_to_end(&mut received).await.unwrap();
        assert_eq!(received, b"secret");
    });
}

async fn echo_messages(stream: impl AsyncRead + AsyncWrite + Unpin) {
    let mut socket = accept_async(stream).await.unwrap();
    while let Some(message) = socket.next().await {
        let message = message.unwrap();
        if message.is_text() {
            socket.send(message).await.unwrap();
        }
    }
}

#[test]
fn a_websocket_echoes_pings_and_closes() {
    search(async || {
        let stream = connect_to(echo_messages).await;
        let (mut socket, _) = client_async("ws://server/", stream).await.unwrap();
        for (sent, expected) in [
            (Message::text("hello"), Message::text("hello")),
            (Message::Ping("p".into()), Message::Pong("p".into())),
            (Message::Close(None), Message::Close(None)),
        ] {
            socket.send(sent).await.unwrap();
            assert_eq!(socket.next().await.unwrap().unwrap(), expected);
        }
    });
}
