//! TCP and HTTP over loopback.

use std::convert::Infallible;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::Command;

use futures_channel::oneshot;
use futures_lite::future;
use http_body_util::Full;
use hyper::Response;
use hyper::body::Bytes;
use hyper::server::conn::http1;
use hyper::service::service_fn;

use super::partner;
use crate::meter::{self, Length, Reading, number_after};
use crate::runtimes::Runtime;

/// No two bytes are alike, so that a reply that is shifted or out of order shows.
const MESSAGE: [u8; 64] = *b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

const GREETING: &str = "Hello, world!";

/// Enough round trips in a batch that reading the clock after it does not show.
const TRIPS_IN_A_BATCH: u64 = 200;

/// Makes connections with `std`, so that every runtime gets sockets with the same options.
pub(super) struct Connector(TcpListener);

impl Connector {
    pub(super) fn new() -> io::Result<Self> {
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map(Self)
    }

    pub(super) fn pair(&self) -> io::Result<(TcpStream, TcpStream)> {
        let near = TcpStream::connect(self.0.local_addr()?)?;
        let (far, _) = self.0.accept()?;
        near.set_nodelay(true)?;
        far.set_nodelay(true)?;
        Ok((near, far))
    }
}

/// Starts an echo task for each of `connections`, and returns their other ends.
fn connect_to_echo<R: Runtime>(connections: u64) -> io::Result<Vec<TcpStream>> {
    let connector = Connector::new()?;
    (0..connections)
        .map(|_| {
            let (client, server) = connector.pair()?;
            let server = R::adopt_stream(server)?;
            // An error closes the connection, which fails the client if it is still measuring.
            R::spawn_detached(async move { _ = echo::<R>(server).await });
            Ok(client)
        })
        .collect()
}

async fn echo<R: Runtime>(mut stream: R::Stream) -> io::Result<Infallible> {
    let mut buffer = vec![0; MESSAGE.len()];
    loop {
        buffer = R::read_exact(&mut stream, buffer).await?;
        buffer = R::write_all(&mut stream, buffer).await?;
    }
}

/// The client is a plain thread that keeps one message in flight on every connection.
pub(super) async fn echo_to_thread<R: Runtime>(
    connections: u64,
    length: Length,
) -> io::Result<Reading> {
    let clients = connect_to_echo::<R>(connections)?;
    on_thread(move || {
        for mut client in &clients {
            client.write_all(&MESSAGE)?;
        }
        future::block_on(meter::repeat(length, async || {
            let sweeps = TRIPS_IN_A_BATCH.div_ceil(connections);
            for _ in 0..sweeps {
                for mut client in &clients {
                    let mut reply = [0; MESSAGE.len()];
                    client.read_exact(&mut reply)?;
                    assert_eq!(reply, MESSAGE);
                    client.write_all(&MESSAGE)?;
                }
            }
            Ok(sweeps * connections)
        }))
    })
    .await
}

/// The client is a task on the same loop, and uses one connection. The others stay idle.
pub(super) async fn echo_to_task<R: Runtime>(
    connections: u64,
    length: Length,
) -> io::Result<Reading> {
    let mut idle = connect_to_echo::<R>(connections)?;
    let mut client = R::adopt_stream(idle.swap_remove(0))?;
    meter::repeat(length, async || {
        let (mut message, mut reply) = (MESSAGE.to_vec(), vec![0; MESSAGE.len()]);
        for trip in 0..TRIPS_IN_A_BATCH {
            // The last reply, still in its buffer, must not pass for this one.
            message[0] = trip as u8;
            message = R::write_all(&mut client, message).await?;
            reply = R::read_exact(&mut client, reply).await?;
            assert_eq!(reply, message);
        }
        Ok(TRIPS_IN_A_BATCH)
    })
    .await
}

pub(super) async fn hyper_under_wrk<R: Runtime>(
    connections: u64,
    length: Length,
) -> io::Result<Reading> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    let listener = R::adopt_listener(listener)?;
    // wrk runs for whole seconds.
    let seconds = match length {
        Length::Time(time) => time.as_secs().max(1),
        Length::Batches(batches) => batches,
    };
    let serve = async {
        loop {
            let io = R::hyper_io(R::accept(&listener).await?);
            let hello = service_fn(|_| async {
                let body = Full::new(Bytes::from_static(GREETING.as_bytes()));
                Ok::<_, Infallible>(Response::new(body))
            });
            // wrk resets its connections when it ends, and reports any error before that.
            let connection = http1::Builder::new().serve_connection(io, hello);
            R::spawn_detached(async move { _ = connection.await });
        }
    };
    let load = on_thread(move || {
        check_greeting(address)?;
        wrk(address, connections, seconds)
    });
    future::or(serve, load).await
}

/// wrk looks at a response's status, but not at its body.
fn check_greeting(address: SocketAddr) -> io::Result<()> {
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")?;
    let response = io::read_to_string(stream)?;
    assert_eq!(
        response.split_once("\r\n\r\n").map(|(_, body)| body),
        Some(GREETING)
    );
    Ok(())
}

fn wrk(address: SocketAddr, connections: u64, seconds: u64) -> io::Result<Reading> {
    let output = Command::new("wrk")
        .args(["--threads", "1", "--connections", &connections.to_string()])
        .args(["--duration", &seconds.to_string()])
        .arg(format!("http://{address}/"))
        .output()
        .map_err(|error| io::Error::other(format!("cannot run wrk, is it installed? {error}")))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(format!("wrk failed: {complaint}")));
    }
    read_wrk_report(&String::from_utf8_lossy(&output.stdout))
}

fn read_wrk_report(report: &str) -> io::Result<Reading> {
    let mut lines = report.lines().map(str::trim);
    let is_fault = |line: &&str| line.starts_with("Socket errors") || line.starts_with("Non-2xx");
    if let Some(fault) = lines.clone().find(is_fault) {
        return Err(io::Error::other(format!("wrk reported {fault}")));
    }
    let operations = lines
        .find_map(|line| line.split_once(" requests in ")?.0.parse().ok())
        .filter(|&requests| requests > 0)
        .ok_or_else(|| io::Error::other("wrk completed no request"))?;
    let figure = 1e9 / number_after::<f64>("Requests/sec:", report)?;
    Ok(Reading { figure, operations })
}

async fn on_thread(
    job: impl FnOnce() -> io::Result<Reading> + Send + 'static,
) -> io::Result<Reading> {
    let (sender, receiver) = oneshot::channel();
    partner::spawn(move || _ = sender.send(job()))?;
    receiver.await.map_err(io::Error::other)?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrk_run_counts_only_if_it_is_clean() {
        let report = |requests, fault| {
            read_wrk_report(&format!(
                "  {requests} requests in 2.00s, 1.00MB read\n{fault}Requests/sec:  50000.00\n"
            ))
        };
        let clean = report(100_000, "").unwrap();
        assert_eq!((clean.figure, clean.operations), (20_000.0, 100_000));
        assert!(report(0, "").is_err());
        assert!(
            report(
                9,
                "  Socket errors: connect 0, read 3, write 0, timeout 0\n"
            )
            .is_err()
        );
        assert!(report(9, "  Non-2xx or 3xx responses: 9\n").is_err());
    }
}
