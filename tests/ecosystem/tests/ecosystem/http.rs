//! hyper, as client and server.

use std::cell::Cell;
use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::join_all;
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, StreamExt, stream};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::rt::Timer as _;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, Version, client, server};
use microtick::hyper::{Executor, Io, Timer};
use microtick::spawn;
use microtick::time::{Instant, sleep, timeout};
use microtick_tests::{Log, ms};
use static_assertions::assert_impl_all;

use crate::{connected, payload, run};

assert_impl_all!(Executor: Copy, Send, Sync, Unpin);
assert_impl_all!(Timer: Copy, Send, Sync, Unpin);
assert_impl_all!(Io<microtick::net::TcpStream>: Send, Sync, Unpin);

pub(crate) async fn echo(request: Request<Incoming>) -> Result<Response<Incoming>, Infallible> {
    Ok(Response::new(request.into_body()))
}

fn post(body: impl Into<Bytes>) -> Request<Full<Bytes>> {
    let request = Request::post("http://localhost/");
    request.body(Full::new(body.into())).unwrap()
}

async fn body(response: Response<Incoming>) -> Bytes {
    response.collect().await.unwrap().to_bytes()
}

#[test]
fn http1_streams_bodies_both_ways_on_a_kept_connection() {
    run(async || {
        let (near, far) = connected().await;
        let mut http = server::conn::http1::Builder::new();
        let server = spawn(
            http.timer(Timer)
                .serve_connection(Io::new(far), service_fn(echo)),
        );
        let (mut sender, connection) = client::conn::http1::handshake(Io::new(near)).await.unwrap();
        spawn(connection);
        for sent in [b"small".to_vec(), payload(), Vec::new()] {
            sender.ready().await.unwrap();
            let response = sender.send_request(post(sent.clone())).await.unwrap();
            assert!(body(response).await == sent);
        }
        drop(sender);
        server.await.unwrap().unwrap();
    });
}

/// Sends many requests at once to a service that is not `Send`, with keep-alive pings going.
pub(crate) async fn check_http2(
    near: impl AsyncRead + AsyncWrite + Unpin + 'static,
    far: impl AsyncRead + AsyncWrite + Unpin + 'static,
) {
    let arrived = Rc::new(Cell::new(0));
    let service = service_fn(move |request| {
        let arrived = arrived.clone();
        async move {
            // None is answered until all have come, so they must share the connection.
            arrived.set(arrived.get() + 1);
            while arrived.get() < 20 {
                sleep(ms(5)).await;
            }
            echo(request).await
        }
    });
    let mut http = server::conn::http2::Builder::new(Executor);
    http.timer(Timer).keep_alive_interval(ms(1));
    spawn(http.serve_connection(Io::new(far), service));
    let handshake = client::conn::http2::handshake(Executor, Io::new(near));
    let (mut sender, connection) = handshake.await.unwrap();
    spawn(connection);
    let bodies = (1..20).map(|length| vec![7; length]).chain([payload()]);
    join_all(bodies.map(|sent| {
        let response = sender.send_request(post(sent.clone()));
        async move {
            let response = response.await.unwrap();
            assert_eq!(response.version(), Version::HTTP_2);
            assert!(body(response).await == sent);
        }
    }))
    .await;
}

#[test]
fn http2_multiplexes_requests() {
    run(async || {
        let (near, far) = connected().await;
        check_http2(near, far).await;
    });
}

#[microtick::test(virtual_time)]
async fn the_header_timeout_follows_the_virtual_clock() {
    let (_silent, far) = connected().await;
    // From here on, the real clock is an hour behind.
    sleep(Duration::from_secs(3600)).await;
    let (start, limit) = (Instant::now(), Duration::from_secs(600));
    let mut http = server::conn::http1::Builder::new();
    http.timer(Timer).header_read_timeout(limit);
    let served = http.serve_connection(Io::new(far), service_fn(echo)).await;
    assert!(served.unwrap_err().is_timeout());
    assert_eq!(start.elapsed(), limit);
}

#[microtick::test(virtual_time)]
async fn a_sleep_of_the_timer_can_be_reset_while_it_waits() {
    let (start, mut sleep) = (Instant::now(), Timer.sleep(Duration::MAX));
    assert!(timeout(ms(10), &mut sleep).await.is_err());
    Timer.reset(&mut sleep, Timer.now() + ms(5));
    sleep.await;
    assert_eq!(start.elapsed(), ms(15));
}

#[test]
fn neither_a_pending_nor_an_endless_body_holds_off_timers() {
    run(async || {
        for frames in [0, usize::MAX] {
            let service = service_fn(move |_| async move {
                let frame = || Ok::<_, Infallible>(Frame::data(Bytes::from_static(&[0; 512])));
                let frames = stream::repeat_with(frame).take(frames);
                Response::builder().body(StreamBody::new(frames.chain(stream::pending())))
            });
            let (mut near, far) = connected().await;
            let http = server::conn::http1::Builder::new();
            let _server = spawn(http.serve_connection(Io::new(far), service)).abort_on_drop();
            near.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
            near.read_exact(&mut [0; 8]).await.unwrap();
            let mut sink = futures::io::sink();
            assert!(
                timeout(ms(20), futures::io::copy(near, &mut sink))
                    .await
                    .is_err()
            );
        }
    });
}

#[test]
fn an_upgraded_connection_is_a_stream_that_can_carry_more_http() {
    run(async || {
        let upgrade = service_fn(|request| async {
            spawn(async {
                let tunnel = Io::new(hyper::upgrade::on(request).await.unwrap());
                let http = server::conn::http1::Builder::new();
                http.serve_connection(Io::new(tunnel), service_fn(echo))
                    .await
            });
            let response = Response::builder().status(StatusCode::SWITCHING_PROTOCOLS);
            response.header("upgrade", "tunnel").body(String::new())
        });
        let (near, far) = connected().await;
        let http = server::conn::http1::Builder::new();
        spawn(http.serve_connection(Io::new(far), upgrade).with_upgrades());
        let (mut sender, connection) = client::conn::http1::handshake(Io::new(near)).await.unwrap();
        spawn(connection.with_upgrades());
        let request = Request::get("/")
            .header("upgrade", "tunnel")
            .body(String::new());
        let response = sender.send_request(request.unwrap()).await.unwrap();

        let tunnel = Io::new(hyper::upgrade::on(response).await.unwrap());
        let (mut sender, inner) = client::conn::http1::handshake(Io::new(tunnel))
            .await
            .unwrap();
        spawn(inner);
        let response = sender.send_request(post("inside")).await.unwrap();
        assert_eq!(body(response).await, "inside");
    });
}

/// A stream with no vectored writes, which notes the address and the bytes of each write.
struct Recorder(Log<(*const u8, Vec<u8>)>);

impl AsyncWrite for Recorder {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.0.push((buf.as_ptr(), buf.to_vec()));
        Poll::Ready(Ok(buf.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

#[test]
fn a_small_message_is_one_write_and_a_large_one_is_not_copied() {
    let writes = Log::new();
    let mut io = Io::new(Recorder(writes.clone()));
    assert!(hyper::rt::Write::is_write_vectored(&io));
    let mut write = |pieces: &[&[u8]]| {
        let pieces = Vec::from_iter(pieces.iter().copied().map(IoSlice::new));
        let mut cx = Context::from_waker(std::task::Waker::noop());
        let written = hyper::rt::Write::poll_write_vectored(Pin::new(&mut io), &mut cx, &pieces);
        let [(address, bytes)] = writes.take().try_into().unwrap();
        assert!(matches!(written, Poll::Ready(Ok(length)) if length == bytes.len()));
        (address, bytes)
    };
    assert_eq!(write(&[b"head", b"", b"body"]).1, b"headbody");
    let large = payload();
    assert_eq!(write(&[&large, b"tail"]).0, large.as_ptr());
}
