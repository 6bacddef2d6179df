//! How a scope finds its work, and what it then does to it.
//!
//! Tasks join in the table of tasks, and callbacks that may wait for long join here. A microtask or a
//! post need not: its turn is near, and then it is dropped.

use std::cell::Cell;
use std::rc::Rc;

use microtick_common::{AsyncContext, Membership, Work};

use crate::scheduler::{self, MicrotaskQueue};
use crate::support::{Callback, OnDrop, out_of_line};
use crate::work::{drop_iteratively, task};

/// Has the running code's scope, if any, call `take_back` when it is cancelled. That may be now.
///
/// `take_back` must own nothing of the user's, and run none of their code.
pub(crate) fn join_scope(
    take_back: impl FnOnce() -> Option<Callback> + 'static,
) -> Option<Membership> {
    let context = AsyncContext::current();
    let scope = context.scope()?;
    let work = Work::Callback(Box::new(|| take_back().map_or((), discard_soon)));
    scope.join(work).map_err(cancel).ok()
}

/// Gives `callback` to `keep`, and is [`join_scope`] for as long as it waits there.
#[inline]
pub(crate) fn keep_in_scope<K: Copy + 'static, T: FnOnce() -> Option<Callback> + 'static>(
    callback: Callback,
    keep: impl FnOnce(Callback) -> K,
    take_back: impl FnOnce(K) -> T,
) -> K {
    if callback.context.scope().is_none() {
        return keep(callback);
    }
    out_of_line(|| {
        let membership = Rc::new(Cell::new(None));
        let (held, inner) = (membership.clone(), callback.closure);
        let closure = Box::new(move || (drop(held), inner()).1);
        let key = keep(Callback {
            closure,
            ..callback
        });
        membership.set(join_scope(take_back(key)));
        key
    })
}

pub(super) fn cancel(work: Work) {
    match work {
        Work::Task(index) => {
            let task = scheduler::with(|state| state.tasks().borrow().get(index).cloned());
            task.inspect(task::abort);
        }
        Work::Callback(take_back) => take_back(),
    }
}

/// A scope may end while its owner holds a borrow that the callback's destructor needs.
fn discard_soon(callback: Callback) {
    if scheduler::exists() {
        return scheduler::with(|state| state.queue_microtask(MicrotaskQueue::Main, callback));
    }
    let (location, mut callback) = (callback.location, Some(callback));
    drop_iteratively(
        location,
        OnDrop(move || callback.take().map_or((), Callback::discard)),
    );
}
