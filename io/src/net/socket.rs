//! A socket under the loop, which is what each public type wraps.

use std::io;
use std::net::Shutdown;

use super::sys;
use crate::direction::{Direction, SourceKind};
use crate::source::{Source, is_transient};
use crate::{Interest, Ready};

pub(super) struct Socket {
    // Declared first, so that it is dropped before the descriptor is closed.
    pub(super) source: Source,
    pub(super) sys: sys::Socket,
}

impl Socket {
    /// Puts `sys` under this thread's loop, and makes it non-blocking.
    pub(super) fn new(sys: sys::Socket) -> io::Result<Self> {
        let source = Source::new(Some(sys.descriptor()), SourceKind::Socket)?;
        sys.set_nonblocking()?;
        Ok(Self { source, sys })
    }

    pub(super) fn into_sys(self) -> sys::Socket {
        drop(self.source);
        self.sys
    }

    pub(super) async fn ready(&self, interest: Interest) -> io::Result<Ready> {
        let reported = self.source.ready(interest).await?;
        let mut wanted = Ready::ERROR;
        if interest.is_readable() {
            wanted |= Ready::READ_CLOSED;
        }
        if interest.is_writable() {
            wanted |= Ready::WRITE_CLOSED;
        }
        Ok(reported | (self.sys.readiness()? & wanted))
    }

    pub(super) async fn async_io<R>(
        &self,
        interest: Interest,
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        match interest {
            Interest::READABLE => self.source.with(Direction::Read, operation).await,
            Interest::WRITABLE => self.source.with(Direction::Write, operation).await,
            // No one direction's budget covers this, so each try takes a macrotask.
            both => loop {
                self.source.ready(both).await?;
                match self.source.try_with(both, &mut operation) {
                    Err(error) if is_transient(&error) => {}
                    result => return result,
                }
            },
        }
    }

    /// Whether `error` only hides that receiving has been shut down. Linux then ends a blocking
    /// `recv` or `accept`, but for datagrams and Unix listeners says that a non-blocking one would
    /// block. Asking costs a system call, so only a false report prompts it.
    pub(super) fn is_shut_down(&self, error: &io::Error) -> bool {
        error.kind() == io::ErrorKind::WouldBlock
            && self.source.is_just_reported(Direction::Read)
            && self
                .sys
                .readiness()
                .is_ok_and(|ready| ready.is_read_closed())
    }

    pub(super) fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.sys.shutdown(how)?;
        if how != Shutdown::Read {
            // A Unix socket that is full does not become writable, though writes now fail at once.
            self.source.mark_ready(Direction::Write);
        }
        Ok(())
    }
}
