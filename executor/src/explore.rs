//! Searching for bugs that depend on the order of events.

use std::env;
use std::mem::discriminant;
use std::panic;
use std::time::Duration;

use fastrand::Rng;
use microtick_timers::Instant;
use microtick_timers::driver as timers;

use crate::EventLoop;
use crate::event_loop::run_test;
use crate::macrotask::Macrotask;
use crate::panics::{self, catch};
use crate::state::{self, Loop};

/// Holds the seed of the one run to replay.
const SEED_VARIABLE: &str = "MICROTICK_SEED";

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
}

impl Explorer {
    /// 100 runs, with timers up to 100 ms late.
    pub fn new() -> Self {
        Self {
            runs: 100,
            max_lateness: Duration::from_millis(100),
        }
    }

    /// Sets how many runs to make. Their seeds count from 0, so the search is the same every time.
    pub fn runs(mut self, runs: u64) -> Self {
        self.runs = runs;
        self
    }

    /// Sets how late a timer can be. Only races within this much time are found.
    pub fn max_lateness(mut self, max_lateness: Duration) -> Self {
        self.max_lateness = max_lateness;
        self
    }

    /// Makes the runs, each on a new loop. If `MICROTICK_SEED` is set, it makes that run alone.
    ///
    /// # Panics
    ///
    /// With the seed, at the first run in which the test or a detached task panics or the loop
    /// starves. Also if there are no runs to make, or this thread has a loop.
    #[track_caller]
    pub fn run<F: IntoFuture<Output = ()>>(&self, mut test: impl FnMut() -> F) {
        assert!(
            self.runs > 0,
            "zero runs would test nothing: ask for one or more"
        );
        assert!(
            !state::with(Loop::exists),
            "`explore` makes a loop for each run, but this thread has one already: call it from a \
             plain `#[test]` function"
        );
        let seeds = replayed_seed().map_or(0..=self.runs - 1, |seed| seed..=seed);
        for seed in seeds {
            let outcome = catch(|| {
                run_test(EventLoop::builder().virtual_time(), || {
                    state::with(|state| state.start_choosing(seed, self.max_lateness));
                    test()
                });
            });
            if let Err(payload) = outcome {
                panic!(
                    "the run with seed {seed} failed: {}\nreplay it with {SEED_VARIABLE}={seed}",
                    panics::message(&payload)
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

/// The choices of one run.
pub(crate) struct Choices {
    random: Rng,
    lateness_seed: u64,
    start: Instant,
    max_lateness: Duration,
}

impl Choices {
    /// A function of the deadline, so that equal timers stay together, in their order.
    fn lateness(&self, deadline: Instant) -> Duration {
        let nanos = |duration: Duration| u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        let mut random = Rng::with_seed(self.lateness_seed ^ nanos(deadline - self.start));
        // Punctual timers make ties, slightly late ones swap neighbours, and the rest reach far.
        let most = match random.u8(..4) {
            0 | 1 => 0,
            2 => nanos(self.max_lateness) / 16,
            _ => nanos(self.max_lateness),
        };
        Duration::from_nanos(random.u64(..=most))
    }
}

fn is_same_source(a: Macrotask, b: Macrotask) -> bool {
    use Macrotask::{Callback, Relay, Source};
    match (a, b) {
        (Source(a), Source(b)) => a == b,
        (Callback(_) | Relay(_), Callback(_) | Relay(_)) => true,
        _ => discriminant(&a) == discriminant(&b),
    }
}

impl Loop {
    fn start_choosing(&self, seed: u64, max_lateness: Duration) {
        let mut random = Rng::with_seed(seed);
        self.choices.replace(Some(Choices {
            lateness_seed: random.u64(..),
            random,
            start: Instant::now(),
            max_lateness,
        }));
        timers::change_hooks(|hooks| {
            hooks.lateness = Some(|deadline| {
                let lateness =
                    |state: &Loop| Some(state.choices.borrow().as_ref()?.lateness(deadline));
                state::with(lateness).unwrap_or_default()
            });
        });
    }

    /// Under `explore`, moves the oldest macrotask of a random source to the front of its queue.
    pub(crate) fn choose_next_source(&self) {
        let mut choices = self.choices.borrow_mut();
        let Some((choices, (rank, _))) = choices.as_mut().zip(self.peek_macrotask()) else {
            return;
        };
        let queue = &mut self.macrotasks.queues.borrow_mut()[rank];
        let chosen = queue[choices.random.u32(..queue.len() as u32) as usize];
        let oldest = queue
            .iter()
            .position(|queued| is_same_source(*queued, chosen));
        if let Some(oldest) = oldest.and_then(|position| queue.remove(position)) {
            queue.push_front(oldest);
        }
    }
}
