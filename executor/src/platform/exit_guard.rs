//! The work on other threads that the process's exit waits for.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::output::print_error_in_time;
use super::{FreshAfterFork, GracePeriod, JobFlags, SILENT_WAIT, exit};

const UNPOISONED: &str = "nothing panics under the lock";

/// How often the guest's pool is asked for the threads that are between jobs.
const TIME_BETWEEN_RELEASES: Duration = Duration::from_millis(20);

static GUARDS: FreshAfterFork<Guards> = FreshAfterFork::new();
static NEXT: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The guard of this thread's work. It has no destructor, so an exit handler can read it.
    static CURRENT: Cell<Option<u64>> = const { Cell::new(None) };
}

#[derive(Default)]
struct Guards {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<u64, Entry>,
    /// Notifying is a system call, so it is left out while nobody waits.
    waiters: usize,
    is_exiting: bool,
}

struct Entry {
    /// Work that an exit waits for has started it, by way of a loop of its own.
    is_nested: bool,
    work: Work,
    grace_period: Arc<GracePeriod>,
}

pub(crate) enum Work {
    Change(&'static Location<'static>),
    Job(&'static Location<'static>, Arc<JobFlags>),
    /// A thread of the guest's pool. The function has a thread that is between jobs drop its guard. It
    /// is told whether the process is exiting, and then lets off those that wait for standard input.
    #[cfg_attr(not(feature = "tokio"), expect(dead_code))]
    Tokio(Arc<dyn Fn(bool) + Send + Sync>),
}

impl Work {
    fn remedy(&self) -> &'static str {
        match self {
            Self::Change(_) => "Check that its device or its reader is not stuck",
            Self::Job(..) => "If it may never end, start it with `spawn_blocking_daemon`",
            Self::Tokio(_) => {
                "If it may never end, use microtick's `spawn_blocking_daemon` or `io::stdin` in \
                 place of tokio's"
            }
        }
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Change(location) => write!(f, "the write from {location}"),
            Self::Job(location, _) => write!(f, "the blocking job from {location}"),
            Self::Tokio(_) => f.write_str("a blocking job of tokio's"),
        }
    }
}

fn lock() -> MutexGuard<'static, State> {
    GUARDS.get().state.lock().expect(UNPOISONED)
}

fn remove(number: u64) -> Option<Entry> {
    let mut state = lock();
    if state.waiters > 0 {
        GUARDS.get().released.notify_all();
    }
    state.entries.remove(&number)
}

/// Holds up the process's exit until it is dropped.
pub(crate) struct ExitGuard(u64);

impl ExitGuard {
    pub(crate) fn new(work: Work, grace_period: Arc<GracePeriod>) -> Self {
        exit::install_handler();
        let number = NEXT.fetch_add(1, Relaxed);
        let entries = &mut lock().entries;
        let is_nested = CURRENT.get().is_some_and(|it| entries.contains_key(&it));
        let entry = Entry {
            is_nested,
            work,
            grace_period,
        };
        entries.insert(number, entry);
        Self(number)
    }

    /// Says that this thread does the work, so that it does not wait for itself if it exits.
    pub(crate) fn enter(&self) {
        CURRENT.set(Some(self.0));
    }
}

impl Drop for ExitGuard {
    fn drop(&mut self) {
        remove(self.0);
    }
}

/// Calls `f`, a step of this thread's work that may never end and that an exit can safely cut off.
pub(crate) fn unguarded<R>(f: impl FnOnce() -> R) -> R {
    let removed = CURRENT.get().and_then(|n| Some((n, remove(n)?)));
    let result = f();
    lock().entries.extend(removed);
    result
}

/// Waits for all work that is out, and gives a line for each that outlasts its grace period.
pub(super) fn wait_for_all() -> Vec<String> {
    // This thread's own work will never end, and another thread may be waiting for it.
    CURRENT.get().map(remove);
    lock().is_exiting = true;
    let mut lines = wait_and_give_up(|_| true);
    while lock().entries.values().any(|entry| entry.is_nested) {
        lines.extend(wait_and_give_up(|entry| entry.is_nested));
    }
    lines
}

/// As [`wait_for_all`], for the work of the loop that has this grace period.
pub(crate) fn wait_for_loop(grace_period: &Arc<GracePeriod>) -> Vec<String> {
    wait_and_give_up(|entry| Arc::ptr_eq(&entry.grace_period, grace_period))
}

/// Waits for the threads of that loop's guest. One that outlasts the grace period stays guarded,
/// since it may still end before the process does.
#[cfg(feature = "tokio")]
pub(crate) fn wait_for_guest(grace_period: &Arc<GracePeriod>) {
    let start = Instant::now();
    wait(|entry| {
        matches!(entry.work, Work::Tokio(_)) && Arc::ptr_eq(&entry.grace_period, grace_period)
    });
    grace_period.spend(start.elapsed());
}

fn wait_and_give_up(is_awaited: impl Fn(&Entry) -> bool) -> Vec<String> {
    let describe = |entry: Entry| {
        let (work, limit, remedy) = (&entry.work, entry.grace_period.limit, entry.work.remedy());
        format!(
            "{work} was cut off, because it outlasted the grace period of {limit:?}. {remedy}, or \
             raise `Builder::grace_period`"
        )
    };
    let outlasting = wait(is_awaited).into_iter().filter_map(remove);
    outlasting.map(describe).collect()
}

/// Asks jobs to stop early, and waits for each for what is left of its grace period. Gives those
/// that outlast it. Work that starts meanwhile is left out, or a busy thread could hold it for ever.
fn wait(is_awaited: impl Fn(&Entry) -> bool) -> Vec<u64> {
    let (start, mut state) = (Instant::now(), lock());
    let mut awaited = Vec::new();
    for (&number, entry) in &state.entries {
        if is_awaited(entry) && CURRENT.get() != Some(number) {
            awaited.push((number, entry.grace_period.left()));
            if let Work::Job(_, flags) = &entry.work {
                flags.is_cancelled.store(true, Release);
            }
        }
    }
    state.waiters += 1;
    let mut silence = SILENT_WAIT;
    for &(number, limit) in &awaited {
        while let (Some(entry), elapsed) = (state.entries.get(&number), start.elapsed())
            && elapsed < limit
        {
            if elapsed < silence {
                let (mut timeout, mut release) = (limit.min(silence) - elapsed, None);
                if let Work::Tokio(function) = &entry.work {
                    (timeout, release) =
                        (timeout.min(TIME_BETWEEN_RELEASES), Some(function.clone()));
                }
                let waited = GUARDS.get().released.wait_timeout(state, timeout);
                let (relocked, outcome) = waited.expect(UNPOISONED);
                let is_exiting = relocked.is_exiting;
                drop(relocked);
                release
                    .filter(|_| outcome.timed_out())
                    .inspect(|it| it(is_exiting));
                state = lock();
            } else {
                let (work, remedy) = (&entry.work, entry.work.remedy());
                let line = format!(
                    "the exit is waiting for {work}. {remedy}, or set `Builder::grace_period`"
                );
                drop(state);
                print_error_in_time(vec![line]);
                (state, silence) = (lock(), Duration::MAX);
            }
        }
    }
    state.waiters -= 1;
    let numbers = awaited.into_iter().map(|(number, _)| number);
    numbers.filter(|n| state.entries.contains_key(n)).collect()
}
