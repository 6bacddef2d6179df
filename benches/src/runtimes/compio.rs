//! compio on io_uring.

use std::time::Duration;
use std::{io, net};

use compio::BufResult;
use compio::driver::ProactorBuilder;
use compio::io::{AsyncReadExt, AsyncWriteExt};
use compio::net::{TcpListener, TcpStream};
use cyper_core::HyperStream;

use super::{Needs, Runtime, unwrap_join, wake_self};

pub(crate) struct Compio;

impl Runtime for Compio {
    type Listener = TcpListener;
    type Stream = TcpStream;

    fn block_on<F: Future>(needs: Needs, future: F) -> io::Result<F::Output> {
        let mut proactor = ProactorBuilder::new();
        // These put the kernel's work off until compio asks for events. That speeds up its I/O,
        // but makes its timers a little later.
        let defer = needs != Needs::Timers;
        proactor.coop_taskrun(defer).taskrun_flag(defer);
        proactor.single_issuer(defer).defer_taskrun(defer);
        let runtime = compio::runtime::Runtime::builder()
            .with_proactor(proactor)
            .event_interval(needs.event_interval() as usize)
            .build()?;
        Ok(runtime.block_on(future))
    }

    fn spawn<F: Future + 'static>(future: F) -> impl Future<Output = F::Output> {
        unwrap_join(compio::runtime::spawn(future))
    }

    fn spawn_detached(future: impl Future<Output = ()> + 'static) {
        compio::runtime::spawn(future).detach();
    }

    fn sleep(delay: Duration) -> impl Future {
        compio::time::sleep(delay)
    }

    fn yield_to_loop() -> impl Future<Output = ()> {
        // compio has no yield of its own, and runs its driver after each pass over its tasks.
        wake_self()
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

    async fn read_exact(stream: &mut Self::Stream, buffer: Vec<u8>) -> io::Result<Vec<u8>> {
        let BufResult(result, buffer) = stream.read_exact(buffer).await;
        result.map(|()| buffer)
    }

    async fn write_all(stream: &mut Self::Stream, buffer: Vec<u8>) -> io::Result<Vec<u8>> {
        let BufResult(result, buffer) = stream.write_all(buffer).await;
        result.map(|()| buffer)
    }

    fn hyper_io(stream: Self::Stream) -> impl hyper::rt::Read + hyper::rt::Write + Unpin + 'static {
        HyperStream::new_plain(stream)
    }
}
