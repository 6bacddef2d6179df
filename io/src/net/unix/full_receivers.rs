//! Waiting for room at a Unix datagram socket to which the sender is not connected.
//!
//! Linux refuses a datagram while its receiver's queue is full, but reports room there only to
//! sockets that are connected to it. The sender itself stays writable, so waiting on it would spin.
//! Those who send to a full receiver wait on another socket instead, which is connected to it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, ErrorKind::WouldBlock};
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use socket2::{Domain, SockAddr, Type};

use crate::Ready;
use crate::direction::Direction;
use crate::net::socket::Socket;
use crate::net::sys;

/// For each receiver that was found full, the socket that is connected to it.
#[derive(Default)]
pub(super) struct FullReceivers(RefCell<HashMap<SockAddr, Rc<Socket>>>);

// An entry says only where to wait, so no panic can leave one half made.
impl std::panic::UnwindSafe for FullReceivers {}

impl FullReceivers {
    pub(super) fn poll_send_to(
        &self,
        sender: &Socket,
        cx: &mut Context<'_>,
        buf: &[u8],
        address: &SockAddr,
    ) -> Poll<io::Result<usize>> {
        // `None` if it would block, but the waiting is the other socket's job.
        let send = |is_for_other: &dyn Fn() -> bool| match sender.sys.send_to(buf, address) {
            Err(error) if error.kind() == WouldBlock && is_for_other() => Ok(None),
            result => result.map(Some),
        };
        loop {
            let connected = self.0.borrow().get(address).cloned();
            if let Some(connected) = connected {
                let operation = || send(&|| has_room(&connected.sys));
                let sent = ready!(connected.source.poll_with(Direction::Write, cx, operation));
                if !connected.source.has_waiters() {
                    self.0.borrow_mut().remove(address);
                }
                if let Some(length) = sent? {
                    return Poll::Ready(Ok(length));
                }
            }
            let operation = || send(&|| self.add_if_full(address));
            if let Some(length) = ready!(sender.source.poll_with(Direction::Write, cx, operation))?
            {
                return Poll::Ready(Ok(length));
            }
        }
    }

    /// Says whether the receiver is full, and can now be waited for.
    fn add_if_full(&self, address: &SockAddr) -> bool {
        if let Some(connected) = self.0.borrow().get(address) {
            return !has_room(&connected.sys);
        }
        // A receiver that refuses the connection is connected to the sender, and so never full.
        let Some(connected) = sys::Socket::new(Domain::UNIX, Type::DGRAM)
            .ok()
            .filter(|socket| socket.connect(address).is_ok() && !has_room(socket))
            .and_then(|socket| Socket::new(socket).ok())
        else {
            return false;
        };
        let mut receivers = self.0.take();
        receivers.retain(|_, other| other.source.has_waiters());
        receivers.insert(address.clone(), Rc::new(connected));
        self.0.replace(receivers);
        true
    }
}

fn has_room(connected: &sys::Socket) -> bool {
    connected.readiness().map_or(true, Ready::is_writable)
}
