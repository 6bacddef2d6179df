//! axum and reqwest.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};

use axum::body::Bytes;
use axum::extract::{ConnectInfo, WebSocketUpgrade};
use axum::routing::{any, get, post};
use axum::{Router, serve};
use futures_util::{SinkExt, StreamExt};
use microtick::Explorer;
use microtick::sim::{self, Machine};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig, crypto};
use tokio_tungstenite::tungstenite::Message;

use crate::{Outcome, check_on_a_whole_network, check_with_faults, ms};

/// A certificate for `web` that is valid only in this century, so a wall clock in 1970 would fail it.
#[allow(
    deprecated,
    reason = "ring has no post-quantum keys, but builds quickly"
)]
static TLS: LazyLock<(TlsAcceptor, ClientConfig)> = LazyLock::new(|| {
    crypto::ring::default_provider().install_default().unwrap();
    let (mut wanted, key) = (
        rcgen::CertificateParams::new(["web".to_owned()]).unwrap(),
        rcgen::KeyPair::generate().unwrap(),
    );
    (wanted.not_before, wanted.not_after) = (
        rcgen::date_time_ymd(2025, 1, 1),
        rcgen::date_time_ymd(2099, 1, 1),
    );
    let (certificate, mut roots) = (
        wanted.self_signed(&key).unwrap().der().clone(),
        RootCertStore::empty(),
    );
    roots.add(certificate.clone()).unwrap();
    let server = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key.into());
    let client = ClientConfig::builder()
        .with_root_certificates(roots)
        .with_no_client_auth();
    (Arc::new(server.unwrap()).into(), client)
});

fn client() -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy();
    builder
        .tls_backend_preconfigured(TLS.1.clone())
        .build()
        .unwrap()
}

/// Serves HTTP, and passes on to that what comes over TLS.
fn start() -> Machine {
    sim::machine("web", || async {
        let echo_messages = async |upgrade: WebSocketUpgrade| {
            upgrade.on_upgrade(async |mut socket| {
                while let Some(Ok(message)) = socket.recv().await {
                    _ = socket.send(message).await;
                }
            })
        };
        let app = Router::new()
            .route("/echo", post(async |body: Bytes| body))
            .route(
                "/port",
                get(async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.port().to_string()),
            )
            .route("/never", get(std::future::pending::<()>))
            .route("/socket", any(echo_messages));
        let (plain, secure) = (
            TcpListener::bind("[::]:80").await.unwrap(),
            TcpListener::bind("[::]:443").await.unwrap(),
        );
        tokio::spawn(
            serve(
                plain,
                app.into_make_service_with_connect_info::<SocketAddr>(),
            )
            .into_future(),
        );
        while let Ok((stream, _)) = secure.accept().await {
            tokio::spawn(async {
                let (mut outer, mut inner) = (
                    TLS.0.accept(stream).await?,
                    TcpStream::connect("127.0.0.1:80").await?,
                );
                tokio::io::copy_bidirectional(&mut outer, &mut inner).await
            });
        }
    })
}

async fn post_twice(url: &str) -> Outcome {
    let client = client();
    for body in ["first", "second"] {
        assert_eq!(
            client.post(url).body(body).send().await?.text().await?,
            body
        );
    }
    Ok(())
}

async fn chat() -> Outcome {
    let (mut socket, _) = tokio_tungstenite::connect_async("ws://web/socket").await?;
    for message in [Message::text("hello"), Message::binary(vec![7; 300])] {
        socket.send(message.clone()).await?;
        assert_eq!(socket.next().await.ok_or("it has ended")??, message);
    }
    Ok(socket.close(None).await?)
}

#[test]
fn reqwest_calls_axum_by_name() {
    check_on_a_whole_network(start, async || post_twice("http://web/echo").await);
    check_with_faults(start, async || post_twice("http://web/echo").await);
}

#[test]
fn reqwest_calls_axum_over_ipv6() {
    check_on_a_whole_network(start, async || post_twice("http://[fd00::2]/echo").await);
}

#[test]
fn reqwest_speaks_tls() {
    check_on_a_whole_network(start, async || post_twice("https://web/echo").await);
    check_with_faults(start, async || post_twice("https://web/echo").await);
}

#[test]
fn axum_serves_a_websocket() {
    check_on_a_whole_network(start, chat);
    check_with_faults(start, chat);
}

#[test]
fn reqwests_pool_and_timeouts_follow_the_virtual_clock() {
    Explorer::new().tokio().exhaustive(0).run(|| async {
        let (_, client) = (start(), client());
        let port = async || {
            client
                .get("http://web/port")
                .send()
                .await
                .unwrap()
                .text()
                .await
                .unwrap()
        };
        let first = port().await;
        sleep(ms(80_000)).await;
        assert_eq!(port().await, first);
        // An idle connection is kept for 90 seconds.
        sleep(ms(100_000)).await;
        assert_ne!(port().await, first);

        let start = Instant::now();
        let never = client.get("http://web/never").timeout(ms(30_000)).send();
        assert!(never.await.unwrap_err().is_timeout());
        assert_eq!(start.elapsed(), ms(30_000));
    });
}

#[test]
fn axum_shuts_down_gracefully() {
    let test = || async {
        let (stop, (stopped, has_stopped)) = (Arc::new(Notify::new()), oneshot::channel());
        sim::machine("web", || async {}).spawn(async move {
            let stopping = stop.clone();
            let handler = async move || {
                stopping.notify_one();
                sleep(ms(60_000)).await;
                "finished"
            };
            let serving = serve(
                TcpListener::bind("0.0.0.0:80").await.unwrap(),
                Router::new().route("/", get(handler)),
            );
            serving
                .with_graceful_shutdown(async move { stop.notified().await })
                .await
                .unwrap();
            stopped.send(()).unwrap();
        });
        // It stops listening, but stays for the request that it has.
        let latecomer = async {
            sleep(ms(40_000)).await;
            TcpStream::connect("web:80").await.unwrap_err();
        };
        let (reply, ()) = tokio::join!(client().get("http://web/").send(), latecomer);
        assert_eq!(reply.unwrap().text().await.unwrap(), "finished");
        has_stopped.await.unwrap();
    };
    Explorer::new().tokio().run(test);
    assert!(
        Explorer::new()
            .tokio()
            .exhaustive(1)
            .check(test)
            .unwrap()
            .is_complete()
    );
}
