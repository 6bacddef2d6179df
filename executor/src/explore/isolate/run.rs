//! The process of one run: setting it up, watching it, and logging how it goes.

use std::cell::Cell;
use std::fs::File;
use std::hint::black_box;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};
use std::{env, mem, thread};

use microtick_common::AsyncContext;
use rustix::process::{Resource, Rlimit, Signal, set_parent_process_death_signal, setrlimit};
use rustix::stdio::{dup2_stderr, dup2_stdout};

use super::libc::{clocks, entropy, names};
use super::wire::Wire;
use super::{copy, escape, forks, jobs};
use crate::explore::run::{
    Answer, Choice, Choices, DATE_ID, Keep, Limits, Line, Record, is_worth_naming,
};
use crate::explore::search::MakeRun;
use crate::explore::sim::Process;
use crate::platform::{HeldJob, catch, message};
use crate::scheduler::Loop;

pub(super) const DAY: u64 = 24 * 60 * 60;
/// As much as a main thread has. A debug build's futures are large.
const STACK_SIZE: usize = 8 << 20;
const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// An entry of a run's log: its whole record, or a part that would be lost if the process died.
pub(super) type Logged = Result<Record, Record>;

/// Set only in the process of a run.
static SETTINGS: OnceLock<Settings> = OnceLock::new();
/// Grows for as long as the loop gets its thread back.
static PROGRESS: AtomicU64 = AtomicU64::new(0);

struct Settings {
    log: File,
    /// Whether this is the run whose story is told.
    is_told: bool,
}

thread_local! {
    /// This thread is doing microtick's own work, and needs the real system.
    static IS_OUTSIDE: Cell<bool> = const { Cell::new(false) };
    static IS_LOOP: Cell<bool> = const { Cell::new(false) };
    static LOGGED_DEVIATIONS: Cell<usize> = const { Cell::new(0) };
    /// Where this thread last panicked, unless that was in microtick.
    static LATEST_PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

/// Whether libc's callers on this thread are part of a run.
#[inline]
pub(super) fn is_inside() -> bool {
    SETTINGS.get().is_some() && !IS_OUTSIDE.get()
}

/// Whether this thread is in [`outside`].
pub(super) fn is_outside() -> bool {
    IS_OUTSIDE.get()
}

/// Whether this is the process of a run.
pub(super) fn exists() -> bool {
    SETTINGS.get().is_some()
}

/// Whether this thread has the run's loop, and so its network.
#[inline]
pub(super) fn is_loop() -> bool {
    IS_LOOP.get()
}

pub(super) fn is_told() -> bool {
    SETTINGS.get().is_some_and(|it| it.is_told)
}

/// Calls `f` with libc as it really is.
pub(super) fn outside<R>(f: impl FnOnce() -> R) -> R {
    let was_outside = IS_OUTSIDE.replace(true);
    let _restore = crate::support::OnDrop(|| IS_OUTSIDE.set(was_outside));
    f()
}

/// Adds to what the search learns if this process dies.
pub(super) fn log(fill: impl FnOnce(&mut Record)) {
    let mut part = Record::default();
    fill(&mut part);
    write(&Err(part));
}

fn write(entry: &Logged) {
    if let Some(settings) = SETTINGS.get() {
        _ = (&settings.log).write_all(&entry.to_bytes());
    }
}

/// Ends the process with none of the test binary's exit handlers.
pub(super) fn exit(status: i32) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(status) }
}

pub(super) fn thread() -> thread::Builder {
    thread::Builder::new()
        .name("run".into())
        .stack_size(STACK_SIZE)
}

/// Makes a run in this new fork, whose only thread then watches it.
pub(super) fn make(
    make_run: &MakeRun<'_>,
    limits: Limits,
    mut choices: Choices,
    keep: Keep,
    log_file: File,
    directory: &Path,
) -> ! {
    IS_OUTSIDE.set(true);
    let is_told = matches!(keep, Keep::Story(_));
    _ = SETTINGS.set(Settings {
        log: log_file,
        is_told,
    });
    if let Err(error) = set_up(directory, is_told || keep == Keep::Steps) {
        escape::fail(&format!("the run's process could not be set up: {error}"));
    }
    let date = choices
        .planned_answer(DATE_ID)
        .map_or(*forks::DATE, |it| it as u32);
    let seed = choices.choose_entropy();
    entropy::start(seed);
    clocks::start(date, seed);
    let line = move || Line {
        is_deviation: true,
        is_request: false,
        text: format!(
            "the entropy had the seed {seed}, which decides `HashMap`s' order, `tokio::select!` and random numbers"
        ),
    };
    let lines = move || Vec::from_iter((seed != 0).then(line));
    log(|part| (part.date, part.story.lines) = (Some(date), lines()));
    let process = Box::leak(Box::new(Isolated {
        #[cfg(feature = "tokio")]
        has_tokio: limits.has_tokio,
    }));
    process.note_line(&choices.taken, None);

    struct Moved<T>(T);
    // SAFETY: the thread that owns the test never touches it again, nor anything that it shares. The
    // test needs a new thread for new keys in its `HashMap`s, and a new `rand::rng`.
    unsafe impl<T> Send for Moved<T> {}
    let moved = Moved(AssertUnwindSafe(move || {
        IS_LOOP.set(true);
        let limits = Limits {
            cut_off: None,
            process: Some(process),
            ..limits
        };
        let mut record = catch(|| deeper(seed % 256, || make_run(limits, choices, keep)))
            .unwrap_or_else(|it| escape::fail(&message(&it)));
        IS_OUTSIDE.set(true);
        record.date = Some(date);
        record.story.lines.splice(..0, lines());
        record.story.panic_location = LATEST_PANIC.take();
        #[cfg(feature = "tokio")]
        super::tokio::panics::add_to(&mut record);
        #[cfg(feature = "trace")]
        if let Some(recording) = record.recording.take() {
            let recording = recording.panicked_at(record.story.panic_location.clone());
            let mut page = Vec::new();
            _ = recording
                .failed_with(record.failure.as_deref())
                .write_page(&mut page);
            record.page = String::from_utf8(page).ok();
        }
        write(&Ok(record));
        _ = io::stdout().flush();
        exit(0)
    }));
    thread::scope(|scope| {
        let run = thread().spawn_scoped(scope, move || {
            escape::note_loop_thread();
            { moved }.0()
        });
        if let Err(error) = run {
            escape::fail(&format!("the run could not have a thread: {error}"));
        }
        watch(limits)
    })
}

/// Calls `f` further down the stack, from whose addresses hashbrown's default hasher is seeded.
#[inline(never)]
fn deeper(frames: u32, f: impl FnOnce() -> Record) -> Record {
    let record = if frames == 0 {
        f()
    } else {
        deeper(frames - 1, f)
    };
    black_box(record)
}

/// Only one run's output `is_shown`: the first's, or in its place that of the one which failed.
fn set_up(directory: &Path, is_shown: bool) -> io::Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let (current, maximum) = (Some(0), Some(0));
    setrlimit(Resource::Core, Rlimit { current, maximum })?;
    // SAFETY: a new fork has no other thread.
    unsafe { env::set_var("TMPDIR", directory) };
    let shared = copy::directory().filter(|_| is_shown);
    let output = File::create(shared.map_or("/dev/null".into(), |it| it.join(copy::OUTPUT)))?;
    dup2_stdout(&output).and(dup2_stderr(&output))?;
    panic::set_hook(Box::new(move |info| {
        if is_shown {
            eprintln!("{info}");
        }
        let location = info.location().map(ToString::to_string);
        _ = LATEST_PANIC.try_with(|it| it.set(location.filter(|it| is_worth_naming(it))));
        #[cfg(feature = "tokio")]
        super::tokio::panics::note(info);
    }));
    escape::handle_signals();
    Ok(())
}

/// Ends a run that has outlasted the search's budget, or whose loop no longer gets its thread.
fn watch(limits: Limits) -> ! {
    // Counting the looks leaves out time for which the process was stopped.
    let (patience, mut latest, mut waited) = (limits.patience_with_jobs(), 0, Duration::ZERO);
    while waited <= patience {
        thread::sleep(TIME_BETWEEN_LOOKS);
        if limits
            .cut_off
            .is_some_and(|cut_off| Instant::now() >= cut_off)
        {
            log(|part| part.is_cut_off = true);
            exit(0);
        }
        let progress = PROGRESS.load(Relaxed);
        let is_stuck = mem::replace(&mut latest, progress) == progress;
        waited = if is_stuck {
            waited + TIME_BETWEEN_LOOKS
        } else {
            Duration::ZERO
        };
    }
    escape::fail_loop_thread(&format!(
        "the run never ends: its code has held the loop's thread for {patience:?} of real time. The \
         clocks stand still meanwhile, so look for a wait on them, a lock or an endless loop. If it \
         is only slow, raise `patience`"
    ))
}

#[derive(Debug)]
struct Isolated {
    #[cfg(feature = "tokio")]
    has_tokio: bool,
}

impl Process for Isolated {
    fn add_machine(&self, name: &str) {
        clocks::elapsed();
        names::add_machine(name);
    }

    #[cfg(feature = "tokio")]
    fn begin_life(&self, location: &'static panic::Location<'static>) {
        if self.has_tokio {
            super::tokio::start_runtime(location);
        }
    }

    fn between_turns(&self, state: &Loop) -> bool {
        PROGRESS.store(PROGRESS.load(Relaxed) + 1, Relaxed);
        jobs::resume(state);
        #[cfg(feature = "tokio")]
        return self.has_tokio && super::tokio::queue_passes(state);
        #[cfg(not(feature = "tokio"))]
        false
    }

    #[cfg(feature = "tokio")]
    fn begin_callback(&self, life: crate::explore::run::Life) {
        if self.has_tokio {
            super::tokio::enter(life);
        }
    }

    #[cfg(feature = "tokio")]
    fn drop_remains(&self, drop_others: &mut dyn FnMut() -> bool) {
        if self.has_tokio {
            super::tokio::drop_remains(drop_others);
        }
    }

    fn note_line(&self, taken: &[(Choice, Answer)], line: Option<&Line>) {
        log(|part| {
            part.taken = taken[LOGGED_DEVIATIONS.replace(taken.len())..].to_vec();
            part.story.lines.extend(line.cloned());
        });
    }

    fn in_real_time(&self, wait: &dyn Fn() -> bool) -> bool {
        PROGRESS.store(PROGRESS.load(Relaxed) + 1, Relaxed);
        // A job sees the time of the loop's latest reading.
        clocks::elapsed();
        outside(wait)
    }

    fn start_job(&self, job: HeldJob, context: AsyncContext, end: Sender<()>) -> io::Result<()> {
        #[cfg(feature = "tokio")]
        if self.has_tokio {
            super::tokio::note_job();
        }
        jobs::start(job, context, end)
    }
}
