//! A set of values for a run's variables, as bounds on their differences.
//!
//! This is the difference-bound matrix of timed automata. Variable 0 is the run's start.

use std::cmp::Ordering;

use crate::explore::run::{Comparison, MICROSECOND, Time};

/// Larger than any time, and small enough to add three of.
const UNBOUNDED: i128 = 1 << 100;

/// `bounds[a][b]` is the most by which variable `a` can exceed `b`, in nanoseconds.
#[derive(Clone, Debug)]
pub(super) struct Zone {
    bounds: Vec<Vec<i128>>,
}

/// Where two times of a run meet: when variable `a` exceeds `b` by `difference`.
#[derive(Clone, Copy)]
pub(super) struct Border {
    a: usize,
    b: usize,
    difference: i128,
}

impl Border {
    /// `values` are those of the run that made the comparison.
    pub(super) fn of(Comparison(earlier, later): Comparison, values: &[u64]) -> Self {
        let offset = |time: Time| i128::from(time.at) - i128::from(values[time.variable]);
        Self {
            a: earlier.variable,
            b: later.variable,
            difference: offset(later) - offset(earlier),
        }
    }
}

impl Zone {
    /// That of a run with no delay.
    pub(super) fn new() -> Self {
        let bounds = vec![vec![0]];
        Self { bounds }
    }

    /// The part in which a new variable is after `earliest`, and not after `latest`.
    pub(super) fn with_variable(&self, earliest: Time, latest: Time, values: &[u64]) -> Self {
        let (mut zone, new) = (self.clone(), self.bounds.len());
        zone.bounds.iter_mut().for_each(|row| row.push(UNBOUNDED));
        zone.bounds.push(vec![UNBOUNDED; new + 1]);
        zone.bounds[new][new] = 0;
        let offset = |time: Time| i128::from(time.at) - i128::from(values[time.variable]);
        zone.limit(earliest.variable, new, -offset(earliest) - 1);
        zone.limit(new, latest.variable, offset(latest));
        zone
    }

    /// Whether the earlier time of `border` can have this `order` to the later.
    pub(super) fn allows(&self, Border { a, b, difference }: Border, order: Ordering) -> bool {
        let (least, most) = (-self.bounds[b][a], self.bounds[a][b]);
        match order {
            Ordering::Less => least < difference,
            Ordering::Equal => (least..=most).contains(&difference),
            Ordering::Greater => most > difference,
        }
    }

    /// Keeps the part in which it has, which the zone must allow.
    pub(super) fn restrict(&mut self, Border { a, b, difference }: Border, order: Ordering) {
        if order.is_le() {
            self.limit(a, b, difference - i128::from(order.is_lt()));
        }
        if order.is_ge() {
            self.limit(b, a, -difference - i128::from(order.is_gt()));
        }
    }

    /// Lets `a` exceed `b` by at most `most`, and tightens each bound that follows from that.
    fn limit(&mut self, a: usize, b: usize, most: i128) {
        if most >= self.bounds[a][b] {
            return;
        }
        let from_b = self.bounds[b].clone();
        for row in &mut self.bounds {
            let to_b = row[a] + most;
            for (bound, onwards) in row.iter_mut().zip(&from_b) {
                *bound = (*bound).min(to_b + onwards);
            }
        }
    }

    /// Values in the zone that start with `fixed`. Each of the rest is about as early as it can be,
    /// and where the zone allows, has other nanoseconds than those before it.
    pub(super) fn earliest_values(&self, fixed: &[u64]) -> Vec<u64> {
        let mut values = fixed.to_vec();
        for new in fixed.len()..self.bounds.len() {
            let known = || values.iter().map(|&it| i128::from(it)).enumerate();
            let least = known()
                .map(|(old, value)| value - self.bounds[old][new])
                .max();
            let most = known()
                .map(|(old, value)| value + self.bounds[new][old])
                .min();
            let [least, most] = [least, most].map(|it| it.expect("the start is fixed") as u64);
            let is_unlike = |value: &u64| {
                values
                    .iter()
                    .all(|it| it % MICROSECOND != value % MICROSECOND)
            };
            values.push(
                (least..=most)
                    .take(new + 1)
                    .find(is_unlike)
                    .unwrap_or(least),
            );
        }
        values
    }
}
