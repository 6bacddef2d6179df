//! An HTTP and HTTPS client on hyper and rustls. It prints the body of one URL.
//!
//! ```text
//! cargo run --example fetch -- [--ca CERTIFICATES.pem] URL
//! ```
//!
//! It trusts Mozilla's root certificates, or else those of `--ca`. It follows no redirect, and fails
//! on any status but a success.

use std::env;
use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::{AsyncRead, AsyncWrite};
use futures_rustls::TlsConnector;
use futures_rustls::pki_types::pem::PemObject;
use futures_rustls::pki_types::{CertificateDer, ServerName};
use futures_rustls::rustls::crypto::ring;
use futures_rustls::rustls::{ClientConfig, RootCertStore};
use http_body_util::BodyExt;
use hyper::{Request, Uri, header};
use microtick::hyper::Io;
use microtick::net::TcpStream;
use microtick::time::timeout;

/// How long the server may keep silent at each step.
const PATIENCE: Duration = Duration::from_secs(30);

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[microtick::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let result = match &arguments[..] {
        [url] => fetch(url, None).await,
        [flag, authorities, url] if flag == "--ca" => fetch(url, Some(authorities)).await,
        _ => Err("usage: fetch [--ca CERTIFICATES.pem] URL".into()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("fetch: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn fetch(url: &str, authorities: Option<&str>) -> Result<()> {
    let url: Uri = url.parse()?;
    let (tls, default_port) = match url.scheme_str() {
        Some("http") => (None, 80),
        Some("https") => (Some(tls_connector(authorities)?), 443),
        _ => return Err("the URL must start with http:// or https://".into()),
    };
    let host = url.host().ok_or("the URL has no host")?;
    let port = url.port_u16();
    // `Uri` reports a port that is no number as no port at all.
    let authority = port.map_or(host.to_owned(), |port| format!("{host}:{port}"));
    if url.authority().is_some_and(|given| *given != *authority) {
        return Err("write the URL's host as HOST or HOST:PORT, with a port up to 65535".into());
    }
    let query = url
        .query()
        .map_or(String::new(), |query| format!("?{query}"));
    let request = Request::get(format!("{}{query}", url.path()));
    let request = request
        .header(header::HOST, authority)
        .body(String::new())?;

    // Only in a URL does an IPv6 address have brackets.
    let host = host.trim_matches(['[', ']']);
    let port = port.unwrap_or(default_port);
    let stream = timeout(PATIENCE, TcpStream::connect((host, port))).await??;
    match tls {
        None => exchange(stream, request).await,
        Some(tls) => {
            let handshake = tls.connect(ServerName::try_from(host.to_owned())?, stream);
            exchange(timeout(PATIENCE, handshake).await??, request).await
        }
    }
}

fn tls_connector(authorities: Option<&str>) -> Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    match authorities {
        None => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
        Some(path) => {
            let certificates = CertificateDer::pem_file_iter(path);
            for certificate in certificates.map_err(|error| format!("{path}: {error}"))? {
                roots.add(certificate?)?;
            }
        }
    }
    #[allow(
        deprecated,
        reason = "ring has no post-quantum keys, but builds quickly"
    )]
    let provider = ring::default_provider();
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    Ok(Arc::new(config.with_no_client_auth()).into())
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    request: Request<String>,
) -> Result<()> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(Io::new(stream)).await?;
    // Its errors also reach the response and its body.
    microtick::spawn(connection);
    let mut response = timeout(PATIENCE, sender.send_request(request)).await??;
    while let Some(frame) = timeout(PATIENCE, response.frame()).await? {
        if let Some(data) = frame?.data_ref() {
            // This blocks the loop, which has nothing else to do.
            io::stdout().write_all(data)?;
        }
    }
    io::stdout().flush()?;
    match response.status() {
        status if status.is_success() => Ok(()),
        status => Err(format!("the server answered {status}").into()),
    }
}
