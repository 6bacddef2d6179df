//! Searching for bugs that depend on the order of events.

mod random;

use std::cell::RefCell;
use std::env;
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

use random::Choices;

use crate::platform::{catch, message};
use crate::scheduler::{self, Loop};
use crate::work::{EventLoop, run_test_at};

/// Holds the seed of the one run to replay.
const SEED_VARIABLE: &str = "MICROTICK_SEED";
/// A virtual clock ends after 292 years, which leaves room for 100,000 timers in a row this late.
const LATENESS_LIMIT: Duration = Duration::from_secs(24 * 60 * 60);

/// Runs `test` `runs` times, each with other timing. Short for [`Explorer::run`].
///
/// ```
/// use std::time::Duration;
/// use microtick::time::{Instant, sleep};
///
/// microtick::explore(100, || async {
///     let start = Instant::now();
///     sleep(Duration::from_secs(1)).await;
///     assert!(start.elapsed() >= Duration::from_secs(1));
/// });
/// ```
///
/// # Panics
///
/// As [`Explorer::run`].
#[track_caller]
pub fn explore<F: IntoFuture<Output = ()>>(runs: u64, test: impl FnMut() -> F) {
    Explorer::new().runs(runs).run(test);
}

/// Runs a test many times on the virtual clock, each time with a seeded choice of how late each
/// timer is and of which source goes next.
///
/// Each socket is a source, posts are one, and callbacks and yields are one. So are timers with the
/// same deadline; others may overtake each other, as the replies that they stand for do. The order
/// within a source and between priorities is kept, no timer is early, and checkpoints are whole.
#[derive(Clone, Debug)]
#[must_use = "an explorer does nothing until `run` is called"]
pub struct Explorer {
    runs: u64,
    max_lateness: Duration,
    patience: Duration,
}

impl Explorer {
    /// 100 runs, with timers up to 100 ms late.
    pub fn new() -> Self {
        Self {
            runs: 100,
            max_lateness: Duration::from_millis(100),
            patience: Duration::from_secs(10),
        }
    }

    /// Sets how many runs to make. Their seeds count from 0, so the search is the same every time.
    pub fn runs(mut self, runs: u64) -> Self {
        self.runs = runs;
        self
    }

    /// Sets how late a timer can be. Only races within this much time are found. More than a day
    /// counts as a day.
    pub fn max_lateness(mut self, max_lateness: Duration) -> Self {
        self.max_lateness = max_lateness.min(LATENESS_LIMIT);
        self
    }

    /// Sets how long a run waits, in real time, for a socket or a thread before it counts as stuck.
    /// The default is ten seconds.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Makes the runs, each on a new loop. If `MICROTICK_SEED` is set, it makes that run alone.
    ///
    /// # Panics
    ///
    /// With the seed, at the first run in which the test or a detached task panics, the loop
    /// starves, or nothing wakes it within its [patience](Self::patience) with no timer set and no blocking
    /// job out. Also if there are no runs to make, or this thread has a loop.
    #[track_caller]
    pub fn run<F: IntoFuture<Output = ()>>(&self, mut test: impl FnMut() -> F) {
        assert!(
            self.runs > 0,
            "zero runs would test nothing: ask for one or more"
        );
        assert!(
            !scheduler::with(Loop::exists),
            "`explore` makes a loop for each run, but this thread has one already: call it from a \
             plain `#[test]` function"
        );
        let location = Location::caller();
        let seeds = replayed_seed().map_or(0..=self.runs - 1, |seed| seed..=seed);
        for seed in seeds {
            let outcome = catch(|| {
                run_test_at(location, EventLoop::builder().virtual_time(), || {
                    let choices = Rc::new(RefCell::new(Choices::new(self, seed)));
                    scheduler::with(|state| state.set_chooser(choices));
                    test()
                });
            });
            if let Err(payload) = outcome {
                panic!(
                    "the run with seed {seed} failed: {}\nreplay it with {SEED_VARIABLE}={seed}",
                    message(&payload)
                );
            }
        }
    }
}

impl Default for Explorer {
    fn default() -> Self {
        Self::new()
    }
}

#[track_caller]
fn replayed_seed() -> Option<u64> {
    let text = env::var_os(SEED_VARIABLE).filter(|text| !text.is_empty())?;
    let Some(seed) = text.to_str().and_then(|text| text.trim().parse().ok()) else {
        panic!("{SEED_VARIABLE} is {text:?}: set it to the number that a failed run printed");
    };
    Some(seed)
}
