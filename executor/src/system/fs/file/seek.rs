//! Seeking, and the macrotask that each seek and each read waits for.

use std::io::{self, Seek, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_io::AsyncSeek;

use super::File;
use crate::system::fs::order::Subject;
use crate::system::fs::writer::Target;
use crate::work::Job;

/// A call that finds other handles' writes under way this often in a row goes ahead. They can only
/// have begun after it, and might never leave a gap.
const MOST_WAITS: u8 = 32;

/// A wait for the file's changes to end. It takes a macrotask even if there are none, so that the
/// order of turns does not depend on what is cached.
#[derive(Default)]
pub(super) struct Barrier {
    /// Where the call that waits is to seek to, if it is a seek, and the job that ends the wait.
    pending: Option<(Option<SeekFrom>, Job<()>)>,
    waits: u8,
}

impl Barrier {
    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        target: &Target,
        position: Option<SeekFrom>,
    ) -> Poll<io::Result<()>> {
        // A pipe's reads are not ordered after its writes.
        let subject = target.is_storage.then_some(&target.subject);
        loop {
            if let Some((_, job)) = self.pending.as_mut().filter(|(to, _)| *to == position) {
                ready!(Pin::new(job).poll(cx));
                self.pending = None;
                // The caller that began this wait may have given up, written, and called again.
                if !subject.is_some_and(Subject::is_changing) || self.waits == MOST_WAITS {
                    self.waits = 0;
                    return Poll::Ready(Ok(()));
                }
                self.waits += 1;
            }
            let gate = subject.and_then(Subject::gate);
            self.pending = Some((position, Job::empty(target.location, gate)?));
        }
    }
}

impl AsyncSeek for File {
    fn poll_seek(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        pos: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        let file = self.get_mut();
        let wait = |cx: &mut Context<'_>| file.barrier.poll(cx, &file.target, Some(pos));
        ready!(file.read_budget.poll(cx, wait))?;
        Poll::Ready(file.seek_now(pos))
    }
}

impl File {
    fn seek_now(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = self.std.seek(to)?;
        if to != SeekFrom::Current(0) {
            self.take_writer();
        }
        Ok(position)
    }

    /// Seeks at once if nothing is in the way, and gives the position. Otherwise it gives `None`.
    #[cfg(feature = "tokio")]
    pub(crate) fn try_seek(&mut self, to: SeekFrom) -> io::Result<Option<u64>> {
        let is_free = !self.target.subject.is_changing();
        is_free.then(|| self.seek_now(to)).transpose()
    }
}
