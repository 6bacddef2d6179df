//! Unix signals: each delivery writes a byte to a socket of each listener, which its loop watches.

use std::ffi::c_int;
use std::future::poll_fn;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use signal_hook::{SigId, consts, low_level};

use super::handler;
use super::listener::Listener;
use crate::observe::macrotasks_via;
use crate::report::Via;
use crate::system::io::Async;
use crate::work::{forbid_simulation, require_loop_for_io};

/// Which signal to listen for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SignalKind(c_int);

impl SignalKind {
    /// `SIGALRM`: a timer of the process has expired.
    pub const ALARM: Self = Self(consts::SIGALRM);
    /// `SIGCHLD`: a child process has stopped or ended.
    pub const CHILD: Self = Self(consts::SIGCHLD);
    /// `SIGHUP`: the terminal has gone, or by custom, reload the configuration.
    pub const HANGUP: Self = Self(consts::SIGHUP);
    /// `SIGINT`: Ctrl-C.
    pub const INTERRUPT: Self = Self(consts::SIGINT);
    /// `SIGPIPE`: a write found no reader.
    pub const PIPE: Self = Self(consts::SIGPIPE);
    /// `SIGQUIT`: Ctrl-\\.
    pub const QUIT: Self = Self(consts::SIGQUIT);
    /// `SIGTERM`: a request to end.
    pub const TERMINATE: Self = Self(consts::SIGTERM);
    /// `SIGUSR1`.
    pub const USER_DEFINED_1: Self = Self(consts::SIGUSR1);
    /// `SIGUSR2`.
    pub const USER_DEFINED_2: Self = Self(consts::SIGUSR2);
    /// `SIGWINCH`: the terminal has changed size.
    pub const WINDOW_CHANGE: Self = Self(consts::SIGWINCH);

    /// The signal with this number.
    pub const fn from_raw(number: c_int) -> Self {
        Self(number)
    }

    /// This signal's number.
    pub const fn as_raw(self) -> c_int {
        self.0
    }
}

/// Starts to listen for a signal. A delivery that [was kept](super) is the first.
///
/// # Errors
///
/// If the thread has no loop, if there is no such signal, or if it is one that a program cannot
/// handle later: `SIGKILL`, `SIGSTOP`, `SIGILL`, `SIGFPE` or `SIGSEGV`.
pub fn signal(kind: SignalKind) -> io::Result<Signal> {
    // First, so that a call with no loop leaves the signal's default action alone.
    require_loop_for_io()?;
    Registration::new(kind)?.attach()
}

/// The deliveries of one signal, from [`signal`]. As a stream, it never ends.
///
/// Deliveries that come faster than they are received count as one. Dropping it passes one that it
/// has not returned to the next listener.
#[derive(Debug)]
pub struct Signal {
    // Declared first, so that it never writes to a closed socket.
    subscription: Subscription,
    receiver: Async<UnixStream>,
}

impl Signal {
    /// Waits for the next delivery, which is a macrotask. Cancelling loses none.
    pub async fn recv(&mut self) -> io::Result<()> {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let listener = &mut self.subscription.listener;
        let mut is_delivered = listener.take_overdue();
        while !is_delivered {
            // The socket is read directly, because a spent budget must not refuse a signal.
            let readable = || self.receiver.poll_readable(cx);
            ready!(macrotasks_via(Via::Signal, readable))?;
            let (mut socket, mut bytes) = (self.receiver.get_ref(), [0; 256]);
            while socket.read(&mut bytes).ok() == Some(bytes.len()) {}
            is_delivered = listener.take();
        }
        Poll::Ready(Ok(()))
    }
}

impl Stream for Signal {
    type Item = io::Result<()>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.poll_recv(cx).map(Some)
    }
}

/// Listens for a signal before there need be a loop: `block_on(ctrl_c())` has none.
pub(super) struct Registration(Subscription, UnixStream);

impl Registration {
    fn new(SignalKind(number): SignalKind) -> io::Result<Self> {
        forbid_simulation("a signal")?;
        if consts::FORBIDDEN.contains(&number) {
            let name = low_level::signal_name(number).unwrap_or("this signal");
            let message = format!("{name} cannot be handled by a task: listen for another signal");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let (receiver, sender) = UnixStream::pair()?;
        let subscription = Subscription::new(number, sender).map_err(|error| {
            let message = format!("cannot listen for signal {number}: {error}");
            io::Error::new(error.kind(), message)
        })?;
        Ok(Self(subscription, receiver))
    }

    pub(super) fn ctrl_c() -> io::Result<Self> {
        Self::new(SignalKind::INTERRUPT)
    }

    fn attach(self) -> io::Result<Signal> {
        Ok(Signal {
            subscription: self.0,
            receiver: Async::new(self.1)?,
        })
    }

    pub(super) async fn recv(self) -> io::Result<()> {
        self.attach()?.recv().await
    }
}

/// A listener, and the action that writes to its socket after the handler has run.
#[derive(Debug)]
struct Subscription {
    listener: Listener,
    action: SigId,
}

impl Subscription {
    fn new(number: c_int, mut sender: UnixStream) -> io::Result<Self> {
        let duplicate = sender.try_clone()?;
        let subscription = Self {
            listener: Listener::new(handler::install(number)?),
            action: low_level::pipe::register(number, duplicate)?,
        };
        // A delivery from before the action has written nothing. A full socket needs no more.
        if subscription.listener.has_delivery() {
            sender.set_nonblocking(true)?;
            _ = sender.write(&[0]);
        }
        Ok(subscription)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        low_level::unregister(self.action);
    }
}
