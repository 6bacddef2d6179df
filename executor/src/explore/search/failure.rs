//! The stories with which a search fails.

use std::fmt::Write;

use super::quiet::quietly;
use super::shrink::shrink;
use super::{REPLAY_VARIABLE, SEED_VARIABLE, Search, Token};
use crate::explore::Failure;
use crate::explore::outcome::counted;
use crate::explore::run::{Keep, Line, Record};

/// With these two, a story has fewer than 40 lines.
const MOST_LINES_OF_PANIC: usize = 16;
const MOST_EVENTS: usize = 15;
/// How often the plain run is made, to catch it differing from itself.
const TRIES_TO_DIFFER: u32 = 16;

const REPEAT_ADVICE: &str = "Look for randomness (`tokio::select!` without `biased;`, \
    `futures::select!`, the order of a `HashMap`), the real time, a thread of your own, or state \
    that outlives a run. `isolate` rules out all but files: keep those in `sim::disk()`.";

impl Search<'_> {
    /// Shrinks a run that failed, and makes it once more to tell its story.
    pub(super) fn explain(&mut self, record: Record, seed: Option<u64>) -> Failure {
        let message = record.failure.clone().unwrap_or_default();
        // A seed alone replays a run that simulates nothing.
        let seed = seed.filter(|_| !self.explorer.limits.is_simulated);
        let heading = |seed| format!("the run with seed {seed} failed: {message}");
        if let Some(seed) = seed.filter(|_| record.taken.is_empty()) {
            let story = format!("{}\nreplay it with {SEED_VARIABLE}={seed}", heading(seed));
            return failure(record, story);
        }

        let runs = self.progress.runs;
        let ((record, is_minimal), _) = quietly(|| shrink(self, record));
        let (told, location) = quietly(|| self.planned(&record.plan(), Keep::Story(None)));
        #[cfg(feature = "trace")]
        let told = Record {
            recording: told.recording.map(|it| it.panicked_at(location.clone())),
            ..told
        };
        let (record, story) = match told.failure {
            Some(_) => {
                let needs = if is_minimal {
                    "with"
                } else {
                    "(not fully shrunk, for want of time) with"
                };
                let opening = match seed {
                    Some(_) => format!("shrunk, it fails {needs}"),
                    None => format!("after {}, the test failed {needs}", counted(runs, "run")),
                };
                let story = story(&opening, &told, location);
                (told, story)
            }
            None => {
                let story = format!(
                    "a run failed, but passed when it was made again, so the test does not repeat. \
                     {REPEAT_ADVICE}\nIt failed with: {}",
                    clipped(&message)
                );
                (record, story)
            }
        };
        match seed {
            Some(seed) => {
                let ending = format!("or as it was found, with {SEED_VARIABLE}={seed}");
                failure(record, format!("{}\n{story}\n{ending}", heading(seed)))
            }
            None => failure(record, story),
        }
    }

    /// A later run has shown that the test does not repeat. The plain run may show where.
    pub(super) fn explain_divergence(&mut self) -> Failure {
        let runs = counted(self.progress.runs, "run");
        let mut plain_run = || quietly(|| self.planned(&[], Keep::Steps)).0;
        let first = plain_run();
        let found = (0..TRIES_TO_DIFFER).find_map(|_| difference(&first, &plain_run()));
        found.unwrap_or_else(|| {
            let story = format!(
                "the test does not repeat, so a search can prove nothing: after {runs}, one began \
                 differently from an earlier one with the same choices.\n{REPEAT_ADVICE}"
            );
            failure(first, story)
        })
    }
}

/// The failure of two runs with the same answers, unless they went the same way.
pub(super) fn difference(first: &Record, second: &Record) -> Option<Failure> {
    let mut story = "the test does not repeat, so a search can prove nothing: two runs with the \
                     same choices differ.\n"
        .to_owned();
    if first.history.position != second.history.position {
        _ = writeln!(story, "{}", first.history.difference(&second.history));
    } else if first.failure.is_some() == second.failure.is_some() {
        return None;
    }
    if let (Some(message), None) | (None, Some(message)) = (&first.failure, &second.failure) {
        _ = writeln!(story, "Only one of them failed: {}", clipped(message));
    }
    Some(Failure {
        deviations: first.taken.len() as u32,
        ..Failure::without_run(&Token::of(first).to_string(), story + REPEAT_ADVICE)
    })
}

pub(super) fn before_shrinking(record: &Record) -> String {
    let message = clipped(record.failure.as_deref().unwrap_or_default());
    let token = Token::of(record);
    format!(
        "shrinking a run that failed: {message}\nas it was found, replay it with {REPLAY_VARIABLE}={token}"
    )
}

pub(super) fn replayed(record: Record, location: Option<String>) -> Failure {
    #[cfg(feature = "trace")]
    let record = Record {
        recording: record.recording.map(|it| it.panicked_at(location.clone())),
        ..record
    };
    let story = story("the replay failed with", &record, location);
    failure(record, story)
}

pub(super) fn malformed(token: &str) -> Failure {
    let start = String::from_iter(token.chars().take(60));
    let story = format!(
        "the token {start:?} is refused, because it is not one of this version's: copy all that \
         follows `{REPLAY_VARIABLE}=` in a failure's story"
    );
    Failure::without_run(token, story)
}

pub(super) fn foreign(token: &str) -> Failure {
    let story = "the token is refused, because this test does not take the steps of the run that \
                 it stands for. It is from another test, or from another version of this one or of \
                 microtick: replay only the test that printed it, or search again. If that test makes \
                 several searches, give the token to its own with `Explorer::replay`";
    Failure::without_run(token, story.to_owned())
}

fn failure(record: Record, story: String) -> Failure {
    with_page(Failure {
        story,
        deviations: record.taken.len() as u32,
        token: Token::of(&record).to_string(),
        #[cfg(feature = "trace")]
        recording: record
            .recording
            .map(|it| it.failed_with(record.failure.as_deref()).into()),
        #[cfg(feature = "trace")]
        page: record.page,
    })
}

/// Writes the page if the environment asks for it, and says so in the story.
fn with_page(mut failure: Failure) -> Failure {
    const PAGE_VARIABLE: &str = "MICROTICK_PAGE";
    let Some(path) = std::env::var_os(PAGE_VARIABLE).filter(|path| !path.is_empty()) else {
        return failure;
    };
    #[cfg(feature = "trace")]
    let written = {
        let mut page = Vec::new();
        let made = failure.write_page(&mut page);
        made.and_then(|()| std::fs::write(&path, page))
    };
    #[cfg(not(feature = "trace"))]
    let written = Err("it needs microtick's feature `trace`");
    let path = path.display();
    _ = match written {
        Ok(()) => write!(failure.story, "\nstep through it in {path}"),
        Err(error) => write!(failure.story, "\nno page was written to {path}: {error}"),
    };
    failure
}

fn clipped(message: &str) -> String {
    let mut lines = message.lines();
    let kept = Vec::from_iter(lines.by_ref().take(MOST_LINES_OF_PANIC)).join("\n");
    match lines.count() {
        0 => kept,
        more => format!("{kept} [and {} more]", counted(more as u64, "line")),
    }
}

/// Tells how a run failed. `location` is that of its panic.
fn story(opening: &str, record: &Record, location: Option<String>) -> String {
    let deviations = match record.taken.len() {
        0 => "no deviation".to_owned(),
        count => counted(count as u64, "deviation"),
    };
    let message = clipped(record.failure.as_deref().unwrap_or_default());
    let mut story = format!("{opening} {deviations}: {message}\n");

    // Deviations have the first claim to the room.
    let lines = &record.story.lines;
    let room_for_others = MOST_EVENTS.saturating_sub(record.taken.len());
    let (mut number, mut others) = (0, 0);
    for Line {
        is_deviation, text, ..
    } in lines
    {
        if *is_deviation && number < MOST_EVENTS {
            number += 1;
            _ = writeln!(story, "{number:>3}. {text}");
        } else if !is_deviation && others < room_for_others {
            others += 1;
            _ = writeln!(story, "     {text}");
        }
    }
    if let left_out @ 1.. = lines.len() - number - others {
        _ = writeln!(story, "     [and {left_out} more]");
    }
    _ = match (
        &record.story.ending,
        location.or(record.story.panic_location.clone()),
    ) {
        (Some(ending), Some(at)) => writeln!(story, "     {ending}, came the panic at {at}"),
        (Some(ending), None) => writeln!(story, "     {ending}, it failed"),
        (None, _) => Ok(()),
    };
    let token = Token::of(record);
    format!("{story}replay it with {REPLAY_VARIABLE}={token}")
}
