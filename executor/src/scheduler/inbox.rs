//! Rule 3, and the rest of the loop's side of its inbox: posts and blocking jobs.

use std::cell::{Cell, Ref, RefCell};
use std::collections::VecDeque;
use std::io;
use std::panic::Location;
use std::sync::Arc;

use microtick_timers::Instant;
use slab::Slab;

use super::{Callback, Event, Loop};
use crate::platform::hooks;
use crate::remote::{self, LoopInbox, Post};
use crate::task::{LoopId, TaskKey};

pub(super) struct Inbox {
    shared: RefCell<Option<Arc<LoopInbox>>>,
    /// Unlike a wake, a post needs the inbox to have been shared.
    can_have_posts: Cell<bool>,
    /// One for each `Macrotask::Post` that is queued.
    queued_posts: RefCell<VecDeque<Post>>,
    /// A checkpoint has begun since the first of those left the inbox.
    has_joined_earlier_wakes: Cell<bool>,
    /// Where each blocking job was started, until its end has had its turn.
    jobs: RefCell<Slab<&'static Location<'static>>>,
    // These trade places with the inbox's lists, so that neither side allocates once warm.
    spare_wakes: Cell<Vec<TaskKey>>,
    spare_posts: Cell<Vec<Post>>,
}

impl Inbox {
    pub(super) const fn new() -> Self {
        Self {
            shared: RefCell::new(None),
            can_have_posts: Cell::new(false),
            queued_posts: RefCell::new(VecDeque::new()),
            has_joined_earlier_wakes: Cell::new(false),
            jobs: RefCell::new(Slab::new()),
            spare_wakes: Cell::new(Vec::new()),
            spare_posts: Cell::new(Vec::new()),
        }
    }

    pub(super) fn open(&self, post_limit: usize) -> io::Result<LoopId> {
        let shared = Arc::new(LoopInbox::new(post_limit));
        let id = remote::register(shared.clone())?;
        self.shared.replace(Some(shared));
        Ok(id)
    }

    pub(super) fn take_queued_posts(&self) -> impl Iterator<Item = Callback> + use<> {
        self.queued_posts.take().into_iter().map(|post| Callback {
            location: post.location,
            closure: post.closure,
        })
    }

    pub(super) fn capacity(&self) -> usize {
        self.queued_posts.borrow().capacity()
    }

    pub(super) fn shrink_to_fit(&self) {
        self.queued_posts.borrow_mut().shrink_to_fit();
        self.jobs.borrow_mut().shrink_to_fit();
        self.spare_wakes.take();
        self.spare_posts.take();
    }

    /// Where each blocking job that is out was started.
    pub(super) fn jobs(&self) -> Vec<&'static Location<'static>> {
        self.jobs.borrow().iter().map(|(_, job)| *job).collect()
    }

    pub(super) fn reset(&self) {
        self.shared.take();
        self.can_have_posts.take();
        self.has_joined_earlier_wakes.take();
        self.jobs.take();
        self.spare_wakes.take();
        self.spare_posts.take();
    }
}

impl Loop {
    #[inline]
    pub(crate) fn inbox(&self) -> Ref<'_, Arc<LoopInbox>> {
        Ref::map(self.inbox.shared.borrow(), |inbox| {
            inbox.as_ref().expect("a loop has an inbox")
        })
    }

    /// The inbox, for another thread to post to.
    pub(crate) fn share_inbox(&self) -> Arc<LoopInbox> {
        if !self.inbox.can_have_posts.replace(true) {
            self.order_posts_against_timers();
        }
        self.inbox().clone()
    }

    /// Refuses later posts, and keeps those that were accepted, to be dropped on this thread.
    pub(super) fn close_inbox(&self) {
        let posters = self.inbox().close();
        remote::unregister(self.id.get());
        self.take_new_posts(|_| {});
        posters.for_each(|poster| self.wake_foreign(poster));
    }

    #[inline]
    pub(super) fn has_remote_wakes(&self) -> bool {
        self.inbox().has_wakes()
    }

    /// Runs a checkpoint for other threads' wakes, or returns `false` if there are none.
    pub(super) fn run_remote_wakes(&self) -> bool {
        let has_wakes = self.has_remote_wakes();
        if has_wakes {
            self.checkpoint_without_macrotask();
        }
        has_wakes
    }

    /// Whether a wake that was made before the next post may still be in the inbox. It says so
    /// once a post, so that a flood of wakes cannot hold the post back.
    pub(super) fn must_join_wakes_before_post(&self) -> bool {
        self.has_remote_wakes() && !self.inbox.has_joined_earlier_wakes.replace(true)
    }

    /// Queues the tasks that other threads have woken, and says whether there were any.
    #[inline]
    pub(super) fn join_remote_wakes(&self) -> bool {
        let has_wakes = self.has_remote_wakes();
        if has_wakes {
            self.take_remote_wakes();
        }
        has_wakes
    }

    fn take_remote_wakes(&self) {
        let mut wakes = self.inbox.spare_wakes.take();
        self.inbox().take_wakes(&mut wakes);
        self.announce(|| Event::JoiningRemoteWakes);
        wakes.drain(..).for_each(|key| self.wake(key));
        self.inbox.spare_wakes.set(wakes);
    }

    #[inline]
    pub(super) fn has_new_posts(&self) -> bool {
        self.inbox.can_have_posts.get() && self.inbox().has_posts()
    }

    /// Keeps each new post, and has `queue` make its macrotask, given the time that it was made.
    pub(super) fn take_new_posts(&self, mut queue: impl FnMut(Instant)) {
        let mut posts = self.inbox.spare_posts.take();
        self.inbox().take_posts(&mut posts);
        for post in posts.drain(..) {
            let posted_at = post.posted_at;
            self.inbox.queued_posts.borrow_mut().push_back(post);
            queue(posted_at);
        }
        self.inbox.spare_posts.set(posts);
    }

    /// Where and when the oldest queued post was made.
    pub(crate) fn next_post(&self) -> Option<(&'static Location<'static>, Instant)> {
        let posts = self.inbox.queued_posts.borrow();
        posts.front().map(|post| (post.location, post.posted_at))
    }

    #[cfg(all(feature = "sim", not(loom)))]
    pub(super) fn disarm_post(&self, place: usize) -> Option<Callback> {
        let mut posts = self.inbox.queued_posts.borrow_mut();
        let post = posts.get_mut(place)?;
        Some(Callback {
            location: post.location,
            closure: std::mem::replace::<Box<dyn FnOnce() + Send>>(
                &mut post.closure,
                Box::new(|| {}),
            ),
        })
    }

    pub(super) fn run_post(&self) {
        hooks::interleave();
        let post = self.inbox.queued_posts.borrow_mut().pop_front();
        let post = post.expect("one is kept for each `Macrotask::Post`");
        self.inbox.has_joined_earlier_wakes.set(false);
        match post.job {
            Some(job) => _ = self.inbox.jobs.borrow_mut().remove(job),
            None => {
                let admitted = self.inbox().release_post();
                admitted
                    .into_iter()
                    .for_each(|poster| self.wake_foreign(poster));
            }
        }
        self.call_macrotask(post.location, post.closure);
    }

    /// Counts a blocking job as out, until a post that has this number as its `job` has run.
    pub(crate) fn add_blocking_job(&self, location: &'static Location<'static>) -> usize {
        self.inbox.jobs.borrow_mut().insert(location)
    }

    pub(crate) fn has_blocking_jobs(&self) -> bool {
        !self.inbox.jobs.borrow().is_empty()
    }
}
