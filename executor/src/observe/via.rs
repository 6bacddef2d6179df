//! Telling observers what a task waits for, where the loop itself sees only a waker.
//!
//! They are told as the wait begins, so that the wake pays nothing for it.

use std::sync::Arc;
use std::task::{Wake, Waker};

use super::{List, is_observed};
use crate::report::Via;
use crate::scheduler;
use crate::support::OnDrop;

/// Clones `waker`, to be stored until `via` wakes it.
#[inline]
pub(crate) fn waker_via(via: Via, waker: &Waker) -> Waker {
    if is_observed() {
        observed_waker(via, waker)
    } else {
        waker.clone()
    }
}

/// As [`waker_via`], for a `poll` that makes its own clone.
#[inline]
pub(crate) fn with_waker_via<R>(via: Via, waker: &Waker, poll: impl FnOnce(&Waker) -> R) -> R {
    let observed = is_observed().then(|| observed_waker(via, waker));
    poll(observed.as_ref().unwrap_or(waker))
}

#[cold]
#[inline(never)]
fn observed_waker(via: Via, waker: &Waker) -> Waker {
    struct Both(Waker, Waker);
    impl Wake for Both {
        fn wake(self: Arc<Self>) {
            self.0.wake_by_ref();
            self.1.wake_by_ref();
        }
    }
    let (list, via) = scheduler::with(|it| (List::of(it), it.seams().awaited.get().unwrap_or(via)));
    let observers = list.iter().flat_map(|list| &list.0);
    let firsts = observers.filter_map(|observer| observer.notice_wait(via));
    firsts.fold(waker.clone(), |waker, first| {
        Arc::new(Both(first, waker)).into()
    })
}

/// Says that the sources and yields which `poll` waits for stand for `via`.
#[allow(dead_code, reason = "only some platforms need it")]
pub(crate) fn macrotasks_via<R>(via: Via, poll: impl FnOnce() -> R) -> R {
    let replace = |via| scheduler::with(|state| state.seams().awaited.replace(via));
    let outer = replace(Some(via));
    let _restore = OnDrop(|| _ = replace(outer));
    poll()
}
