//! Learning from the kernel which threads exist and sleep, where a test would otherwise have to guess.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::{fs, thread};

use crate::ms;

/// Lets one thread wait for another to block. Only Linux tells: elsewhere each wait is a pause.
#[derive(Clone, Debug)]
pub struct ThreadWatch {
    status: Option<PathBuf>,
}

impl ThreadWatch {
    /// Watches the calling thread.
    pub fn current() -> Self {
        Self::at("/proc/thread-self/status")
    }

    /// Watches the main thread of a process.
    pub fn of_process(id: u32) -> Self {
        Self::at(&format!("/proc/{id}/status"))
    }

    fn at(path: &str) -> Self {
        let status = cfg!(all(target_os = "linux", not(miri)))
            .then(|| fs::canonicalize(path).expect("/proc has the thread"));
        Self { status }
    }

    /// Returns once the thread has blocked or ended.
    pub fn until_asleep(&self) {
        self.until_asleep_for(1);
    }

    /// Returns once the thread has slept for `millis` on end. For a thread that spins, or that wakes
    /// more often, it never returns.
    pub fn until_asleep_for(&self, millis: u64) {
        let Some(path) = &self.status else {
            return thread::sleep(ms(millis.max(20)));
        };
        let mut before = None;
        while let Ok(status) = fs::read_to_string(path) {
            let field = |name| status.lines().find_map(|line| line.strip_prefix(name));
            let is_asleep = field("State:").is_some_and(|state| state.contains("sleeping"));
            let sleeps = field("voluntary_ctxt_switches:").filter(|_| is_asleep);
            if sleeps.is_some() && sleeps == before.as_deref() {
                return;
            }
            before = sleeps.map(str::to_owned);
            thread::sleep(ms(if is_asleep { millis } else { 1 }));
        }
    }
}

/// Calls `f`, and checks the names of the threads that it has started and left running.
///
/// The test must be alone in its process. Only Linux tells: elsewhere nothing is checked.
#[track_caller]
pub fn with_threads<T>(expected: &[&str], f: impl FnOnce() -> T) -> T {
    if !cfg!(target_os = "linux") {
        return f();
    }
    let before = threads();
    let result = f();
    let started = || {
        let mut now = threads();
        now.retain(|id, _| !before.contains_key(id));
        Vec::from_iter(BTreeSet::from_iter(now.into_values()))
    };
    // A thread names itself once it runs, and is listed for a moment after it has been joined.
    for _ in 0..200 {
        if started() == expected {
            break;
        }
        thread::sleep(ms(5));
    }
    assert_eq!(started(), expected);
    result
}

/// Each thread's name, without its number.
fn threads() -> BTreeMap<PathBuf, String> {
    let threads = fs::read_dir("/proc/self/task").expect("/proc has the process");
    let named = threads.filter_map(|thread| {
        let path = thread.ok()?.path();
        let name = fs::read_to_string(path.join("comm")).ok()?;
        Some((
            path,
            name.trim_end_matches(|c: char| !c.is_alphabetic()).into(),
        ))
    });
    named.collect()
}
