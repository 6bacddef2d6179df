//! The settings of a search.

use std::time::Duration;

use super::run::Limits;
use super::search::{Strategy, search};
use super::{Failure, Report};

/// A virtual clock ends after 292 years, which leaves room for 100,000 delays in a row this long.
const LONGEST_DELAY: Duration = Duration::from_secs(24 * 60 * 60);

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

/// Runs a test many times on the virtual clock, each time with other timing.
///
/// A run is a series of *choices*. Each has a plain answer, and any other is a *deviation*. A run
/// that fails is shrunk until none of its deviations can be left out.
///
/// By default the choices are how late each timer is, and which source goes next. Each socket is a
/// source, posts are one, and callbacks and yields are one. So are timers with the same deadline;
/// others may overtake each other, as the replies that they stand for do. The order within a source
/// and between priorities is kept, no timer is early, and checkpoints are whole.
///
/// With the feature `sim`, `simulate` makes them how the network and blocking jobs behave instead.
/// The manual's `docs/simulation.md` lists every choice.
#[derive(Clone, Debug)]
#[must_use = "an explorer does nothing until `run` or `check` is called"]
pub struct Explorer {
    pub(super) runs: u64,
    pub(super) strategy: Strategy,
    pub(super) first_seed: u64,
    pub(super) moments: Option<u32>,
    pub(super) budget: Option<Duration>,
    pub(super) limits: Limits,
}

impl Explorer {
    /// 100 random runs, with timers up to 100 ms late.
    pub fn new() -> Self {
        Self {
            runs: 100,
            strategy: Strategy::Random,
            first_seed: 0,
            moments: None,
            budget: None,
            limits: Limits::default(),
        }
    }

    /// Sets how many random runs to make. Their seeds count from the [first](Self::first_seed), so
    /// the search is the same every time.
    pub fn runs(mut self, runs: u64) -> Self {
        self.runs = runs;
        self
    }

    /// Sets the seed from which random runs count, so that a nightly job can try new ones. The default
    /// is 0, and `MICROTICK_FIRST_SEED` overrides both.
    pub fn first_seed(mut self, seed: u64) -> Self {
        self.first_seed = seed;
        self
    }

    /// Makes every run with at most this many deviations, the fewest first, in place of random ones.
    ///
    /// ```
    /// use std::time::Duration;
    /// use microtick::Explorer;
    /// use microtick::time::{sleep, timeout};
    ///
    /// let ms = Duration::from_millis;
    /// let failure = Explorer::new().exhaustive(2).check(|| async {
    ///     timeout(ms(50), sleep(ms(10))).await.unwrap();
    /// });
    /// assert_eq!(failure.unwrap_err().deviations(), 1);
    /// ```
    pub fn exhaustive(mut self, deviations: u32) -> Self {
        if !matches!(self.strategy, Strategy::Replay(_)) {
            self.strategy = Strategy::Exhaustive(deviations);
        }
        self
    }

    /// Makes only the run that a [`Failure::token`] stands for, as `MICROTICK_REPLAY` does.
    ///
    /// A token holds for one version of the test and of microtick. Any other is refused, with a
    /// [`Failure`] that says so.
    pub fn replay(mut self, token: &str) -> Self {
        self.strategy = Strategy::Replay(token.into());
        self
    }

    /// Narrows an [exhaustive](Self::exhaustive) search, which by default tries every delay that could
    /// change a run. Its [`Report`] then says what was skipped. Shrinking is never narrowed.
    ///
    /// What is delayed is tried only just after each of this many moments at which something else
    /// happens, after each later timer of a new kind, and at the longest delay. `u32::MAX` undoes it.
    pub fn moments(mut self, moments: u32) -> Self {
        self.moments = Some(moments).filter(|&moments| moments != u32::MAX);
        self
    }

    /// Starts no more runs after this much real time. A search that it cuts short is not
    /// [complete](Report::is_complete).
    ///
    /// A run that is under way by then, or the shrinking of a failure, gets as long again and at least
    /// a second. It is then cut off.
    pub fn budget(mut self, budget: Duration) -> Self {
        self.budget = Some(budget);
        self
    }

    /// Sets how late a timer can be. Only races within this much time are found. More than a day
    /// counts as a day. The default is 100 ms, and under `simulate` zero.
    pub fn max_lateness(mut self, max_lateness: Duration) -> Self {
        self.limits.max_lateness = Some(max_lateness.min(LONGEST_DELAY));
        self
    }

    /// Fails a run that takes more than this much virtual time. The default is no limit, and under
    /// `simulate` an hour.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.limits.time_limit = Some(limit);
        self
    }

    /// Sets how long a run waits, in real time, for a socket or a thread before it counts as stuck.
    /// The default is ten seconds.
    ///
    /// Under `simulate` it is also the limit for a blocking job, and unless it is set, no other
    /// thread is waited for.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.limits.patience = Some(patience);
        self
    }

    /// Makes the runs, each on a new loop, until one fails.
    ///
    /// The first is made twice, and the search fails if the two differ. If `MICROTICK_REPLAY` or
    /// `MICROTICK_SEED` is set, it makes the run that they name.
    ///
    /// # Errors
    ///
    /// If the test or a detached task panics, the loop starves, or a run is stuck or passes the
    /// [time limit](Self::time_limit). Also if the test does not repeat, or a token is refused.
    ///
    /// # Panics
    ///
    /// If there are no runs to make, or this thread has a loop.
    #[track_caller]
    pub fn check<F: IntoFuture<Output = ()>>(
        &self,
        mut test: impl FnMut() -> F,
    ) -> Result<Report, Failure> {
        search(self, &mut test, true)
    }

    /// As [`check`](Self::check), but a random search that simulates nothing calls a passing test
    /// exactly [`runs`](Self::runs) times. So its test need not repeat, and may use real threads.
    ///
    /// # Panics
    ///
    /// With the story of the failure, where `check` fails or panics. Also if the [budget](Self::budget)
    /// left no time for one whole run.
    #[track_caller]
    pub fn run<F: IntoFuture<Output = ()>>(&self, mut test: impl FnMut() -> F) {
        let must_repeat = self.limits.is_simulated || self.strategy != Strategy::Random;
        match search(self, &mut test, must_repeat) {
            Err(failure) => panic!("{failure}"),
            Ok(report) => assert!(
                report.runs > 0,
                "the budget was spent before the first run ended, so nothing was tested: raise it"
            ),
        }
    }
}

#[cfg(all(feature = "sim", not(loom)))]
impl Explorer {
    /// Puts the test on a simulated network: see [`sim`](crate::sim).
    ///
    /// In the plain run a packet takes 1 ms, a read returns all that has arrived, a blocking job
    /// takes no time, timers are exact, and nothing is lost.
    pub fn simulate(mut self) -> Self {
        self.limits.is_simulated = true;
        self
    }

    /// As [`simulate`](Self::simulate), with a process for each run, in which std's clocks, all entropy
    /// and std's non-blocking sockets are the simulation's. So `HashMap`, `rand`, `select!`, `Instant` and
    /// `SystemTime` repeat. Random runs vary the entropy, and runs use every core.
    ///
    /// The test binary needs [`intercept_libc!`](crate::sim::intercept_libc). The search is made in a
    /// fresh copy of it, which runs the test from its start, so what comes before the search runs again.
    /// What a run changes in memory is lost with its process.
    ///
    /// A run fails if it starts a thread or a process, blocks on a socket, uses a real address, aborts,
    /// or keeps the loop's thread for the [`patience`](Self::patience). Elsewhere than on 64-bit Linux
    /// with glibc, the search fails.
    pub fn isolate(mut self) -> Self {
        self.limits.is_isolated = true;
        self.simulate()
    }

    /// As [`isolate`](Self::isolate), and each machine, `test` too, has a stock tokio runtime as its
    /// guest. tokio's sockets, timers, tasks, look-ups and blocking jobs are then simulated, and so are
    /// the crates that are built on them.
    ///
    /// A panic in a task of tokio's fails the run, even if it is caught.
    #[cfg(feature = "tokio")]
    pub fn tokio(mut self) -> Self {
        self.limits.has_tokio = true;
        self.isolate()
    }

    /// Sets how long a packet or a blocking job can take. The default is 5 s, and zero allows no
    /// delay. More than a day counts as a day.
    pub fn max_delay(mut self, limit: Duration) -> Self {
        self.limits.network.max_delay = Some(limit.min(LONGEST_DELAY));
        self
    }

    /// Sets whether a read or write of a stream can be short. By default it can.
    pub fn short_io(mut self, is_tried: bool) -> Self {
        self.limits.network.whole_io = !is_tried;
        self
    }

    /// Sets whether a UDP datagram can be lost. By default it cannot.
    pub fn datagram_loss(mut self, is_tried: bool) -> Self {
        self.limits.network.loss = is_tried;
        self
    }

    /// Sets whether a UDP datagram can arrive twice. By default it cannot.
    pub fn datagram_duplication(mut self, is_tried: bool) -> Self {
        self.limits.network.duplication = is_tried;
        self
    }

    /// Sets whether a TCP connection can be reset in place of any write's arrival. By default it
    /// cannot.
    pub fn connection_resets(mut self, is_tried: bool) -> Self {
        self.limits.network.resets = is_tried;
        self
    }

    /// Sets whether a change or a sync inside [`sim::disk`](crate::sim::disk) can fail, as on a full
    /// or broken disk. By default it cannot.
    pub fn disk_errors(mut self, is_tried: bool) -> Self {
        self.limits.disk_errors = is_tried;
        self
    }
}

impl Default for Explorer {
    fn default() -> Self {
        Self::new()
    }
}
