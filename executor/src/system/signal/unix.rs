//! Unix signals: the handler writes a byte to a socket that the loop watches.

use std::ffi::c_int;
use std::future::poll_fn;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use signal_hook::{SigId, consts, low_level};

use crate::scheduler::{Via, macrotasks_via};
use crate::system::io::Async;
use crate::work::forbid_simulation;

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

/// Starts to listen for a signal.
///
/// # Errors
///
/// If the thread has no loop, if there is no such signal, or if it is one that a program cannot
/// handle later: `SIGKILL`, `SIGSTOP`, `SIGILL`, `SIGFPE` or `SIGSEGV`.
pub fn signal(kind: SignalKind) -> io::Result<Signal> {
    forbid_simulation("a signal")?;
    let (receiver, sender) = UnixStream::pair()?;
    // First, so that a call with no loop leaves the signal's default action alone.
    let receiver = Async::new(receiver)?;
    Ok(Signal::new(Handler::install(kind, sender)?, receiver))
}

/// The deliveries of one signal, from [`signal`]. As a stream, it never ends.
///
/// Deliveries that come faster than they are received count as one.
#[derive(Debug)]
pub struct Signal {
    // Declared first, so that it never writes to a closed socket.
    _handler: Handler,
    receiver: Async<UnixStream>,
    /// Whether the socket's macrotask has run since it was last emptied.
    has_waited: bool,
}

impl Signal {
    fn new(handler: Handler, receiver: Async<UnixStream>) -> Self {
        Self {
            _handler: handler,
            receiver,
            has_waited: false,
        }
    }

    /// Waits for the next delivery, which is a macrotask. Cancelling loses none.
    pub async fn recv(&mut self) -> io::Result<()> {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        macrotasks_via(Via::Signal, || self.poll_receiver(cx))
    }

    fn poll_receiver(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let has_waited = &mut self.has_waited;
        let received = self.receiver.poll_read_with(cx, |mut receiver| {
            // Claiming to be empty makes even a signal that is here already wait for a macrotask.
            if !std::mem::replace(has_waited, true) {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            let mut bytes = [0; 256];
            let mut length = receiver.read(&mut bytes)?;
            while length == bytes.len() {
                length = receiver.read(&mut bytes).unwrap_or(0);
            }
            Ok(())
        });
        let result = ready!(received);
        self.has_waited = false;
        Poll::Ready(result)
    }
}

impl Stream for Signal {
    type Item = io::Result<()>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.poll_recv(cx).map(Some)
    }
}

/// A signal that is being listened for, before there need be a loop: `block_on(ctrl_c())` has none.
pub(super) struct Registration(Handler, UnixStream);

impl Registration {
    pub(super) fn new(kind: SignalKind) -> io::Result<Self> {
        forbid_simulation("a signal")?;
        let (receiver, sender) = UnixStream::pair()?;
        Ok(Self(Handler::install(kind, sender)?, receiver))
    }

    pub(super) fn into_signal(self) -> io::Result<Signal> {
        Ok(Signal::new(self.0, Async::new(self.1)?))
    }
}

#[derive(Debug)]
struct Handler(SigId);

impl Handler {
    fn install(SignalKind(number): SignalKind, sender: UnixStream) -> io::Result<Self> {
        if consts::FORBIDDEN.contains(&number) {
            let name = low_level::signal_name(number).unwrap_or("this signal");
            let message = format!("{name} cannot be handled by a task: listen for another signal");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        low_level::pipe::register(number, sender)
            .map(Self)
            .map_err(|error| {
                io::Error::new(
                    error.kind(),
                    format!("cannot listen for signal {number}: {error}"),
                )
            })
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        low_level::unregister(self.0);
    }
}
