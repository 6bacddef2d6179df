//! Gathering changes for one microtask to deliver, as a `MutationObserver` does.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::panic::Location;
use std::rc::Rc;

use microtick_common::{AsyncContext, Membership, Serial};

use super::require_loop_unless_gone;
use crate::scheduler::{self, MicrotaskQueue};
use crate::support::{Callback, OnDrop};
use crate::work::{IterativeDrop, join_scope};

/// Gathers records of changes, and hands them to a callback in batches.
///
/// The first record queues one microtask, which delivers all that have gathered by then. Clones
/// share the records and the callback. Dropping them all does not cancel a queued delivery.
///
/// ```
/// use microtick::Observer;
///
/// microtick::block_on(async {
///     let observer = Observer::new(|rows| assert_eq!(rows, [3, 1, 4]));
///     observer.record(3);
///     observer.record(1);
///     observer.record(4);
/// });
/// ```
pub struct Observer<R>(Rc<Shared<R>>);

type Deliver<R> = Rc<dyn Fn(Vec<R>)>;

struct Shared<R> {
    records: RefCell<Vec<R>>,
    /// `None` once disconnected. A delivery holds a clone, so the callback may disconnect.
    callback: RefCell<Option<Deliver<R>>>,
    is_queued: Cell<bool>,
    location: &'static Location<'static>,
    context: AsyncContext,
    membership: Cell<Option<Membership>>,
    made_at: Serial,
}

impl<R: 'static> Observer<R> {
    /// An observer that calls `f` with each batch, which is never empty.
    #[track_caller]
    pub fn new(f: impl FnMut(Vec<R>) + 'static) -> Self {
        let location = Location::caller();
        // Only microtasks call it, and they never nest.
        let f = IterativeDrop::new(location, RefCell::new(f));
        let callback = move |records| f.get().borrow_mut()(records);
        let shared = Rc::new(Shared {
            records: RefCell::default(),
            callback: RefCell::new(Some(Rc::new(callback))),
            is_queued: Cell::new(false),
            location,
            context: AsyncContext::current(),
            membership: Cell::new(None),
            made_at: Serial::next(),
        });
        let weak = Rc::downgrade(&shared);
        shared.membership.set(join_scope(move || {
            let it = weak.upgrade()?;
            let held = (it.callback.take(), it.records.take());
            Some(Callback::holding(location, it.context.clone(), held))
        }));
        Self(shared)
    }

    /// Adds a record, and queues the delivery unless it is queued already.
    ///
    /// A record made by the callback goes in the next batch. So does one made after the loop has
    /// gone, should the thread have another.
    ///
    /// # Panics
    ///
    /// If no event loop has been made for the observer yet.
    #[track_caller]
    pub fn record(&self, change: R) {
        let shared = &self.0;
        if shared.callback.borrow().is_none() || !shared.context.is_live() {
            return;
        }
        require_loop_unless_gone(shared.made_at, "reporting a change");
        shared.records.borrow_mut().push(change);
        scheduler::with(|state| {
            if scheduler::exists() && !shared.is_queued.replace(true) {
                let delivery = shared.clone().delivery();
                let _entered = shared.context.clone().enter();
                let callback = Callback::new(shared.location, delivery);
                state.queue_microtask(MicrotaskQueue::Main, callback);
            }
        });
    }

    /// Removes and returns the records that have not been delivered. The callback never gets them.
    pub fn take_records(&self) -> Vec<R> {
        self.0.records.take()
    }

    /// Drops the callback and the undelivered records. Later records are dropped too.
    pub fn disconnect(&self) {
        self.0.membership.take();
        let _dropped_once_both_are_gone = (self.0.callback.take(), self.0.records.take());
    }
}

impl<R> Shared<R> {
    /// The microtask that hands the records over.
    fn delivery(self: Rc<Self>) -> impl FnOnce() {
        // If a loop drops the microtask unrun, the next record must queue another.
        let shared = self.clone();
        let queued = OnDrop(move || shared.is_queued.set(false));
        move || {
            drop(queued);
            let (callback, records) = (self.callback.borrow().clone(), self.records.take());
            if let Some(callback) = callback.filter(|_| !records.is_empty()) {
                callback(records);
            }
        }
    }
}

impl<R> Clone for Observer<R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<R> fmt::Debug for Observer<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let records = self.0.records.borrow().len();
        let is_connected = self.0.callback.borrow().is_some();
        f.debug_struct("Observer")
            .field("records", &records)
            .field("is_connected", &is_connected)
            .finish()
    }
}
