//! Shutting tokio down, so that each of its blocking jobs runs and is waited for.
//!
//! Dropping a `Runtime` drops its tasks, then the jobs that have not begun, and waits for the others
//! without limit. `shutdown_timeout` closes the pool and waits before it drops the tasks, which jobs
//! may be waiting for and whose destructors may start more. tokio has no hook for a job, so each thread
//! of its pool holds up the exit instead.

use std::collections::HashMap;
use std::io;
use std::pin::pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, mpsc};
use std::task::{Context, Wake};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::coop::unconstrained;

use super::stdin::{CallFile, LockWaiter};
use crate::platform::GracePeriod;
use crate::platform::exit_guard::{self, ExitGuard, Work};
use crate::support::OnDrop;
use crate::work::EventLoop;

/// A thread ends after this long without a job. `process::exit` has to wait for that, so it is
/// short. It still spares a busy program the start of a thread for each job.
const KEEP_ALIVE: Duration = Duration::from_millis(100);
/// tokio's default.
const MOST_THREADS: usize = 512;
/// On Windows no thread starts while another's thread-locals are destroyed.
const LONGEST_START: Duration = Duration::from_secs(2);
const UNPOISONED: &str = "nothing panics under the lock";

pub(super) struct Shutdown {
    pool: Arc<Pool>,
    /// The runtime's own hooks hold this weakly, or it would never be freed.
    _handle: Arc<OnceLock<Handle>>,
}

struct Pool {
    state: Mutex<State>,
    changed: Condvar,
    grace_period: Arc<GracePeriod>,
}

#[derive(Default)]
struct State {
    /// One for each thread that has been asked for, and has not started yet.
    starting: Vec<ExitGuard>,
    running: usize,
    /// The running threads that hold up the exit.
    guarded: HashMap<ThreadId, (CallFile, Option<ExitGuard>)>,
    /// The last job has begun, and so have all before it.
    is_drained: bool,
    stdin: Option<LockWaiter>,
}

impl Pool {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(UNPOISONED)
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.lock());
        self.changed.notify_all();
    }

    fn release_this_thread(&self) {
        self.lock().guarded.remove(&thread::current().id());
    }

    /// A program on tokio calls `process::exit` to get out of a read of standard input.
    fn release_readers_of_stdin(&self) {
        // A job that is exiting never ends, and does not count.
        self.release_this_thread();
        let state = &mut *self.lock();
        let Some(stdin) = state.stdin.as_ref().filter(|it| it.is_waiting()) else {
            state.stdin = LockWaiter::start();
            return;
        };
        state.guarded.retain(|_, (call, _)| !stdin.waits_with(call));
    }

    /// Jobs begin in order, so it is enough to wait for one more. In a full pool, that one might not
    /// begin until tokio's sockets and timers have been shut down.
    fn let_all_jobs_begin(self: &Arc<Self>, handle: &Handle) {
        let has_queue = |state: &mut State| {
            !state.is_drained && (1..MOST_THREADS).contains(&(state.running + state.starting.len()))
        };
        if !has_queue(&mut self.lock()) {
            return;
        }
        let (pool, start) = (self.clone(), Instant::now());
        handle.spawn_blocking(move || pool.update(|state| state.is_drained = true));
        let limit = self.grace_period.left();
        let waited = self
            .changed
            .wait_timeout_while(self.lock(), limit, has_queue);
        let (mut state, outcome) = waited.expect(UNPOISONED);
        if !outcome.timed_out() {
            // A thread that starts from now on finds no job. One that could not be started never will.
            state.starting.clear();
        }
        self.grace_period.spend(start.elapsed());
    }

    /// Drops the runtime's tasks, lets all jobs begin, calls `before_wait`, and waits for the jobs.
    fn drop_runtime(
        self: Arc<Self>,
        runtime: Runtime,
        before_wait: impl Fn() + Send + Sync + 'static,
    ) {
        struct CallOnDrop<F: FnMut()>(OnDrop<F>);
        impl<F: FnMut()> Wake for CallOnDrop<F> {
            fn wake(self: Arc<Self>) {}
        }
        let handle = runtime.handle().clone();
        let waker = Arc::new(CallOnDrop(OnDrop(move || {
            self.let_all_jobs_begin(&handle);
            before_wait();
        })));
        // tokio fires all timers after it has dropped its tasks, and before it closes its pool.
        let is_destroyed = Handle::try_current().is_err_and(|e| e.is_thread_local_destroyed());
        let mut timer = pin!((!is_destroyed).then(|| {
            let _entered = runtime.enter();
            unconstrained(tokio::time::sleep(Duration::MAX))
        }));
        let waker = waker.into();
        if let Some(timer) = timer.as_mut().as_pin_mut() {
            _ = timer.poll(&mut Context::from_waker(&waker));
        }
        drop(waker);
        drop(runtime);
    }
}

impl Shutdown {
    pub(super) fn build(
        mut builder: Builder,
        grace_period: Arc<GracePeriod>,
    ) -> io::Result<(Runtime, Self)> {
        let pool = Arc::new(Pool {
            state: Mutex::default(),
            changed: Condvar::new(),
            grace_period,
        });
        let [released, named, started, stopped] = [(); 4].map(|()| pool.clone());
        let handle = Arc::<OnceLock<Handle>>::default();
        let weak_handle = Arc::downgrade(&handle);
        let release = Arc::new(move |is_exiting| {
            if is_exiting {
                released.release_readers_of_stdin();
            }
            // Another thread's loop may keep the pool's threads from ending. Jobs begin in order, so
            // the one that takes this job has none left from before the exit.
            if let Some(handle) = weak_handle.upgrade().as_deref().and_then(OnceLock::get) {
                let pool = released.clone();
                handle.spawn_blocking(move || pool.release_this_thread());
            }
        });
        builder.thread_keep_alive(KEEP_ALIVE);
        builder.max_blocking_threads(MOST_THREADS);
        // Unlike `on_thread_start`, this runs before `spawn_blocking` returns.
        builder.thread_name_fn(move || {
            let guard = ExitGuard::new(Work::Tokio(release.clone()), named.grace_period.clone());
            named.lock().starting.push(guard);
            "tokio-rt-worker".into()
        });
        builder.on_thread_start(move || {
            let (call, mut state) = (CallFile::of_this_thread(), started.lock());
            state.running += 1;
            let guard = state.starting.pop().inspect(ExitGuard::enter);
            state.guarded.insert(thread::current().id(), (call, guard));
        });
        builder.on_thread_stop(move || {
            stopped.update(|state| {
                state.running -= 1;
                state.guarded.remove(&thread::current().id());
            });
        });
        let runtime = builder.build()?;
        _ = handle.set(runtime.handle().clone());
        Ok((
            runtime,
            Self {
                pool,
                _handle: handle,
            },
        ))
    }

    pub(super) fn run(&self, runtime: Runtime) {
        let pool = self.pool.clone();
        if pool.grace_period.limit < Duration::MAX {
            return self.run_within_limit(runtime);
        }
        self.pool.clone().drop_runtime(runtime, move || {
            if pool.lock().running > 0 {
                // The drop waits in silence, so another thread says what it waits for.
                let grace_period = pool.grace_period.clone();
                _ = thread::Builder::new().spawn(move || exit_guard::wait_for_guest(&grace_period));
            }
        });
    }

    /// Only a drop lets the destructors of tasks start jobs, and it cannot be cut short. So it is left
    /// to a thread that can be abandoned.
    fn run_within_limit(&self, runtime: Runtime) {
        let (pool, grace_period) = (self.pool.clone(), &self.pool.grace_period);
        let (give, take) = mpsc::channel();
        let (step, steps) = mpsc::channel();
        let drop_it = move || {
            _ = step.send(());
            if let Ok(runtime) = take.recv() {
                // Destructors may call microtick too.
                let _event_loop = EventLoop::builder()
                    .grace_period(pool.grace_period.left())
                    .build();
                pool.drop_runtime(runtime, move || _ = step.send(()));
            }
        };
        let thread = (runtime.metrics().num_alive_tasks() > 0)
            .then(|| thread::Builder::new().spawn(drop_it).ok())
            .flatten()
            .filter(|_| steps.recv_timeout(LONGEST_START).is_ok());
        if thread.is_some() {
            _ = give.send(runtime);
            _ = steps.recv();
        } else {
            self.pool.let_all_jobs_begin(runtime.handle());
            runtime.shutdown_background();
        }
        exit_guard::wait_for_guest(grace_period);
        if !grace_period.left().is_zero() && self.pool.lock().running == 0 {
            _ = thread.map(thread::JoinHandle::join);
        }
    }
}
