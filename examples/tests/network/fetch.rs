use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::{fs, process, thread};

use futures_rustls::rustls::crypto::ring;
use futures_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};
use microtick_tests::watchdog;

use crate::process::{Server, example};

/// What `fetch` printed: its output if it succeeded, and else its complaint.
fn fetch(arguments: &[&str]) -> Result<String, String> {
    let mut fetch = example("fetch");
    fetch.args(arguments);
    let output = watchdog(move || fetch.output().unwrap());
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

/// Answers one HTTPS request with its own head. Returns the port and the certificate.
fn serve_https_once() -> (u16, String) {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    #[allow(
        deprecated,
        reason = "ring has no post-quantum keys, but builds quickly"
    )]
    let provider = ring::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let config = config.with_single_cert(vec![made.cert.der().clone()], made.signing_key.into());
    let session = ServerConnection::new(Arc::new(config.unwrap())).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        let mut stream = StreamOwned::new(session, listener.accept()?.0);
        let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let body = head.join("|");
        write!(
            stream,
            "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )?;
        stream.flush()
    });
    (port, made.cert.pem())
}

#[test]
fn it_prints_a_page_over_http_and_fails_on_a_bad_status() {
    let server = Server::start("http_server", &["127.0.0.1:0"]);
    let url = format!("http://{}", server.address);
    assert_eq!(fetch(&[&url]).unwrap(), "Hello from microtick\n");
    let complaint = fetch(&[&format!("{url}/elsewhere")]).unwrap_err();
    assert!(complaint.contains("404 Not Found"), "{complaint}");
}

#[test]
fn it_prints_a_page_over_https() {
    let (port, certificate) = serve_https_once();
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}.pem", process::id()));
    fs::write(&file, certificate).unwrap();
    let page = fetch(&[
        "--ca",
        file.to_str().unwrap(),
        &format!("https://localhost:{port}/a?b"),
    ]);
    fs::remove_file(file).unwrap();
    assert_eq!(
        page.unwrap(),
        format!("GET /a?b HTTP/1.1|host: localhost:{port}")
    );
}

#[test]
fn it_refuses_a_certificate_that_it_does_not_trust() {
    let (port, _) = serve_https_once();
    let complaint = fetch(&[&format!("https://localhost:{port}/")]).unwrap_err();
    assert!(
        complaint.contains("invalid peer certificate"),
        "{complaint}"
    );
}

#[test]
fn bad_arguments_are_explained() {
    assert!(fetch(&[]).unwrap_err().contains("usage"));
    let server = Server::start("http_server", &["127.0.0.1:0"]);
    let complaint = |url: &str| fetch(&[&url.replace('#', &server.address.to_string())]);
    assert!(complaint("ftp://#").unwrap_err().contains("http://"));
    assert!(
        complaint("http://guest@#")
            .unwrap_err()
            .contains("HOST:PORT")
    );
}
