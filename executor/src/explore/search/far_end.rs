//! Checking a zone at its far end, for the deadlines that a move of a nanosecond shows wrongly.
//!
//! One that is rounded or clamped seems fixed, or seems to keep its distance. So the run is made again
//! with each variable as late as its zone allows. If every moment there has stayed, or has moved with
//! a variable, their order is the same all the way between.

use super::Stop;
use super::zone::{Border, Zone};
use crate::explore::run::Record;

const MILLISECOND: u64 = 1_000_000;
/// tokio also wakes at multiples of this to sort its timers. Such a moment means nothing, unless a
/// timer is due then too, as it may be if both runs have it.
const WHEEL_TURN: u64 = 64 * MILLISECOND;

/// A moment of the run that gave `record`, with `values`, that moves in some other way within `zone`.
pub(super) fn find_odd_time<'r>(
    zone: &Zone,
    values: &[u64],
    record: &Record,
    run_with: &dyn Fn(&[u64]) -> Result<&'r Record, Stop>,
) -> Result<Option<u64>, Stop> {
    // The neighbours have shown all that there is to see in a zone of a few nanoseconds.
    for variable in (1..values.len()).filter(|&it| zone.most(it) - values[it] > 1) {
        let moved = zone.values_with(variable, zone.most(variable), values);
        let shifts = Vec::from_iter(moved.iter().zip(values).map(|(new, old)| new - old));
        if let Some(time) = first_misfit(&shifts, record, run_with(&moved)?, |_| false) {
            return Ok(Some(time));
        }
    }
    Ok(None)
}

/// For tokio, which rounds every deadline up to a millisecond, so that this can be searched for: the
/// first border in `zone` beyond which the run that gave `record`, with `values`, goes otherwise.
pub(super) fn find_border<'r>(
    zone: &Zone,
    values: &[u64],
    record: &Record,
    run_with: &dyn Fn(&[u64]) -> Result<&'r Record, Stop>,
) -> Result<Option<Border>, Stop> {
    for variable in 1..values.len() {
        let after = |steps: u64| values[variable] + steps * MILLISECOND;
        let is_alike = |steps| {
            let moved = zone.values_with(variable, after(steps), values);
            let rounded = |shift: u64| {
                [
                    shift,
                    shift - shift % MILLISECOND,
                    shift.next_multiple_of(MILLISECOND),
                ]
            };
            let shifts = Vec::from_iter(
                moved
                    .iter()
                    .zip(values)
                    .flat_map(|(new, old)| rounded(new - old)),
            );
            let moved = run_with(&moved)?;
            let has = |run: &Record, time| run.history.moments.iter().any(|it| it.at == time);
            let may_be_idle = |it| it % WHEEL_TURN == 0 && !(has(record, it) && has(moved, it));
            Ok(first_misfit(&shifts, record, moved, may_be_idle).is_none())
        };
        let (mut alike, mut unlike) = (0, (zone.most(variable) - values[variable]) / MILLISECOND);
        // Timers that fire together are one moment. So a timer that moves from one such tie to another
        // would go unseen, but for the first step, which parts them.
        if unlike > 1 && !is_alike(1)? {
            unlike = 1;
        } else if unlike == 0 || is_alike(unlike)? {
            continue;
        }
        while unlike - alike > 1 {
            let middle = alike.midpoint(unlike);
            *(if is_alike(middle)? {
                &mut alike
            } else {
                &mut unlike
            }) = middle;
        }
        // A deadline's rounding changes just after a whole millisecond.
        let border = (after(unlike) - 1) / MILLISECOND * MILLISECOND;
        return Ok(Some(Border::at(variable, border.max(values[variable]))));
    }
    Ok(None)
}

/// The first moment at which `moved` is not `record`, later by one of the `shifts`. The moments of a
/// busy loop cannot be paired.
fn first_misfit(
    shifts: &[u64],
    record: &Record,
    moved: &Record,
    may_be_idle: impl Fn(u64) -> bool,
) -> Option<u64> {
    if record.history.was_busy || moved.history.was_busy {
        return None;
    }
    let times = |it: &Record| {
        let mut times = Vec::from_iter(it.history.moments.iter().map(|it| it.at));
        times.dedup();
        times.into_iter().peekable()
    };
    let (mut old, mut new) = (times(record), times(moved));
    loop {
        match (old.peek().copied(), new.peek().copied()) {
            (Some(one), Some(other)) if shifts.iter().any(|shift| one + shift == other) => {
                _ = (old.next(), new.next())
            }
            (Some(one), _) if may_be_idle(one) => _ = old.next(),
            (_, Some(other)) if may_be_idle(other) => _ = new.next(),
            (one, other) => return one.or(other),
        }
    }
}
