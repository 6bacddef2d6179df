//! A set of values for a run's variables, as bounds on their differences.
//!
//! This is the difference-bound matrix of timed automata. Variable 0 is the run's start.

use std::cmp::Ordering;

/// Larger than any time, and small enough to add three of.
const UNBOUNDED: i128 = 1 << 100;

/// How many nanoseconds a value keeps from its least, for each variable up to its own. That leaves
/// most runs clear of ties, with room to move.
const MARGIN: i128 = 16;

/// A moment of one run, and the variable that it moves with.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Time {
    pub(super) at: u64,
    pub(super) variable: usize,
}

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
    pub(super) fn of([earlier, later]: [Time; 2], values: &[u64]) -> Self {
        let offset = |time: Time| i128::from(time.at) - i128::from(values[time.variable]);
        Self {
            a: earlier.variable,
            b: later.variable,
            difference: offset(later) - offset(earlier),
        }
    }

    /// Where `variable` is `time`.
    pub(super) fn at(variable: usize, time: u64) -> Self {
        Self {
            a: variable,
            b: 0,
            difference: time.into(),
        }
    }

    /// The order of the earlier time to the later, in a run with these `values`.
    pub(super) fn order_of(self, values: &[u64]) -> Ordering {
        excess(values, self.a, self.b).cmp(&self.difference)
    }
}

/// By how much variable `a` exceeds `b`.
fn excess(values: &[u64], a: usize, b: usize) -> i128 {
    i128::from(values[a]) - i128::from(values[b])
}

impl Zone {
    /// That of a run with no delay.
    pub(super) fn new() -> Self {
        let bounds = vec![vec![0]];
        Self { bounds }
    }

    /// That of one variable, from `least` to `most`.
    pub(super) fn between(least: u64, most: u64) -> Self {
        let bounds = vec![vec![0, -i128::from(least)], vec![most.into(), 0]];
        Self { bounds }
    }

    pub(super) fn most(&self, variable: usize) -> u64 {
        self.bounds[variable][0] as u64
    }

    /// Whether two variables can only move together.
    pub(super) fn ties(&self, a: usize, b: usize) -> bool {
        self.bounds[a][b] == -self.bounds[b][a]
    }

    /// The nearest to `values` in the zone at which two variables that it does not tie differ by
    /// another amount, and the border that those lie on and `values` below.
    pub(super) fn step_apart(&self, values: &[u64], a: usize, b: usize) -> (Vec<u64>, Border) {
        let pulls =
            |one: usize, other: usize| excess(values, one, other) == self.bounds[one][other];
        let (a, b) = if pulls(a, b) { (b, a) } else { (a, b) };
        // The start cannot move forward, so then all the others move back.
        let step = |(it, value)| value + u64::from(pulls(a, it)) - u64::from(pulls(a, 0));
        let difference = excess(values, a, b) + 1;
        (
            values.iter().enumerate().map(step).collect(),
            Border { a, b, difference },
        )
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

    /// Keeps the part on and below `border`.
    pub(super) fn limit_to(&mut self, Border { a, b, difference }: Border) {
        self.limit(a, b, difference);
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

    /// `values`, with `variable` raised to `time` and the others as far as the zone then needs.
    pub(super) fn values_with(&self, variable: usize, time: u64, values: &[u64]) -> Vec<u64> {
        let least = |other: usize| (i128::from(time) - self.bounds[variable][other]).max(0) as u64;
        let raise = |(other, &value): (usize, &u64)| value.max(least(other));
        values.iter().enumerate().map(raise).collect()
    }

    /// Values in the zone that start with `fixed`. Each of the rest is about as early as it can be.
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
            let [least, most] = [least, most].map(|it| it.expect("the start is fixed"));
            values.push((least + (MARGIN * new as i128).min((most - least) / 2)) as u64);
        }
        values
    }
}
