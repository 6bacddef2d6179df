//! Moving a search to a fresh copy of the test binary.
//!
//! Other tests of this process hold locks, and move the counters that `select!` hashes. The copy runs
//! this test alone, from its start. It is told the outcomes of the test's earlier searches, in files of
//! a directory that the two share, and ends once it has added that of the next.

use std::cell::RefCell;
use std::os::unix::process::CommandExt;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::{env, fs, io, thread};

use rustix::process::{Signal, set_parent_process_death_signal};

use super::libc::entropy;
use super::wire::Wire;
use super::{forks, run};
use crate::explore::sim::Scratch;
use crate::explore::{Failure, Report};
use crate::platform::{catch, message};

/// Names the shared directory to the copy.
const VARIABLE: &str = "MICROTICK_SEARCH_DIRECTORY";
// The files in it that have what a run printed, and the name of the test's thread and what it has drawn.
pub(super) const OUTPUT: &str = "output";
const THREAD: &str = "thread";
const ENTROPY: &str = "entropy";

/// Set before `main` if the binary has `intercept_libc!`. Only a copy has a directory.
static DIRECTORY: OnceLock<Option<PathBuf>> = OnceLock::new();

thread_local! {
    /// For each search that this test has made: where, and its [`Outcome`].
    static EARLIER: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// The error is the message of the search's own panic.
type Outcome = Result<Result<Report, Failure>, String>;

/// Finds out whether this process is a copy.
///
/// # Safety
///
/// No other thread may be running.
pub(super) unsafe fn before_main() {
    let directory = env::var_os(VARIABLE).map(PathBuf::from);
    // SAFETY: there is no other thread. A child that the test starts must not take itself for a copy.
    unsafe { env::remove_var(VARIABLE) };
    if let Some(directory) = &directory {
        let read = |name| fs::read(directory.join(name)).unwrap_or_default();
        entropy::repeat(String::from_utf8_lossy(&read(THREAD)).into(), read(ENTROPY));
    }
    _ = DIRECTORY.set(directory);
}

/// The directory that this process shares with the test's, if it is a copy or one of its runs.
pub(super) fn directory() -> Option<&'static Path> {
    DIRECTORY.get()?.as_deref()
}

/// Has a copy call `search`, which the test asked for at `location`.
#[track_caller]
pub(in crate::explore) fn search(
    location: &Location<'_>,
    search: impl FnOnce() -> Result<Report, Failure>,
) -> Result<Report, Failure> {
    let refusal = |story| Err(Failure::without_run("", story));
    let number = EARLIER.with_borrow(Vec::len).to_string();
    let bytes = match DIRECTORY.get() {
        None => {
            return refusal(
                "`isolate` and `tokio` need libc's clocks, entropy and sockets: write \
                 `microtick::sim::intercept_libc!();` once in this test binary, outside any function"
                    .to_owned(),
            );
        }
        Some(None) => match ask_copy(&number) {
            Ok(bytes) => bytes,
            Err(error) => return refusal(format!("the search could not be isolated: {error}")),
        },
        Some(Some(directory)) => {
            let file = directory.join(number);
            fs::read(&file).unwrap_or_else(|_| answer(&file, location, search))
        }
    };
    let input = &mut &bytes[..];
    // SAFETY: `answer` wrote these, and neither refers to a static.
    let (place, outcome) = unsafe { (String::read(input), Outcome::read(input)) };
    EARLIER.with_borrow_mut(|earlier| earlier.push(bytes));
    match outcome.filter(|_| place == Some(location.to_string())) {
        Some(Ok(result)) => result,
        Some(Err(message)) => panic!("{message}"),
        None => refusal(format!(
            "the search could not be isolated: a fresh copy of this test came to the search at {} \
             instead. Make the test take the same way each time",
            place.unwrap_or_default()
        )),
    }
}

/// Makes the search in this copy, and ends the process.
fn answer(
    file: &Path,
    location: &Location<'_>,
    search: impl FnOnce() -> Result<Report, Failure>,
) -> ! {
    // The test's process shows the message.
    std::panic::set_hook(Box::new(|_| {}));
    let outcome: Outcome = catch(|| {
        forks::prepare();
        search()
    })
    .map_err(|payload| message(&payload));
    let bytes = [location.to_string().to_bytes(), outcome.to_bytes()].concat();
    run::exit(fs::write(file, bytes).is_err().into())
}

fn ask_copy(number: &str) -> io::Result<Vec<u8>> {
    let mut command = Command::new(env::current_exe()?);
    match thread::current().name() {
        Some("main") => command.args(env::args_os().skip(1)),
        // The test harness names each test's thread after it.
        Some(test) => command.args([
            test,
            "--exact",
            "--include-ignored",
            "--nocapture",
            "--test-threads=1",
        ]),
        None => {
            return Err(io::Error::other(
                "its thread has no name by which to find the test: search on the test's own thread",
            ));
        }
    };
    let directory = Scratch::new()?;
    let directory = directory.path();
    for (number, outcome) in EARLIER.with_borrow(Vec::clone).iter().enumerate() {
        fs::write(directory.join(number.to_string()), outcome)?;
    }
    fs::write(
        directory.join(THREAD),
        thread::current().name().unwrap_or_default(),
    )?;
    fs::write(directory.join(ENTROPY), entropy::drawn())?;
    // The copy and its runs end with no unwinding, and so leave their temporary files.
    command.env(VARIABLE, directory).env("TMPDIR", directory);
    // SAFETY: the closure makes only system calls.
    unsafe {
        command.pre_exec(|| {
            // hashbrown's default hasher is seeded with addresses. A container may refuse this, and a
            // token then holds only if the order of such a map did not matter.
            libc::personality(libc::ADDR_NO_RANDOMIZE as _);
            Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
        });
    }
    let status = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .status()?;
    // Only the printing macros are captured by the test harness.
    print!(
        "{}",
        String::from_utf8_lossy(&fs::read(directory.join(OUTPUT)).unwrap_or_default())
    );
    fs::read(directory.join(number)).map_err(|_| {
        io::Error::other(format!(
            "a fresh copy of this test ended before it came to the search ({status}). Search on the \
             test's own thread, and make what comes before the search safe to run twice"
        ))
    })
}
