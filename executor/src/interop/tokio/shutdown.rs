//! Shutting tokio down, with a grace period for its blocking jobs.
//!
//! `Runtime::shutdown_timeout` ends by joining their threads. On Windows that never returns in a
//! thread-local's destructor, so there the threads are counted instead.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

const UNPOISONED: &str = "nothing panics under the lock";

/// How many of tokio's blocking threads have not finished their work, if they are counted.
pub(super) struct Shutdown(Option<Arc<(Mutex<usize>, Condvar)>>);

impl Shutdown {
    pub(super) fn new(builder: &mut Builder) -> Self {
        let threads = cfg!(windows).then(Arc::<(Mutex<usize>, Condvar)>::default);
        if let Some(threads) = &threads {
            let (started, stopped) = (threads.clone(), threads.clone());
            // Unlike `on_thread_start`, this runs before the thread, which may have a write to make.
            builder.thread_name_fn(move || {
                *started.0.lock().expect(UNPOISONED) += 1;
                "tokio-rt-worker".into()
            });
            builder.on_thread_stop(move || {
                *stopped.0.lock().expect(UNPOISONED) -= 1;
                stopped.1.notify_all();
            });
        }
        Self(threads)
    }

    pub(super) fn run(&self, runtime: Runtime, grace_period: Duration) {
        let Some((count, stopped)) = self.0.as_deref() else {
            return runtime.shutdown_timeout(grace_period);
        };
        runtime.shutdown_background();
        let count = count.lock().expect(UNPOISONED);
        drop(stopped.wait_timeout_while(count, grace_period, |count| *count > 0));
    }
}
