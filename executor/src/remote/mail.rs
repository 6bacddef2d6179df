//! The loop's side of its inbox: where wakes and posts join the order (rules 3 and 5).

use std::cell::{Cell, Ref, RefCell};
use std::collections::VecDeque;
use std::io;
use std::panic::Location;
use std::sync::Arc;

use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::inbox::Inbox;
use crate::diagnostic::Origin;
use crate::macrotask::Macrotask;
use crate::microtask::Callback;
use crate::probe::Event;
use crate::state::Loop;
use crate::sys;
use crate::task::{LoopId, Word};

pub(crate) type LoopInbox = Inbox<Word, Post>;

/// A closure from another thread.
pub(crate) struct Post {
    closure: Box<dyn FnOnce() + Send>,
    location: &'static Location<'static>,
    posted_at: Instant,
    is_job_end: bool,
}

impl Post {
    pub(super) fn new(
        location: &'static Location<'static>,
        f: impl FnOnce() + Send + 'static,
    ) -> Self {
        Self {
            closure: Box::new(f),
            location,
            posted_at: timers::real_now(),
            is_job_end: false,
        }
    }

    pub(super) fn into_job_end(mut self) -> Self {
        self.is_job_end = true;
        self
    }
}

pub(crate) struct Remote {
    inbox: RefCell<Option<Arc<LoopInbox>>>,
    /// One for each `Macrotask::Post` that is queued.
    queued_posts: RefCell<VecDeque<Post>>,
    /// A checkpoint has begun since the first of those left the inbox.
    has_joined_earlier_wakes: Cell<bool>,
    pub(super) jobs_out: Cell<usize>,
    // These trade places with the inbox's lists, so that neither side allocates once warm.
    spare_wakes: Cell<Vec<Word>>,
    spare_posts: Cell<Vec<Post>>,
}

impl Remote {
    pub(crate) const fn new() -> Self {
        Self {
            inbox: RefCell::new(None),
            queued_posts: RefCell::new(VecDeque::new()),
            has_joined_earlier_wakes: Cell::new(false),
            jobs_out: Cell::new(0),
            spare_wakes: Cell::new(Vec::new()),
            spare_posts: Cell::new(Vec::new()),
        }
    }

    #[inline]
    pub(crate) fn inbox(&self) -> Ref<'_, Arc<LoopInbox>> {
        Ref::map(self.inbox.borrow(), |inbox| {
            inbox.as_ref().expect("a loop has an inbox")
        })
    }

    pub(crate) fn has_jobs_out(&self) -> bool {
        self.jobs_out.get() > 0
    }

    pub(crate) fn has_work(&self) -> bool {
        self.has_jobs_out() || !self.queued_posts.borrow().is_empty() || self.inbox().has_posts()
    }

    pub(crate) fn next_post_location(&self) -> Option<&'static Location<'static>> {
        Some(self.queued_posts.borrow().front()?.location)
    }

    pub(crate) fn next_post_time(&self) -> Option<Instant> {
        Some(self.queued_posts.borrow().front()?.posted_at)
    }

    pub(crate) fn take_queued_posts(&self) -> impl Iterator<Item = Callback> + use<> {
        self.queued_posts.take().into_iter().map(|post| Callback {
            location: post.location,
            closure: post.closure,
        })
    }

    pub(crate) fn reset(&self) {
        self.inbox.take();
        self.has_joined_earlier_wakes.take();
        self.jobs_out.take();
        self.spare_wakes.take();
        self.spare_posts.take();
    }
}

impl Loop {
    pub(crate) fn open_inbox(&self, post_limit: usize) -> io::Result<LoopId> {
        sys::hooks::loop_started();
        let inbox = Arc::new(Inbox::new(post_limit));
        let id = sys::write_registry(|loops| loops.insert(inbox.clone()))?;
        self.remote.inbox.replace(Some(inbox));
        Ok(id)
    }

    /// The inbox, for another thread to post to.
    pub(super) fn share_inbox(&self) -> Arc<LoopInbox> {
        self.follow_timer_changes();
        self.remote.inbox().clone()
    }

    /// Refuses later mail, and queues the posts that were accepted, to be dropped on this thread.
    pub(crate) fn close_inbox(&self) {
        self.remote.inbox().close();
        sys::write_registry(|loops| loops.remove(self.id.get()));
        let mut posts = Vec::new();
        self.remote.inbox().take_posts(&mut posts);
        self.remote.queued_posts.borrow_mut().extend(posts);
    }

    #[inline]
    pub(crate) fn has_remote_wakes(&self) -> bool {
        self.remote.inbox().has_wakes()
    }

    /// Queues the tasks that other threads have woken, and says whether there were any.
    #[inline]
    pub(crate) fn join_remote_wakes(&self) -> bool {
        let has_wakes = self.has_remote_wakes();
        if has_wakes {
            self.take_remote_wakes();
        }
        has_wakes
    }

    fn take_remote_wakes(&self) {
        let mut wakes = self.remote.spare_wakes.take();
        self.remote.inbox().take_wakes(&mut wakes);
        self.probe(|| Event::JoiningRemoteWakes);
        wakes.drain(..).for_each(|word| self.wake(word));
        self.remote.spare_wakes.set(wakes);
    }

    /// Whether a wake that was made before the next post may still be in the inbox. It says so
    /// once a post, so that a flood of wakes cannot hold the post back.
    pub(crate) fn must_join_wakes_before_post(&self) -> bool {
        self.has_remote_wakes() && !self.remote.has_joined_earlier_wakes.replace(true)
    }

    /// Queues the posts in the inbox, each behind the timers that were due when it was made.
    #[inline]
    pub(crate) fn queue_posts(&self) {
        if self.remote.inbox().has_posts() {
            self.take_posts();
        }
    }

    fn take_posts(&self) {
        let mut posts = self.remote.spare_posts.take();
        self.remote.inbox().take_posts(&mut posts);
        for post in posts.drain(..) {
            let is_virtual = self.is_virtual.get();
            self.queue_timers_due_by(if is_virtual {
                Instant::now()
            } else {
                post.posted_at
            });
            self.remote.queued_posts.borrow_mut().push_back(post);
            self.append_macrotask(Macrotask::Post);
        }
        self.remote.spare_posts.set(posts);
        self.host.notice_work();
    }

    pub(crate) fn run_post(&self) {
        sys::hooks::interleave();
        let remote = &self.remote;
        let post = remote.queued_posts.borrow_mut().pop_front();
        let post = post.expect("one is kept for each `Macrotask::Post`");
        remote.has_joined_earlier_wakes.set(false);
        if post.is_job_end {
            remote.jobs_out.update(|jobs| jobs - 1);
        } else {
            remote.inbox().release_post();
        }
        self.call(Origin::Callback(post.location), post.closure);
    }
}
