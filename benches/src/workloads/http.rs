//! hyper and axum under `wrk`, over loopback.

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use axum::serve::ListenerExt;
use futures_lite::future;
use http_body_util::Full;
use hyper::Response;
use hyper::body::Bytes;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use rustix::process::{Pid, Signal, kill_process};

use super::partner;
use crate::meter::{Length, Reading, number_after};
use crate::runtimes::Runtime;

const GREETING: &str = "Hello, world!";

/// wrk looks whether it is to stop this often.
const WRK_STEP: Duration = Duration::from_millis(100);

/// What wrk measured, in nanoseconds.
#[derive(Debug, PartialEq)]
struct Report {
    requests: u64,
    time_for_each: f64,
    tail_latency: f64,
}

impl Report {
    fn into_time_for_each(self) -> Reading {
        Reading {
            figure: self.time_for_each,
            operations: self.requests,
        }
    }
}

pub(super) async fn time_for_each_request<R: Runtime>(
    connections: u64,
    length: Length,
) -> io::Result<Reading> {
    let report = serve_wrk::<R>(connections, length).await;
    report.map(Report::into_time_for_each)
}

/// The time within which 99 of 100 requests were answered.
pub(super) async fn tail_latency<R: Runtime>(
    connections: u64,
    length: Length,
) -> io::Result<Reading> {
    let report = serve_wrk::<R>(connections, length).await?;
    Ok(Reading {
        figure: report.tail_latency,
        operations: report.requests,
    })
}

/// `axum::serve` gives each connection to `tokio::spawn`.
pub(super) async fn axum<R: Runtime<Listener = tokio::net::TcpListener>>(
    connections: u64,
    length: Length,
) -> io::Result<Reading> {
    let report = under_wrk(connections, length, async |listener, accepted| {
        let listener = R::adopt_listener(listener)?.tap_io(move |stream| {
            stream.set_nodelay(true).expect("it is a TCP socket");
            _ = accepted.send(());
        });
        let hello = axum::routing::get(async || GREETING);
        axum::serve(listener, axum::Router::new().route("/", hello)).await?;
        Err(io::Error::other("the server has stopped"))
    });
    report.await.map(Report::into_time_for_each)
}

async fn serve_wrk<R: Runtime>(connections: u64, length: Length) -> io::Result<Report> {
    let serve = async |listener, accepted: mpsc::Sender<()>| {
        let listener = R::adopt_listener(listener)?;
        loop {
            let io = R::hyper_io(R::accept(&listener).await?);
            let hello = service_fn(|_| async {
                let body = Full::new(Bytes::from_static(GREETING.as_bytes()));
                Ok::<_, Infallible>(Response::new(body))
            });
            // wrk resets its connections when it ends, and reports any error before that.
            let connection = http1::Builder::new().serve_connection(io, hello);
            R::spawn_detached(async move { _ = connection.await });
            _ = accepted.send(());
        }
    };
    under_wrk(connections, length, serve).await
}

/// `serve` tells of each connection that it accepts, and ends only by failing.
async fn under_wrk(
    connections: u64,
    length: Length,
    serve: impl AsyncFnOnce(TcpListener, mpsc::Sender<()>) -> io::Result<Report>,
) -> io::Result<Report> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    let time = match length {
        Length::Time(time) => time.max(WRK_STEP),
        Length::Batches(batches) => Duration::from_secs(batches),
    };
    let (accepted, accepts) = mpsc::channel();
    let load = partner::run(move || {
        check_greeting(address)?;
        wrk(address, connections, || {
            // One more is the greeting's. If wrk has failed, its status says so.
            _ = (0..=connections).try_for_each(|_| accepts.recv_timeout(Duration::from_secs(10)));
            thread::sleep(time - WRK_STEP / 2);
        })
    });
    future::or(serve(listener, accepted), load).await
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

/// Runs wrk until `wait` returns. Its own durations are whole seconds, so it is interrupted instead.
fn wrk(address: SocketAddr, connections: u64, wait: impl FnOnce()) -> io::Result<Report> {
    let wrk = Command::new("wrk")
        .args(["--threads", "1", "--connections", &connections.to_string()])
        .args(["--latency", "--duration", "10m"])
        .arg(format!("http://{address}/"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| io::Error::other(format!("cannot run wrk, is it installed? {error}")))?;
    wait();
    kill_process(Pid::from_child(&wrk), Signal::INT)?;
    let output = wrk.wait_with_output()?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(format!(
            "wrk failed: {complaint} ({})",
            output.status
        )));
    }
    read_wrk_report(&String::from_utf8_lossy(&output.stdout))
}

fn read_wrk_report(report: &str) -> io::Result<Report> {
    let lines = || report.lines().map(str::trim);
    let is_fault = |line: &&str| line.starts_with("Socket errors") || line.starts_with("Non-2xx");
    if let Some(fault) = lines().find(is_fault) {
        return Err(io::Error::other(format!("wrk reported {fault}")));
    }
    let requests = lines()
        .find_map(|line| line.split_once(" requests in ")?.0.parse().ok())
        .filter(|&requests| requests > 0)
        .ok_or_else(|| io::Error::other("wrk completed no request"))?;
    let tail_latency = lines()
        .find_map(|line| nanoseconds(line.strip_prefix("99%")?.trim()))
        .ok_or_else(|| io::Error::other("wrk gave no 99th percentile"))?;
    Ok(Report {
        requests,
        time_for_each: 1e9 / number_after::<f64>("Requests/sec:", report)?,
        tail_latency,
    })
}

/// Reads a time as wrk writes it, such as `1.25ms`.
fn nanoseconds(time: &str) -> Option<f64> {
    let units = [("us", 1e3), ("ms", 1e6), ("s", 1e9)];
    (units.iter())
        .find_map(|(unit, scale)| Some(time.strip_suffix(unit)?.parse::<f64>().ok()? * scale))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(requests: u64, tail: &str, fault: &str) -> io::Result<Report> {
        read_wrk_report(&format!(
            "     90%  9.00us\n     99%  {tail}\n  {requests} requests in 2.00s, 1.00MB read\n\
             {fault}\nRequests/sec:  50000.00\n"
        ))
    }

    #[test]
    fn a_wrk_run_counts_only_if_it_is_clean() {
        let clean = report(100_000, "1.00ms", "").unwrap();
        assert_eq!((clean.time_for_each, clean.requests), (20_000.0, 100_000));
        assert!(report(0, "1.00ms", "").is_err());
        let errors = "  Socket errors: connect 0, read 3, write 0, timeout 0";
        assert!(report(9, "1.00ms", errors).is_err());
        assert!(report(9, "1.00ms", "  Non-2xx or 3xx responses: 9").is_err());
    }

    #[test]
    fn the_percentile_is_read_in_each_unit() {
        let tail = |text| report(9, text, "").ok().map(|report| report.tail_latency);
        assert_eq!(
            ["812.00us", "1.25ms", "2.00s", "soon"].map(tail),
            [Some(812e3), Some(1.25e6), Some(2e9), None]
        );
    }
}
