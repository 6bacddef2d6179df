//! microtick, as `EventLoop::new` makes it.

use std::time::Duration;
use std::{io, net};

use futures_lite::{AsyncReadExt, AsyncWriteExt};
use microtick::EventLoop;
use microtick::net::{TcpListener, TcpStream};

use super::{Needs, Runtime, unwrap_join};

pub(crate) struct Microtick;

impl Runtime for Microtick {
    type Listener = TcpListener;
    type Stream = TcpStream;

    fn block_on<F: Future>(_: Needs, future: F) -> io::Result<F::Output> {
        Ok(EventLoop::new()?.block_on(future))
    }

    fn spawn<F: Future + 'static>(future: F) -> impl Future<Output = F::Output> {
        unwrap_join(microtick::spawn(future))
    }

    fn spawn_detached(future: impl Future<Output = ()> + 'static) {
        drop(microtick::spawn(future));
    }

    fn sleep(delay: Duration) -> impl Future {
        microtick::time::sleep(delay)
    }

    fn yield_to_loop() -> impl Future<Output = ()> {
        microtick::yield_now()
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

    #[cfg(feature = "full")]
    fn hyper_io(stream: Self::Stream) -> impl hyper::rt::Read + hyper::rt::Write + Unpin + 'static {
        microtick::hyper::Io::new(stream)
    }
}
