//! The loop's side of its inbox: posts that wait for their turns, and blocking jobs that are out.

use std::cell::{Cell, Ref, RefCell};
use std::collections::VecDeque;
use std::io;
use std::panic::Location;
use std::sync::Arc;
use std::task::Waker;

use microtick_common::{AsyncContext, Home};
use microtick_timers::Instant;
use slab::Slab;

use super::{Inbox, Post, registry};
use crate::platform::HAS_THREADS;
use crate::report::Via;
use crate::support::Callback;
use crate::task::{LoopId, TaskKey};

/// A post that has left the inbox, and waits for its turn.
pub(crate) struct QueuedPost {
    pub(crate) callback: Callback,
    pub(crate) posted_at: Instant,
    pub(crate) via: Option<Via>,
    has_room: bool,
    job: Option<usize>,
}

pub(crate) struct InboxReceiver {
    shared: RefCell<Option<Arc<Inbox>>>,
    /// Until [`Self::share`] any post comes with a wake, and each turn is spared the look for them.
    is_shared: Cell<bool>,
    /// One for each `Macrotask::Post` that is queued.
    pub(crate) posts: RefCell<VecDeque<QueuedPost>>,
    /// The contexts of posts that were made on this thread. A post is `Send`, and has only a key.
    pub(crate) contexts: RefCell<Slab<AsyncContext>>,
    /// Where each blocking job was started and whether it is cancelled, until its end has had its turn.
    jobs: RefCell<Slab<(&'static Location<'static>, bool)>>,
    cancelled_jobs: Cell<usize>,
    /// A checkpoint has begun since the oldest post left the inbox.
    has_joined_earlier_wakes: Cell<bool>,
    // These trade places with the shared lists, so that neither side allocates once warm.
    spare_wakes: Cell<Vec<TaskKey>>,
    spare_posts: Cell<Vec<Post>>,
}

impl InboxReceiver {
    pub(crate) const fn new() -> Self {
        Self {
            shared: RefCell::new(None),
            is_shared: Cell::new(false),
            posts: RefCell::new(VecDeque::new()),
            contexts: RefCell::new(Slab::new()),
            jobs: RefCell::new(Slab::new()),
            cancelled_jobs: Cell::new(0),
            has_joined_earlier_wakes: Cell::new(false),
            spare_wakes: Cell::new(Vec::new()),
            spare_posts: Cell::new(Vec::new()),
        }
    }

    pub(crate) fn open(&self, post_limit: usize) -> io::Result<LoopId> {
        let shared = Arc::new(Inbox::new(post_limit));
        let id = registry::register(shared.clone())?;
        self.shared.replace(Some(shared));
        Ok(id)
    }

    /// Refuses later posts, and keeps those that were accepted. Gives the posters that waited for room.
    pub(crate) fn close(&self, id: LoopId) -> impl Iterator<Item = Waker> + use<> {
        let posters = self.shared().close();
        registry::unregister(id);
        self.take_posts(|_| {});
        posters
    }

    /// The half that other threads write to.
    #[cfg_attr(not(target_family = "wasm"), inline)]
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub(crate) fn shared(&self) -> Ref<'_, Arc<Inbox>> {
        Ref::map(self.shared.borrow(), |it| {
            it.as_ref().expect("a loop has an inbox")
        })
    }

    /// Gives the number for the post of the job's end.
    pub(crate) fn add_job(&self, location: &'static Location<'static>) -> usize {
        self.jobs.borrow_mut().insert((location, false))
    }

    /// For a job whose scope has ended. It no longer keeps `run` going.
    pub(crate) fn cancel_job(&self, job: usize) {
        if let Some((_, is_cancelled @ false)) = self.jobs.borrow_mut().get_mut(job) {
            *is_cancelled = true;
            self.cancelled_jobs.update(|count| count + 1);
        }
    }

    pub(crate) fn has_jobs(&self) -> bool {
        !self.jobs.borrow().is_empty()
    }

    pub(crate) fn has_wanted_jobs(&self) -> bool {
        self.jobs.borrow().len() > self.cancelled_jobs.get()
    }

    pub(crate) fn job_locations(&self) -> Vec<&'static Location<'static>> {
        self.jobs.borrow().iter().map(|(_, job)| job.0).collect()
    }

    #[inline]
    pub(crate) fn has_wakes(&self) -> bool {
        // A shared borrow would take twice the instructions, at every checkpoint.
        HAS_THREADS
            && self
                .shared
                .borrow_mut()
                .as_ref()
                .is_some_and(|it| it.has_wakes())
    }

    /// Whether any post is still in the shared half.
    #[cfg_attr(not(target_family = "wasm"), inline)]
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub(crate) fn has_new_posts(&self) -> bool {
        self.is_shared.get() && self.shared().has_posts()
    }

    /// Says that wakes go ahead of the next post, if there are any. It does so once for each post, or
    /// a flood of wakes could hold the post back.
    pub(crate) fn try_put_wakes_first(&self) -> bool {
        self.has_wakes() && !self.has_joined_earlier_wakes.replace(true)
    }

    /// The shared half, to post to.
    pub(crate) fn share(&self) -> Arc<Inbox> {
        self.is_shared.set(true);
        self.shared().clone()
    }

    pub(crate) fn take_wakes(&self, wake: impl FnMut(TaskKey)) {
        let mut wakes = self.spare_wakes.take();
        self.shared().take_wakes(&mut wakes);
        self.is_shared.update(|it| it || self.shared().has_posts());
        wakes.drain(..).for_each(wake);
        self.spare_wakes.set(wakes);
    }

    /// Keeps each new post, and has `queue` make its macrotask, given the time that it was made.
    pub(crate) fn take_posts(&self, mut queue: impl FnMut(Instant)) {
        let mut posts = self.spare_posts.take();
        self.shared().take_posts(&mut posts);
        for post in posts.drain(..) {
            let Post {
                closure,
                location,
                posted_at,
                has_room,
                job,
                context,
                via,
            } = post;
            let context = context.map(|key| self.contexts.borrow_mut().remove(key));
            let callback = Callback {
                location,
                context: context.unwrap_or_default(),
                closure,
            };
            self.posts.borrow_mut().push_back(QueuedPost {
                callback,
                posted_at,
                via,
                has_room,
                job,
            });
            queue(posted_at);
        }
        self.spare_posts.set(posts);
    }

    /// Gives the oldest post, and the waker of a poster that gets its room.
    pub(crate) fn pop_post(&self) -> Option<(Callback, Option<Waker>)> {
        let post = self.posts.borrow_mut().pop_front()?;
        self.has_joined_earlier_wakes.set(false);
        if HAS_THREADS && let Some(job) = post.job {
            let (_, is_cancelled) = self.jobs.borrow_mut().remove(job);
            self.cancelled_jobs
                .update(|count| count - usize::from(is_cancelled));
        }
        let admitted = post.has_room.then(|| self.shared().free_room()).flatten();
        Some((post.callback, admitted))
    }

    pub(crate) fn capacity(&self) -> usize {
        self.posts.borrow().capacity()
    }

    pub(crate) fn shrink_to_fit(&self) {
        self.posts.borrow_mut().shrink_to_fit();
        self.contexts.borrow_mut().shrink_to_fit();
        self.spare_posts.take();
        if HAS_THREADS {
            self.jobs.borrow_mut().shrink_to_fit();
            self.spare_wakes.take();
        }
    }

    pub(crate) fn reset(&self) {
        Home::leave();
        self.shared.take();
        self.is_shared.take();
        self.jobs.take();
        self.cancelled_jobs.take();
        self.shrink_to_fit();
    }
}
