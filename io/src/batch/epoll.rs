//! Waiting in one system call while sockets are busy.
//!
//! `Poller::wait` makes three, or five with a timeout, because it re-arms its notifier and timer
//! each time. A connection that goes back and forth would pay that on every request. So a busy loop
//! asks the poller's epoll instance itself, and leaves the rest to the poller.

use std::io;
use std::time::Duration;

use polling::{Event, Poller};
use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, EventFlags};
use rustix::io::Errno;

/// The key that `polling` reserves for its notifier and timer.
const POLLERS_OWN: u64 = usize::MAX as u64;
/// epoll's own timeout is in milliseconds and runs late, so it gets only the first half of a wait,
/// and none of a wait shorter than this.
const SHORTEST_WAIT: Duration = Duration::from_millis(4);
/// Well within the `int` of milliseconds that every kernel takes.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

pub(super) struct Shortcut {
    events: Vec<epoll::Event>,
    /// Whether I/O ended the last sleep, and so will probably end the next.
    is_busy: bool,
}

impl Shortcut {
    pub(super) fn new(room: usize) -> Self {
        Self {
            events: Vec::with_capacity(room),
            is_busy: false,
        }
    }

    /// Waits, here or through `full_wait`, which is the poller's own and counts what it found.
    pub(super) fn wait(
        &mut self,
        poller: &Poller,
        timeout: Option<Duration>,
        mut full_wait: impl FnMut(Option<Duration>) -> io::Result<usize>,
    ) -> io::Result<()> {
        self.events.clear();
        let is_look = timeout == Some(Duration::ZERO);
        let found = if !is_look && (!self.is_busy || timeout.is_some_and(|t| t < SHORTEST_WAIT)) {
            full_wait(timeout)?
        } else if self.wait_directly(poller, timeout)? {
            self.events.len()
        } else {
            // Sources are level-triggered, so it finds them again.
            self.events.clear();
            full_wait(Some(Duration::ZERO))?
        };
        self.is_busy = found > 0 || (is_look && self.is_busy);
        Ok(())
    }

    /// Returns `false` if it met an event that only the poller can re-arm.
    fn wait_directly(&mut self, poller: &Poller, timeout: Option<Duration>) -> io::Result<bool> {
        let half = |timeout: Duration| Timespec::try_from((timeout / 2).min(LONGEST_WAIT));
        let timeout = timeout.map(|timeout| half(timeout).expect("an hour fits"));
        match epoll::wait(poller, spare_capacity(&mut self.events), timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(self.events.iter().all(|event| key(event) != POLLERS_OWN))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Event> {
        self.events.iter().map(|event| {
            let (flags, dead) = (event.flags, EventFlags::HUP | EventFlags::ERR);
            let readable = flags.intersects(dead | EventFlags::IN | EventFlags::PRI);
            let writable = flags.intersects(dead | EventFlags::OUT);
            Event::new(key(event) as usize, readable, writable)
        })
    }
}

fn key(event: &epoll::Event) -> u64 {
    // A copy, because the struct is packed.
    { event.data }.u64()
}
