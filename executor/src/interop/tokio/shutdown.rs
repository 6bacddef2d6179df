//! Shutting tokio down, so that each of its blocking jobs runs and is waited for.
//!
//! Dropping a `Runtime` drops jobs that have not begun, and waits for the others without limit.
//! `shutdown_timeout` waits before it drops the tasks that they may be waiting for. tokio has no hook
//! for a job, so each thread of its pool holds up the exit instead.

use std::cell::Cell;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle, Runtime};

use crate::platform::GracePeriod;
use crate::platform::exit_guard::{self, ExitGuard, Work};

/// A thread ends after this long without a job. `process::exit` has to wait for that, so it is
/// short. It still spares a busy program the start of a thread for each job.
const KEEP_ALIVE: Duration = Duration::from_millis(100);
/// tokio's default.
const MOST_THREADS: usize = 512;
const UNPOISONED: &str = "nothing panics under the lock";

thread_local!(static GUARD: Cell<Option<ExitGuard>> = const { Cell::new(None) });

pub(super) struct Shutdown {
    pool: Arc<Pool>,
    grace_period: Arc<GracePeriod>,
    /// The runtime's own hooks hold this weakly, or it would never be freed.
    _handle: Arc<OnceLock<Handle>>,
}

#[derive(Default)]
struct Pool {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// One for each thread that has been asked for, and has not started yet.
    starting: Vec<ExitGuard>,
    running: usize,
    /// The last job has begun, and so have all before it.
    is_drained: bool,
}

impl Pool {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(UNPOISONED)
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.lock());
        self.changed.notify_all();
    }
}

impl Shutdown {
    pub(super) fn build(
        mut builder: Builder,
        grace_period: Arc<GracePeriod>,
    ) -> io::Result<(Runtime, Self)> {
        let pool = Arc::<Pool>::default();
        let (named, started, stopped) = (pool.clone(), pool.clone(), pool.clone());
        let grace_of_threads = grace_period.clone();
        let handle = Arc::<OnceLock<Handle>>::default();
        let weak_handle = Arc::downgrade(&handle);
        // Another thread's loop may keep the pool's threads from ending. Jobs begin in order, so the
        // one that takes this job has none left from before the exit.
        let release = Arc::new(move || {
            if let Some(handle) = weak_handle.upgrade().as_deref().and_then(OnceLock::get) {
                handle.spawn_blocking(|| drop(GUARD.take()));
            }
        });
        builder.thread_keep_alive(KEEP_ALIVE);
        builder.max_blocking_threads(MOST_THREADS);
        // Unlike `on_thread_start`, this runs before `spawn_blocking` returns.
        builder.thread_name_fn(move || {
            let guard = ExitGuard::new(Work::Tokio(release.clone()), grace_of_threads.clone());
            named.lock().starting.push(guard);
            "tokio-rt-worker".into()
        });
        builder.on_thread_start(move || {
            let mut state = started.lock();
            state.running += 1;
            GUARD.set(state.starting.pop().inspect(ExitGuard::enter));
        });
        builder.on_thread_stop(move || {
            GUARD.take();
            stopped.update(|state| state.running -= 1);
        });
        let runtime = builder.build()?;
        _ = handle.set(runtime.handle().clone());
        Ok((
            runtime,
            Self {
                pool,
                grace_period,
                _handle: handle,
            },
        ))
    }

    pub(super) fn run(&self, runtime: Runtime) {
        self.let_all_jobs_begin(&runtime);
        let grace_period = self.grace_period.clone();
        let wait = move || exit_guard::wait_for_guest(&grace_period);
        if self.grace_period.limit < Duration::MAX {
            // This closes the pool first, so a task's destructor can start no job.
            runtime.shutdown_background();
        } else {
            if self.pool.lock().running > 0 {
                // The drop waits in silence, so another thread says what it waits for.
                _ = thread::Builder::new().spawn(wait.clone());
            }
            drop(runtime);
        }
        wait();
    }

    /// Jobs begin in order, so it is enough to wait for one more. In a full pool, that one might not
    /// begin until the tasks have been dropped.
    fn let_all_jobs_begin(&self, runtime: &Runtime) {
        let has_queue = |state: &mut State| {
            !state.is_drained && (1..MOST_THREADS).contains(&(state.running + state.starting.len()))
        };
        if !has_queue(&mut self.pool.lock()) {
            return;
        }
        let (pool, start) = (self.pool.clone(), Instant::now());
        runtime.spawn_blocking(move || pool.update(|state| state.is_drained = true));
        let (changed, limit) = (&self.pool.changed, self.grace_period.left());
        let waited = changed.wait_timeout_while(self.pool.lock(), limit, has_queue);
        // A thread that starts from now on finds no job. One that could not be started never will.
        waited.expect(UNPOISONED).0.starting.clear();
        self.grace_period.spend(start.elapsed());
    }
}
