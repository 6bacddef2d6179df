//! The threads that wake a program's tasks and post to its loop.

use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

/// A job, or `None` to stop.
pub(super) type Queue = Sender<Option<Box<dyn FnOnce() + Send>>>;

/// Dropping it waits for the jobs that are queued.
pub(super) struct Workers(Vec<(Queue, JoinHandle<()>)>);

impl Workers {
    pub(super) fn start(count: usize) -> Self {
        let start = |_| {
            let (queue, jobs): (Queue, _) = mpsc::channel();
            let work = move || jobs.into_iter().map_while(|job| job).for_each(|job| job());
            (queue, thread::spawn(work))
        };
        Self((0..count).map(start).collect())
    }

    pub(super) fn queues(&self) -> Vec<Queue> {
        self.0.iter().map(|(queue, _)| queue.clone()).collect()
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        for (queue, thread) in self.0.drain(..) {
            queue.send(None).expect("no job panicked");
            thread.join().expect("no job panicked");
        }
    }
}
