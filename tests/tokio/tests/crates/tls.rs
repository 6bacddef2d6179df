//! tokio-rustls, with a certificate made here.

use std::sync::Arc;

use microtick::net::{TcpListener, TcpStream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::{payload, run};

/// A server for `localhost`, and a client that trusts only that.
#[allow(
    deprecated,
    reason = "ring has no post-quantum keys, but builds quickly"
)]
pub fn configure() -> (TlsAcceptor, ClientConfig) {
    ring::default_provider().install_default().unwrap();
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    let client = ClientConfig::builder().with_root_certificates(roots);
    let server = ServerConfig::builder().with_no_client_auth();
    let server = server.with_single_cert(vec![made.cert.der().clone()], made.signing_key.into());
    (
        Arc::new(server.unwrap()).into(),
        client.with_no_client_auth(),
    )
}

#[test]
fn tokios_tls_takes_microticks_own_streams_as_they_are() {
    run(&[], async || {
        let (acceptor, client) = configure();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).await;
        microtick::spawn(async move {
            let (stream, _) = listener.accept().await.unwrap();
            let (mut session, mut received) = (acceptor.accept(stream).await.unwrap(), vec![]);
            session.read_to_end(&mut received).await.unwrap();
            session.write_all(&received).await.unwrap();
            session.shutdown().await.unwrap();
        });
        let (connector, name) = (TlsConnector::from(Arc::new(client)), "localhost".try_into());
        let session = connector.connect(name.unwrap(), stream.unwrap()).await;
        let (mut session, mut received) = (session.unwrap(), vec![]);
        session.write_all(&payload()).await.unwrap();
        session.shutdown().await.unwrap();
        session.read_to_end(&mut received).await.unwrap();
        assert!(received == payload());
    });
}
