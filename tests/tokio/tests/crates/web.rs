//! axum and reqwest.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::{future, thread};

use axum::body::Bytes;
use axum::extract::WebSocketUpgrade;
use axum::routing::{any, get, post};
use axum::serve::Listener;
use axum::{Router, serve};
use futures_util::{SinkExt, StreamExt};
use microtick::{EventLoop, host, spawn};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_tungstenite::tungstenite::Message;

use crate::{POOL, isolation, listen, ms, payload, run, threads, tls};

fn app() -> Router {
    let echo_messages = async |upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async |mut socket| {
            while let Some(Ok(message)) = socket.recv().await {
                _ = socket.send(message).await;
            }
        })
    };
    Router::new()
        .route("/echo", post(async |body: Bytes| body))
        .route(
            "/thread",
            get(async || format!("{:?}", thread::current().id())),
        )
        .route("/slow", get(async || microtick::time::sleep(ms(1)).await))
        .route("/never", get(future::pending::<()>))
        .route("/socket", any(echo_messages))
}

fn client() -> (TlsAcceptor, reqwest::Client) {
    let (acceptor, config) = tls::configure();
    let builder = reqwest::Client::builder().no_proxy();
    let client = builder.tls_backend_preconfigured(config).build();
    (acceptor, client.unwrap())
}

async fn text(client: &reqwest::Client, url: String) -> String {
    client.get(url).send().await.unwrap().text().await.unwrap()
}

async fn assert_echoes(client: &reqwest::Client, url: String) {
    let response = client.post(url).body(payload()).send().await.unwrap();
    assert!(response.bytes().await.unwrap() == payload());
}

#[test]
fn reqwest_calls_axum_whose_handlers_run_on_the_loops_thread() {
    run(&[], async || {
        let ((listener, address), (_, client)) = (listen().await, client());
        spawn(serve(listener, app()));
        assert_echoes(&client, format!("http://{address}/echo")).await;
        let handler = text(&client, format!("http://{address}/thread")).await;
        assert_eq!(handler, format!("{:?}", thread::current().id()));

        assert_eq!(text(&client, format!("http://{address}/slow")).await, "");

        let never = || client.get(format!("http://{address}/never"));
        let ours = microtick::time::timeout(ms(20), never().send());
        ours.await.unwrap_err();
        let theirs = never().timeout(ms(20)).send();
        assert!(theirs.await.unwrap_err().is_timeout());
    });
}

#[test]
fn axum_serves_a_websocket() {
    run(&[], async || {
        let (listener, address) = listen().await;
        spawn(serve(listener, app()));
        let connecting = tokio_tungstenite::connect_async(format!("ws://{address}/socket"));
        let (mut socket, _) = connecting.await.unwrap();
        for message in [Message::text("hello"), Message::binary(payload())] {
            socket.send(message.clone()).await.unwrap();
            assert!(socket.next().await.unwrap().unwrap() == message);
        }
        socket.close(None).await.unwrap();
        assert!(socket.next().await.unwrap().unwrap().is_close());
    });
}

#[test]
fn axum_shuts_down_gracefully() {
    run(&[], async || {
        let ((listener, address), (_, client)) = (listen().await, client());
        let (stop, answer) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
        let (stopping, answering) = (stop.clone(), answer.clone());
        let handler = async move || {
            stopping.notify_one();
            answering.notified().await;
            "finished"
        };
        let serving = serve(listener, Router::new().route("/", get(handler)));
        let server = spawn(serving.with_graceful_shutdown(async move { stop.notified().await }));
        let request = spawn(async move { text(&client, format!("http://{address}/")).await });

        // It stops listening, but stays for the request that it has.
        while TcpStream::connect(address).await.is_ok() {
            microtick::time::sleep(ms(5)).await;
        }
        assert!(!server.is_finished());
        answer.notify_one();
        assert_eq!(request.await.unwrap(), "finished");
        server.await.unwrap().unwrap();
    });
}

struct TlsListener(TcpListener, TlsAcceptor);

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, address) = self.0.accept().await.unwrap();
            if let Ok(session) = self.1.accept(stream).await {
                return (session, address);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

#[test]
fn reqwest_speaks_tls_and_looks_the_name_up_in_tokios_pool() {
    run(&[POOL], async || {
        let ((listener, address), (acceptor, client)) = (listen().await, client());
        spawn(serve(TlsListener(listener, acceptor), app()));
        let port = address.port();
        assert_echoes(&client, format!("https://localhost:{port}/echo")).await;
        let wrong_name = client.get(format!("https://{address}/thread")).send().await;
        let error = format!("{:?}", wrong_name.unwrap_err());
        assert!(error.contains("NotValidForName"), "{error}");
        // An idle thread of the pool ends after 100 ms, which two handshakes can outlast.
        let (listener, address) = listen().await;
        spawn(serve(listener, app()));
        let port = address.port();
        text(&client, format!("http://localhost:{port}/thread")).await;
    });
}

#[test]
fn under_a_host_reqwest_updates_what_only_the_ui_thread_may_touch() {
    isolation::in_child_process(|| {
        let _event_loop = threads::with_threads(&["microtick-host", "microtick-tokio"], || {
            let (wake, woken) = mpsc::channel();
            let builder = EventLoop::builder().tokio().host(move || _ = wake.send(()));
            let (event_loop, shown) = (builder.build().unwrap(), Rc::new(RefCell::new(None)));
            let model = shown.clone();
            spawn(async move {
                let (listener, address) = listen().await;
                spawn(serve(listener, app()));
                let handler = text(&client().1, format!("http://{address}/thread")).await;
                model.replace(Some(handler));
            });
            while shown.borrow().is_none() {
                woken.recv().unwrap();
                host::pump(ms(2));
            }
            let (handler, here) = (shown.take().unwrap(), thread::current().id());
            assert!(handler.starts_with("ThreadId") && handler != format!("{here:?}"));
            event_loop
        });
    });
}
