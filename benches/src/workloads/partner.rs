//! The other thread, in the workloads that have one.

use std::{io, thread};

use futures_channel::oneshot;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// Runs `job` on a new thread, and holds it and this thread to a core each. Left alone, the kernel
/// sometimes puts both on one core, which changes a figure more than the runtime does. Threads that
/// a runtime has already started stay free.
pub(super) fn spawn(job: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let allowed = sched_getaffinity(None)?;
    let mut cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
    let ours = cores.next().expect("this thread runs on some core");
    // A new thread inherits the core of the one that starts it.
    move_to(cores.next().unwrap_or(ours))?;
    thread::spawn(job);
    move_to(ours)
}

/// As [`spawn`], and waits for the job's result.
pub(super) async fn run<T: Send + 'static>(
    job: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (sender, receiver) = oneshot::channel();
    spawn(move || _ = sender.send(job()))?;
    receiver.await.map_err(io::Error::other)?
}

fn move_to(core: usize) -> io::Result<()> {
    let mut only = CpuSet::new();
    only.set(core);
    Ok(sched_setaffinity(None, &only)?)
}
