//! Making runs side by side, each in a fork of this process, and giving their records in order.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{iter, thread};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::wire::Wire;
use super::{escape, run};
use crate::explore::run::{Choices, Keep, Limits, Record};
use crate::explore::search::MakeRun;
use crate::explore::sim::Scratch;

/// How many runs an exhaustive search asks for at once. It sets the order of the search, so it must
/// not depend on the machine.
pub(in crate::explore) const BATCH: usize = 32;

/// One more than the cores, so that none is idle while the oldest run is collected.
static AT_ONCE: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |cores| cores.get() + 1));

/// The day on which runs begin, counted from 1970: tomorrow, when a certificate made today is valid.
pub(super) static DATE: LazyLock<u32> = LazyLock::new(|| {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    (now.unwrap_or_default().as_secs() / run::DAY + 1) as u32
});

/// Does once what every run inherits.
pub(super) fn prepare() {
    LazyLock::force(&DATE);
    LazyLock::force(&AT_ONCE);
    escape::forbid_real_sockets();
    // glibc keeps this thread's stack for the next, so that each run's is at the same address.
    _ = run::thread().spawn(|| {}).map(thread::JoinHandle::join);
}

/// The records of the runs with these `choices`. Dropping it ends those that are under way.
pub(in crate::explore) fn in_forks<'a>(
    make_run: &'a MakeRun<'a>,
    limits: Limits,
    choices: impl Iterator<Item = Choices>,
    keep: Keep,
) -> impl Iterator<Item = Record> {
    let mut started = choices.map(move |choices| Child::start(make_run, limits, choices, keep));
    let mut children = VecDeque::new();
    iter::from_fn(move || {
        children.extend(started.by_ref().take(*AT_ONCE - children.len()));
        Some(children.pop_front()?.and_then(Child::record).unwrap_or_else(|error| {
            panic!("a run could not have a process of its own: {error}. Check `TMPDIR`, and the limits on processes and files")
        }))
    })
}

struct Child {
    /// Until it has been waited for.
    pid: Option<Pid>,
    /// Records, each of which adds to those before it. Only a run that reaches its end gives a whole one.
    log: File,
    /// The run's temporary directory.
    _directory: Scratch,
}

impl Child {
    fn start(
        make_run: &MakeRun<'_>,
        limits: Limits,
        choices: Choices,
        keep: Keep,
    ) -> io::Result<Self> {
        let log = File::from(memfd_create(c"microtick-run", MemfdFlags::CLOEXEC)?);
        let directory = Scratch::with_prefix("")?;
        // SAFETY: the child never returns. The harness's main thread holds no lock, and if one of the
        // test's own does, the run hangs and is reported.
        match unsafe { libc::fork() } {
            0 => run::make(make_run, limits, choices, keep, log, directory.path()),
            -1 => Err(io::Error::last_os_error()),
            pid => Ok(Self {
                pid: Pid::from_raw(pid),
                log,
                _directory: directory,
            }),
        }
    }

    fn wait(&mut self) -> io::Result<ExitStatus> {
        let pid = self.pid.take();
        let status = retry_on_intr(|| waitpid(pid, WaitOptions::empty()))?;
        Ok(ExitStatus::from_raw(status.map_or(0, |it| it.1.as_raw())))
    }

    fn record(mut self) -> io::Result<Record> {
        let (status, mut bytes) = (self.wait()?, Vec::new());
        self.log.rewind()?;
        self.log.read_to_end(&mut bytes)?;
        let (input, mut record) = (&mut &bytes[..], Record::default());
        // SAFETY: the child is a fork of this process, and logs nothing else.
        while let Some(entry) = unsafe { run::Logged::read(input) } {
            let part = match entry {
                Ok(whole) => return Ok(whole),
                Err(part) => part,
            };
            record.taken.extend(part.taken);
            record.story.lines.extend(part.story.lines);
            record.story.ending = part.story.ending.or(record.story.ending);
            record.failure = part.failure.or(record.failure);
            record.date = part.date.or(record.date);
            record.is_cut_off |= part.is_cut_off;
        }
        if !record.is_cut_off {
            record.failure.get_or_insert_with(|| {
                format!("the run's process ended before the test did ({status})")
            });
        }
        Ok(record)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some(pid) = self.pid {
            _ = kill_process(pid, Signal::KILL);
            _ = self.wait();
        }
    }
}
