//! The process's queues of output, and the threads that drain them.

use std::io::{self, IoSlice, Write};
use std::mem;
use std::panic::Location;
use std::sync::{Mutex, MutexGuard, OnceLock};

use super::destination::lead_to_one_place;
use super::{Stream, retry};
use crate::platform::{self, AtExit, ExitReport, FreshAfterFork};
use crate::work::{Job, JobEnd, job_info};

/// A queue with this much unwritten takes no more. One with less takes a write of up to this much
/// whole, so that tasks' lines are not mixed.
const CAPACITY: usize = 256 << 10;

/// What one stream has accepted, or both if they lead to the same place.
#[derive(Default)]
pub(super) struct Queue {
    chunks: Vec<(Stream, Vec<u8>)>,
    /// Those who wait for all of `chunks`.
    waiters: Vec<JobEnd<()>>,
    /// The bytes in `chunks`, and those that are being written.
    unwritten: usize,
    is_draining: bool,
    failures: [Failures; 2],
}

/// A stream's failed writes, counted so that each handle hears of each once.
#[derive(Default)]
struct Failures {
    latest: Option<io::Error>,
    count: u64,
    /// The count when a handle last heard.
    returned: u64,
    unheard: Option<ExitReport>,
}

impl Failures {
    fn add(&mut self, stream: Stream, error: io::Error) {
        // A reader that has seen enough, as `head` does, is no loss.
        if error.kind() != io::ErrorKind::BrokenPipe {
            let name = if stream == Stream::Err {
                "error"
            } else {
                "output"
            };
            self.unheard = Some(ExitReport::new(format_args!(
                "lost write to standard {name}: {error}. To handle the error, await `flush`"
            )));
        }
        self.latest = Some(error);
        self.count += 1;
    }
}

impl Queue {
    pub(super) fn of(stream: Stream) -> MutexGuard<'static, Self> {
        static QUEUES: FreshAfterFork<[Mutex<Queue>; 2]> = FreshAfterFork::new();
        static IS_MERGED: OnceLock<bool> = OnceLock::new();
        let is_apart = stream == Stream::Err && !IS_MERGED.get_or_init(lead_to_one_place);
        let queue = &QUEUES.get()[usize::from(is_apart)];
        queue.lock().expect("no user code runs under the lock")
    }

    /// Takes what it can of `parts`, and says how much, or `None` if it is full.
    pub(super) fn accept(
        &mut self,
        stream: Stream,
        parts: &[IoSlice<'_>],
        location: &'static Location<'static>,
    ) -> io::Result<Option<usize>> {
        if self.unwritten >= CAPACITY {
            return Ok(None);
        }
        if !self.is_draining {
            platform::run_blocking(job_info(location, AtExit::Finish)?, move || drain(stream))?;
            self.is_draining = true;
        }
        if self.chunks.last().is_none_or(|(last, _)| *last != stream) {
            self.chunks.push((stream, Vec::new()));
        }
        let (_, chunk) = self.chunks.last_mut().expect("pushed just above");
        let mut count = 0;
        for part in parts {
            let part = &part[..part.len().min(CAPACITY - count)];
            chunk.extend_from_slice(part);
            count += part.len();
        }
        self.unwritten += count;
        Ok(Some(count))
    }

    /// A job that ends when all that `stream` has accepted so far is written.
    pub(super) fn drained(
        stream: Stream,
        location: &'static Location<'static>,
    ) -> io::Result<Job<()>> {
        // A simulation has to choose when it ends, as it does for a job with a thread.
        #[cfg(feature = "sim")]
        if crate::work::is_simulated() {
            return Job::start(location, AtExit::Abandon, move |_| {
                while Self::of(stream).unwritten > 0 {
                    std::thread::sleep(std::time::Duration::from_micros(50));
                }
            });
        }
        let (end, job) = Job::elsewhere(location)?;
        let mut queue = Self::of(stream);
        if queue.is_draining {
            queue.waiters.push(end);
        } else {
            drop(queue);
            end.finish(());
        }
        Ok(job)
    }

    /// Gives the stream's latest error, if that came after the count that a handle has `heard`. A
    /// new handle hears only of one that no other has.
    pub(super) fn check(&mut self, stream: Stream, heard: &mut Option<u64>) -> io::Result<()> {
        let failures = &mut self.failures[stream as usize];
        let is_news = heard.replace(failures.count).unwrap_or(failures.returned) < failures.count;
        let Some(error) = failures.latest.as_ref().filter(|_| is_news) else {
            return Ok(());
        };
        failures.returned = failures.count;
        failures.unheard = None;
        Err(match error.raw_os_error() {
            Some(code) => io::Error::from_raw_os_error(code),
            None => io::Error::new(error.kind(), error.to_string()),
        })
    }
}

/// Writes the queue of `owner` until it is empty.
fn drain(owner: Stream) {
    loop {
        let mut queue = Queue::of(owner);
        let (chunks, waiters) = (mem::take(&mut queue.chunks), mem::take(&mut queue.waiters));
        if chunks.is_empty() && waiters.is_empty() {
            queue.is_draining = false;
            return;
        }
        drop(queue);
        for (stream, bytes) in chunks {
            let result = match stream {
                Stream::Err => write_all(stream, io::stderr().lock(), &bytes),
                _ => write_all(stream, io::stdout().lock(), &bytes),
            };
            let mut queue = Queue::of(owner);
            queue.unwritten -= bytes.len();
            if let Err(error) = result {
                queue.failures[stream as usize].add(stream, error);
            }
        }
        waiters.into_iter().for_each(|waiter| waiter.finish(()));
    }
}

fn write_all(stream: Stream, mut to: impl Write, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match retry(stream, || to.write(bytes))? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => bytes = &bytes[count..],
        }
    }
    retry(stream, || to.flush())
}
