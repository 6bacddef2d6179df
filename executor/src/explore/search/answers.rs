//! The answers that an exhaustive search tries at each choice. This is what "complete" covers.

use std::collections::BTreeSet;

use crate::explore::run::{ALL_BUT_ONE, Answer, Moment, Options, TimeRange};

/// How long after a moment "just after" is, unless the next moment is nearer.
const JUST_AFTER: u64 = 1_000;
/// After a timer of a new kind, this many moments are tried as well: a retry and its reply.
const MOMENTS_AFTER_TIMER: u32 = 2;

/// The answers to try first. Of delays that is only the longest, whose run then shows which others
/// matter. `end` is the time at which the run that met the choice ended.
pub(super) fn first(options: Options, end: u64) -> Box<dyn Iterator<Item = Answer>> {
    match options {
        Options::Delay(range) | Options::Lateness(range) => {
            let longest = (range.latest - range.start).into();
            Box::new((range.earliest <= end).then_some(longest).into_iter())
        }
        Options::Short(length) => {
            let half = (length > 3).then_some(length as Answer / 2);
            let most = (length > 2).then_some(ALL_BUT_ONE);
            Box::new([Some(1), half, most].into_iter().flatten())
        }
        Options::Number(count) | Options::Source(count) => Box::new(1..count.into()),
        Options::Moment(now) => Box::new([now].into_iter()),
        Options::Fault | Options::CatchUp => Box::new([1].into_iter()),
    }
}

/// The shorter delays, shortest first, given the moments of the run with the longest.
///
/// It ends just after each of the first `count` moments. Past those, a heartbeat would multiply the
/// runs and add nothing, so only timers of a new kind count, and what follows right after them.
pub(super) fn shorter(range: TimeRange, moments: &[Moment], count: u32) -> Vec<Answer> {
    let first = moments.partition_point(|moment| moment.at < range.earliest);
    let mut groups = moments[first..].chunk_by(|a, b| a.at == b.at).peekable();
    let (mut answers, mut kinds, mut left) = (Vec::new(), BTreeSet::new(), count);
    // After the last moment, it would come too late to make a difference.
    while let (Some(group), Some(next)) = (groups.next(), groups.peek()) {
        let at = group[0].at;
        if at >= range.latest {
            break;
        }
        for kind in group.iter().filter_map(|moment| moment.timer) {
            if kinds.insert(kind) {
                left = left.max(1 + MOMENTS_AFTER_TIMER.min(count));
            }
        }
        let margin = JUST_AFTER.min((next[0].at.min(range.latest) - at) / 2);
        if left > 0 && margin > 0 {
            answers.push((at + margin - range.start).into());
        }
        left = left.saturating_sub(1);
    }
    answers
}
