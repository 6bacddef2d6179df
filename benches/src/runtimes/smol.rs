//! smol's `LocalExecutor` with async-io, from the crates that `smol` re-exports.

use std::time::Duration;
use std::{io, net};

use async_executor::LocalExecutor;
use async_io::{Async, Timer};
use futures_lite::{AsyncReadExt, AsyncWriteExt, future};
use smol_hyper::rt::FuturesIo;

use super::{Needs, Runtime};

thread_local! {
    static EXECUTOR: LocalExecutor<'static> = const { LocalExecutor::new() };
}

pub(crate) struct Smol;

impl Runtime for Smol {
    type Listener = Async<net::TcpListener>;
    type Stream = Async<net::TcpStream>;

    fn block_on<F: Future>(needs: Needs, future: F) -> io::Result<F::Output> {
        Ok(EXECUTOR.with(|executor| match needs {
            Needs::Tasks => future::block_on(executor.run(future)),
            Needs::Timers | Needs::Io => async_io::block_on(executor.run(future)),
        }))
    }

    fn spawn<F: Future + 'static>(future: F) -> impl Future<Output = F::Output> {
        EXECUTOR.with(|executor| executor.spawn(future))
    }

    fn spawn_detached(future: impl Future<Output = ()> + 'static) {
        EXECUTOR.with(|executor| executor.spawn(future)).detach();
    }

    fn sleep(delay: Duration) -> impl Future {
        Timer::after(delay)
    }

    fn yield_to_loop() -> impl Future<Output = ()> {
        // The executor itself yields after 200 polls, and `block_on` then runs the reactor.
        future::yield_now()
    }

    fn adopt_listener(listener: net::TcpListener) -> io::Result<Self::Listener> {
        Async::new(listener)
    }

    fn adopt_stream(stream: net::TcpStream) -> io::Result<Self::Stream> {
        Async::new(stream)
    }

    async fn accept(listener: &Self::Listener) -> io::Result<Self::Stream> {
        let (stream, _) = listener.accept().await?;
        stream.get_ref().set_nodelay(true)?;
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
        FuturesIo::new(stream)
    }
}
