//! What timers and sources ask of this thread's loop.

use microtick_common::{Home, Membership};
use microtick_timers::Instant;
use microtick_timers::driver::{self as timers, RemoteSleep, TimerKey};

#[cfg(not(target_family = "wasm"))]
use super::blocking::look_up;
use crate::platform::io;
#[cfg(target_family = "wasm")]
use crate::platform::look_up;
use crate::scheduler::{self, Event, Loop, Macrotask, Priority, Work};
use crate::support::Callback;

pub(super) struct ThisLoop;

impl timers::Scheduler for ThisLoop {
    /// A timer that is armed past its deadline takes its place by the time of arming.
    fn ready_at(&self, deadline: Instant, goes_last: bool) -> Instant {
        // A deadline that has passed could only overtake a timer, a post or a look that came since.
        let overtakes_nothing = |state: &scheduler::Loop| {
            goes_last && state.clock().latest_bound() < deadline && !state.inbox().has_new_posts()
                || state.clock().upper_bound() < deadline
        };
        if !scheduler::is_virtual() && scheduler::with(overtakes_nothing) {
            return deadline;
        }
        exactly_ready_at(deadline)
    }

    fn after_arming(&self, key: TimerKey, ready_at: Instant) {
        // `ready_at` may have left a deadline in the past, where that changes no order.
        let event = move || Some(Event::TimerArmed(key, ready_at.max(Instant::now())));
        scheduler::with(|state| state.add_work(Work::Deadline, event));
    }

    fn after_cancelling(&self, key: TimerKey) {
        let event = move || Some(Event::Cancelled(Macrotask::Timer(key)));
        scheduler::with(|state| state.add_work(Work::Cancelled, event));
    }

    fn join_scope(&self, key: TimerKey) -> Option<Membership> {
        super::join_scope(move || {
            let (location, context) = timers::callback(key)?;
            Some(Callback::holding(location, context, timers::cancel(key)))
        })
    }

    fn after_passing(&self, point: Instant) {
        if let Some(chooser) = scheduler::with(|state| state.seams().chooser.get()) {
            chooser.note_point(point);
        }
    }

    /// A post carries the real time, which cannot place it among virtual timers later.
    fn before_advance(&self) {
        scheduler::with(Loop::queue_posts);
    }

    fn after_advance(&self) {
        scheduler::with(|state| state.add_work(Work::Clock, || Some(Event::Advanced)));
    }

    fn post_to(&self, home: Home, f: Box<dyn FnOnce() + Send>) {
        super::away::post_to(home, f);
    }

    fn sleep_at(&self, home: Home, deadline: Instant) -> RemoteSleep {
        super::away::sleep_at(home, deadline)
    }
}

#[inline(never)]
fn exactly_ready_at(deadline: Instant) -> Instant {
    if deadline == timers::NEVER {
        return deadline;
    }
    scheduler::with(|state| {
        let Some(now) = timers::virtual_now() else {
            return deadline.max(state.clock().read());
        };
        // As before an advance, the posts that have been made take their places first.
        state.queue_posts();
        if deadline <= now {
            // The clock has not moved since the latest look, but data may have come.
            state.looks().forget_latest();
        }
        let (ready_at, chooser) = (deadline.max(now), state.seams().chooser.get());
        chooser.map_or(ready_at, |chooser| {
            (ready_at + chooser.lateness(deadline)).min(timers::LAST)
        })
    })
}

impl io::Scheduler for ThisLoop {
    fn queue(&self, key: io::SourceKey) {
        scheduler::with(|it| it.queue_macrotask(Priority::UserVisible, Macrotask::Source(key)));
    }

    fn look_up(&self, lookup: io::Lookup) -> io::PendingLookup {
        look_up(lookup)
    }

    fn running_task(&self) -> Option<u64> {
        super::TaskId::current().map(|id| id.0.get())
    }

    fn notice(&self, event: io::Event) {
        scheduler::with(|state| match event {
            io::Event::Awaited(key) => {
                state.add_work(Work::Source, || {
                    Some(Event::Requested(Macrotask::Source(key)))
                });
            }
            io::Event::Closed(key) => {
                state.add_work(Work::Cancelled, || {
                    Some(Event::Cancelled(Macrotask::Source(key)))
                });
            }
        });
    }
}
