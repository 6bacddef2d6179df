//! One runtime, and the task of microtick's that drives it.
//!
//! Each poll of that task is a *pass*: a call of `block_on` that returns when tokio would sleep, or has
//! been busy for two of its looks. The task is woken by tokio's sockets, by a timer for tokio's next
//! one, and by [`Runtime::queue_pass`].

use std::cell::{Cell, OnceCell, RefCell};
use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{io, mem};

use microtick_common::AsyncContext;
use microtick_io::sim::Epoll;
use microtick_timers::{Sleep, sleep};
use tokio::runtime::{Builder, Handle, RuntimeMetrics};

use super::{Wakes, jobs, panics, runtimes};
use crate::explore::isolate::libc::clocks;
use crate::explore::run::Life;
use crate::scheduler::{self, Action, ActionKey, Loop, Macrotask, Priority, key_of};
use crate::work::{queue_action, spawn_named_at};

const MILLISECOND: u64 = 1_000_000;

pub(super) struct Runtime {
    /// Taken only by `drop`.
    inner: Option<tokio::runtime::Runtime>,
    pub(super) handle: &'static Handle,
    metrics: RuntimeMetrics,
    pub(super) epoll: Epoll,
    life: Life,
    context: AsyncContext,
    /// The driving task's waker and index, once it has been polled.
    driver: OnceCell<(Waker, u32)>,
    queued: Cell<Option<ActionKey>>,
    /// With tokio's tick, which counts milliseconds from the run's start.
    timer: RefCell<Option<(u64, Sleep)>>,
    pub(super) may_have_new_timer: Cell<bool>,
    /// Tasks of microtick's that go on after the next pass.
    pub(super) yielded: RefCell<Vec<Waker>>,
    /// How many more looks that find something the `block_on` under way may make, and its waker.
    pub(super) looks_left: Cell<u32>,
    pub(super) end_block_on: Cell<Option<Waker>>,
    /// The timeout of the latest look, if tokio would have slept in it.
    pub(super) idle_for: Cell<Option<i32>>,
}

impl Runtime {
    pub(super) fn start(location: &'static Location<'static>) -> io::Result<Rc<Self>> {
        let inner = jobs::hold_threads(Builder::new_current_thread().enable_all()).build()?;
        let life = Life::current();
        let drive = poll_fn(move |cx| {
            runtimes().of(life).inspect(|runtime| runtime.poll(cx));
            Poll::<()>::Pending
        });
        spawn_named_at("tokio", drive, location);
        Ok(Rc::new(Self {
            handle: Box::leak(Box::new(inner.handle().clone())),
            metrics: inner.metrics(),
            inner: Some(inner),
            epoll: Epoll::new()?,
            life,
            context: AsyncContext::current(),
            driver: OnceCell::new(),
            queued: Cell::new(None),
            timer: RefCell::new(None),
            may_have_new_timer: Cell::new(false),
            yielded: RefCell::default(),
            looks_left: Cell::new(0),
            end_block_on: Cell::new(None),
            idle_for: Cell::new(Some(-1)),
        }))
    }

    pub(super) fn is_dead(&self) -> bool {
        self.context.is_cancelled()
    }

    pub(super) fn is_driven_by(&self, index: u32) -> bool {
        self.driver.get().is_some_and(|it| it.1 == index)
    }

    /// tokio signals a wake or a new timer only while it sleeps, so the loop has to ask between turns.
    #[inline]
    pub(super) fn needs_pass(&self) -> bool {
        let has_work = || self.idle_for.get().is_none() || self.metrics.global_queue_depth() > 0;
        if has_work() || !self.yielded.borrow().is_empty() {
            return true;
        }
        if self.may_have_new_timer.get() && self.driver.get().is_some() {
            // With no task ready and no event taken, this runs none of the program's code.
            runtimes().with_wakes(Wakes::Deferred(self.life), || self.block_on(0));
        }
        has_work()
    }

    /// Says whether it did, which it does not if one is queued.
    pub(super) fn queue_pass(&self, state: &Loop, goes_first: bool) -> bool {
        let is_queued = self
            .queued
            .get()
            .is_some_and(|it| state.macrotasks().contains(it));
        let Some((waker, _)) = self.driver.get().filter(|_| !is_queued && !self.is_dead()) else {
            return false;
        };
        let key = queue_action(state, Priority::UserVisible, Action::Wake(waker.clone()));
        self.queued.set(Some(key));
        if goes_first {
            (state.macrotasks()).move_to_front(Priority::UserVisible, Macrotask::Callback(key));
        }
        true
    }

    fn poll(&self, cx: &mut Context<'_>) {
        if self.driver.get().is_some() {
            self.pass();
        } else {
            // Until its index is known, this task is polled inside another runtime.
            let index = key_of(cx.waker()).expect("it is a task's").index();
            _ = self.driver.set((cx.waker().clone(), index));
        }
        if self.epoll.poll_events(cx).is_ready() {
            self.idle_for.set(None);
        }
    }

    fn pass(&self) {
        let yielded = self.yielded.take();
        self.block_on(2);
        yielded.into_iter().for_each(Waker::wake);
        scheduler::with(|state| {
            runtimes().turn_of_latest_pass.set(state.status().turns);
            panics::halt_if_any(state);
        });
    }

    /// Lets tokio run until one of its `looks` ends this, and then sets the timer.
    fn block_on(&self, looks: u32) {
        self.looks_left.set(looks);
        self.may_have_new_timer.set(false);
        let mut has_begun = false;
        self.inner
            .as_ref()
            .expect("it is not being dropped")
            .block_on(poll_fn(|cx| {
                if mem::replace(&mut has_begun, true) {
                    return Poll::Ready(());
                }
                self.end_block_on.set(Some(cx.waker().clone()));
                Poll::Pending
            }));
        match self.idle_for.get().map(u64::try_from) {
            // mio has rounded the timeout up to a millisecond.
            Some(Ok(timeout)) => self.set_timer(clocks::elapsed() / MILLISECOND + timeout),
            Some(Err(_)) => drop(self.timer.take()),
            None => {}
        }
    }

    fn set_timer(&self, tick: u64) {
        let timer = &mut *self.timer.borrow_mut();
        if let Some((waker, _)) = self
            .driver
            .get()
            .filter(|_| timer.as_ref().is_none_or(|it| it.0 != tick))
        {
            let left = Duration::from_nanos(tick * MILLISECOND - clocks::elapsed());
            let (_, sleep) = timer.insert((tick, sleep(left)));
            _ = Pin::new(sleep).poll(&mut Context::from_waker(waker));
        }
    }
}

impl Drop for Runtime {
    /// Drops tokio's tasks, as code of their machine's. It cannot wait for jobs that are held.
    fn drop(&mut self) {
        let _entered = self.context.clone().enter();
        if let Some(inner) = self.inner.take() {
            inner.shutdown_background();
        }
    }
}
