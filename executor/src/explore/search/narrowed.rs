//! The delays that are tried when `Explorer::moments` has narrowed a search.

use std::collections::BTreeSet;

use crate::explore::run::{Moment, TimeRange};

/// How long after a moment "just after" is, unless the next moment is nearer.
const JUST_AFTER: u64 = 1_000;
/// After a timer of a new kind, this many moments are tried as well: a retry and its reply.
const MOMENTS_AFTER_TIMER: u32 = 2;

/// The ends of the shorter delays, earliest first, given the moments of the run with the longest.
///
/// One ends just after each of the first `count` moments. Past those, a heartbeat would multiply the
/// runs, so only timers of a new kind count, and what follows right after them.
pub(super) fn ends(range: TimeRange, moments: &[Moment], count: u32) -> Vec<u64> {
    let first = moments.partition_point(|moment| moment.at < range.earliest);
    let mut groups = moments[first..].chunk_by(|a, b| a.at == b.at).peekable();
    let (mut ends, mut kinds, mut left) = (Vec::new(), BTreeSet::new(), count);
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
            ends.push(at + margin);
        }
        left = left.saturating_sub(1);
    }
    ends
}
