//! Making one run after another, until one fails.

#[cfg(all(test, feature = "sim", not(loom)))]
mod brute_force;
mod exhaustive;
mod failure;
mod far_end;
mod forks;
mod narrowed;
mod progress;
mod quiet;
mod shrink;
mod token;
mod zone;

use std::cell::RefCell;
use std::panic::Location;
use std::{env, iter};

use progress::Progress;
use token::Token;

use super::run::{self, Choices, Counts, Deviation, Keep, Limits, Record};
use super::{Explorer, Failure, Report, isolate};
use crate::scheduler;

/// Holds the seed of the one random run to make.
const SEED_VARIABLE: &str = "MICROTICK_SEED";
/// Holds the seed from which random runs count.
const FIRST_SEED_VARIABLE: &str = "MICROTICK_FIRST_SEED";
/// Holds the token of the one run to make.
const REPLAY_VARIABLE: &str = "MICROTICK_REPLAY";
/// About how many steps take as long as starting and ending an isolated run.
const STEPS_LIKE_A_PROCESS: u64 = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Strategy {
    Random,
    Exhaustive(u32),
    Replay(Box<str>),
}

/// Makes one run, on the calling thread.
pub(super) type MakeRun<'a> = dyn Fn(Limits, Choices, Keep) -> Record + 'a;

struct Search<'a> {
    explorer: &'a Explorer,
    make_run: &'a MakeRun<'a>,
    progress: Progress,
}

/// Why a search ends early.
enum Stop {
    /// With the seed, if the run was random.
    Failed(Box<Record>, Option<u64>),
    /// A run did not start as an earlier one with the same answers did.
    Diverged,
    OutOfBudget,
    /// The first run differs from itself.
    Refused(Box<Failure>),
    /// A branch cannot go on without the run of this plan. It never leaves the walk, which makes that.
    Needs(exhaustive::Plan),
}

/// Makes the runs of `test` that `explorer` asks for. If it `must_repeat`, the first is made twice.
#[track_caller]
pub(super) fn search<F: IntoFuture<Output = ()>>(
    explorer: &Explorer,
    test: &mut impl FnMut() -> F,
    must_repeat: bool,
) -> Result<Report, Failure> {
    let (location, test) = (Location::caller(), RefCell::new(test));
    let mut search = Search {
        explorer,
        make_run: &|limits, choices, keep| {
            run::run(location, *test.borrow_mut(), limits, choices, keep)
        },
        progress: Progress::new(location, explorer.budget),
    };
    if explorer.limits.is_isolated {
        return isolate::search(location, || search.start(must_repeat));
    }
    search.start(must_repeat)
}

impl<'a> Search<'a> {
    #[track_caller]
    fn start(&mut self, must_repeat: bool) -> Result<Report, Failure> {
        let Explorer { strategy, runs, .. } = self.explorer;
        assert!(
            *runs > 0 || *strategy != Strategy::Random,
            "zero runs would test nothing: ask for one or more"
        );
        assert!(
            !scheduler::exists(),
            "`explore` makes a loop for each run, but this thread has one already: call it from a \
             plain `#[test]` function"
        );
        let outcome = match (strategy, variable(REPLAY_VARIABLE)) {
            (Strategy::Replay(token), _) => return self.replay(token),
            (_, Some(token)) => return self.replay(&token),
            (Strategy::Exhaustive(most), _) => {
                let plain = self.first_run(&Choices::default, None);
                plain.and_then(|plain| self.exhaust(&plain, *most, self.explorer.moments))
            }
            (Strategy::Random, _) => self.sample(must_repeat),
        };
        let is_exhaustive = matches!(strategy, Strategy::Exhaustive(_));
        let moments = self.explorer.moments.filter(|_| is_exhaustive);
        match outcome {
            Ok(()) => Ok(self.progress.report(is_exhaustive, moments)),
            Err(Stop::OutOfBudget) => Ok(self.progress.report_cut_short(moments)),
            Err(Stop::Failed(record, seed)) => Err(self.explain(*record, seed)),
            Err(Stop::Diverged) => Err(self.explain_divergence()),
            Err(Stop::Refused(failure)) => Err(*failure),
            Err(Stop::Needs(_)) => unreachable!("the walk sees to it"),
        }
    }

    /// Makes the random runs. In a simulation the plain run takes the place of the first.
    #[track_caller]
    fn sample(&mut self, must_repeat: bool) -> Result<(), Stop> {
        let only = seed_in(SEED_VARIABLE);
        let first = only
            .or(seed_in(FIRST_SEED_VARIABLE))
            .unwrap_or(self.explorer.first_seed);
        let count = only.map_or(self.explorer.runs, |_| 1);
        let seeds = (0..count).map(move |number| first.wrapping_add(number));
        if self.explorer.limits.is_simulated {
            let plain = self.first_run(&Choices::default, Some(0))?;
            self.random_runs(
                seeds.skip(usize::from(only.is_none_or(|seed| seed == 0))),
                Some(&plain),
            )
        } else if must_repeat && only.is_none() {
            self.first_run(&|| Choices::random(first, None), Some(first))?;
            self.random_runs(seeds.skip(1), None)
        } else {
            self.random_runs(seeds, None)
        }
    }

    /// The records of the runs with these `choices`, in order. Isolated runs are made side by side,
    /// ahead of being asked for.
    fn runs(
        &self,
        choices: impl Iterator<Item = Choices> + 'a,
        keep: Keep,
        cut_off: Option<std::time::Instant>,
    ) -> Box<dyn Iterator<Item = Record> + 'a> {
        let (make_run, limits) = (
            self.make_run,
            Limits {
                cut_off,
                ..self.explorer.limits
            },
        );
        if limits.is_isolated {
            Box::new(isolate::in_forks(make_run, limits, choices, keep))
        } else {
            Box::new(choices.map(move |choices| make_run(limits, choices, keep)))
        }
    }

    /// Makes a run that has ended before, and so needs no limit on its real time.
    fn run_again(&self, choices: Choices, keep: Keep) -> Record {
        let record = self.runs(iter::once(choices), keep, None).next();
        record.expect("one was asked for")
    }

    fn planned(&mut self, plan: &[Deviation], keep: Keep) -> Record {
        self.run_again(Choices::planned(plan), keep)
    }

    fn run_within_budget(&mut self, choices: Choices, keep: Keep) -> Result<Record, Stop> {
        let mut runs = self.runs(iter::once(choices), keep, self.progress.cut_off());
        self.next_within_budget(&mut runs)
    }

    fn next_within_budget(
        &mut self,
        runs: &mut dyn Iterator<Item = Record>,
    ) -> Result<Record, Stop> {
        let record = runs.next().expect("it was asked for");
        let of_process = u64::from(self.explorer.limits.is_isolated) * STEPS_LIKE_A_PROCESS;
        (self.progress).spend_steps(record.history.position.steps + of_process);
        if record.is_cut_off {
            return Err(Stop::OutOfBudget);
        }
        Ok(record)
    }

    /// Makes the first run twice: a search of a test that does not repeat would prove nothing.
    fn first_run(
        &mut self,
        choices: &dyn Fn() -> Choices,
        seed: Option<u64>,
    ) -> Result<Record, Stop> {
        let first = self.run_within_budget(choices(), Keep::Steps)?;
        let again = || self.run_again(choices(), Keep::Steps);
        let second = match first.failure {
            Some(_) => quiet::quietly(again).0,
            None => again(),
        };
        self.progress.runs += 1;
        match failure::difference(&first, &second) {
            Some(failure) => Err(Stop::Refused(Box::new(failure))),
            None if first.failure.is_some() => Err(Stop::Failed(Box::new(first), seed)),
            None => Ok(first),
        }
    }

    /// Makes a run for each seed. Each must go as the `plain` run did until its first deviation.
    fn random_runs(
        &mut self,
        seeds: impl Iterator<Item = u64> + Clone + 'a,
        plain: Option<&Record>,
    ) -> Result<(), Stop> {
        let counts = plain.map(|plain| Counts::of(&plain.timeline));
        let choices = seeds.clone().map(move |seed| Choices::random(seed, counts));
        let mut runs = self.runs(choices, Keep::Nothing, self.progress.cut_off());
        for seed in seeds {
            self.progress.before_run()?;
            let record = self.next_within_budget(&mut runs)?;
            self.progress.runs += 1;
            let has_diverged = |plain: &Record| match record.taken.first() {
                Some((choice, _)) => plain.history.contradicts(choice.position),
                None => plain.history.position != record.history.position,
            };
            if record.failure.is_some() {
                return Err(Stop::Failed(Box::new(record), Some(seed)));
            } else if plain.is_some_and(has_diverged) {
                return Err(Stop::Diverged);
            }
        }
        Ok(())
    }

    fn replay(&mut self, text: &str) -> Result<Report, Failure> {
        let token = Token::parse(text).ok_or_else(|| failure::malformed(text))?;
        let keep = Keep::Story(Some(token.end));
        let (record, location) = quiet::aloud(|| self.planned(&token.plan, keep));
        self.progress.runs += 1;
        let plan = Token::of(&record).plan;
        if record.history.expected.is_some() || !token.plan.iter().all(|it| plan.contains(it)) {
            Err(failure::foreign(text))
        } else if record.failure.is_some() {
            Err(failure::replayed(record, location))
        } else {
            Ok(self.progress.report(false, None))
        }
    }
}

fn variable(name: &str) -> Option<String> {
    let text = env::var_os(name).filter(|text| !text.is_empty())?;
    Some(text.to_string_lossy().into_owned())
}

#[track_caller]
fn seed_in(name: &str) -> Option<u64> {
    let text = variable(name)?;
    let Ok(seed) = text.trim().parse() else {
        panic!(
            "{name} is {text:?}: set it to a whole number, such as the one that a failed run printed"
        );
    };
    Some(seed)
}
