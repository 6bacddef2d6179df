//! A descriptor's link to the loop: when to try an operation, and how to wait.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::marker::PhantomData;
use std::task::{Context, Poll, Waker};

use crate::driver;
use crate::reactor::{self, Direction, Reactor, Readiness, SourceKey};
use crate::registration::Descriptor;
use crate::waiters::Ticket;

/// How many operations a direction gets in one turn, so that an always-ready source cannot hold a
/// checkpoint open.
const OPERATIONS_PER_TURN: u8 = 32;

/// Must be dropped before its descriptor is closed (rule R1 of `registration`).
#[derive(Debug)]
pub(crate) struct Source {
    descriptor: Option<Descriptor>,
    key: Cell<SourceKey>,
    not_send: PhantomData<*const ()>,
}

/// Why an operation has to wait.
#[derive(Clone, Copy)]
enum Obstacle {
    /// Until the poller reports the direction.
    Empty,
    /// Until a macrotask that is queued at once.
    Turn,
}

impl Source {
    pub(crate) fn new(descriptor: Descriptor) -> io::Result<Self> {
        Self::register(Some(descriptor))
    }

    fn register(descriptor: Option<Descriptor>) -> io::Result<Self> {
        Ok(Self {
            descriptor,
            key: Cell::new(reactor::with(|reactor| reactor.insert(descriptor))?),
            not_send: PhantomData,
        })
    }

    /// Fails if the poller refuses the descriptor, which otherwise shows at the first wait.
    pub(crate) fn probe(&self) -> io::Result<()> {
        reactor::with(|reactor| {
            let key = self.key_in(reactor)?;
            reactor.probe(key)
        })
    }

    /// Tries `operation` if it is worth trying, and waits if it would block.
    #[inline]
    pub(crate) fn poll_with<R>(
        &self,
        direction: Direction,
        cx: &mut Context<'_>,
        operation: impl FnMut() -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.attempt(direction, operation, |obstacle| {
            self.wait(direction, obstacle, None, cx.waker())
        })
    }

    /// As [`Self::poll_with`], but a cancelled wait leaves nothing behind.
    pub(crate) async fn with<R>(
        &self,
        direction: Direction,
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        let mut waiter = Waiter::new(self, direction);
        poll_fn(|cx| {
            self.attempt(direction, &mut operation, |obstacle| {
                waiter.wait(obstacle, cx.waker())
            })
        })
        .await
    }

    /// Waits for the next macrotask in which the poller finds `direction` ready.
    pub(crate) async fn ready(&self, direction: Direction) -> io::Result<()> {
        self.next_event(direction, Obstacle::Empty).await
    }

    /// Queues this source's macrotask, and waits for it.
    pub(crate) async fn take_turn(&self, direction: Direction) -> io::Result<()> {
        self.next_event(direction, Obstacle::Turn).await
    }

    /// Waits for a macrotask on behalf of an operation that failed before it had a descriptor.
    pub(crate) async fn take_turn_alone() -> io::Result<()> {
        Self::register(None)?.take_turn(Direction::Write).await
    }

    /// Notes that the next operation would block, as a short read of a stream socket shows.
    #[inline]
    pub(crate) fn mark_empty(&self, direction: Direction) {
        reactor::with(|reactor| {
            if let Some(source) = reactor.get_mut(self.key.get()) {
                source.directions[direction as usize].found_empty = true;
            }
        });
    }

    #[inline]
    fn attempt<R>(
        &self,
        direction: Direction,
        mut operation: impl FnMut() -> io::Result<R>,
        wait: impl FnOnce(Obstacle) -> io::Result<()>,
    ) -> Poll<io::Result<R>> {
        let obstacle = loop {
            if let Some(obstacle) = self.spend_operation(direction)? {
                break obstacle;
            }
            match operation() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.mark_empty(direction);
                    break Obstacle::Empty;
                }
                result => return Poll::Ready(result),
            }
        };
        wait(obstacle)?;
        Poll::Pending
    }

    fn spend_operation(&self, direction: Direction) -> io::Result<Option<Obstacle>> {
        self.with_readiness(direction, |readiness, turn| {
            if std::mem::replace(&mut readiness.turn, turn) != turn {
                readiness.operations = 0;
            }
            if readiness.found_empty {
                Some(Obstacle::Empty)
            } else if readiness.operations == OPERATIONS_PER_TURN {
                Some(Obstacle::Turn)
            } else {
                readiness.operations += 1;
                None
            }
        })
    }

    async fn next_event(&self, direction: Direction, obstacle: Obstacle) -> io::Result<()> {
        let mut waiter = Waiter::new(self, direction);
        let mut at_start = None;
        poll_fn(|cx| {
            let events = self.with_readiness(direction, |readiness, _| readiness.events)?;
            match at_start {
                Some((key, seen)) if key == self.key.get() && seen != events => {
                    return Poll::Ready(Ok(()));
                }
                _ => at_start = Some((self.key.get(), events)),
            }
            waiter.wait(obstacle, cx.waker())?;
            Poll::Pending
        })
        .await
    }

    /// Sees to it that `waker` is woken once `obstacle` may have gone.
    fn wait(
        &self,
        direction: Direction,
        obstacle: Obstacle,
        ticket: Option<Ticket>,
        waker: &Waker,
    ) -> io::Result<()> {
        if matches!(obstacle, Obstacle::Empty) && !driver::any_watched() {
            (reactor::with(|reactor| reactor.hooks())?.before_first_watch)();
        }
        let mut spare = Some(waker.clone());
        let (hooks, key, needs_macrotask, roll_call) = reactor::with(|reactor| {
            let key = self.key_in(reactor)?;
            if let Obstacle::Empty = obstacle {
                reactor.watch(key, direction)?;
            }
            let hooks = reactor.hooks()?;
            let source = reactor.get_mut(key).expect("registered just above");
            let needs_macrotask =
                matches!(obstacle, Obstacle::Turn) && source.mark_ready(direction as usize);
            let waiters = &mut source.directions[direction as usize].waiters;
            let is_new = ticket.is_some() || !waiters.contains(waker);
            let roll_call = spare.take_if(|_| is_new).map(|w| waiters.push(ticket, w));
            io::Result::Ok((hooks, key, needs_macrotask, roll_call))
        })?;
        if let Some(on_wait) = hooks.on_wait {
            on_wait(key);
        }
        if needs_macrotask {
            (hooks.queue)(key);
        }
        roll_call.into_iter().flatten().for_each(Waker::wake);
        Ok(())
    }

    /// Calls `f` with a direction's state and the number of the current turn.
    #[inline]
    fn with_readiness<R>(
        &self,
        direction: Direction,
        f: impl FnOnce(&mut Readiness, u64) -> R,
    ) -> io::Result<R> {
        reactor::with(|reactor| {
            let (key, turn) = (self.key_in(reactor)?, reactor.turn);
            let source = reactor.get_mut(key).expect("registered just above");
            Ok(f(&mut source.directions[direction as usize], turn))
        })
    }

    /// This source's key, registering it afresh if it has outlived its loop.
    #[inline]
    fn key_in(&self, reactor: &mut Reactor) -> io::Result<SourceKey> {
        if reactor.get_mut(self.key.get()).is_none() {
            self.key.set(reactor.insert(self.descriptor)?);
        }
        Ok(self.key.get())
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        let key = self.key.get();
        let (_state, hooks) = reactor::with(|reactor| (reactor.remove(key), reactor.hooks));
        if let Some(on_close) = hooks.and_then(|hooks| hooks.on_close) {
            on_close(key);
        }
    }
}

/// One operation's place among a direction's waiters, given up when it is dropped.
struct Waiter<'a> {
    source: &'a Source,
    direction: Direction,
    place: Option<Place>,
}

#[derive(Clone, Copy)]
struct Place {
    key: SourceKey,
    ticket: Ticket,
    /// Each event empties the list, so a place from before the latest one is gone.
    events: u64,
}

impl<'a> Waiter<'a> {
    fn new(source: &'a Source, direction: Direction) -> Self {
        Self {
            source,
            direction,
            place: None,
        }
    }

    fn wait(&mut self, obstacle: Obstacle, waker: &Waker) -> io::Result<()> {
        self.leave();
        let (ticket, events) = self.source.with_readiness(self.direction, |readiness, _| {
            (readiness.waiters.issue_ticket(), readiness.events)
        })?;
        self.place = Some(Place {
            key: self.source.key.get(),
            ticket,
            events,
        });
        (self.source).wait(self.direction, obstacle, Some(ticket), waker)
    }

    fn leave(&mut self) {
        let Some(place) = self.place.take() else {
            return;
        };
        let _dropped_outside_the_borrow = reactor::with(|reactor| {
            let readiness = &mut reactor.get_mut(place.key)?.directions[self.direction as usize];
            (readiness.events == place.events).then(|| readiness.waiters.remove(place.ticket))
        });
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.leave();
    }
}
