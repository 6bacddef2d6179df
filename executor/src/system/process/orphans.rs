//! Reaping children that were dropped while they ran, so that none stays a zombie.
//!
//! The loop watches an orphan with no task, and so `run` does not wait for it. If the loop goes
//! first, one thread takes over, and ends with the last orphan.

use std::process::Child;
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use super::exit;
use super::running::{Killing, Running};
use crate::platform::FreshAfterFork;
use crate::report::Via;
use crate::system::channel::{self, Receiver, Sender};
use crate::system::fs::readiness::drop_when_ready;
use crate::system::io::Interest;
use crate::work::{EventLoop, spawn};

pub(super) fn adopt(child: Child) {
    let source = exit::watch(&child);
    // From here on, whatever fails drops the orphan, and that hands it to the thread.
    let orphan = Orphan(Some(child));
    if let Ok(Some(source)) = source {
        drop_when_ready(source, Interest::READABLE, Via::Orphan, orphan);
    }
}

/// Dropping it reaps the child, or if that is still running, leaves it to the thread.
struct Orphan(Option<Child>);

impl Drop for Orphan {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take()
            && matches!(child.try_wait(), Ok(None))
        {
            hand_over(child);
        }
    }
}

/// A child for the thread. Only these own the channel's sender, so it closes with the last of them.
struct Handover(Child, Arc<Sender<Handover>>);

#[derive(Default)]
struct Reaper {
    thread: Weak<Sender<Handover>>,
    /// Children for which no thread could be started. The next orphan tries again.
    waiting: Vec<Child>,
}

fn hand_over(child: Child) {
    static REAPER: FreshAfterFork<Mutex<Reaper>> = FreshAfterFork::new();
    let mut reaper = REAPER.get().lock().expect("nothing panics under the lock");
    reaper.waiting.push(child);
    if let Some(sender) = reaper.thread.upgrade().or_else(start_thread) {
        reaper.thread = Arc::downgrade(&sender);
        for child in reaper.waiting.drain(..) {
            _ = sender.try_send(Handover(child, sender.clone()));
        }
    }
}

fn start_thread() -> Option<Arc<Sender<Handover>>> {
    let (sender, mut receiver) = channel::unbounded();
    let builder = thread::Builder::new().name("microtick-reap".into());
    let started = builder.spawn(move || match EventLoop::new() {
        Ok(event_loop) => event_loop.block_on(reap_all(receiver)),
        Err(_) => {
            while let Some(Handover(mut child, _sender)) = receiver.recv_blocking() {
                _ = child.wait();
            }
        }
    });
    started.ok().map(|_| Arc::new(sender))
}

async fn reap_all(mut receiver: Receiver<Handover>) {
    while let Some(Handover(child, sender)) = receiver.recv().await {
        spawn(async {
            let mut child = Running::new(child, Killing::default());
            if child.wait().await.is_err() {
                // With no descriptor or thread to be had, this is the one way left.
                _ = child.std().wait();
            }
            drop(sender);
        });
    }
}
