//! What all handles to standard input share: the buffer for lines, and the read that is under way.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::mem;
use std::panic::Location;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Wake, Waker, ready};

use crate::platform::{FreshAfterFork, descriptor};
use crate::scheduler::{Via, waker_via};
use crate::support::OnDrop;
use crate::system::fs::File;
use crate::system::line_buffer::LineBuffer;
use crate::work::budget::Budget;
use crate::work::{forbid_simulation, require_loop};

/// What a pipe holds, on Linux.
const CHUNK: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Input {
    pub(super) buffer: LineBuffer,
    /// A copy that ends as the buffer does, for `poll_fill_buf` to lend outside the lock.
    pub(super) copy: Option<Arc<[u8]>>,
    /// How often the buffer has grown.
    appends: u64,
    /// A duplicate of the descriptor, for as long as one read takes.
    file: Option<File>,
    /// A handle is polling `file`, outside the lock.
    is_polled: bool,
    waiters: BTreeMap<u64, Waker>,
}

#[inline]
fn lock() -> MutexGuard<'static, Input> {
    static INPUT: FreshAfterFork<Mutex<Input>> = FreshAfterFork::new();
    let input = INPUT.get().lock();
    input.expect("no user code runs under the lock")
}

/// The waker of the read, which any handle may go on with.
struct AllWaiters;

impl Wake for AllWaiters {
    fn wake(self: Arc<Self>) {
        let waiters = mem::take(&mut lock().waiters);
        waiters.into_values().for_each(Waker::wake);
    }
}

/// One handle's claim on the input.
#[derive(Debug)]
pub(super) struct Reader {
    id: u64,
    location: &'static Location<'static>,
}

/// What became of a call that looks in the buffer first.
enum Found<T> {
    InBuffer(T),
    /// So many bytes were read.
    Read(usize),
    /// std's buffer had bytes, which are now in ours.
    Moved,
}

impl Reader {
    pub(super) fn new(location: &'static Location<'static>) -> Self {
        static READERS: AtomicU64 = AtomicU64::new(0);
        let id = READERS.fetch_add(1, Relaxed);
        Self { id, location }
    }

    /// Takes no more from the descriptor than `buf` has room for.
    pub(super) fn poll_read(
        &self,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        ready!(begin(cx))?;
        let take = |input: &mut Input, buf: &mut [u8]| {
            let count = input.buffer.unread().read(buf).ok()?;
            input.buffer.consume(count);
            (count > 0 || buf.is_empty()).then_some(count)
        };
        loop {
            if let Found::InBuffer(count) | Found::Read(count) =
                ready!(self.poll_descriptor(cx, take, buf, false))?
            {
                return Poll::Ready(Ok(count));
            }
        }
    }

    /// Fills the buffer until `take` finds what it needs there. That is told if the input has ended,
    /// and if it finds nothing even then, this gives `None`.
    #[inline]
    pub(super) fn poll_buffered<T>(
        &self,
        cx: &mut Context<'_>,
        take: impl Fn(&mut Input, bool) -> Option<T>,
    ) -> Poll<io::Result<Option<T>>> {
        ready!(begin(cx))?;
        let mut is_at_end = false;
        loop {
            let mut input = lock();
            let taken = take(&mut input, is_at_end);
            if taken.is_some() || is_at_end {
                return Poll::Ready(Ok(taken));
            }
            let appends = input.appends;
            drop(input);
            is_at_end = ready!(self.poll_refill(cx, appends))?;
        }
    }

    /// Adds to the buffer, unless another handle has since it had had so many `appends`. It gives
    /// whether the input has ended.
    #[cold]
    fn poll_refill(&self, cx: &mut Context<'_>, appends: u64) -> Poll<io::Result<bool>> {
        let has_grown = |input: &mut Input, _: &mut [u8]| (input.appends != appends).then_some(());
        let found = ready!(self.poll_descriptor(cx, has_grown, &mut vec![0; CHUNK], true))?;
        Poll::Ready(Ok(matches!(found, Found::Read(0))))
    }

    /// Reads into `buf`, unless `take` finds something in the buffer. If `is_buffered`, the bytes
    /// join the buffer before another thread can read the next.
    fn poll_descriptor<T>(
        &self,
        cx: &mut Context<'_>,
        take: impl FnOnce(&mut Input, &mut [u8]) -> Option<T>,
        buf: &mut [u8],
        is_buffered: bool,
    ) -> Poll<io::Result<Found<T>>> {
        require_loop()?;
        let waker = waker_via(Via::Stdio, cx.waker());
        let mut input = lock();
        if let Some(taken) = take(&mut input, buf) {
            return Poll::Ready(Ok(Found::InBuffer(taken)));
        }
        let replaced = input.waiters.insert(self.id, waker);
        let (file, is_polled) = (input.file.take(), mem::replace(&mut input.is_polled, true));
        drop((input, replaced));
        if is_polled {
            return Poll::Pending;
        }

        let (all_waiters, is_ready) = (Waker::from(Arc::new(AllWaiters)), Cell::new(true));
        let _let_others_go_on = OnDrop(|| {
            lock().is_polled = false;
            if is_ready.get() {
                let _dropped_outside_the_lock = lock().waiters.remove(&self.id);
                all_waiters.wake_by_ref();
            }
        });
        let mut file = match file {
            Some(file) => file,
            None if descriptor::take_stdin_buffer(append) => return Poll::Ready(Ok(Found::Moved)),
            None => File::stdin(self.location)?,
        };
        let poll = file.poll_read_into(&mut Context::from_waker(&all_waiters), buf);
        is_ready.set(poll.is_ready());
        if poll.is_pending() || file.has_taken_input() {
            lock().file = Some(file);
        }
        let count = ready!(poll)?;
        if is_buffered {
            append(&buf[..count]);
        }
        Poll::Ready(Ok(Found::Read(count)))
    }

    pub(super) fn consume(&self, count: usize) {
        lock().buffer.consume(count);
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let mut input = lock();
        let waker = input.waiters.remove(&self.id);
        let is_last = input.waiters.is_empty();
        let file = input
            .file
            .take_if(|file| is_last && !file.has_taken_input());
        drop((input, waker, file));
    }
}

#[inline]
fn begin(cx: &mut Context<'_>) -> Poll<io::Result<()>> {
    // A budget of the handle's own would be renewed by each call of `stdin`.
    ready!(Budget::poll_shared(cx));
    Poll::Ready(forbid_simulation("standard input"))
}

fn append(mut bytes: &[u8]) {
    let input = &mut *lock();
    input.copy = None;
    while let Ok(count @ 1..) = bytes.read(input.buffer.unfilled()) {
        input.buffer.advance(count);
        input.appends += 1;
    }
}
