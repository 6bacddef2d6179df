//! The protocol between a loop and other threads.
//!
//! One lock orders everything: wakes, posts, going to sleep and closing. So a sender either finds the
//! loop's unparker and wakes it, or has what it sent seen by the loop before it sleeps. `flags` only lets
//! a busy loop skip the lock.
//!
//! Its lock and atomics come from `platform`, so that loom's models run this same file.

use std::collections::HashSet;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::task::{Poll, Waker};

use super::Post;
use crate::platform::{AtomicU8, Mutex, MutexGuard, hooks};
use crate::support::{Ticket, WaitQueue};
use crate::task::TaskKey;

const WAKES: u8 = 1;
const POSTS: u8 = 2;

/// Why a post was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Closed,
    Full,
}

/// Holds wakes and posts until the loop takes them.
pub(crate) struct Inbox {
    state: Mutex<State>,
    /// Which lists are not empty. Written only under the lock.
    flags: AtomicU8,
}

struct State {
    wakes: Vec<TaskKey>,
    /// The same as `wakes`, so that a flood of wakes takes no more memory than one. Its hasher has
    /// no random key, which would cost a system call.
    woken: HashSet<TaskKey, BuildHasherDefault<DefaultHasher>>,
    posts: Vec<Post>,
    /// How many more posts may wait, here or in the loop's queue.
    room: usize,
    /// Those that wait for room to post. While there are any, there is none.
    posters: WaitQueue,
    /// Set while the loop sleeps, until the first sender takes it.
    unparker: Option<Waker>,
    is_closed: bool,
}

impl State {
    fn take_room(&mut self) -> bool {
        let left = self.room.checked_sub(1);
        left.inspect(|&left| self.room = left).is_some()
    }
}

impl Inbox {
    pub(crate) fn new(post_limit: usize) -> Self {
        Self {
            state: Mutex::new(State {
                wakes: Vec::new(),
                woken: HashSet::default(),
                posts: Vec::new(),
                room: post_limit,
                posters: WaitQueue::default(),
                unparker: None,
                is_closed: false,
            }),
            flags: AtomicU8::new(0),
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no user code runs under the lock")
    }

    fn lock_to_post(&self) -> MutexGuard<'_, State> {
        hooks::synchronize();
        hooks::interleave();
        self.lock()
    }

    fn announce(&self, flag: u8, mut state: MutexGuard<'_, State>) {
        self.flags.fetch_or(flag, AcqRel);
        let unparker = state.unparker.take();
        drop(state);
        if let Some(unparker) = unparker {
            unparker.wake();
        }
    }

    // For any thread.

    pub(crate) fn wake(&self, wake: TaskKey) {
        hooks::synchronize();
        let mut state = self.lock();
        if !state.is_closed && state.woken.insert(wake) {
            state.wakes.push(wake);
            self.announce(WAKES, state);
        }
    }

    /// Posts `wrap(value)`, or hands `value` back. `wrap` runs under the lock. Unless `needs_room`,
    /// the post has had room kept for it, or takes none.
    pub(crate) fn post<T>(
        &self,
        value: T,
        needs_room: bool,
        wrap: impl FnOnce(T) -> Post,
    ) -> Result<(), (Refusal, T)> {
        let mut state = self.lock_to_post();
        if state.is_closed {
            return Err((Refusal::Closed, value));
        }
        if needs_room && !state.take_room() {
            return Err((Refusal::Full, value));
        }
        state.posts.push(wrap(value));
        self.announce(POSTS, state);
        Ok(())
    }

    /// Posts news of the loop's own, which the limit neither counts nor refuses.
    pub(crate) fn post_past_limit(&self, post: Post) {
        _ = self.post(post, false, |post| Post {
            has_room: false,
            ..post
        });
    }

    /// Is ready once the inbox is closed, or room is kept for the caller. Until then `ticket` is its
    /// position among the posters.
    pub(crate) fn poll_room(&self, ticket: &mut Option<Ticket>, waker: &Waker) -> Poll<()> {
        let mut waker = waker.clone();
        let mut state = self.lock_to_post();
        if let Some(stored) = ticket.and_then(|it| state.posters.get_mut(it)) {
            std::mem::swap(stored, &mut waker);
            return Poll::Pending;
        }
        if ticket.take().is_some() || state.is_closed || state.take_room() {
            return Poll::Ready(());
        }
        *ticket = Some(state.posters.push(waker));
        Poll::Pending
    }

    /// Stops waiting for room. If some was kept for `ticket`, gives the poster that gets it.
    pub(crate) fn stop_waiting(&self, ticket: Ticket) -> Option<Waker> {
        let own_waker = self.lock().posters.remove(ticket);
        own_waker.is_none().then(|| self.free_room()).flatten()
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
    pub(crate) fn take_wakes(&self, wakes: &mut Vec<TaskKey>) {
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
    pub(crate) fn take_posts(&self, posts: &mut Vec<Post>) {
        let mut state = self.lock();
        self.flags.fetch_and(!POSTS, AcqRel);
        std::mem::swap(&mut state.posts, posts);
        if !posts.is_empty() {
            hooks::synchronize();
        }
    }

    /// Frees the room of a post that starts, and gives the poster that gets it.
    pub(crate) fn free_room(&self) -> Option<Waker> {
        let mut state = self.lock();
        let admitted = state.posters.pop();
        state.room = state.room.saturating_add(usize::from(admitted.is_none()));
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
    pub(crate) fn close(&self) -> impl Iterator<Item = Waker> + use<> {
        hooks::interleave();
        let mut state = self.lock();
        state.is_closed = true;
        let _dropped_outside_the_lock = state.unparker.take();
        let posters = state.posters.take_all();
        drop(state);
        posters
    }
}
