//! A process that has been started: waiting for it, and what its drop does.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::process::{Child, ExitStatus};

use super::{exit, waiter_thread};
use crate::observe::macrotasks_via;
use crate::platform::descriptor::Source;
use crate::report::Via;
use crate::support::oneshot;
use crate::work::{require_loop_for_io, yield_now};

const PRESENT: &str = "only the drop takes the child";

/// A child that has been started. Until it is awaited it needs no loop, and takes no descriptor.
pub(super) struct Running {
    child: Option<Child>,
    killing: Killing,
    is_reaped: bool,
    watch: Option<ExitWatch>,
}

/// When a child is killed, and what with it.
#[derive(Clone, Copy, Default)]
pub(super) struct Killing {
    pub(super) is_on_drop: bool,
    #[cfg(unix)]
    pub(super) takes_group: bool,
}

enum ExitWatch {
    Source(Source),
    Thread(oneshot::Receiver<()>),
}

impl Running {
    pub(super) fn new(child: Child, killing: Killing) -> Self {
        Self {
            child: Some(child),
            killing,
            is_reaped: false,
            watch: None,
        }
    }

    pub(super) fn id(&self) -> u32 {
        self.child.as_ref().expect(PRESENT).id()
    }

    pub(super) fn std(&mut self) -> &mut Child {
        self.child.as_mut().expect(PRESENT)
    }

    pub(super) fn kill(&mut self) -> io::Result<()> {
        #[cfg(unix)]
        if self.killing.takes_group {
            super::group::kill(self.std())?;
        }
        self.std().kill()
    }

    pub(super) fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        #[cfg(unix)]
        if self.killing.takes_group {
            let status = super::group::peek_status(self.std());
            self.watch.take_if(|_| !matches!(status, Ok(None)));
            return status;
        }
        self.try_reap()
    }

    fn try_reap(&mut self) -> io::Result<Option<ExitStatus>> {
        let status = self.std().try_wait();
        // An error means that something else has reaped it.
        if !matches!(status, Ok(None)) {
            self.is_reaped = true;
            self.watch = None;
        }
        status
    }

    /// It takes a macrotask even if the child has exited, so the order does not hang on a race.
    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        require_loop_for_io()?;
        loop {
            let exited = {
                let mut exited = pin!(self.exited());
                poll_fn(|cx| macrotasks_via(Via::Child, || exited.as_mut().poll(cx))).await
            };
            if exited.is_err() {
                yield_now().await;
            }
            match self.try_wait()? {
                Some(status) => return Ok(status),
                None => exited?,
            }
        }
    }

    /// Waits for a macrotask in which the child has exited, or is about to.
    async fn exited(&mut self) -> io::Result<()> {
        if self.watch.is_none() && !self.is_reaped {
            self.watch = match exit::watch(self.std()) {
                Ok(source) => source.map(ExitWatch::Source),
                Err(_) => Some(ExitWatch::Thread(waiter_thread::start(self.std())?)),
            };
        }
        match &mut self.watch {
            Some(ExitWatch::Source(source)) => return source.readable().await,
            Some(ExitWatch::Thread(exited)) => _ = poll_fn(|cx| exited.poll(cx)).await,
            None => {}
        }
        yield_now().await;
        Ok(())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // The group may outlive the child.
        #[cfg(unix)]
        if self.killing.is_on_drop && self.killing.takes_group {
            _ = super::group::kill(self.std());
        }
        if self.is_reaped || !matches!(self.try_reap(), Ok(None)) {
            return;
        }
        self.watch = None;
        if self.killing.is_on_drop {
            // It fails if the child has become another user, and there is nobody to tell.
            _ = self.std().kill();
        }
        // Windows has no zombies: closing the handle is all that it takes.
        #[cfg(unix)]
        if let Some(child) = self.child.take() {
            super::orphans::adopt(child);
        }
    }
}
