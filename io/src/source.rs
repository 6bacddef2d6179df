//! A descriptor's link to the loop: making an operation, and waiting when it cannot be made.
//!
//! The steps of an operation that are `#[inline(always)]`, here and below, see their direction as a
//! constant. Together that saves an echo over 300 instructions.

use std::cell::{RefCell, RefMut};
use std::future::poll_fn;
use std::io::{self, ErrorKind::Interrupted, ErrorKind::WouldBlock};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use microtick_common::{Ticket, budget};
use rustix::io::Errno;

use crate::direction::{Direction, Outcome, SourceKind, WaitFor};
use crate::driver::Event;
use crate::poller::Descriptor;
use crate::reactor::{self, SharedState, SourceKey, SourceState};
use crate::waiters::WakerId;
use crate::{Interest, Ready};

/// The descriptor must stay open until this is dropped, which may be never.
pub(crate) struct Source {
    kind: SourceKind,
    state: SharedState,
}

// No user code runs while the state is borrowed, so no panic of theirs can leave it half changed.
impl std::panic::UnwindSafe for Source {}

/// Waits for a macrotask on behalf of an operation whose outcome was known at once.
pub(crate) async fn take_turn_alone() -> io::Result<()> {
    Source::new(None, SourceKind::Opaque)?.take_turn().await
}

impl Source {
    pub(crate) fn new(descriptor: Option<Descriptor>, kind: SourceKind) -> io::Result<Self> {
        let state = Rc::new(RefCell::new(SourceState::new(descriptor)));
        reactor::with(|reactor| reactor.insert(&state))?;
        Ok(Self { kind, state })
    }

    /// Fails if the poller refuses a new source, which otherwise shows at the first wait.
    pub(crate) fn probe(&self) -> io::Result<()> {
        let mut state = self.state()?;
        state.watch(Direction::Read)?;
        state.unwatch();
        Ok(())
    }

    /// Tries `operation` if it is worth trying, and waits if it would block.
    #[inline]
    pub(crate) fn poll_with<R>(
        &self,
        direction: Direction,
        cx: &mut Context<'_>,
        operation: impl FnMut() -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.attempt(direction, None, cx.waker(), operation, |_| false)
    }

    /// As [`Self::poll_with`], to move up to `room` bytes of a stream socket. Moving fewer shows
    /// that the next operation would block, which saves the system call that would say so.
    #[inline]
    pub(crate) fn poll_transfer(
        &self,
        direction: Direction,
        cx: &mut Context<'_>,
        room: usize,
        operation: impl FnMut() -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let is_short = |moved: &usize| (1..room).contains(moved);
        self.attempt(direction, None, cx.waker(), operation, is_short)
    }

    /// As [`Self::poll_with`], but a cancelled wait leaves nothing behind.
    pub(crate) async fn with<R>(
        &self,
        direction: Direction,
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        let mut guard = WaitGuard::new(self, direction);
        poll_fn(|cx| {
            self.attempt(
                direction,
                Some(&mut guard),
                cx.waker(),
                &mut operation,
                |_| false,
            )
        })
        .await
    }

    #[inline]
    fn attempt<R>(
        &self,
        direction: Direction,
        guard: Option<&mut WaitGuard<'_>>,
        waker: &Waker,
        mut operation: impl FnMut() -> io::Result<R>,
        is_short: impl Fn(&R) -> bool,
    ) -> Poll<io::Result<R>> {
        let wait_for = loop {
            if let Some(wait_for) = self.state()?[direction].begin(self.kind, direction) {
                break wait_for;
            }
            match operation() {
                Err(error) if would_block(&error) => {
                    self.finish(direction, Outcome::WouldBlock, Some(waker));
                    break WaitFor::Readiness;
                }
                Err(error) if error.kind() == Interrupted => {}
                result => {
                    let outcome = match &result {
                        Ok(value) if is_short(value) => Outcome::Short,
                        _ => Outcome::Done,
                    };
                    self.finish(direction, outcome, Some(waker));
                    return Poll::Ready(result);
                }
            }
        };
        self.wait(direction, wait_for, guard, waker)?;
        Poll::Pending
    }

    /// Makes an operation that never waits, and notes its outcome for those who wait for readiness.
    pub(crate) fn try_with<R>(
        &self,
        interest: Interest,
        operation: impl FnOnce() -> io::Result<R>,
    ) -> io::Result<R> {
        let result = operation();
        self.note_try(interest, result.as_ref().map(|_| false));
        result
    }

    /// As [`Self::try_with`], to write up to `length` bytes of a stream socket.
    pub(crate) fn try_write(
        &self,
        length: usize,
        write: impl FnOnce() -> io::Result<usize>,
    ) -> io::Result<usize> {
        let result = write();
        self.note_try(Interest::WRITABLE, result.as_ref().map(|&it| it < length));
        result
    }

    fn note_try(&self, interest: Interest, is_short: Result<bool, &io::Error>) {
        let outcome = match is_short.map_err(io::Error::kind) {
            Ok(true) => Outcome::Short,
            Err(WouldBlock) => Outcome::WouldBlock,
            Err(Interrupted) => return,
            Ok(false) | Err(_) => Outcome::Done,
        };
        for direction in interest.directions() {
            self.finish(direction, outcome, None);
        }
    }

    #[inline(always)]
    fn finish(&self, direction: Direction, outcome: Outcome, task: Option<&Waker>) {
        let mut state = self.state.borrow_mut();
        state[direction].finish(self.kind, direction, outcome, task.map(WakerId::of));
        if state.is_edge_triggered()
            && outcome != Outcome::WouldBlock
            && state[direction].has_waiters()
        {
            // The other waiters may get no further edge. If this fails, the outcome still counts.
            _ = state.watch(direction);
        }
    }

    /// Ready if an operation is worth trying.
    pub(crate) fn poll_ready(
        &self,
        direction: Direction,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        let wait_for = self.state()?[direction].poll_ready(self.kind, WakerId::of(cx.waker()));
        match wait_for {
            None => return Poll::Ready(Ok(())),
            Some(wait_for) => self.wait(direction, wait_for, None, cx.waker())?,
        }
        Poll::Pending
    }

    /// Waits for the next macrotask in which a direction of `interest` is ready, and says which.
    pub(crate) async fn ready(&self, interest: Interest) -> io::Result<Ready> {
        self.next_macrotask(interest, WaitFor::Readiness).await
    }

    /// Queues this source's macrotask, and waits for it. No full batch may be waiting to write.
    pub(crate) async fn take_turn(&self) -> io::Result<()> {
        let turn = self.next_macrotask(Interest::WRITABLE, WaitFor::Turn);
        turn.await.map(drop)
    }

    async fn next_macrotask(&self, interest: Interest, wait_for: WaitFor) -> io::Result<Ready> {
        let mut guards = Direction::BOTH.map(|direction| WaitGuard::new(self, direction));
        poll_fn(|cx| {
            // An `Async`'s readiness is never refused, because signals come through it.
            let is_refused = self.kind == SourceKind::Socket && budget::is_refused();
            let mut ready = Ready::EMPTY;
            for guard in guards
                .iter_mut()
                .filter(|guard| !is_refused && guard.is_woken())
            {
                ready |= Ready::of(guard.direction);
                guard.end_wait_for_readiness(WakerId::of(cx.waker()));
            }
            if !ready.is_empty() {
                return Poll::Ready(Ok(ready));
            }
            for direction in interest.directions() {
                let guard = &mut guards[direction as usize];
                // The poller may not report again what was refused, nor ever a little room.
                let needs_turn = guard.is_woken() || self.state()?[direction].may_have_room;
                let wait_for = if needs_turn { WaitFor::Turn } else { wait_for };
                self.wait(direction, wait_for, Some(guard), cx.waker())?;
            }
            Poll::Pending
        })
        .await
    }

    /// Has `waker` woken by the direction's next macrotask. Only a `poll_` method has no `guard`.
    #[inline(always)]
    fn wait(
        &self,
        direction: Direction,
        wait_for: WaitFor,
        guard: Option<&mut WaitGuard<'_>>,
        waker: &Waker,
    ) -> io::Result<()> {
        let waker = waker.clone();
        let mut state = self.state()?;
        let needs_poller = wait_for == WaitFor::Readiness || state[direction].has_full_batch();
        if needs_poller && !state.is_watched(direction) {
            state.watch(direction)?;
        }
        let key = state.key.expect("it has joined a loop");
        state[direction].begin_wait();
        let _dropped_outside_the_borrow = match guard {
            Some(guard) => {
                let held = guard.ticket(&state);
                let (ticket, replaced) = state[direction].waiters.add(held, waker);
                guard.held = Some((key, ticket));
                replaced
            }
            None => state[direction].waiters.add_caller(waker),
        };
        let is_sweep_due = state[direction].waiters.is_sweep_due();
        drop(state);
        reactor::notice(Event::Awaited(key));
        if wait_for == WaitFor::Turn {
            self.mark_ready(direction);
        }
        if is_sweep_due {
            self.sweep(direction);
        }
        Ok(())
    }

    /// Wakes the callers of `poll_` methods, so that the cancelled ones are forgotten.
    #[cold]
    fn sweep(&self, direction: Direction) {
        let waiters = || RefMut::map(self.state.borrow_mut(), |it| &mut it[direction].waiters);
        let (swept, sample) = waiters().sweep();
        if let Some(sample) = swept.get(sample).cloned() {
            let _dropped_outside_the_borrow = waiters().keep_sample(sample);
        }
        swept.into_iter().for_each(Waker::wake);
    }

    /// Gives `direction` a macrotask, without waiting for the poller.
    pub(crate) fn mark_ready(&self, direction: Direction) {
        let mut state = self.state.borrow_mut();
        if let Some(key) = state.key
            && state[direction].is_awaited()
            && state.schedule(direction, None)
        {
            drop(state);
            reactor::tell(|scheduler| scheduler.queue(key));
        }
    }

    /// Whether no operation has ended since the last macrotask for `direction`.
    pub(crate) fn is_just_reported(&self, direction: Direction) -> bool {
        self.state.borrow()[direction].is_just_reported()
    }

    #[cfg(unix)]
    pub(crate) fn has_waiters(&self) -> bool {
        self.state.borrow().has_waiters()
    }

    /// Borrows the state. A source that has outlived its loop first joins the current one.
    #[inline]
    fn state(&self) -> io::Result<RefMut<'_, SourceState>> {
        let state = self.state.borrow_mut();
        if state.key.is_some() {
            return Ok(state);
        }
        drop(state);
        reactor::with(|reactor| reactor.insert(&self.state))?;
        Ok(self.state.borrow_mut())
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        let mut state = self.state.borrow_mut();
        state.unwatch();
        if let Some(key) = state.key.take() {
            drop(state);
            reactor::with(|reactor| reactor.sources.remove(key.0));
            reactor::notice(Event::Closed(key));
        }
    }
}

/// Whether `error` only says to try again.
pub(crate) fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), Interrupted | WouldBlock)
}

/// The system's own code is tested first, because `kind` is a call.
#[inline]
fn would_block(error: &io::Error) -> bool {
    error.raw_os_error() == Some(Errno::WOULDBLOCK.raw_os_error()) || error.kind() == WouldBlock
}

/// Holds a future's ticket once it has waited, and takes its waker out of the queue when dropped.
struct WaitGuard<'a> {
    source: &'a Source,
    direction: Direction,
    held: Option<(SourceKey, Ticket)>,
}

impl<'a> WaitGuard<'a> {
    fn new(source: &'a Source, direction: Direction) -> Self {
        Self {
            source,
            direction,
            held: None,
        }
    }

    /// The ticket, unless it is from a loop that has gone.
    #[inline]
    fn ticket(&self, state: &SourceState) -> Option<Ticket> {
        Some(self.held.filter(|held| Some(held.0) == state.key)?.1)
    }

    fn is_woken(&self) -> bool {
        let state = self.source.state.borrow();
        let queue = &state[self.direction].waiters.queue;
        self.ticket(&state)
            .is_some_and(|ticket| !queue.contains(ticket))
    }

    /// Reserves the ticket for `task`, which is about to try an operation of its own.
    fn end_wait_for_readiness(&mut self, task: WakerId) {
        let state = &mut self.source.state.borrow_mut()[self.direction];
        state.may_have_room = false;
        state.waiters.reserved = self.held.take().map(|(_, ticket)| (task, ticket));
    }
}

impl Drop for WaitGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        let mut state = self.source.state.borrow_mut();
        if let Some(ticket) = self.ticket(&state) {
            let _dropped_outside_the_borrow = state[self.direction].waiters.queue.remove(ticket);
            drop(state);
        }
    }
}
