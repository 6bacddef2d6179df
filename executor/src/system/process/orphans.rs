//! Reaping children that were dropped while they ran, so that none stays a zombie.
//!
//! The loop watches an orphan with a waker and no task, which does not keep `run` from returning.
//! If the loop goes first, one thread takes over, and ends with the last orphan.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::process::Child;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Wake, Waker};
use std::{io, mem, thread};

use super::exit::{self, ExitSource};
use super::running::Running;
use crate::platform::FreshAfterFork;
use crate::scheduler::{Via, macrotasks_via};
use crate::work::{EventLoop, spawn};

const UNPOISONED: &str = "nothing panics under the lock";

thread_local! {
    /// The sources of this loop's orphans, by process id.
    static WATCHED: RefCell<BTreeMap<u32, ExitSource>> = const { RefCell::new(BTreeMap::new()) };
}

pub(super) fn adopt(child: Child) {
    let (id, source) = (child.id(), exit::watch(&child));
    // From here on, whatever fails drops the orphan, and that hands it to the thread.
    let waker = Waker::from(Arc::new(Orphan(Mutex::new(Some(child)))));
    let Ok(Some(source)) = source else {
        return;
    };
    let would_block = |_: &_| io::Result::<()>::Err(io::ErrorKind::WouldBlock.into());
    let watch = || source.poll_read_with(&mut Context::from_waker(&waker), would_block);
    if macrotasks_via(Via::Orphan, watch).is_pending() {
        _ = WATCHED.try_with(|watched| watched.borrow_mut().insert(id, source));
    }
}

/// Woken when the child exits, or when the loop is dropped.
struct Orphan(Mutex<Option<Child>>);

impl Orphan {
    fn release(&self) {
        let child = self.0.lock().expect(UNPOISONED).take();
        if let Some(mut child) = child
            && matches!(child.try_wait(), Ok(None))
        {
            Reaper::take_over(child);
        }
    }
}

impl Wake for Orphan {
    fn wake(self: Arc<Self>) {
        let id = self.0.lock().expect(UNPOISONED).as_ref().map(Child::id);
        _ = WATCHED.try_with(|watched| watched.borrow_mut().remove(&id?));
        self.release();
    }
}

impl Drop for Orphan {
    fn drop(&mut self) {
        self.release();
    }
}

/// The state of the thread that reaps what no loop watches.
#[derive(Default)]
struct Reaper {
    arrivals: Vec<Child>,
    /// The arrivals, and those that the thread waits for.
    unreaped: usize,
    is_running: bool,
    waker: Option<Waker>,
}

impl Reaper {
    fn lock() -> MutexGuard<'static, Self> {
        static REAPER: FreshAfterFork<Mutex<Reaper>> = FreshAfterFork::new();
        REAPER.get().lock().expect(UNPOISONED)
    }

    fn take_over(child: Child) {
        Self::update(|reaper| {
            reaper.arrivals.push(child);
            reaper.unreaped += 1;
            if !reaper.is_running {
                // If it cannot be started, the next orphan tries again.
                let builder = thread::Builder::new().name("microtick-reap".into());
                reaper.is_running = builder.spawn(Self::run).is_ok();
            }
        });
    }

    fn update(change: impl FnOnce(&mut Self)) {
        let mut reaper = Self::lock();
        change(&mut reaper);
        let waker = reaper.waker.take();
        drop(reaper);
        waker.into_iter().for_each(Waker::wake);
    }

    fn run() {
        match EventLoop::new() {
            Ok(event_loop) => event_loop.block_on(poll_fn(Self::poll)),
            Err(_) => Self::lock().is_running = false,
        }
    }

    fn poll(cx: &mut Context<'_>) -> Poll<()> {
        let mut reaper = Self::lock();
        if reaper.unreaped == 0 {
            reaper.is_running = false;
            return Poll::Ready(());
        }
        reaper.waker = Some(cx.waker().clone());
        let arrivals = mem::take(&mut reaper.arrivals);
        drop(reaper);
        for child in arrivals {
            spawn(async {
                let mut child = Running::new(child, false);
                if child.wait().await.is_err() {
                    // With no descriptor or thread to be had, this is the one way left.
                    _ = child.std().wait();
                }
                Self::update(|reaper| reaper.unreaped -= 1);
            });
        }
        Poll::Pending
    }
}
