//! The threads that run blocking jobs, which all loops of a process share.
//!
//! The `blocking` crate cannot serve: its idle threads wake twice a second, it spins when no thread
//! can be started, and it cannot wait for a job at exit. Pools of a fixed size cannot either, since
//! jobs that sleep would hold up the rest.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use slab::Slab;

use super::job::{AtExit, JobInfo};
use super::{FreshAfterFork, exit};

/// Jobs mostly sleep, so this is far above any count of cores. Later jobs wait in order.
const MAX_THREADS: usize = 512;
/// A thread that has had no job for this long ends. That is its only wake-up.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
const UNPOISONED: &str = "no job runs under the lock";

static POOL: FreshAfterFork<Pool> = FreshAfterFork::new();

thread_local! {
    /// The key of this thread's job. It has no destructor, so an exit handler can read it.
    static CURRENT: Cell<Option<usize>> = const { Cell::new(None) };
}

#[derive(Default)]
struct Pool {
    state: Mutex<State>,
    /// Tells the exit that a job has ended.
    job_ended: Condvar,
}

#[derive(Default)]
struct State {
    /// Those that are queued, and those that run.
    jobs: Slab<Entry>,
    queue: VecDeque<(usize, Box<dyn FnOnce() + Send>)>,
    threads: usize,
    /// The last to fall idle is the first to be woken, so that the spare threads get to end.
    idle: Vec<Arc<Condvar>>,
    is_exiting: bool,
}

struct Entry {
    info: JobInfo,
    has_begun: bool,
    holds_up_exit: bool,
}

/// Queues `job`. Jobs begin in the order in which they were queued.
pub(crate) fn run_blocking(info: JobInfo, job: impl FnOnce() + Send + 'static) -> io::Result<()> {
    if info.at_exit != AtExit::Abandon {
        exit::install_handler();
    }
    let job = Box::new(job);
    let pool = POOL.get();
    let mut state = pool.lock();
    let idle = state.idle.pop();
    if idle.is_none() {
        pool.grow(&mut state)?;
    }
    let key = state.jobs.insert(Entry {
        info,
        has_begun: false,
        holds_up_exit: false,
    });
    state.queue.push_back((key, job));
    drop(state);
    if let Some(idle) = idle {
        idle.notify_one();
    }
    Ok(())
}

/// Cancels the jobs that are out, and waits for each for at most its grace period. Returns those
/// that outlasted it. Only the first call does anything.
pub(super) fn wind_down() -> Vec<JobInfo> {
    let (pool, start) = (POOL.get(), Instant::now());
    let mut state = pool.lock();
    if mem::replace(&mut state.is_exiting, true) {
        return Vec::new();
    }
    for (key, job) in &mut state.jobs {
        let matters = match job.info.at_exit {
            AtExit::Abandon => continue,
            AtExit::FinishIfBegun => job.has_begun,
            AtExit::Finish => true,
        };
        job.info.is_cancelled.store(true, Release);
        // A job may itself be what calls `exit`.
        job.holds_up_exit = matters && CURRENT.get() != Some(key);
    }
    loop {
        let jobs = state.jobs.iter().map(|(_, job)| job);
        let awaited = jobs.filter(|job| job.holds_up_exit).map(|job| &job.info);
        let longest = awaited.clone().map(|job| job.grace_period).max();
        let left = longest.unwrap_or_default().saturating_sub(start.elapsed());
        if left.is_zero() {
            return awaited.cloned().collect();
        }
        (state, _) = pool.job_ended.wait_timeout(state, left).expect(UNPOISONED);
    }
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

    fn work(&self) {
        let alarm = Arc::new(Condvar::new());
        let mut state = self.lock();
        loop {
            while let Some((key, job)) = state.queue.pop_front() {
                state.jobs[key].has_begun = true;
                drop(state);
                CURRENT.set(Some(key));
                // A job catches its own panic. This is for the destructor of an unwanted result.
                _ = panic::catch_unwind(AssertUnwindSafe(job));
                CURRENT.set(None);
                state = self.lock();
                if state.jobs.remove(key).holds_up_exit {
                    self.job_ended.notify_all();
                }
            }
            state.idle.push(alarm.clone());
            let is_own = |idle: &Arc<Condvar>| Arc::ptr_eq(idle, &alarm);
            let is_idle = |state: &mut State| state.idle.iter().rev().any(is_own);
            let wait;
            (state, wait) =
                (alarm.wait_timeout_while(state, KEEP_ALIVE, is_idle)).expect(UNPOISONED);
            if wait.timed_out() {
                state.idle.retain(|idle| !is_own(idle));
                state.threads -= 1;
                if state.jobs.is_empty() {
                    // Gives back what a burst of jobs took.
                    (state.jobs, state.queue) = Default::default();
                }
                return;
            }
        }
    }
}
