//! An HTTP server on hyper. On Ctrl-C it stops accepting, and finishes the requests that it has.
//!
//! ```text
//! cargo run --release --example http_server -- [ADDRESS] [--loops N | --loops per-core]
//!
//! GET  /           a greeting
//! GET  /sleep/MS   answers after that many milliseconds, up to 65,535
//! POST /echo       streams the request's body back
//! ```

use std::convert::Infallible;
use std::error::Error;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::pin::pin;
use std::time::Duration;
use std::{env, io, thread};

use async_channel::{Receiver, Sender};
use futures_lite::FutureExt;
use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use microtick::hyper::{Io, Timer};
use microtick::net::{TcpListener, TcpSocket, TcpStream};
use microtick::time::{sleep, timeout};

const USAGE: &str = "usage: http_server [IP:PORT] [--loops N | --loops per-core]";
/// How long requests get to finish after Ctrl-C.
const GRACE: Duration = Duration::from_secs(30);

type Body = Either<Full<Bytes>, Incoming>;

#[microtick::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let (address, loops) = parse_arguments().ok_or(USAGE)?;
    rlimit::increase_nofile_limit(u64::MAX)?;
    let interrupted = microtick::signal::ctrl_c();

    // Each loop has a listener of its own on the one port, and the kernel shares connections out.
    let listener = listen(address, loops > 1)?;
    let address = listener.local_addr()?;
    let (stop, stopping) = async_channel::bounded(1);
    let mut stops = vec![stop];
    let mut servers = vec![microtick::spawn(serve(listener, stopping))];
    for _ in 1..loops {
        let listener = listen(address, true)?.into_std()?;
        let (stop, stopping) = async_channel::bounded(1);
        let thread = thread::spawn(|| {
            microtick::block_on(async { serve(TcpListener::from_std(listener)?, stopping).await })
        });
        stops.push(stop);
        servers.push(microtick::spawn(async {
            let joined = microtick::spawn_blocking(|| thread.join().expect("a loop panicked"));
            joined.await.map_err(io::Error::other)?
        }));
    }
    println!("listening on http://{address} with {loops} loop(s)");

    interrupted.await?;
    println!("shutting down");
    drop(stops);
    for server in servers {
        server.await??;
    }
    println!("all requests are finished");
    Ok(())
}

fn parse_arguments() -> Option<(SocketAddr, usize)> {
    let (mut address, mut loops) = (SocketAddr::from(([127, 0, 0, 1], 3000)), NonZeroUsize::MIN);
    let mut arguments = env::args().skip(1);
    while let Some(argument) = arguments.next() {
        if argument == "--loops" {
            loops = match arguments.next()?.as_str() {
                "per-core" => thread::available_parallelism().ok()?,
                number => number.parse().ok()?,
            };
        } else {
            address = argument.parse().ok()?;
        }
    }
    Some((address, loops.get()))
}

fn listen(address: SocketAddr, shared: bool) -> io::Result<TcpListener> {
    let socket = TcpSocket::for_address(address)?;
    #[cfg(unix)]
    {
        socket.set_reuseaddr(true)?;
        socket.set_reuseport(shared)?;
    }
    #[cfg(not(unix))]
    if shared {
        return Err(io::Error::other("only Unix can share a port: use one loop"));
    }
    socket.bind(address)?;
    socket.listen(4096)
}

/// Accepts until `stopping` closes, and then waits for the connections to end.
async fn serve(listener: TcpListener, stopping: Receiver<Infallible>) -> io::Result<()> {
    // Each connection holds a sender, so this channel closes when the last one ends.
    let (open, all_closed) = async_channel::bounded::<Infallible>(1);
    let accepting = async {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    microtick::spawn(converse(stream, stopping.clone(), open.clone()));
                }
                Err(error) => {
                    // Most likely out of descriptors, until a connection ends.
                    eprintln!("could not accept: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    };
    let _closed = stopping.recv().or(accepting).await;
    drop((listener, open));
    match timeout(GRACE, all_closed.recv()).await {
        Ok(_closed) => Ok(()),
        Err(_) => Err(io::Error::new(
            io::ErrorKind::TimedOut,
            format!("some requests were cut off after {GRACE:?}"),
        )),
    }
}

/// An error here concerns one client only, so nobody collects it.
async fn converse(
    stream: TcpStream,
    stopping: Receiver<Infallible>,
    _open: Sender<Infallible>,
) -> Result<(), Box<dyn Error>> {
    stream.set_nodelay(true)?;
    let mut http = http1::Builder::new();
    let connection = (http.timer(Timer)).serve_connection(Io::new(stream), service_fn(respond));
    let mut connection = pin!(connection);
    let ended = async { Some(connection.as_mut().await) };
    let stopped = async {
        let _closed = stopping.recv().await;
        None
    };
    match ended.or(stopped).await {
        Some(result) => Ok(result?),
        None => {
            connection.as_mut().graceful_shutdown();
            Ok(connection.await?)
        }
    }
}

async fn respond(request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
    let path = request.uri().path();
    let delay = (path.strip_prefix("/sleep/")).map(str::parse::<u16>);
    Ok(match (request.method(), path, delay) {
        (&Method::GET | &Method::HEAD, "/", _) => text(StatusCode::OK, "Hello from microtick\n"),
        (&Method::POST, "/echo", _) => Response::new(Either::Right(request.into_body())),
        (&Method::GET, _, Some(Ok(milliseconds))) => {
            sleep(Duration::from_millis(milliseconds.into())).await;
            text(StatusCode::OK, "Awake\n")
        }
        (&Method::GET, _, Some(Err(_))) => {
            text(StatusCode::BAD_REQUEST, "Give 0 to 65535 milliseconds\n")
        }
        _ => text(StatusCode::NOT_FOUND, "Not found\n"),
    })
}

fn text(status: StatusCode, text: &'static str) -> Response<Body> {
    let mut response = Response::new(Either::Left(text.into()));
    *response.status_mut() = status;
    response
}
