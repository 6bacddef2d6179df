//! What hyper 1 needs of a runtime, for HTTP/1 and HTTP/2, client and server.
//!
//! Neither services nor bodies need be `Send`.
//!
//! ```no_run
//! use hyper::server::conn::http1;
//! use hyper::service::service_fn;
//! use microtick::hyper::{Io, Timer};
//! use microtick::net::TcpListener;
//!
//! async fn serve(listener: TcpListener) -> std::io::Result<()> {
//!     let hello = service_fn(|_| async { hyper::Response::builder().body("Hello".to_owned()) });
//!     loop {
//!         let (stream, _) = listener.accept().await?;
//!         let io = Io::new(stream);
//!         microtick::spawn(http1::Builder::new().timer(Timer).serve_connection(io, hello));
//!     }
//! }
//! ```

use std::cell::Cell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use ::hyper::rt;
use futures_io::{AsyncRead, AsyncWrite};
use microtick_timers::{self as time, Instant};
use send_wrapper::SendWrapper;

/// Spawns hyper's futures as detached tasks on this thread's loop. HTTP/2 needs it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Executor;

impl<F: Future + 'static> rt::Executor<F> for Executor {
    fn execute(&self, future: F) {
        drop(crate::work::spawn_named("hyper", future));
    }
}

/// hyper's timeouts and keep-alives, on the loop's clock, real or virtual.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timer;

impl rt::Timer for Timer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Sleep(time::sleep(duration)))
    }

    fn sleep_until(&self, deadline: std::time::Instant) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Sleep(time::sleep_until(deadline.into())))
    }

    fn now(&self) -> std::time::Instant {
        Instant::now().into()
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn rt::Sleep>>, deadline: std::time::Instant) {
        match sleep.as_mut().downcast_mut_pin::<Sleep>() {
            Some(mut ours) => ours.0.reset(deadline.into()),
            None => *sleep = self.sleep_until(deadline),
        }
    }
}

/// hyper's trait can be given only to a type of this crate.
struct Sleep(time::Sleep);

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(cx)
    }
}

impl rt::Sleep for Sleep {}

/// Gives hyper's I/O traits to a futures-io stream, such as a socket or a TLS session.
///
/// It also gives futures-io's traits to one of hyper's streams, such as an upgraded connection.
///
/// hyper upgrades only a stream that is `Send`, so this is, whatever it wraps. It panics if it is
/// used or dropped on another thread than the one that made it.
#[derive(Debug)]
pub struct Io<S>(SendWrapper<S>);

impl<S> Io<S> {
    /// Wraps `stream`.
    pub fn new(stream: S) -> Self {
        Self(SendWrapper::new(stream))
    }

    /// The wrapped stream.
    pub fn get_ref(&self) -> &S {
        &self.0
    }

    /// The wrapped stream, mutably.
    pub fn get_mut(&mut self) -> &mut S {
        &mut self.0
    }

    /// Gives the stream back. No data is held here, so none is lost.
    pub fn into_inner(self) -> S {
        self.0.take()
    }
}

impl<S: Unpin> Io<S> {
    fn stream(self: Pin<&mut Self>) -> Pin<&mut S> {
        Pin::new(&mut Pin::into_inner(self).0)
    }
}

/// The most that is read or joined at once: enough to make a system call cheap by the byte.
const SCRATCH_BYTES: usize = 64 * 1024;

/// Lends `length` bytes of a buffer that the thread's connections share, and that is zeroed once.
fn with_scratch<R>(length: usize, f: impl FnOnce(&mut [u8]) -> R) -> R {
    thread_local! {
        static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    }

    // Taken rather than borrowed: in a tunnel, the stream works through another `Io`.
    let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
    if scratch.len() < length {
        scratch.resize(length, 0);
    }
    let result = f(&mut scratch[..length]);
    // It fails only while the thread ends, when the buffer is of no more use.
    let _ = SCRATCH.try_with(|slot| slot.set(scratch));
    result
}

impl<S: AsyncRead + Unpin> rt::Read for Io<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut buf: rt::ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        // hyper's buffer is uninitialised, and futures-io reads only into initialised bytes.
        // Copying what arrived costs less than zeroing all the room before each read.
        with_scratch(buf.remaining().min(SCRATCH_BYTES), |scratch| {
            let result = self.stream().poll_read(cx, scratch);
            result.map_ok(|length| buf.put_slice(&scratch[..length]))
        })
    }
}

impl<S: AsyncWrite + Unpin> rt::Write for Io<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(cx, buf)
    }

    /// Otherwise hyper would copy every body, however large, into a buffer of each connection.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let length = bufs.iter().map(|buf| buf.len()).sum();
        if bufs.len() < 2 || length > SCRATCH_BYTES {
            return self.stream().poll_write_vectored(cx, bufs);
        }
        // futures-io cannot tell whether a stream has vectored writes. One that has none would send
        // a head and a small body as two packets, and the second would wait for a delayed ACK.
        with_scratch(length, |joined| {
            io::Write::write_vectored(&mut &mut *joined, bufs)?;
            self.stream().poll_write(cx, joined)
        })
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_close(cx)
    }
}

impl<S: rt::Read + Unpin> AsyncRead for Io<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut buf = rt::ReadBuf::new(buf);
        let result = self.stream().poll_read(cx, buf.unfilled());
        result.map_ok(|()| buf.filled().len())
    }
}

impl<S: rt::Write + Unpin> AsyncWrite for Io<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        rt::Write::poll_write(self.stream(), cx, buf)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        rt::Write::poll_flush(self.stream(), cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(cx)
    }
}
