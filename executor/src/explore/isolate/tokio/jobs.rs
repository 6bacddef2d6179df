//! tokio's blocking jobs, whose moment is a choice as that of microtick's is.
//!
//! No thread is kept idle, so each job starts one. That waits at a gate until the simulation starts the
//! job, and its end is the job's.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use tokio::runtime::Builder;

use crate::explore::isolate::jobs::{self, Gate};
use crate::explore::isolate::run;
use crate::platform::HeldJob;
use crate::scheduler;

/// By the name of the thread that waits at each.
static GATES: Mutex<BTreeMap<String, Arc<Gate>>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The next thread that this one starts is tokio's.
    static IS_STARTING: Cell<bool> = const { Cell::new(false) };
}

fn gates() -> MutexGuard<'static, BTreeMap<String, Arc<Gate>>> {
    run::outside(|| GATES.lock().expect("nothing panics under the lock"))
}

/// Says whether the thread that is being started is a runtime's.
pub(in crate::explore::isolate) fn admit_thread() -> bool {
    IS_STARTING.take()
}

pub(super) fn hold_threads(builder: &mut Builder) -> &mut Builder {
    let held = Arc::new(());
    let wait_at_gate = || {
        let gate = thread::current()
            .name()
            .and_then(|name| gates().remove(name));
        gate.expect("`hold` has made it").pass();
    };
    builder
        .thread_keep_alive(Duration::ZERO)
        .thread_name_fn(move || hold(&held))
        .on_thread_start(wait_at_gate)
        .on_thread_stop(jobs::end_permit)
}

/// Makes a gate for the thread that is about to be started, and returns its name. Each of the
/// runtime's threads that is still held has a clone of `held`.
fn hold(held: &Arc<()>) -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let (name, gate) = (
        format!("tokio-job-{}", COUNT.fetch_add(1, Relaxed)),
        Arc::<Gate>::default(),
    );
    gates().insert(name.clone(), gate.clone());
    IS_STARTING.set(true);
    let Some(chooser) = scheduler::with(|state| state.seams().chooser.get()) else {
        // A job is starting it.
        gate.open();
        return name;
    };
    // The first thread to start takes every job that is queued, so none may overtake it.
    let (is_gated, held, job) = (
        Arc::strong_count(held) > 1,
        held.clone(),
        jobs::held_at(gate, None),
    );
    let start = Box::new(move |end, runner| {
        drop(held);
        (job.start)(end, runner)
    });
    chooser.hold_job(HeldJob {
        location: None,
        is_gated,
        start,
    });
    name
}
