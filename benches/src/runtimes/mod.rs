//! The few operations that the workloads need, in each runtime's own terms.

mod channels;
#[cfg(feature = "full")]
mod compio;
#[cfg(feature = "full")]
mod guest;
mod microtick;
#[cfg(feature = "full")]
mod runite;
#[cfg(feature = "full")]
mod smol;
#[cfg(feature = "full")]
mod tokio;

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;
use std::{fmt, io, net};

#[cfg(feature = "full")]
pub(crate) use self::channels::peers::Futures;
pub(crate) use self::channels::{Channels, Receiver, Sender};
pub(crate) use self::microtick::Microtick;
#[cfg(feature = "full")]
pub(crate) use self::{compio::Compio, guest::Guest, runite::Runite, smol::Smol, tokio::Tokio};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Name {
    Microtick,
    Tokio,
    Smol,
    Compio,
    Runite,
    /// The futures crate's `LocalPool`, for its channels.
    Futures,
    /// Blocking calls with no runtime, for the standard streams.
    Std,
    /// A plain loop with no runtime, which is shown but is no peer.
    Epoll,
}

impl Name {
    pub(crate) fn is_peer(self) -> bool {
        !matches!(self, Self::Microtick | Self::Epoll)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Microtick => "microtick",
            Self::Tokio => "tokio",
            Self::Smol => "smol",
            Self::Compio => "compio",
            Self::Runite => "runite",
            Self::Futures => "futures",
            Self::Std => "std",
            Self::Epoll => "epoll",
        })
    }
}

/// What a workload waits for. microtick makes its poller on first use, so a peer that can leave a
/// driver out gets to do so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Needs {
    Tasks,
    Timers,
    Io,
}

impl Needs {
    /// How many polls tokio and compio make before they run their drivers. The default of 61 keeps
    /// sockets served. Without sockets it only costs time: microtick drains its whole queue.
    fn event_interval(self) -> u32 {
        match self {
            Self::Tasks | Self::Timers => 10_000,
            Self::Io => 61,
        }
    }
}

/// A single-threaded runtime. All dispatch is static, so that this layer costs nothing.
///
/// What only some runtimes can do gets a trait of its own, beside the workloads that need it.
pub(crate) trait Runtime: 'static {
    type Listener;
    type Stream: 'static;

    /// Starts the runtime and runs `future` on it.
    fn block_on<F: Future>(needs: Needs, future: F) -> io::Result<F::Output>;

    /// Spawns at once, and returns the future that joins the task.
    fn spawn<F: Future + 'static>(future: F) -> impl Future<Output = F::Output>;

    fn spawn_detached(future: impl Future<Output = ()> + 'static);

    fn sleep(delay: Duration) -> impl Future;

    /// The runtime's yield that lets timers and I/O run, even if tasks do nothing else.
    fn yield_to_loop() -> impl Future<Output = ()>;

    fn adopt_listener(listener: net::TcpListener) -> io::Result<Self::Listener>;

    fn adopt_stream(stream: net::TcpStream) -> io::Result<Self::Stream>;

    /// Accepts a connection, and turns off Nagle's algorithm for it.
    async fn accept(listener: &Self::Listener) -> io::Result<Self::Stream>;

    /// Fills `buffer`, whose length is its capacity. Buffers go by value because compio needs to
    /// own them.
    async fn read_exact(stream: &mut Self::Stream, buffer: Vec<u8>) -> io::Result<Vec<u8>>;

    async fn write_all(stream: &mut Self::Stream, buffer: Vec<u8>) -> io::Result<Vec<u8>>;

    #[cfg(feature = "full")]
    fn hyper_io(stream: Self::Stream) -> impl hyper::rt::Read + hyper::rt::Write + Unpin + 'static;
}

/// Goes to the back of the run queue by waking the current task.
pub(crate) fn wake_self() -> impl Future<Output = ()> {
    let mut woken = false;
    poll_fn(move |cx| {
        if woken {
            return Poll::Ready(());
        }
        woken = true;
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Unwraps a join handle's result. An `async` block would make the handle larger.
fn unwrap_join<T, E: fmt::Debug>(
    mut handle: impl Future<Output = Result<T, E>> + Unpin,
) -> impl Future<Output = T> {
    poll_fn(move |cx| Pin::new(&mut handle).poll(cx).map(Result::unwrap))
}
