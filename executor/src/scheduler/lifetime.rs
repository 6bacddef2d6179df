//! Starting a loop, and dropping all that it holds: once, on its thread and without recursion.

use std::io;

use microtick_common::{AsyncContext, Serial, budget};
use microtick_timers::driver as timers;

use super::{Action, Caller, Event, Loop, Status, WindowEvent};
use crate::platform::{self, Ending, allocator, hooks};
use crate::report::{Limits, Origin};
use crate::task::Tasks;

impl Loop {
    /// The caller then gives the loop its driver, and starts the timers and the reactor.
    pub(crate) fn start(&self, post_limit: usize, limits: Limits) -> io::Result<()> {
        let id = self.inbox.open(post_limit)?;
        self.update(|status| status.id = id);
        self.seams.loop_id.set(id);
        self.seams.refresh();
        self.monitor.reset(limits);
        allocator::start();
        Ok(())
    }

    /// Ends the loop now, or if it is running, when the outermost call returns.
    ///
    /// `caller` is `BlockOn` if `block_on` made the loop for itself. A destructor's panic may then
    /// propagate out of that, once the loop has gone.
    pub(crate) fn close(&self, caller: Caller) {
        if self.status().depth > 0 || hooks::must_leak_tasks() {
            return self.update(|status| status.pending_close = Some(Self::close));
        }
        self.update(|it| (it.depth, it.is_in_block_on) = (1, caller == Caller::BlockOn));
        let guards = (Ending::of_this_loop(), AsyncContext::default().enter());
        self.take_control(Caller::BlockOn);
        self.notify_window(WindowEvent::HostGone);
        self.seams.for_each_extension(|it| it.finish(self));

        let posters = self.inbox.close(self.status().id);
        posters.for_each(|poster| self.wake_foreign(poster));
        self.drop_contained(self.seams.host.replace(None).inspect(|it| it.shut_down()));
        self.seams.guest.with(|guest| guest.shut_down());
        self.seams.chooser.with(|it| it.notice(self, Event::Ending));
        self.announce(|| Event::Ending);
        self.drop_contained(self.seams.observers.replace(None));
        self.seams.refresh();
        // Destructors may spawn, queue and set timers, so go round until a round finds nothing. The
        // guest's tasks go after the loop's, which its blocking jobs may be waiting for.
        while self.release_work()
            || self.seams.guest.with(|it| it.drop_tasks(self))
            || self.drop_contained(self.seams.window.replace(None))
            || self.reporter.drop_handler()
        {}
        self.reset();
        drop(guards);
        if std::thread::panicking() {
            self.reporter.report_kept_panic();
        }
        self.reporter.resume_panic();
    }

    /// Drops something that holds code of the user's, and says whether there was anything.
    fn drop_contained(&self, value: Option<impl Sized>) -> bool {
        let drop_it = |value| self.reporter.call(Origin::Foreign, || drop(value));
        value.map(drop_it).is_some()
    }

    /// Drops futures and callbacks. Waiters are woken instead, because one that outlives the loop
    /// has to be polled again to register with the next. Says whether there was anything.
    fn release_work(&self) -> bool {
        self.seams
            .for_each_extension(|it| it.before_dropping_tasks(self));
        let indices = self.tasks.borrow().indices();
        indices.iter().for_each(|&index| self.cancel_task(index));
        let posts = std::iter::from_fn(|| Some(self.inbox.pop_post()?.0));
        let mut actions = Vec::from_iter(self.microtasks.take_all().chain(posts).map(Action::Call));
        actions.extend(self.macrotasks.take_all());
        actions.extend(platform::io::drain().into_iter().map(Action::Wake));
        let timers = timers::drain();
        Serial::end_loop();

        let has_any = !(indices.is_empty() && actions.is_empty() && timers.is_empty());
        for action in actions {
            match action {
                Action::Call(callback) => {
                    let origin = Origin::Callback(callback.location);
                    self.reporter.call(origin, || callback.discard());
                }
                Action::Wake(waker) => self.wake_foreign(waker),
            }
        }
        for release in timers {
            self.reporter.call(Origin::Foreign, release);
        }
        has_any
    }

    /// Leaves the thread as if it had never had a loop, but for a panic that is to unwind.
    fn reset(&self) {
        timers::stop();
        platform::io::stop();
        budget::begin_turn();
        self.tasks.replace(Tasks::new());
        allocator::stop();
        self.inbox.reset();
        self.looks.reset();
        self.monitor.reset(Limits::DEFAULT);
        self.seams.reset();
        self.shrinker.reset();
        self.reporter.set_callers(false, false);
        self.status.set(Status::NO_LOOP);
    }

    /// Gives back the memory of a burst. Call it when the loop has nothing to run.
    pub(crate) fn shrink_if_sparse(&self) {
        let (tasks, macrotasks) = (&self.tasks, &self.macrotasks);
        let queues =
            || macrotasks.actions().capacity() + self.microtasks.capacity() + self.inbox.capacity();
        let room = || tasks.borrow().capacity() + timers::capacity() + queues();
        let used = || tasks.borrow().live() + timers::count() + macrotasks.actions().len();
        self.shrinker.shrink_if_sparse(room, used, || {
            tasks.borrow_mut().shrink_to_fit();
            macrotasks.shrink_to_fit();
            self.microtasks.shrink_to_fit();
            self.inbox.shrink_to_fit();
            self.seams.for_each_extension(|it| it.shrink());
            timers::shrink_to_fit();
            allocator::shrink();
        });
    }
}
