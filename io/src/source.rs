//! A descriptor's link to the loop: making an operation, and waiting when it cannot be made.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::marker::PhantomData;
use std::task::{Context, Poll, Waker};

use microtick_common::{Serial, budget};

use crate::direction::{Direction, DirectionState, Kind, Obstacle, Outcome};
use crate::poller::Descriptor;
use crate::reactor::{self, SourceKey};
use crate::waiters::WaiterId;
use crate::{Interest, Ready};

/// The source of a `T`. The descriptor must stay open until this is dropped, which may be never.
///
/// Because this has a destructor and names `T`, a `T` that borrows lends until then.
pub(crate) struct Source<T>(Link, PhantomData<fn() -> T>);

impl<T> Source<T> {
    /// `descriptor` is the `T`'s, or a duplicate of that.
    pub(crate) fn new(descriptor: Descriptor, kind: Kind) -> io::Result<Self> {
        let link = Link::new(Some(descriptor), kind)?;
        Ok(Self(link, PhantomData))
    }
}

impl<T> std::ops::Deref for Source<T> {
    type Target = Link;

    fn deref(&self) -> &Link {
        &self.0
    }
}

impl<T> Drop for Source<T> {
    /// `Link` does the work.
    fn drop(&mut self) {}
}

/// Waits for a macrotask on behalf of an operation whose outcome was known at once.
pub(crate) async fn take_turn_alone() -> io::Result<()> {
    Link::new(None, Kind::Opaque)?.take_turn().await
}

/// All of a [`Source`] that does not depend on its owner's type.
pub(crate) struct Link {
    descriptor: Option<Descriptor>,
    kind: Kind,
    key: Cell<SourceKey>,
}

/// Operations.
impl Link {
    /// Tries `operation` if it is worth trying, and waits if it would block.
    #[inline]
    pub(crate) fn poll_with<R>(
        &self,
        direction: Direction,
        cx: &mut Context<'_>,
        operation: impl FnMut() -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        let id = WaiterId::of(cx.waker());
        self.attempt((self.kind, direction), id, cx.waker(), operation, |_| false)
    }

    /// As [`Self::poll_with`], to move up to `room` bytes of a stream socket. Moving fewer shows
    /// that the next operation would block, which saves the system call that would say so.
    #[inline(always)]
    pub(crate) fn poll_transfer(
        &self,
        direction: Direction,
        cx: &mut Context<'_>,
        room: usize,
        operation: impl FnMut() -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let (id, is_short) = (WaiterId::of(cx.waker()), |n: &usize| (1..room).contains(n));
        self.attempt(
            (Kind::Socket, direction),
            id,
            cx.waker(),
            operation,
            is_short,
        )
    }

    /// As [`Self::poll_with`], but a cancelled wait leaves nothing behind.
    pub(crate) async fn with<R>(
        &self,
        direction: Direction,
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        let (id, mut place) = (
            WaiterId::Future(Serial::next()),
            Place::new(self, direction),
        );
        poll_fn(|cx| {
            let poll = self.attempt(
                (self.kind, direction),
                id,
                cx.waker(),
                &mut operation,
                |_| false,
            );
            if poll.is_pending() {
                place.hold(id);
            }
            poll
        })
        .await
    }

    /// Each borrow of the reactor is written out here, so that each operation gets copies that are
    /// compiled for its own direction and outcomes.
    #[inline(always)]
    fn attempt<R>(
        &self,
        which @ (_, direction): (Kind, Direction),
        id: WaiterId,
        waker: &Waker,
        mut operation: impl FnMut() -> io::Result<R>,
        is_short: impl Fn(&R) -> bool,
    ) -> Poll<io::Result<R>> {
        let obstacle = loop {
            let begin = |state: &mut DirectionState| state.begin(which);
            if let Some(obstacle) = self.with_state(direction, begin)? {
                break obstacle;
            }
            let (result, key) = (operation(), self.key.get());
            match outcome_of(&result, &is_short) {
                None => {}
                Some(Outcome::WouldBlock) => {
                    reactor::with(|reactor| {
                        reactor.finish(key, which, Outcome::WouldBlock, Some(id))
                    });
                    break Obstacle::Readiness;
                }
                Some(outcome) => {
                    reactor::with(|reactor| reactor.finish(key, which, outcome, Some(id)));
                    return Poll::Ready(result);
                }
            }
        };
        let (key, mut waker) = (self.key.get(), Some(waker.clone()));
        if obstacle == Obstacle::Turn
            || !reactor::with(|reactor| reactor.add_sole_waiter(key, direction, id, &mut waker))
        {
            self.wait(direction, obstacle, id, waker.expect("it was not taken"))?;
        }
        Poll::Pending
    }

    /// Makes an operation that never waits, and notes its outcome for those who wait for readiness.
    pub(crate) fn try_with<R>(
        &self,
        interest: Interest,
        operation: impl FnOnce() -> io::Result<R>,
        is_short: impl Fn(&R) -> bool,
    ) -> io::Result<R> {
        let result = operation();
        for direction in Direction::BOTH {
            if let Some(outcome) = outcome_of(&result, &is_short)
                && interest.includes(direction)
            {
                let (key, which) = (self.key.get(), (self.kind, direction));
                reactor::with(|reactor| reactor.finish(key, which, outcome, None));
            }
        }
        result
    }

    /// Whether no operation has ended since the last macrotask for `direction`.
    pub(crate) fn is_just_reported(&self, direction: Direction) -> bool {
        self.ask(direction, DirectionState::is_just_reported)
    }
}

/// `None` if the operation was interrupted.
#[inline(always)]
fn outcome_of<R>(result: &io::Result<R>, is_short: impl Fn(&R) -> bool) -> Option<Outcome> {
    match result.as_ref().map_err(io::Error::kind) {
        Ok(value) if is_short(value) => Some(Outcome::Short),
        Err(io::ErrorKind::WouldBlock) => Some(Outcome::WouldBlock),
        Err(io::ErrorKind::Interrupted) => None,
        Ok(_) | Err(_) => Some(Outcome::Done),
    }
}

/// Waiting.
impl Link {
    /// Waits for the next macrotask in which a direction of `interest` is ready, and says which.
    pub(crate) async fn ready(&self, interest: Interest) -> io::Result<Ready> {
        self.next_macrotask(interest, DirectionState::obstacle_to_readiness)
            .await
    }

    /// Queues this source's macrotask, and waits for it. No crowd may be waiting to write.
    pub(crate) async fn take_turn(&self) -> io::Result<()> {
        let turn = self.next_macrotask(Interest::WRITABLE, |_| Obstacle::Turn);
        turn.await.map(drop)
    }

    async fn next_macrotask(
        &self,
        interest: Interest,
        obstacle: fn(&DirectionState) -> Obstacle,
    ) -> io::Result<Ready> {
        let mut places = Direction::BOTH
            .map(|direction| (interest.includes(direction)).then(|| Place::new(self, direction)));
        poll_fn(|cx| {
            let (task, mut ready) = (WaiterId::of(cx.waker()), Ready::EMPTY);
            // An `Async`'s readiness is never refused, because signals come through it.
            let is_refused = self.kind == Kind::Socket && budget::is_refused();
            for place in places.iter_mut().flatten() {
                if !is_refused && place.end_wait(task) {
                    ready |= Ready::of(place.direction);
                }
            }
            if !ready.is_empty() {
                return Poll::Ready(Ok(ready));
            }
            for place in places.iter_mut().flatten() {
                let (id, obstacle) = self.with_state(place.direction, |state| {
                    if is_refused && place.id().is_some_and(|id| state.is_woken(id)) {
                        // It was refused, and the poller may not report it again.
                        return (place.id(), Obstacle::Turn);
                    }
                    let id = place.id().or_else(|| state.reclaim_place(task));
                    (id, obstacle(state))
                })?;
                // A place under a waker's name could be swept, which would end this wait.
                let id = (id.filter(|id| matches!(id, WaiterId::Future(_))))
                    .unwrap_or_else(|| WaiterId::Future(Serial::next()));
                self.wait(place.direction, obstacle, id, cx.waker().clone())?;
                place.hold(id);
            }
            Poll::Pending
        })
        .await
    }

    /// Ready if an operation is worth trying.
    pub(crate) fn poll_ready(
        &self,
        direction: Direction,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        let id = WaiterId::of(cx.waker());
        match self.with_state(direction, |state| state.poll_ready(self.kind, id))? {
            None => return Poll::Ready(Ok(())),
            Some(obstacle) => self.wait(direction, obstacle, id, cx.waker().clone())?,
        }
        Poll::Pending
    }

    /// Sees to it that `waker` is woken once `obstacle` may have gone.
    fn wait(
        &self,
        direction: Direction,
        obstacle: Obstacle,
        id: WaiterId,
        waker: Waker,
    ) -> io::Result<()> {
        if !reactor::with(|reactor| reactor.any_watched())
            && (obstacle == Obstacle::Readiness || self.ask(direction, DirectionState::is_crowded))
        {
            (reactor::with(|reactor| reactor.hooks())?.before_first_watch)();
        }
        // The operation or a hook may have dropped the loop.
        self.with_state(direction, |_| ())?;
        let (key, mut waker) = (self.key.get(), Some(waker));
        let waiting =
            reactor::with(|reactor| reactor.add_waiter(key, direction, obstacle, id, &mut waker))?;
        if let Some(on_wait) = waiting.on_wait {
            on_wait(key);
        }
        if waiting.needs_macrotask {
            reactor::queue_macrotask(key);
        }
        waiting.swept.for_each(Waker::wake);
        Ok(())
    }

    /// Gives `direction` a macrotask, for a change that no poller reports.
    pub(crate) fn mark_ready(&self, direction: Direction) {
        let key = self.key.get();
        if reactor::with(|reactor| reactor.mark_ready(key, direction)) {
            reactor::queue_macrotask(key);
        }
    }

    #[cfg(unix)]
    pub(crate) fn has_waiters(&self) -> bool {
        reactor::with(|reactor| reactor.has_waiters(self.key.get()))
    }
}

/// Belonging to a loop.
impl Link {
    fn new(descriptor: Option<Descriptor>, kind: Kind) -> io::Result<Self> {
        let key = Cell::new(reactor::with(|reactor| reactor.insert(descriptor))?);
        Ok(Self {
            descriptor,
            kind,
            key,
        })
    }

    /// Fails if the poller refuses a new source, which otherwise shows at the first wait.
    pub(crate) fn probe(&self) -> io::Result<()> {
        reactor::with(|reactor| reactor.probe(self.key.get()))
    }

    /// Calls `f` with a direction's state.
    #[inline(always)]
    fn with_state<R>(
        &self,
        direction: Direction,
        mut f: impl FnMut(&mut DirectionState) -> R,
    ) -> io::Result<R> {
        loop {
            let key = self.key.get();
            let answer = reactor::with(|reactor| (reactor.direction(key, direction)).map(&mut f));
            match answer {
                Some(answer) => return Ok(answer),
                None => self.join_current_loop()?,
            }
        }
    }

    /// The answer is no for a source that has outlived its loop.
    fn ask(&self, direction: Direction, question: fn(&DirectionState) -> bool) -> bool {
        reactor::with(|reactor| {
            (reactor.direction(self.key.get(), direction)).is_some_and(|state| question(state))
        })
    }

    /// For a source that has outlived its loop.
    #[cold]
    fn join_current_loop(&self) -> io::Result<()> {
        (self.key).set(reactor::with(|reactor| reactor.insert(self.descriptor))?);
        Ok(())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let key = self.key.get();
        let _dropped_outside_the_borrow = reactor::with(|reactor| reactor.remove(key));
        reactor::announce_close(key);
    }
}

/// A future's place among a direction's waiters, given up when it is dropped.
struct Place<'a> {
    link: &'a Link,
    direction: Direction,
    /// The key tells a place in a loop that has gone.
    held: Option<(SourceKey, WaiterId)>,
}

impl<'a> Place<'a> {
    fn new(link: &'a Link, direction: Direction) -> Self {
        Self {
            link,
            direction,
            held: None,
        }
    }

    fn id(&self) -> Option<WaiterId> {
        Some(self.held?.1)
    }

    fn hold(&mut self, id: WaiterId) {
        self.held = Some((self.link.key.get(), id));
    }

    /// Whether a macrotask has woken it, in which case it lets go.
    fn end_wait(&mut self, task: WaiterId) -> bool {
        let ended = self.held.take_if(|&mut (key, id)| {
            reactor::with(|reactor| {
                let state = reactor.direction(key, self.direction);
                state.is_some_and(|state| state.end_wait(id, task))
            })
        });
        ended.is_some()
    }
}

impl Drop for Place<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some((key, id)) = self.held {
            let _dropped_outside_the_borrow =
                reactor::with(|reactor| reactor.direction(key, self.direction)?.cancel(id));
        }
    }
}
