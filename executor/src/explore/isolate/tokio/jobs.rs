//! tokio's blocking jobs, whose moment is a choice as that of microtick's is.
//!
//! No thread is kept idle, so each job starts one. That waits at a gate until the simulation starts the
//! job, and its end is the job's.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use tokio::runtime::Builder;

use crate::explore::isolate::run;
use crate::platform::HeldJob;
use crate::scheduler;

/// What opens each thread's gate, by the thread's name. The simulation waits until that is dropped.
static GATES: Mutex<BTreeMap<String, Receiver<Sender<()>>>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The next thread that this one starts is tokio's.
    static IS_STARTING: Cell<bool> = const { Cell::new(false) };
    /// On a job's thread, what came through its gate.
    static RUNNING: RefCell<Option<Sender<()>>> = const { RefCell::new(None) };
}

fn gates() -> MutexGuard<'static, BTreeMap<String, Receiver<Sender<()>>>> {
    GATES.lock().expect("nothing panics under the lock")
}

/// Says whether the thread that is being started is a runtime's.
pub(in crate::explore::isolate) fn admit_thread() -> bool {
    IS_STARTING.take()
}

pub(super) fn hold_threads(builder: &mut Builder) -> &mut Builder {
    let held = Arc::new(());
    builder
        .thread_keep_alive(Duration::ZERO)
        .thread_name_fn(move || hold(&held))
        .on_thread_start(wait_at_gate)
        .on_thread_stop(|| drop(RUNNING.take()))
}

/// Makes a gate for the thread that is about to be started, and returns its name. Each of the
/// runtime's gates that is still shut has a clone of `held`.
fn hold(held: &Arc<()>) -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let name = format!("tokio-job-{}", COUNT.fetch_add(1, Relaxed));
    let (opener, gate) = mpsc::channel();
    gates().insert(name.clone(), gate);
    IS_STARTING.set(true);
    match scheduler::with(|state| state.seams().chooser.get()).filter(|_| run::is_loop()) {
        Some(chooser) => {
            // The first thread to start takes every job that is queued, so none may overtake it.
            let (is_gated, held) = (Arc::strong_count(held) > 1, held.clone());
            let start = move |running, _| {
                drop(held);
                _ = opener.send(running);
                Ok(())
            };
            chooser.hold_job(HeldJob {
                location: None,
                is_gated,
                start: Box::new(start),
            });
        }
        // A job's own job is part of it.
        None => {
            _ = opener.send(
                RUNNING
                    .with_borrow(Clone::clone)
                    .unwrap_or_else(|| mpsc::channel().0),
            )
        }
    }
    name
}

fn wait_at_gate() {
    let gate = thread::current()
        .name()
        .and_then(|name| gates().remove(name));
    match gate.and_then(|gate| gate.recv().ok()) {
        Some(running) => RUNNING.set(Some(running)),
        // Its machine has crashed, but tokio would still run the job.
        None => loop {
            thread::park();
        },
    }
}
