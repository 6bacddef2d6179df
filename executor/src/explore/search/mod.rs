//! Making one run after another, until one fails.

mod answers;
mod exhaustive;
mod failure;
mod progress;
mod quiet;
mod shrink;
mod token;

use std::env;
use std::panic::Location;

use progress::Progress;
use token::Token;

use super::run::{self, Choices, Deviation, Keep, Record};
use super::{Explorer, Failure, Report};
use crate::scheduler;

/// Holds the seed of the one random run to make.
const SEED_VARIABLE: &str = "MICROTICK_SEED";
/// Holds the token of the one run to make.
const REPLAY_VARIABLE: &str = "MICROTICK_REPLAY";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Strategy {
    Random,
    Exhaustive(u32),
    Replay(Box<str>),
}

struct Search<'a> {
    explorer: &'a Explorer,
    make_run: &'a mut dyn FnMut(Choices, Keep) -> Record,
    progress: Progress,
}

/// Why a search ends early.
enum Stop {
    /// With the seed, if the run was random.
    Failed(Box<Record>, Option<u64>),
    /// A run did not start as an earlier one with the same answers did.
    Diverged,
    OutOfBudget,
}

/// Makes the runs of `test` that `explorer` asks for. If it `must_repeat`, the first is made twice.
#[track_caller]
pub(super) fn search<F: IntoFuture<Output = ()>>(
    explorer: &Explorer,
    test: &mut impl FnMut() -> F,
    must_repeat: bool,
) -> Result<Report, Failure> {
    let location = Location::caller();
    let mut search = Search {
        explorer,
        make_run: &mut |choices, keep| run::run(location, test, explorer.limits, choices, keep),
        progress: Progress::new(location, explorer.budget),
    };
    search.start(must_repeat)
}

impl Search<'_> {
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
        let outcome = match (strategy, variable(REPLAY_VARIABLE), replayed_seed()) {
            (Strategy::Replay(token), ..) => return self.replay(token),
            (_, Some(token), _) => return self.replay(&token),
            (Strategy::Exhaustive(most), ..) => {
                let plain = self.first_run(Choices::default, None)?;
                self.exhaust(&plain, *most)
            }
            (Strategy::Random, _, seed) => {
                let seeds = seed.map_or(0..=runs - 1, |seed| seed..=seed);
                if self.explorer.limits.is_simulated {
                    let plain = self.first_run(Choices::default, Some(0))?;
                    self.random_runs(seeds.filter(|&seed| seed > 0), Some(&plain))
                } else if must_repeat && seed.is_none() {
                    self.first_run(|| Choices::random(0, None), Some(0))?;
                    self.random_runs(seeds.skip(1), None)
                } else {
                    self.random_runs(seeds, None)
                }
            }
        };
        let is_exhaustive = matches!(strategy, Strategy::Exhaustive(_));
        match outcome {
            Ok(()) => Ok(self.progress.report(is_exhaustive)),
            Err(Stop::OutOfBudget) => Ok(self.progress.report_cut_short()),
            Err(Stop::Failed(record, seed)) => Err(self.explain(*record, seed)),
            Err(Stop::Diverged) => Err(self.explain_divergence()),
        }
    }

    fn planned(&mut self, plan: &[Deviation], keep: Keep) -> Record {
        (self.make_run)(Choices::planned(plan), keep)
    }

    /// Makes the first run twice: a search of a test that does not repeat would prove nothing.
    fn first_run(
        &mut self,
        choices: fn() -> Choices,
        seed: Option<u64>,
    ) -> Result<Record, Failure> {
        let mut make_run = || (self.make_run)(choices(), Keep::Steps);
        let first = make_run();
        let second = match first.failure {
            Some(_) => quiet::quietly(make_run).0,
            None => make_run(),
        };
        self.progress.runs += 1;
        match failure::difference(&first, &second) {
            Some(failure) => Err(failure),
            None if first.failure.is_some() => Err(self.explain(first, seed)),
            None => Ok(first),
        }
    }

    /// Makes a run for each seed. Each must go as the `plain` run did until its first deviation.
    fn random_runs(
        &mut self,
        seeds: impl Iterator<Item = u64>,
        plain: Option<&Record>,
    ) -> Result<(), Stop> {
        for seed in seeds {
            self.progress.before_run()?;
            let choices = Choices::random(seed, plain.map(|plain| &*plain.choices));
            let record = (self.make_run)(choices, Keep::Nothing);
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
        let record = self.planned(&token.plan, Keep::Story(Some(token.end)));
        self.progress.runs += 1;
        let plan = record.plan();
        if record.history.expected.is_some() || !token.plan.iter().all(|it| plan.contains(it)) {
            Err(failure::foreign(text))
        } else if record.failure.is_some() {
            Err(failure::replayed(record))
        } else {
            Ok(self.progress.report(false))
        }
    }
}

fn variable(name: &str) -> Option<String> {
    let text = env::var_os(name).filter(|text| !text.is_empty())?;
    Some(text.to_string_lossy().into_owned())
}

#[track_caller]
fn replayed_seed() -> Option<u64> {
    let text = variable(SEED_VARIABLE)?;
    let Ok(seed) = text.trim().parse() else {
        panic!("{SEED_VARIABLE} is {text:?}: set it to the number that a failed run printed");
    };
    Some(seed)
}
