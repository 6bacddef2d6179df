//! The threads that run blocking jobs, which all loops of a process share.
//!
//! The `blocking` crate cannot serve: its idle threads wake twice a second, and it spins when no
//! thread can be started. Pools of a fixed size cannot either, since jobs that sleep would hold up
//! the rest.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use super::FreshAfterFork;

/// Jobs mostly sleep, so this is far above any count of cores. Later jobs wait in order.
const MAX_THREADS: usize = 512;
/// A thread that has had no job for this long ends. That is its only wake-up.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// One thread stays awake this long after a job. A task that awaits each write makes the next well
/// within it, and waking a thread would cost more than a small write does.
const LINGER: Duration = Duration::from_micros(100);
const UNPOISONED: &str = "no job runs under the lock";

static POOL: FreshAfterFork<Pool> = FreshAfterFork::new();

#[derive(Default)]
struct Pool {
    state: Mutex<State>,
    /// A thread is lingering, and no job has been left to it yet. Changed only under the lock.
    is_lingering: AtomicBool,
}

#[derive(Default)]
struct State {
    queue: BTreeMap<u64, Box<dyn FnOnce() + Send>>,
    threads: usize,
    has_lingerer: bool,
    /// The last to fall idle is the first to be woken, so that the spare threads get to end.
    idle: Vec<Arc<Condvar>>,
}

/// Queues `job`. Jobs begin by number, so one that has waited at a gate loses no place. Otherwise each of
/// many saves would open its draft before any took its next step, and they would run out of descriptors.
pub(crate) fn run_blocking(number: u64, job: Box<dyn FnOnce() + Send>) -> io::Result<()> {
    let pool = POOL.get();
    let mut state = pool.lock();
    let mut idle = None;
    if !pool.is_lingering.swap(false, Relaxed) {
        idle = state.idle.pop();
        if idle.is_none() {
            pool.grow(&mut state)?;
        }
    }
    state.queue.insert(number, job);
    drop(state);
    if let Some(idle) = idle {
        idle.notify_one();
    }
    Ok(())
}

impl Pool {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(UNPOISONED)
    }

    /// Starts a thread if it may. It fails only if that leaves none to run a job.
    fn grow(&'static self, state: &mut State) -> io::Result<()> {
        if state.threads == MAX_THREADS {
            return Ok(());
        }
        let builder = thread::Builder::new().name("microtick-pool".into());
        match builder.spawn(|| self.work()) {
            Ok(_) => state.threads += 1,
            Err(_) if state.threads > 0 => {}
            Err(error) => {
                let message = format!(
                    "no thread could be started for blocking work: {error}. Raise the process's \
                     limit on threads or on memory"
                );
                // Not the system's `WouldBlock`, which would invite a retry.
                return Err(io::Error::other(message));
            }
        }
        Ok(())
    }

    fn linger(&self, state: MutexGuard<'_, State>) -> MutexGuard<'_, State> {
        self.is_lingering.store(true, Relaxed);
        drop(state);
        let start = Instant::now();
        while self.is_lingering.load(Relaxed) && start.elapsed() < LINGER {
            thread::yield_now();
        }
        let mut state = self.lock();
        self.is_lingering.store(false, Relaxed);
        state.has_lingerer = false;
        state
    }

    fn work(&self) {
        let alarm = Arc::new(Condvar::new());
        let mut state = self.lock();
        loop {
            while let Some((_, job)) = state.queue.pop_first() {
                drop(state);
                // A job catches its own panic. This is for the destructor of an unwanted result.
                _ = panic::catch_unwind(AssertUnwindSafe(job));
                state = self.lock();
            }
            if !mem::replace(&mut state.has_lingerer, true) {
                state = self.linger(state);
                if !state.queue.is_empty() {
                    continue;
                }
            }
            state.idle.push(alarm.clone());
            let is_own = |idle: &Arc<Condvar>| Arc::ptr_eq(idle, &alarm);
            let is_idle = |state: &mut State| state.idle.iter().rev().any(is_own);
            let (woken, wait) = alarm
                .wait_timeout_while(state, KEEP_ALIVE, is_idle)
                .expect(UNPOISONED);
            state = woken;
            if wait.timed_out() {
                state.idle.retain(|idle| !is_own(idle));
                state.threads -= 1;
                return;
            }
        }
    }
}
