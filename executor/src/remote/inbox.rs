//! The protocol between a loop and other threads.
//!
//! One lock orders everything: wakes, posts, going to sleep and closing. So a sender either finds the
//! loop's unparker and wakes it, or has what it sent seen by the loop before it sleeps. `flags` only lets
//! a busy loop skip the lock.
//!
//! Its lock and atomics come from `platform`, so that loom's models run this same file.

use std::collections::HashSet;
use std::hash::{BuildHasherDefault, DefaultHasher, Hash};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::task::{Poll, Waker};

use crate::platform::{AtomicU8, AtomicUsize, Mutex, MutexGuard, hooks};
use crate::support::{Ticket, WaitQueue};

const WAKES: u8 = 1;
const POSTS: u8 = 2;
/// In `waiting_posts`: either a poster that is about to wait sees the room that the loop has just
/// made, or the loop sees this and takes the lock to admit it.
const HAS_POSTERS: usize = 1 << (usize::BITS - 1);

/// Why a post was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Closed,
    Full,
}

/// Holds wakes `W` and posts `P` until the loop takes them.
pub(crate) struct Inbox<W, P> {
    state: Mutex<State<W, P>>,
    /// Which lists are not empty. Written only under the lock.
    flags: AtomicU8,
    /// Posts that were accepted and have not started, whether here or in the loop's queue,
    /// and room that is kept for posters. It grows only under the lock.
    waiting_posts: AtomicUsize,
    post_limit: usize,
}

struct State<W, P> {
    wakes: Vec<W>,
    /// The same as `wakes`, so that a flood of wakes takes no more memory than one. Its hasher has
    /// no random key, which would cost a system call.
    woken: HashSet<W, BuildHasherDefault<DefaultHasher>>,
    posts: Vec<P>,
    /// Those that wait for room to post.
    posters: WaitQueue,
    /// Set while the loop sleeps, until the first sender takes it.
    unparker: Option<Waker>,
    is_closed: bool,
}

impl<W: Copy + Eq + Hash, P> Inbox<W, P> {
    pub(crate) fn new(post_limit: usize) -> Self {
        Self {
            state: Mutex::new(State {
                wakes: Vec::new(),
                woken: HashSet::default(),
                posts: Vec::new(),
                posters: WaitQueue::default(),
                unparker: None,
                is_closed: false,
            }),
            flags: AtomicU8::new(0),
            waiting_posts: AtomicUsize::new(0),
            post_limit,
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<W, P>> {
        self.state.lock().expect("no user code runs under the lock")
    }

    fn lock_to_post(&self) -> MutexGuard<'_, State<W, P>> {
        hooks::synchronize();
        hooks::interleave();
        self.lock()
    }

    fn announce(&self, flag: u8, mut state: MutexGuard<'_, State<W, P>>) {
        self.flags.fetch_or(flag, AcqRel);
        let unparker = state.unparker.take();
        drop(state);
        if let Some(unparker) = unparker {
            unparker.wake();
        }
    }

    /// Under the lock, takes room for a post if `waiting_posts`, as just read, leaves any.
    fn take_room(&self, waiting_posts: usize) -> bool {
        let has_room = waiting_posts & !HAS_POSTERS < self.post_limit;
        if has_room {
            self.waiting_posts.fetch_add(1, Relaxed);
        }
        has_room
    }

    // For any thread.

    pub(crate) fn wake(&self, wake: W) {
        hooks::synchronize();
        let mut state = self.lock();
        if !state.is_closed && state.woken.insert(wake) {
            state.wakes.push(wake);
            self.announce(WAKES, state);
        }
    }

    /// Posts `wrap(value)`, or hands `value` back. `wrap` runs under the lock.
    pub(crate) fn post<T>(&self, value: T, wrap: impl FnOnce(T) -> P) -> Result<(), (Refusal, T)> {
        let mut state = self.lock_to_post();
        if state.is_closed {
            return Err((Refusal::Closed, value));
        }
        if !state.posters.is_empty() || !self.take_room(self.waiting_posts.load(Relaxed)) {
            return Err((Refusal::Full, value));
        }
        state.posts.push(wrap(value));
        self.announce(POSTS, state);
        Ok(())
    }

    /// Is ready once the inbox is closed, or room is kept for the caller. Until then `ticket` is its
    /// place among the posters.
    pub(crate) fn poll_room(&self, ticket: &mut Option<Ticket>, waker: &Waker) -> Poll<()> {
        let mut waker = waker.clone();
        let mut state = self.lock_to_post();
        if let Some(place) = *ticket {
            if let Some(stored) = state.posters.get_mut(place) {
                std::mem::swap(stored, &mut waker);
                return Poll::Pending;
            }
        } else if !state.is_closed
            && (!state.posters.is_empty()
                || !self.take_room(self.waiting_posts.load(Relaxed))
                    && !self.take_room(self.waiting_posts.fetch_or(HAS_POSTERS, Relaxed)))
        {
            *ticket = Some(state.posters.push(waker));
            return Poll::Pending;
        }
        *ticket = None;
        Poll::Ready(())
    }

    /// Gives up a place among the posters. If room was kept for it, gives the poster that gets it.
    pub(crate) fn stop_waiting(&self, ticket: Ticket) -> Option<Waker> {
        let own_waker = self.lock().posters.remove(ticket);
        let has_room = own_waker.is_none() && !self.is_closed();
        has_room.then(|| self.release_post()).flatten()
    }

    /// Posts `wrap(value)` whatever the limit, or hands `value` back if the inbox is closed.
    pub(crate) fn post_in_kept_room<T>(
        &self,
        value: T,
        wrap: impl FnOnce(T) -> P,
    ) -> Result<(), T> {
        let mut state = self.lock_to_post();
        if state.is_closed {
            return Err(value);
        }
        state.posts.push(wrap(value));
        self.announce(POSTS, state);
        Ok(())
    }

    /// Posts a blocking job's end, which the limit neither counts nor refuses.
    pub(crate) fn post_job_end(&self, post: P) -> Result<(), P> {
        self.post_in_kept_room(post, |post| post)
    }

    /// As [`Self::post_job_end`], for a post that is counted.
    pub(crate) fn post_past_limit(&self, post: P) -> Result<(), P> {
        self.waiting_posts.fetch_add(1, Relaxed);
        self.post_job_end(post)
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.lock().is_closed
    }

    // For the loop's thread.

    #[inline]
    pub(crate) fn has_wakes(&self) -> bool {
        self.flags.load(Acquire) & WAKES != 0
    }

    #[inline]
    pub(crate) fn has_posts(&self) -> bool {
        self.flags.load(Acquire) & POSTS != 0
    }

    pub(crate) fn has_any(&self) -> bool {
        self.flags.load(Acquire) != 0
    }

    /// Swaps the wakes, oldest first, into the empty `wakes`.
    pub(crate) fn take_wakes(&self, wakes: &mut Vec<W>) {
        hooks::synchronize();
        let mut state = self.lock();
        self.flags.fetch_and(!WAKES, AcqRel);
        std::mem::swap(&mut state.wakes, wakes);
        // Not `clear`, which takes as long as the set has ever been large.
        for wake in wakes {
            state.woken.remove(wake);
        }
    }

    /// Swaps the posts, oldest first, into the empty `posts`.
    pub(crate) fn take_posts(&self, posts: &mut Vec<P>) {
        let mut state = self.lock();
        self.flags.fetch_and(!POSTS, AcqRel);
        std::mem::swap(&mut state.posts, posts);
        if !posts.is_empty() {
            hooks::synchronize();
        }
    }

    /// Makes room for another post, as one starts, and gives the poster that gets it.
    #[inline]
    pub(crate) fn release_post(&self) -> Option<Waker> {
        let has_posters = self.waiting_posts.fetch_sub(1, Relaxed) & HAS_POSTERS != 0;
        has_posters.then(|| self.admit_poster()).flatten()
    }

    #[cold]
    fn admit_poster(&self) -> Option<Waker> {
        let mut state = self.lock();
        let is_admitted =
            !state.posters.is_empty() && self.take_room(self.waiting_posts.load(Relaxed));
        let admitted = is_admitted.then(|| state.posters.pop()).flatten();
        if state.posters.is_empty() {
            self.waiting_posts.fetch_and(!HAS_POSTERS, Relaxed);
        }
        admitted
    }

    /// Has the next wake or post wake `unparker`. Returns `false` instead if there is one already.
    pub(crate) fn set_unparker(&self, unparker: Waker) -> bool {
        let mut state = self.lock();
        let is_empty = state.wakes.is_empty() && state.posts.is_empty();
        state.unparker = is_empty.then_some(unparker);
        is_empty
    }

    /// Calls `wait`, which `unparker` ends, unless there is one already.
    pub(crate) fn park(&self, unparker: Waker, wait: impl FnOnce()) {
        hooks::interleave();
        if self.set_unparker(unparker) {
            wait();
            self.lock().unparker = None;
        }
    }

    /// Refuses all later wakes and posts. The posts that were accepted can still be taken.
    /// Gives the posters that waited.
    pub(crate) fn close(&self) -> impl Iterator<Item = Waker> + use<W, P> {
        hooks::interleave();
        let mut state = self.lock();
        state.is_closed = true;
        let _dropped_outside_the_lock = state.unparker.take();
        let posters = state.posters.take_all();
        drop(state);
        posters
    }
}
