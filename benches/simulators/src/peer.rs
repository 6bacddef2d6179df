//! What the layers over turmoil and madsim share.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::measure::{Fault, Planted, timed};

pub(crate) const MIN_LATENCY: Duration = Duration::from_millis(1);
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(10);
pub(crate) const SETTINGS: &[&str] = &["to 10 ms", "to 100 ms", "to 300 ms", "to 1 s"];
const MAX_LATENCIES_IN_MS: [u64; 4] = [10, 100, 300, 1000];

pub(crate) struct Network {
    pub(crate) max_latency: Duration,
    pub(crate) loss_rate: f64,
}

/// One latency and no loss, with which a peer does the least work.
pub(crate) const FASTEST: Network = Network {
    max_latency: MIN_LATENCY,
    loss_rate: 0.0,
};

/// Neither peer splits a read or a write, or makes a blocking job take virtual time.
pub(crate) fn can_inject(fault: Fault) -> bool {
    !matches!(fault, Fault::ShortIo | Fault::SlowJob)
}

/// Makes one run, which fails by a panic. A failure of another kind than the bug's does not count.
pub(crate) fn search(bug: &Planted, setting: usize, run: impl FnOnce(Network)) -> (bool, Duration) {
    let network = Network {
        max_latency: Duration::from_millis(MAX_LATENCIES_IN_MS[setting]),
        loss_rate: if bug.needs == Fault::Loss { 0.25 } else { 0.0 },
    };
    let (result, time) = timed(|| catch_unwind(AssertUnwindSafe(|| run(network))));
    let is_found = result.is_err_and(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("");
        let is_stuck = text.contains("without completing") || text.contains("block forever");
        text.contains(bug.symptom) || bug.symptom == "stuck" && is_stuck
    });
    (is_found, time)
}

/// A tokio stream with the I/O traits of `futures`.
pub(crate) struct Compat<T>(pub(crate) T);

impl<T: AsyncRead + Unpin> futures_lite::AsyncRead for Compat<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(buffer);
        ready!(Pin::new(&mut self.0).poll_read(cx, &mut buffer))?;
        Poll::Ready(Ok(buffer.filled().len()))
    }
}

impl<T: AsyncWrite + Unpin> futures_lite::AsyncWrite for Compat<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.0).poll_write(cx, bytes))?;
        // madsim sends nothing until then. Neither peer's flush waits.
        self.poll_flush(cx).map_ok(|()| written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}

/// Defines `TcpListener` and `TcpStream` over those of a peer's module `net`.
macro_rules! tcp {
    ($peer:ident) => {
        pub(crate) struct TcpListener($peer::net::TcpListener);
        pub(crate) type TcpStream = crate::peer::Compat<$peer::net::TcpStream>;

        impl TcpListener {
            pub(crate) async fn bind(address: &str) -> std::io::Result<Self> {
                $peer::net::TcpListener::bind(address).await.map(Self)
            }

            pub(crate) async fn accept(
                &self,
            ) -> std::io::Result<(TcpStream, std::net::SocketAddr)> {
                let (stream, address) = self.0.accept().await?;
                Ok((crate::peer::Compat(stream), address))
            }
        }

        impl TcpStream {
            pub(crate) async fn connect(address: &str) -> std::io::Result<Self> {
                $peer::net::TcpStream::connect(address).await.map(Self)
            }
        }
    };
}
pub(crate) use tcp;
