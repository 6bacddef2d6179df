//! A crowd of tasks that wait on one socket. Only `growth` runs these, and only on microtick.

use std::cell::Cell;
use std::future::poll_fn;
use std::io::{self, Write};
use std::os::unix::net;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Instant;

use futures_lite::AsyncReadExt;
use microtick::net::{UnixDatagram, UnixStream};
use microtick::{JoinHandle, spawn, yield_now};

use super::{Workload, in_task};
use crate::meter::{self, Reading};
use crate::runtimes::{Microtick, Name, Needs};

/// A row for each phase, with waiters of the type `$socket`, which make the call `$call`.
macro_rules! rows {
    ($socket:ident, $call:literal) => {
        [
            rows!($socket, $call, Wait, "wait", "Start to wait"),
            rows!($socket, $call, Wake, "wake", "Wake in turn"),
            rows!(
                $socket,
                $call,
                CancelOldest,
                "cancel-oldest",
                "Cancel the oldest"
            ),
            rows!(
                $socket,
                $call,
                CancelNewest,
                "cancel-newest",
                "Cancel the newest"
            ),
            rows!(
                $socket,
                $call,
                CancelAtRandom,
                "cancel-random",
                "Cancel at random"
            ),
        ]
    };
    ($socket:ident, $call:literal, $phase:ident, $name:literal, $title:literal) => {
        Workload {
            name: concat!("waiters-", $call, "-", $name),
            title: concat!($title, ", in `", $call, "` on one socket"),
            size: 100_000,
            runs: &[(Name::Microtick, |size, _| {
                in_task::<Microtick>(Needs::Io, measure::<$socket>(size, Phase::$phase))
            })],
            ..Workload::USUAL
        }
    };
}

pub(crate) const WAITERS: &[[Workload; 5]] = &[
    rows!(Receiving, "recv"),
    rows!(Sending, "send"),
    rows!(PollReading, "poll_read"),
];

/// The part of the crowd's life that is measured.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Wait,
    Wake,
    CancelOldest,
    CancelNewest,
    CancelAtRandom,
}

/// A socket on which one call has to wait, and its peer.
trait Blocked: Sized + 'static {
    fn new() -> io::Result<Self>;

    /// Makes the call, for one byte.
    async fn call(&self) -> io::Result<usize>;

    /// Does the least to the peer that makes the socket ready.
    fn unblock(&self) -> io::Result<()>;
}

struct Receiving(UnixDatagram, net::UnixDatagram);

impl Blocked for Receiving {
    fn new() -> io::Result<Self> {
        let (ours, peer) = net::UnixDatagram::pair()?;
        Ok(Self(UnixDatagram::from_std(ours)?, peer))
    }

    async fn call(&self) -> io::Result<usize> {
        self.0.recv(&mut [0]).await
    }

    fn unblock(&self) -> io::Result<()> {
        self.1.send(&[0]).map(drop)
    }
}

struct Sending(UnixDatagram, net::UnixDatagram);

impl Blocked for Sending {
    fn new() -> io::Result<Self> {
        let (ours, peer) = net::UnixDatagram::pair()?;
        ours.set_nonblocking(true)?;
        peer.set_nonblocking(true)?;
        while ours.send(&[0]).is_ok() {}
        Ok(Self(UnixDatagram::from_std(ours)?, peer))
    }

    async fn call(&self) -> io::Result<usize> {
        self.0.send(&[0]).await
    }

    fn unblock(&self) -> io::Result<()> {
        // The kernel reports room only once most of the buffer is free.
        while self.1.recv(&mut [0]).is_ok() {}
        Ok(())
    }
}

/// Unlike an `async fn`, `poll_read` is not told when its caller gives up.
struct PollReading(UnixStream, net::UnixStream);

impl Blocked for PollReading {
    fn new() -> io::Result<Self> {
        let (ours, peer) = net::UnixStream::pair()?;
        Ok(Self(UnixStream::from_std(ours)?, peer))
    }

    async fn call(&self) -> io::Result<usize> {
        (&self.0).read(&mut [0]).await
    }

    fn unblock(&self) -> io::Result<()> {
        (&self.1).write_all(&[0])
    }
}

struct Crowd<S> {
    socket: S,
    started: Cell<u64>,
    served: Cell<u64>,
    server: Cell<Option<Waker>>,
}

impl<S: Blocked> Crowd<S> {
    /// Returns once `count` more tasks wait on the socket.
    async fn gather(self: &Rc<Self>, count: u64) -> Vec<JoinHandle<()>> {
        let goal = self.started.get() + count;
        let waiters = (0..count).map(|_| spawn(self.clone().wait())).collect();
        yield_now().await;
        assert_eq!((self.started.get(), self.served.get()), (goal, 0));
        waiters
    }

    async fn wait(self: Rc<Self>) {
        self.started.update(|started| started + 1);
        assert_eq!(self.socket.call().await.unwrap(), 1);
        self.served.update(|served| served + 1);
        if let Some(server) = self.server.take() {
            server.wake();
        }
    }

    /// Serves `count` waiters, few at a time, so that waking the rest in vain would show.
    async fn serve(&self, count: u64) -> io::Result<()> {
        while self.served.get() < count {
            let before = self.served.get();
            self.socket.unblock()?;
            poll_fn(|cx| {
                if self.served.get() > before {
                    return Poll::Ready(());
                }
                self.server.set(Some(cx.waker().clone()));
                Poll::Pending
            })
            .await;
        }
        Ok(())
    }
}

async fn measure<S: Blocked>(count: u64, phase: Phase) -> io::Result<Reading> {
    let crowd = Rc::new(Crowd {
        socket: S::new()?,
        started: Cell::new(0),
        served: Cell::new(0),
        server: Cell::new(None),
    });
    let mut waiters = match phase {
        Phase::Wait => Vec::new(),
        _ => crowd.gather(count).await,
    };
    match phase {
        Phase::CancelNewest => waiters.reverse(),
        Phase::CancelAtRandom => fastrand::Rng::with_seed(1).shuffle(&mut waiters),
        _ => {}
    }

    meter::measurement_begins();
    let start = Instant::now();
    match phase {
        Phase::Wait => drop(crowd.gather(count).await),
        Phase::Wake => crowd.serve(count).await?,
        _ => {
            for waiter in waiters {
                waiter.abort();
                assert!(waiter.await.is_err_and(|error| error.is_cancelled()));
            }
            // Whatever the cancelled have left behind is paid for by the next to come.
            crowd.gather(1).await;
            crowd.serve(1).await?;
        }
    }
    meter::measurement_ends();
    Ok(Reading::time_for_each(start.elapsed(), count))
}
