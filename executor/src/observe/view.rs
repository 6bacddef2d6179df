//! All that an observer gets of the loop.

use std::panic::Location;

use microtick_common::AsyncContext;
use microtick_timers::Instant;
use microtick_timers::driver as timers;

use super::TaskView;
use crate::report::{Origin, Via};
use crate::scheduler::{
    self, Action, Loop, Macrotask, Microtask, MicrotaskQueue, Priority, Status,
};
use crate::support::Callback;
use crate::task::{CALLBACK, TaskKey};

/// The loop, to read. Nothing that it gives can change the loop either.
#[derive(Clone, Copy)]
pub(crate) struct View<'a>(&'a Loop);

/// Lends a view of this thread's loop.
pub(crate) fn view<R>(f: impl FnOnce(View<'_>) -> R) -> R {
    scheduler::with(|state| f(View(state)))
}

impl<'a> View<'a> {
    pub(crate) fn of(state: &'a Loop) -> Self {
        Self(state)
    }

    pub(crate) fn status(self) -> Status {
        self.0.status()
    }

    /// What the running code has said that its sources and yields stand for.
    pub(crate) fn awaited(self) -> Option<Via> {
        self.0.seams().awaited.get()
    }

    /// Whether the loop is a run of a search.
    #[cfg(feature = "tracing")]
    pub(crate) fn is_searched(self) -> bool {
        self.0.seams().chooser.is_set()
    }

    pub(crate) fn task(self, index: u32) -> Option<TaskView> {
        self.0.tasks().borrow().get(index).map(TaskView::of)
    }

    pub(crate) fn running_task(self) -> Option<TaskView> {
        self.0.tasks().borrow().running().map(TaskView::of)
    }

    /// The tasks that have not ended.
    pub(crate) fn tasks(self) -> impl Iterator<Item = TaskView> {
        let indices = self.0.tasks().borrow().indices();
        indices
            .into_iter()
            .filter_map(move |index| self.task(index))
    }

    pub(crate) fn task_count(self) -> usize {
        self.0.tasks().borrow().live()
    }

    pub(crate) fn is_task(self, key: TaskKey) -> bool {
        self.0.tasks().borrow().contains(self.status().id, key)
    }

    pub(crate) fn is_queued(self, index: u32) -> bool {
        self.0.tasks().borrow().is_queued(index)
    }

    /// Every `next_tick` callback and then every microtask, oldest first.
    pub(crate) fn queued_microtasks(self) -> Vec<Microtask> {
        let locations = |queue| {
            Vec::from_iter(
                self.0
                    .microtasks()
                    .queued(queue)
                    .iter()
                    .map(|it| it.location),
            )
        };
        let mut callbacks = locations(MicrotaskQueue::Main).into_iter();
        let tasks = self.0.tasks().borrow();
        let main = tasks.queued().iter().filter_map(|&index| match index {
            CALLBACK => callbacks.next().map(Microtask::Callback),
            index => Some(Microtask::Task(index)),
        });
        let next_ticks = locations(MicrotaskQueue::NextTick).into_iter();
        next_ticks.map(Microtask::NextTick).chain(main).collect()
    }

    /// Every queued macrotask, in the order in which they would run.
    pub(crate) fn queued_macrotasks(self) -> Vec<(Priority, Macrotask)> {
        let mut all = Vec::new();
        for priority in Priority::HIGHEST_FIRST {
            self.0
                .macrotasks()
                .for_each(priority, usize::MAX, |it| all.push((priority, it)));
        }
        all
    }

    /// When the oldest queued post was made, and what it stands for.
    pub(crate) fn next_post(self) -> Option<(Instant, Option<Via>)> {
        let posts = self.0.inbox().posts.borrow();
        posts.front().map(|post| (post.posted_at, post.via))
    }

    /// The code that `microtask` is about to run. A task that has ended has none.
    pub(crate) fn origin_of_microtask(self, microtask: Microtask) -> Option<Origin> {
        match microtask {
            Microtask::Task(index) => Some(Origin::Task(self.task(index)?.info())),
            Microtask::Callback(at) | Microtask::NextTick(at) => Some(Origin::Callback(at)),
        }
    }

    /// The code that `macrotask` is about to run. One that only wakes has none.
    pub(crate) fn origin_of_macrotask(self, macrotask: Macrotask) -> Option<Origin> {
        match macrotask {
            Macrotask::Root(index) => self.origin_of_microtask(Microtask::Task(index)),
            Macrotask::Guest(live) => Some(Origin::Tokio {
                live: live as usize,
            }),
            _ => Some(Origin::Callback(self.callback_of(macrotask)?.0)),
        }
    }

    /// The innermost `T` in the context in which `macrotask` is about to run.
    pub(crate) fn inherited<T: Clone + 'static>(self, macrotask: Macrotask) -> Option<T> {
        match macrotask {
            Macrotask::Root(index) => self.0.tasks().borrow().context(index).get().cloned(),
            _ => self.callback_of(macrotask)?.1.get().cloned(),
        }
    }

    fn callback_of(
        self,
        macrotask: Macrotask,
    ) -> Option<(&'static Location<'static>, AsyncContext)> {
        let describe = |it: &Callback| (it.location, it.context.clone());
        match macrotask {
            Macrotask::Timer(key) => timers::callback(key),
            Macrotask::Callback(key) | Macrotask::Frame(key) | Macrotask::Idle(key) => {
                match self.0.macrotasks().actions().get(key)? {
                    Action::Call(callback) => Some(describe(callback)),
                    Action::Wake(_) => None,
                }
            }
            Macrotask::Post => Some(describe(&self.0.inbox().posts.borrow().front()?.callback)),
            Macrotask::Dispatch(at) | Macrotask::Render(at) => Some((at, AsyncContext::default())),
            Macrotask::Source(_)
            | Macrotask::Wake(_)
            | Macrotask::Root(_)
            | Macrotask::Guest(_) => None,
        }
    }
}
