//! runite on io_uring, with its defaults.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;
use std::{io, net};

use runite::io::{AsyncReadExt, AsyncWriteExt};
use runite::net::{TcpListener, TcpStream};

use super::{Needs, Runtime, unwrap_join};

pub(crate) struct Runite;

impl Runtime for Runite {
    type Listener = TcpListener;
    type Stream = TcpStream;

    fn block_on<F: Future>(_: Needs, future: F) -> io::Result<F::Output> {
        runite::try_block_on(future)
    }

    fn spawn<F: Future + 'static>(future: F) -> impl Future<Output = F::Output> {
        unwrap_join(runite::spawn(future))
    }

    fn spawn_detached(future: impl Future<Output = ()> + 'static) {
        drop(runite::spawn(future));
    }

    fn sleep(delay: Duration) -> impl Future {
        runite::time::sleep(delay)
    }

    fn yield_to_loop() -> impl Future<Output = ()> {
        // runite's `yield_now` is a microtask, which would hold off timers and I/O.
        let mut queued = false;
        poll_fn(move |cx| {
            if queued {
                return Poll::Ready(());
            }
            queued = true;
            let waker = cx.waker().clone();
            runite::queue_macrotask(move || waker.wake());
            Poll::Pending
        })
    }

    fn adopt_listener(listener: net::TcpListener) -> io::Result<Self::Listener> {
        TcpListener::from_std(listener)
    }

    fn adopt_stream(stream: net::TcpStream) -> io::Result<Self::Stream> {
        TcpStream::from_std(stream)
    }

    async fn accept(listener: &Self::Listener) -> io::Result<Self::Stream> {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    async fn read_exact(stream: &mut Self::Stream, mut buffer: Vec<u8>) -> io::Result<Vec<u8>> {
        stream.read_exact(&mut buffer).await?;
        Ok(buffer)
    }

    async fn write_all(stream: &mut Self::Stream, buffer: Vec<u8>) -> io::Result<Vec<u8>> {
        stream.write_all(&buffer).await?;
        Ok(buffer)
    }

    fn hyper_io(stream: Self::Stream) -> impl hyper::rt::Read + hyper::rt::Write + Unpin + 'static {
        stream
    }
}
