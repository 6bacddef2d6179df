//! What all handles to standard input share: the buffer for lines, and the read that is under way.

use std::cell::Cell;
use std::io::{self, Read};
use std::mem;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Wake, Waker, ready};

use futures_io::AsyncRead;

use super::Stdin;
use crate::observe::waker_via;
use crate::platform::{FreshAfterFork, descriptor};
use crate::report::Via;
use crate::support::{OnDrop, WaitQueue};
use crate::system::fs::File;
use crate::system::line_buffer::LineBuffer;
use crate::work::budget::Budget;
use crate::work::{forbid_simulation, require_loop_for_io};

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
    waiters: WaitQueue,
}

#[inline]
pub(super) fn lock() -> MutexGuard<'static, Input> {
    static INPUT: FreshAfterFork<Mutex<Input>> = FreshAfterFork::new();
    INPUT.get().lock().expect("nothing panics under the lock")
}

/// The waker of the read, which any handle may go on with.
struct AllWaiters;

impl Wake for AllWaiters {
    fn wake(self: Arc<Self>) {
        let waiters = lock().waiters.take_all();
        waiters.for_each(Waker::wake);
    }
}

/// A read takes no more from the descriptor than its buffer has room for.
impl AsyncRead for Stdin {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        ready!(begin(cx))?;
        loop {
            let mut input = lock();
            let count = input.buffer.unread().read(buf)?;
            input.buffer.consume(count);
            if count > 0 || buf.is_empty() {
                return Poll::Ready(Ok(count));
            }
            let appends = input.appends;
            drop(input);
            if let Some(count) = ready!(self.poll_descriptor(cx, appends, buf, false))? {
                return Poll::Ready(Ok(count));
            }
        }
    }
}

impl Stdin {
    /// Fills the buffer until `take` finds what it needs there. That is told if the input has ended,
    /// and if it finds nothing even then, this gives `None`.
    #[inline]
    pub(super) fn poll_buffered<T>(
        &mut self,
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
            let count = ready!(self.poll_descriptor(cx, appends, &mut vec![0; CHUNK], true))?;
            is_at_end = count == Some(0);
        }
    }

    /// Reads into `buf`. It gives `None` instead if the buffer has grown since it had so many
    /// `appends`. If `is_buffered`, the bytes join the buffer before another thread can read the next.
    fn poll_descriptor(
        &mut self,
        cx: &mut Context<'_>,
        appends: u64,
        buf: &mut [u8],
        is_buffered: bool,
    ) -> Poll<io::Result<Option<usize>>> {
        require_loop_for_io()?;
        let waker = waker_via(Via::Stdio, cx.waker());
        let mut input = lock();
        if input.appends != appends {
            return Poll::Ready(Ok(None));
        }
        let replaced = self.ticket.and_then(|ticket| input.waiters.remove(ticket));
        let ticket = *self.ticket.insert(input.waiters.push(waker));
        let (file, is_polled) = (input.file.take(), mem::replace(&mut input.is_polled, true));
        drop((input, replaced));
        if is_polled {
            return Poll::Pending;
        }

        let (all_waiters, is_ready) = (Waker::from(Arc::new(AllWaiters)), Cell::new(true));
        let _let_others_go_on = OnDrop(|| {
            lock().is_polled = false;
            if is_ready.get() {
                let _dropped_outside_the_lock = lock().waiters.remove(ticket);
                all_waiters.wake_by_ref();
            }
        });
        let mut file = match file {
            Some(file) => file,
            None if descriptor::take_stdin_buffer(append) => return Poll::Ready(Ok(None)),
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
        Poll::Ready(Ok(Some(count)))
    }
}

impl Drop for Stdin {
    fn drop(&mut self) {
        let mut input = lock();
        let waker = self.ticket.and_then(|ticket| input.waiters.remove(ticket));
        let is_last = input.waiters.is_empty();
        let file = input.file.take_if(|it| is_last && !it.has_taken_input());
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
