//! Which deliveries a listener has to return, and keeping one that nobody has returned.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::platform::{Listening, SIGNAL_LIMIT, wants_default_action};

static DELIVERIES: [AtomicUsize; SIGNAL_LIMIT] = [const { AtomicUsize::new(0) }; SIGNAL_LIMIT];
/// For each signal, whether a new listener starts with a delivery.
static IS_KEPT: [AtomicBool; SIGNAL_LIMIT] = [const { AtomicBool::new(false) }; SIGNAL_LIMIT];

std::thread_local! {
    /// For each signal that is kept, the turn in which this thread began to wait for its macrotask.
    static AWAITED_SINCE: RefCell<BTreeMap<usize, u64>> = const { RefCell::new(BTreeMap::new()) };
}

/// Records a delivery, and says whether it is to have its default action. It uses only atomics.
pub(super) fn deliver(signal: usize) -> bool {
    // Decided first, since a listener may return the delivery and end its loop at once.
    let wants_default = wants_default_action(signal, IS_KEPT[signal].load(SeqCst));
    IS_KEPT[signal].store(true, SeqCst);
    DELIVERIES[signal].fetch_add(1, SeqCst);
    wants_default
}

/// Keeps the latest delivery from later listeners.
pub(super) fn discard_kept(signal: usize) {
    IS_KEPT[signal].store(false, SeqCst);
}

/// Counts the deliveries that one listener has returned. Waking it is left to each platform.
#[derive(Debug)]
pub(super) struct Listener {
    signal: usize,
    /// The count of deliveries up to which it has returned them.
    returned: usize,
    /// Whether it started with a delivery, and has not been polled.
    has_kept: bool,
    _listening: Listening,
}

impl Listener {
    pub(super) fn new(signal: usize) -> Self {
        let _listening = Listening::new(signal);
        let deliveries = DELIVERIES[signal].load(SeqCst);
        let has_kept = IS_KEPT[signal].load(SeqCst);
        Self {
            signal,
            returned: deliveries.wrapping_sub(has_kept.into()),
            has_kept,
            _listening,
        }
    }

    pub(super) fn has_delivery(&self) -> bool {
        DELIVERIES[self.signal].load(SeqCst) != self.returned
    }

    /// Takes all the deliveries so far, and says whether there was one.
    pub(super) fn take(&mut self) -> bool {
        let has_delivery = self.has_delivery();
        if has_delivery {
            self.returned = DELIVERIES[self.signal].load(SeqCst);
            discard_kept(self.signal);
            _ = AWAITED_SINCE.try_with(|turns| turns.borrow_mut().remove(&self.signal));
        }
        has_delivery
    }

    /// Takes a kept delivery if earlier listeners have waited through a macrotask for it.
    ///
    /// A busy `select` drops each round's listener before its own macrotask can come.
    pub(super) fn take_overdue(&mut self) -> bool {
        mem::take(&mut self.has_kept) && {
            let turn = microtick_common::budget::turn();
            let since = AWAITED_SINCE
                .try_with(|turns| *turns.borrow_mut().entry(self.signal).or_insert(turn));
            since.is_ok_and(|since| since != turn) && self.take()
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.has_delivery() {
            IS_KEPT[self.signal].store(true, SeqCst);
        }
    }
}
