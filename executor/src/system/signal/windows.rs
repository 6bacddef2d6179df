//! Ctrl-C on Windows, whose console calls the handler on a thread of its own.

#![allow(unsafe_code)]

use std::future::poll_fn;
use std::sync::{Mutex, MutexGuard};
use std::{io, mem};

use windows_sys::Win32::System::Console::{CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::core::BOOL;

use super::listener::{self, Listener};
use crate::support::oneshot;
use crate::work::{forbid_simulation, yield_now};

/// The index of the only signal.
const CTRL_C: usize = 0;

struct Handler {
    is_installed: bool,
    /// Dropping one wakes its listener.
    senders: Vec<oneshot::Sender<()>>,
}

fn lock() -> MutexGuard<'static, Handler> {
    static HANDLER: Mutex<Handler> = Mutex::new(Handler {
        is_installed: false,
        senders: Vec::new(),
    });
    HANDLER.lock().expect("no user code runs under the lock")
}

/// An event that it does not claim goes to the earlier handlers, and then ends the process.
extern "system" fn handle(event: u32) -> BOOL {
    if event != CTRL_C_EVENT {
        return false.into();
    }
    let mut handler = lock();
    let wants_default = listener::deliver(CTRL_C);
    let _dropped_outside_the_lock = mem::take(&mut handler.senders);
    drop(handler);
    (!wants_default).into()
}

/// Listens for one Ctrl-C, before there need be a loop.
pub(super) struct Registration {
    listener: Listener,
    delivered: oneshot::Receiver<()>,
}

impl Registration {
    pub(super) fn ctrl_c() -> io::Result<Self> {
        forbid_simulation("a signal")?;
        let mut handler = lock();
        // SAFETY: `handle` has the signature of a handler, and may run on any thread.
        if !handler.is_installed && unsafe { SetConsoleCtrlHandler(Some(handle), 1) } == 0 {
            return Err(io::Error::last_os_error());
        }
        handler.is_installed = true;
        let (sender, delivered) = oneshot::channel();
        handler.senders.retain(|sender| !sender.is_closed());
        handler.senders.push(sender);
        Ok(Self {
            listener: Listener::new(CTRL_C),
            delivered,
        })
    }

    pub(super) async fn recv(mut self) -> io::Result<()> {
        if self.listener.take_overdue() {
            return Ok(());
        }
        if !self.listener.has_delivery() {
            poll_fn(|cx| self.delivered.poll(cx)).await;
        }
        // The wake came from the console's thread, and so was only a microtask.
        yield_now().await;
        self.listener.take();
        Ok(())
    }
}
