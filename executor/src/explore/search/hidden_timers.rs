//! Checking a zone against tokio's timers, which hide what they count from.
//!
//! tokio rounds each deadline up to a millisecond, so a move of a nanosecond shows it as fixed. The
//! run is therefore made again with each variable at the far end of its zone. If every moment there has
//! stayed, or has moved with a variable, their order is the same all the way between.

use super::Stop;
use super::zone::{Border, Zone};
use crate::explore::run::Record;

const MILLISECOND: u64 = 1_000_000;
/// tokio also wakes at multiples of this to sort its timers, and those moments mean nothing.
const WHEEL_TURN: u64 = 64 * MILLISECOND;

/// The first border in `zone` beyond which the run that gave `record`, with `values`, goes otherwise.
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
            let shifts = Vec::from_iter(moved.iter().zip(values).map(|(new, old)| new - old));
            Ok(have_moved_by(&shifts, record, run_with(&moved)?))
        };
        let (mut alike, mut unlike) = (0, (zone.most(variable) - values[variable]) / MILLISECOND);
        if unlike == 0 || is_alike(unlike)? {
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

/// Whether each moment of `moved` is that of `record`, later by one of the `shifts`.
fn have_moved_by(shifts: &[u64], record: &Record, moved: &Record) -> bool {
    let times = |it: &Record| {
        let mut times = Vec::from_iter(it.history.moments.iter().map(|it| it.at));
        times.dedup();
        times.into_iter().peekable()
    };
    let (mut old, mut new) = (times(record), times(moved));
    let fits = |old: u64, new: u64| {
        let rounded = |shift: u64| {
            [
                shift,
                shift - shift % MILLISECOND,
                shift.next_multiple_of(MILLISECOND),
            ]
        };
        shifts
            .iter()
            .flat_map(|&it| rounded(it))
            .any(|shift| old + shift == new)
    };
    loop {
        match (old.peek(), new.peek()) {
            (None, None) => return true,
            (Some(&one), Some(&other)) if fits(one, other) => _ = (old.next(), new.next()),
            (Some(one), _) if one % WHEEL_TURN == 0 => _ = old.next(),
            (_, Some(other)) if other % WHEEL_TURN == 0 => _ = new.next(),
            _ => return false,
        }
    }
}
