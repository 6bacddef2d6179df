//! tokio's `LocalRuntime`, with only the drivers that the workload needs.

use std::time::Duration;
use std::{io, net};

use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, LocalOptions};

use super::{Needs, Runtime, unwrap_join};

pub(crate) struct Tokio;

impl Runtime for Tokio {
    type Listener = TcpListener;
    type Stream = TcpStream;

    fn block_on<F: Future>(needs: Needs, future: F) -> io::Result<F::Output> {
        let mut builder = Builder::new_current_thread();
        let builder = match needs {
            Needs::Tasks => &mut builder,
            Needs::Timers => builder.enable_time(),
            Needs::Io => builder.enable_all(),
        };
        Ok(builder
            .event_interval(needs.event_interval())
            .build_local(LocalOptions::default())?
            .block_on(future))
    }

    fn spawn<F: Future + 'static>(future: F) -> impl Future<Output = F::Output> {
        unwrap_join(tokio::task::spawn_local(future))
    }

    fn spawn_detached(future: impl Future<Output = ()> + 'static) {
        drop(tokio::task::spawn_local(future));
    }

    fn sleep(delay: Duration) -> impl Future {
        tokio::time::sleep(delay)
    }

    fn yield_to_loop() -> impl Future<Output = ()> {
        tokio::task::yield_now()
    }

    fn adopt_listener(listener: net::TcpListener) -> io::Result<Self::Listener> {
        listener.set_nonblocking(true)?;
        TcpListener::from_std(listener)
    }

    fn adopt_stream(stream: net::TcpStream) -> io::Result<Self::Stream> {
        stream.set_nonblocking(true)?;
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
        TokioIo::new(stream)
    }
}
