//! Keeping reports off standard error while an app has the terminal.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::mem;
use std::sync::{Mutex, MutexGuard};

use super::{FreshAfterFork, catch, discard, exit};

/// The first reports tell of the cause, so those past this many are only counted.
const LIMIT: usize = 1000;

type Restore = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Held {
    /// How each holder gives the terminal back, oldest first.
    holders: BTreeMap<u64, Restore>,
    next_holder: u64,
    reports: Vec<String>,
    left_out: usize,
}

fn lock() -> MutexGuard<'static, Held> {
    static HELD: FreshAfterFork<Mutex<Held>> = FreshAfterFork::new();
    HELD.get().lock().expect("no user code runs under the lock")
}

/// Holds reports until [`release`] is called with the result, or the process exits.
pub(crate) fn hold(restore: Restore) -> u64 {
    exit::install_handler();
    let mut held = lock();
    let holder = held.next_holder;
    held.next_holder += 1;
    held.holders.insert(holder, restore);
    holder
}

/// Keeps `report` for later, or returns `false` if reports are not held.
pub(crate) fn keep(report: impl Display) -> bool {
    if lock().holders.is_empty() {
        return false;
    }
    let (report, mut held) = (report.to_string(), lock());
    if held.holders.is_empty() {
        return false;
    } else if held.reports.len() < LIMIT {
        held.reports.push(report);
    } else {
        held.left_out += 1;
    }
    true
}

pub(crate) fn count() -> usize {
    let held = lock();
    held.reports.len() + held.left_out
}

/// Restores the holder's terminal. If it was the last, this gives what was held.
pub(crate) fn release(holder: u64) -> Vec<String> {
    // An empty holder takes its place, so that reports stay held until the terminal is restored.
    let take = |restore: &mut Restore| mem::replace(restore, Box::new(|| {}));
    let restore = lock().holders.get_mut(&holder).map(take);
    if let Some(Err(panic)) = restore.map(catch) {
        discard(panic);
    }
    let mut held = lock();
    held.holders.remove(&holder);
    if !held.holders.is_empty() {
        return Vec::new();
    }
    let left_out = mem::take(&mut held.left_out);
    let note = (left_out > 0).then(|| format!("microtick: {left_out} more reports were left out"));
    held.reports.drain(..).chain(note).collect()
}

/// As [`release`] for every holder, the latest first.
pub(crate) fn release_all() -> Vec<String> {
    let holders = Vec::from_iter(lock().holders.keys().copied());
    holders.into_iter().rev().flat_map(release).collect()
}
