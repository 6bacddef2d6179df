//! futures-rustls, with a certificate made here.

use std::io;
use std::sync::Arc;

use futures::{AsyncReadExt, AsyncWriteExt};
use futures_rustls::rustls::crypto::ring;
use futures_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use futures_rustls::{TlsAcceptor, TlsConnector, client, server};
use microtick::net::TcpStream;
use microtick::spawn;

use crate::{connected, payload, run};

type Sessions = (client::TlsStream<TcpStream>, server::TlsStream<TcpStream>);

/// Connects a client that expects `name` to a server whose certificate is for `localhost`.
pub(crate) async fn handshake(name: &'static str) -> io::Result<Sessions> {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    #[allow(
        deprecated,
        reason = "ring has no post-quantum keys, but builds quickly"
    )]
    let provider = Arc::new(ring::default_provider());
    let client = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots);
    let connector = TlsConnector::from(Arc::new(client.with_no_client_auth()));
    let server = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let server = server.with_single_cert(vec![made.cert.der().clone()], made.signing_key.into());
    let acceptor = TlsAcceptor::from(Arc::new(server.unwrap()));
    let (near, far) = connected().await;
    let connecting = connector.connect(name.try_into().unwrap(), near);
    futures::try_join!(connecting, acceptor.accept(far))
}

#[test]
fn a_session_carries_data_both_ways_and_closes_cleanly() {
    run(async || {
        let (mut client, mut server) = handshake("localhost").await.unwrap();
        spawn(async move {
            let mut received = Vec::new();
            server.read_to_end(&mut received).await.unwrap();
            server.write_all(&received).await.unwrap();
            server.close().await.unwrap();
        });
        client.write_all(&payload()).await.unwrap();
        client.close().await.unwrap();
        let mut received = Vec::new();
        client.read_to_end(&mut received).await.unwrap();
        assert!(received == payload());
    });
}

#[test]
fn a_certificate_for_another_name_is_refused() {
    run(async || {
        let error = handshake("other.invalid").await.unwrap_err();
        assert!(error.to_string().contains("not valid for name"), "{error}");
    });
}

#[test]
fn http2_runs_over_tls() {
    run(async || {
        let (client, server) = handshake("localhost").await.unwrap();
        crate::http::check_http2(client, server).await;
    });
}
