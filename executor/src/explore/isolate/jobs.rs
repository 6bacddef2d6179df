//! Blocking jobs' threads, of which one runs at a time, and only while the loop waits for it.
//!
//! A job that would sleep, or wait on a lock or a channel, is paused and gives the loop its thread back.
//! Once it is woken or its time has come, the rest of it is held like a new job. So a job can wait for a
//! task, a timer or a packet, and the run still repeats.

use std::cell::RefCell;
use std::io;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use microtick_common::AsyncContext;

use super::libc::clocks;
use super::run;
use crate::platform::HeldJob;
use crate::scheduler::Loop;

const UNPOISONED: &str = "nothing panics under the lock";

static PAUSED: Mutex<Vec<Paused>> = Mutex::new(Vec::new());
/// Spares each turn the lock.
static IS_ANY_PAUSED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// That of this thread's job, or on the loop's thread, of the job that is being started.
    static PERMIT: RefCell<Option<Permit>> = const { RefCell::new(None) };
    /// On the loop's thread, where each job came from, by its number.
    static ORIGINS: RefCell<Vec<(AsyncContext, Option<&'static Location<'static>>)>> = const { RefCell::new(Vec::new()) };
}

/// Lets a thread run. The loop waits until it and its clones are dropped.
#[derive(Clone)]
struct Permit {
    job: usize,
    _end: Sender<()>,
}

/// Where a thread waits for its permit. It is no channel, since the thread may be parked already.
#[derive(Default)]
pub(super) struct Gate {
    permit: Mutex<Option<Permit>>,
    opened: Condvar,
    /// It was opened by another job, which is still running.
    is_early: AtomicBool,
}

struct Paused {
    job: usize,
    gate: Arc<Gate>,
    /// The address of the futex that it waits on, until that is woken.
    futex: Option<usize>,
    /// When it goes on at the latest, in nanoseconds since the run began.
    deadline: Option<u64>,
    has_timer: bool,
}

impl Gate {
    /// Passes on the calling thread's permit.
    pub(super) fn open(&self) {
        self.is_early.store(!run::is_loop(), Relaxed);
        run::outside(|| *self.permit.lock().expect(UNPOISONED) = PERMIT.with_borrow(Clone::clone));
        self.opened.notify_one();
    }

    /// Never returns if the job's machine crashes first, as if the thread had been killed.
    pub(super) fn pass(&self) {
        run::outside(|| {
            let permit = self
                .opened
                .wait_while(self.permit.lock().expect(UNPOISONED), |it| it.is_none());
            PERMIT.set(permit.expect(UNPOISONED).take());
        });
        if self.is_early.load(Relaxed) {
            pause(None, Some(Duration::ZERO), || true);
        }
    }
}

fn paused() -> MutexGuard<'static, Vec<Paused>> {
    run::outside(|| PAUSED.lock().expect(UNPOISONED))
}

/// Starts a job of `context`'s, or the rest of one. `end` is dropped when it ends or is paused.
pub(super) fn start(job: HeldJob, context: AsyncContext, end: Sender<()>) -> io::Result<()> {
    let number = ORIGINS.with_borrow(Vec::len);
    ORIGINS.with_borrow_mut(|origins| origins.push((context, job.location)));
    PERMIT.set(Some(Permit {
        job: number,
        _end: end,
    }));
    let result = (job.start)(mpsc::channel().0, run_on_new_thread);
    end_permit();
    result
}

/// Which of a pool's threads took a job would be a race, and each has its own keys for `HashMap`s.
fn run_on_new_thread(_: u64, job: Box<dyn FnOnce() + Send>) -> io::Result<()> {
    let gate = Gate::default();
    gate.open();
    let run = move || {
        gate.pass();
        job();
        end_permit();
    };
    run::outside(|| thread::Builder::new().spawn(run).map(drop))
}

pub(super) fn end_permit() {
    drop(PERMIT.take());
}

/// Whether this thread is a job's, and so can be paused.
pub(super) fn is_job() -> bool {
    !run::is_loop() && PERMIT.try_with(|it| it.borrow().is_some()) == Ok(true)
}

/// Pauses this thread's job until `futex` is woken or `timeout` has passed, if it `must_wait`.
pub(super) fn pause(
    futex: Option<usize>,
    timeout: Option<Duration>,
    must_wait: impl FnOnce() -> bool,
) {
    let (gate, mut paused) = (Arc::<Gate>::default(), paused());
    // Under the lock, or a wake could come in between.
    if !must_wait() {
        return;
    }
    let permit = PERMIT.take().expect("only a job is paused");
    let deadline =
        timeout.and_then(|it| clocks::elapsed().checked_add(it.as_nanos().try_into().ok()?));
    paused.push(Paused {
        job: permit.job,
        gate: gate.clone(),
        futex,
        deadline,
        has_timer: false,
    });
    IS_ANY_PAUSED.store(true, Relaxed);
    drop((paused, permit));
    gate.pass();
}

/// Lets up to `count` of the jobs that wait on `futex` go on, the first to have waited first.
pub(super) fn wake(futex: usize, count: usize) {
    for job in paused()
        .iter_mut()
        .filter(|it| it.futex == Some(futex))
        .take(count)
    {
        (job.futex, job.deadline) = (None, Some(0));
    }
}

/// Holds the rest of each job that may go on, and sets a timer for each that will.
#[inline]
pub(super) fn resume(state: &Loop) {
    if IS_ANY_PAUSED.load(Relaxed) {
        resume_in_full(state);
    }
}

fn resume_in_full(state: &Loop) {
    let (now, mut due, mut timers) = (clocks::elapsed(), Vec::new(), Vec::new());
    let mut paused = paused();
    paused.retain_mut(|it| {
        match it.deadline.map(|deadline| deadline.saturating_sub(now)) {
            Some(0) => due.push((it.job, it.gate.clone())),
            Some(left) if !std::mem::replace(&mut it.has_timer, true) => {
                timers.push((it.job, left))
            }
            _ => {}
        }
        it.deadline.is_none_or(|deadline| deadline > now)
    });
    IS_ANY_PAUSED.store(!paused.is_empty(), Relaxed);
    drop(paused);
    let origin = |job: usize| {
        ORIGINS.with_borrow(|it| Some(it[job].clone()).filter(|it| !it.0.is_cancelled()))
    };
    for (job, left) in timers {
        if let Some((context, _)) = origin(job) {
            let _entered = context.enter();
            microtick_timers::set_timeout(Duration::from_nanos(left), || {});
        }
    }
    for (job, gate) in due {
        if let Some(((context, location), chooser)) = origin(job).zip(state.seams().chooser.get()) {
            let _entered = context.enter();
            chooser.hold_job(held_at(gate, location));
        }
    }
}

/// A job whose thread waits at `gate`.
pub(super) fn held_at(gate: Arc<Gate>, location: Option<&'static Location<'static>>) -> HeldJob {
    let start = Box::new(move |_, _| {
        gate.open();
        Ok(())
    });
    HeldJob {
        location,
        is_gated: false,
        start,
    }
}
