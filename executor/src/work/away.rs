//! What a loop does for a sleep or a yield that has left its thread.

use std::future::{poll_fn, ready};
use std::panic::Location;
use std::pin::Pin;
use std::task::Poll;

use microtick_common::Home;
use microtick_timers::driver::RemoteSleep;
use microtick_timers::{Instant, sleep_until};

use super::spawn_at;
use crate::platform::{HAS_THREADS, hooks};
use crate::remote::{self, Post};
use crate::support::oneshot;

/// Has the loop `home` call `f`. If that has gone, `f` is dropped.
#[cold]
pub(super) fn post_to(home: Home, f: impl FnOnce() + Send + 'static) {
    if HAS_THREADS && !hooks::must_leak_tasks() {
        remote::post_to(home, Post::new(Location::caller(), f));
    }
}

/// A task on the loop `home` sleeps in the caller's place, until the result is dropped.
pub(super) fn sleep_at(home: Home, deadline: Instant) -> RemoteSleep {
    if !HAS_THREADS {
        return Box::pin(ready(false));
    }
    let (sender, elapsed) = oneshot::channel();
    post_to(home, move || {
        let mut sleep = sleep_until(deadline);
        let task = poll_fn(move |cx| match Pin::new(&mut sleep).poll(cx) {
            Poll::Ready(()) => Poll::Ready(_ = sender.send(())),
            Poll::Pending => sender.poll_closed(cx),
        });
        spawn_at(task, Location::caller());
    });
    Box::pin(poll_fn(move |cx| elapsed.poll(cx).map(|it| it.is_some())))
}
