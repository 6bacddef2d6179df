//! The process's buffer of standard input, and the thread that fills it.

use std::io::{self, BufRead, Read};
use std::mem;
use std::panic::Location;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};

use super::{Stream, retry};
use crate::platform::{self, AtExit, FreshAfterFork};
use crate::scheduler::{Via, waker_via};
use crate::work::Handle;
use crate::work::job_info;

/// A read of this much shows that input comes in bulk, and is not being typed.
const BULK: usize = 8 << 10;
/// How much is then asked for at once: a whole pipe, on Linux.
const BULK_READ: usize = 64 << 10;

static INPUT: FreshAfterFork<Mutex<Input>> = FreshAfterFork::new();

#[derive(Default)]
pub(super) struct Input {
    /// Shared, so that `poll_fill_buf` can lend bytes that stay here until they are consumed.
    bytes: Arc<Vec<u8>>,
    consumed: usize,
    /// How many of the unread bytes are known to hold no newline.
    scanned: usize,
    /// What follows the bytes. It is given once, since a terminal can be read past its end.
    end: Option<io::Result<()>>,
    is_reading: bool,
    is_bulk: bool,
    waiters: Vec<Waiter>,
}

struct Waiter {
    reader: u64,
    handle: Handle,
    waker: Waker,
}

fn lock() -> MutexGuard<'static, Input> {
    INPUT
        .get()
        .lock()
        .expect("no user code runs under the lock")
}

impl Input {
    pub(super) fn unread(&self) -> &[u8] {
        &self.bytes[self.consumed..]
    }

    /// The buffer, and where its unread bytes start.
    pub(super) fn share(&self) -> (Arc<Vec<u8>>, usize) {
        (self.bytes.clone(), self.consumed)
    }

    pub(super) fn consume(&mut self, count: usize) {
        self.consumed += count.min(self.unread().len());
        self.scanned = self.scanned.saturating_sub(count);
    }

    /// The length of the first line, with its newline, if all of it is here.
    pub(super) fn line_length(&mut self) -> Option<usize> {
        let rest = &self.unread()[self.scanned..];
        let newline = rest.iter().position(|&byte| byte == b'\n');
        self.scanned += newline.unwrap_or(rest.len());
        match newline {
            Some(_) => Some(self.scanned + 1),
            None => (self.scanned > 0 && matches!(self.end, Some(Ok(())))).then_some(self.scanned),
        }
    }

    fn append(&mut self, more: &[u8]) {
        let bytes = Arc::make_mut(&mut self.bytes);
        bytes.drain(..mem::take(&mut self.consumed));
        // Gives back what a very long line took.
        bytes.shrink_to(BULK_READ.max(2 * (bytes.capacity().min(bytes.len() + more.len()))));
        bytes.extend_from_slice(more);
    }
}

/// One handle's claim on the input.
#[derive(Debug)]
pub(super) struct Reader {
    id: u64,
    location: &'static Location<'static>,
}

impl Reader {
    pub(super) fn new(location: &'static Location<'static>) -> Self {
        static READERS: AtomicU64 = AtomicU64::new(0);
        let id = READERS.fetch_add(1, Relaxed);
        Self { id, location }
    }

    /// Waits until `take` finds what it needs. Gives `None` at the end of the input.
    pub(super) fn poll_take<T>(
        &self,
        cx: &mut Context<'_>,
        mut take: impl FnMut(&mut Input) -> Option<T>,
    ) -> Poll<io::Result<Option<T>>> {
        crate::work::forbid_simulation("standard input")?;
        let mut attempt = |input: &mut Input| match take(input) {
            Some(taken) => Some(Ok(Some(taken))),
            None => Some(input.end.take()?.map(|()| None)),
        };
        if let Some(result) = attempt(&mut lock()) {
            return Poll::Ready(result);
        }
        // The read is no job of the loop's, which the virtual clock and `run` would wait for.
        let info = job_info(self.location, AtExit::Abandon)?;
        let waiter = Waiter {
            reader: self.id,
            handle: Handle::current(),
            waker: waker_via(Via::Stdio, cx.waker()),
        };
        self.stop_waiting();
        let mut input = lock();
        if let Some(result) = attempt(&mut input) {
            return Poll::Ready(result);
        }
        if !input.is_reading {
            platform::run_blocking(info, read)?;
            input.is_reading = true;
        }
        input.waiters.push(waiter);
        Poll::Pending
    }

    pub(super) fn consume(&self, count: usize) {
        lock().consume(count);
    }

    fn stop_waiting(&self) {
        let mut input = lock();
        let place = input.waiters.iter().position(|w| w.reader == self.id);
        let _dropped_outside_the_lock = place.map(|place| input.waiters.remove(place));
        drop(input);
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.stop_waiting();
    }
}

/// Reads once, and tells the waiters.
fn read() {
    let mut stdin = io::stdin().lock();
    let is_bulk = lock().is_bulk;
    let mut bytes = vec![0; if is_bulk { BULK_READ } else { 0 }];
    let result = retry(Stream::In, || match is_bulk {
        true => stdin.read(&mut bytes),
        false => stdin
            .fill_buf()
            .map(|filled| filled.clone_into(&mut bytes))
            .map(|()| bytes.len()),
    });
    let mut input = lock();
    input.is_reading = false;
    match result {
        Ok(0) | Err(_) => input.end = Some(result.map(drop)),
        // Whoever asked has gone, so the bytes stay in std's buffer, where any reader finds them.
        Ok(_) if !is_bulk && input.waiters.is_empty() => {}
        Ok(count) => {
            input.append(&bytes[..count]);
            input.is_bulk = count >= BULK;
            if !is_bulk {
                stdin.consume(count);
            }
        }
    }
    let waiters = mem::take(&mut input.waiters);
    drop((input, stdin));
    for Waiter { handle, waker, .. } in waiters {
        // A loop that refuses the post gets a plain wake.
        if let Err(refused) = handle.post(move || waker.wake()) {
            refused.into_inner()();
        }
    }
}
