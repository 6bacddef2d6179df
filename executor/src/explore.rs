//! Searching for bugs that depend on the order of events.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::env;
use std::mem::discriminant;
use std::panic::Location;
use std::time::Duration;

use fastrand::Rng;
use microtick_timers::Instant;
use microtick_timers::driver as timers;

use crate::EventLoop;
use crate::event_loop::run_test_at;
use crate::macrotask::Macrotask;
use crate::panics::{self, catch};
use crate::state::{self, Loop};

/// Holds the seed of the one run to replay.
const SEED_VARIABLE: &str = "MICROTICK_SEED";
/// A virtual clock ends after 292 years, which leaves room for 100,000 timers in a row this late.
const LATENESS_LIMIT: Duration = Duration::from_secs(24 * 60 * 60);
/// While a timer is overdue, one turn in this many lasts until it fires.
const TURNS_TO_CATCH_UP: u8 = 16;
/// How long a run waits for a socket or a thread, in real time, before it counts as stuck.
const PATIENCE: Duration = Duration::from_secs(10);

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

    /// Sets how late a timer can be. Only races within this much time are found. More than a day
    /// counts as a day.
    pub fn max_lateness(mut self, max_lateness: Duration) -> Self {
        self.max_lateness = max_lateness.min(LATENESS_LIMIT);
        self
    }

    /// Makes the runs, each on a new loop. If `MICROTICK_SEED` is set, it makes that run alone.
    ///
    /// # Panics
    ///
    /// With the seed, at the first run in which the test or a detached task panics, the loop
    /// starves, or nothing wakes it for ten seconds of real time with no timer set and no blocking
    /// job out. Also if there are no runs to make, or this thread has a loop.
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
        let location = Location::caller();
        let seeds = replayed_seed().map_or(0..=self.runs - 1, |seed| seed..=seed);
        for seed in seeds {
            let outcome = catch(|| {
                run_test_at(location, EventLoop::builder().virtual_time(), || {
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
    /// Some bugs need several late timers, and others one among many that are punctual.
    one_late_in: u8,
    max_lateness: Duration,
    /// The deadlines of late timers, and when the last with each fires instead.
    late: BTreeMap<Instant, Instant>,
    /// How many turns and polls had run when the loop last had nothing to do, and the real time.
    idle_since: Option<(u64, Instant)>,
}

impl Choices {
    /// A timer is at least as late as those armed before it with its deadline, to keep their order.
    fn lateness(&mut self, deadline: Instant) -> Duration {
        if self.random.u8(..self.one_late_in) == 0 {
            // Slightly late timers swap with their neighbours. The latest reach the widest races.
            let most = self.max_lateness.as_nanos() as u64;
            let lateness = Duration::from_nanos(match self.random.u8(..4) {
                0 => self.random.u64(..=most / 16),
                1 => self.random.u64(..=most),
                _ => most,
            });
            let fires_at = self.late.entry(deadline).or_insert(deadline);
            *fires_at = (*fires_at).max(deadline + lateness);
        }
        (self.late.get(&deadline)).map_or(Duration::ZERO, |fires_at| *fires_at - deadline)
    }

    /// When the timer that has been overdue for longest fires, if there is one.
    fn end_of_longest_delay(&mut self, now: Instant) -> Option<Instant> {
        loop {
            let first = self.late.first_entry()?;
            if *first.get() > now {
                return (*first.key() <= now).then(|| *first.get());
            }
            first.remove();
        }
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
            one_late_in: 2 << random.u8(..3),
            random,
            max_lateness,
            late: BTreeMap::new(),
            idle_since: None,
        }));
        timers::change_hooks(|hooks| {
            hooks.lateness = Some(|deadline| {
                let lateness =
                    |state: &Loop| Some(state.choices.borrow_mut().as_mut()?.lateness(deadline));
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
        let mut queues = self.macrotasks.queues.borrow_mut();
        let queue = &mut queues[rank];
        let chosen = queue[choices.random.u32(..queue.len() as u32) as usize];
        let oldest = queue
            .iter()
            .position(|queued| is_same_source(*queued, chosen));
        if let Some(oldest) = oldest.and_then(|position| queue.remove(position)) {
            queue.push_front(oldest);
        }

        // The clock stands still while the loop is busy, so a test that yields until a timer has
        // fired would wait for ever on one that is late. A queued timer must get no later, though.
        if let Some(end) = choices.end_of_longest_delay(Instant::now())
            && choices.random.u8(..TURNS_TO_CATCH_UP) == 0
            && !(queues.iter().flatten()).any(|queued| matches!(queued, Macrotask::Timer(_)))
        {
            timers::jump_to(end);
        }
    }

    /// How long a loop on the virtual clock may sleep. Under `explore`, a run that would never end
    /// has to fail instead, or nobody would learn its seed.
    pub(crate) fn patience(&self) -> Option<Duration> {
        let mut choices = self.choices.borrow_mut();
        let choices = choices.as_mut().filter(|_| !self.remote.has_jobs_out())?;
        let (progress, now) = (self.turns.get() + self.polls.get(), timers::real_now());
        choices.idle_since.take_if(|(then, _)| *then != progress);
        let (_, since) = *choices.idle_since.get_or_insert((progress, now));
        let left = PATIENCE.saturating_sub(now - since);
        if left.is_zero() {
            let Err(payload) = catch::<Infallible>(|| {
                panic!(
                    "the test is stuck: it has no timer or blocking job, and nothing has woken it \
                     for {PATIENCE:?}. Look for a lost wake, or tasks that wait for each other"
                )
            });
            self.halt(payload);
        }
        Some(left)
    }
}
