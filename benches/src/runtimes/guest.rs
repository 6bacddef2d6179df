//! microtick's tasks on tokio's sockets and timers, with tokio as the loop's guest.

use std::time::Duration;
use std::{io, net};

use microtick::EventLoop;
use tokio::net::{TcpListener, TcpStream};

use super::{Microtick, Needs, Runtime, Tokio};

pub(crate) struct Guest;

impl Runtime for Guest {
    type Listener = TcpListener;
    type Stream = TcpStream;

    fn block_on<F: Future>(_: Needs, future: F) -> io::Result<F::Output> {
        Ok(EventLoop::builder().tokio().build()?.block_on(future))
    }

    fn spawn<F: Future + 'static>(future: F) -> impl Future<Output = F::Output> {
        Microtick::spawn(future)
    }

    fn spawn_detached(future: impl Future<Output = ()> + 'static) {
        Microtick::spawn_detached(future);
    }

    fn sleep(delay: Duration) -> impl Future {
        Tokio::sleep(delay)
    }

    fn yield_to_loop() -> impl Future<Output = ()> {
        Tokio::yield_to_loop()
    }

    fn adopt_listener(listener: net::TcpListener) -> io::Result<TcpListener> {
        Tokio::adopt_listener(listener)
    }

    fn adopt_stream(stream: net::TcpStream) -> io::Result<TcpStream> {
        Tokio::adopt_stream(stream)
    }

    fn accept(listener: &TcpListener) -> impl Future<Output = io::Result<TcpStream>> {
        Tokio::accept(listener)
    }

    fn read_exact(
        stream: &mut TcpStream,
        buffer: Vec<u8>,
    ) -> impl Future<Output = io::Result<Vec<u8>>> {
        Tokio::read_exact(stream, buffer)
    }

    fn write_all(
        stream: &mut TcpStream,
        buffer: Vec<u8>,
    ) -> impl Future<Output = io::Result<Vec<u8>>> {
        Tokio::write_all(stream, buffer)
    }

    fn hyper_io(stream: TcpStream) -> impl hyper::rt::Read + hyper::rt::Write + Unpin + 'static {
        Tokio::hyper_io(stream)
    }
}
