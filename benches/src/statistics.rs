//! Sums up repeated measurements in a way that one disturbed round cannot spoil.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Summary {
    pub(crate) median: f64,
    /// Half the interquartile range, as a fraction of the median.
    pub(crate) spread: f64,
    /// Half the width of the median's 95% confidence interval.
    pub(crate) margin: f64,
}

impl Summary {
    /// `samples` must not be empty.
    pub(crate) fn of(samples: &[f64]) -> Self {
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let quantile = |fraction: f64| {
            let place = fraction * (sorted.len() - 1) as f64;
            let (below, above) = (sorted[place as usize], sorted[place.ceil() as usize]);
            below + (above - below) * place.fract()
        };
        let median = quantile(0.5);
        let spread = (quantile(0.75) - quantile(0.25)) / 2.0 / median;
        // How many samples fall below the true median is binomial, whatever their distribution.
        let reach = (0.98 / (sorted.len() as f64).sqrt()).min(0.5);
        let margin = (quantile(0.5 + reach) - quantile(0.5 - reach)) / 2.0;
        Self {
            median,
            spread,
            margin,
        }
    }

    /// Of each round's figure in `theirs`, divided by the same round's in `ours`.
    pub(crate) fn of_ratios(theirs: &[f64], ours: &[f64]) -> Self {
        let by_round = theirs.iter().zip(ours).map(|(theirs, ours)| theirs / ours);
        Self::of(&by_round.collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_moves_neither_median_nor_spread() {
        let Summary { median, spread, .. } = Summary::of(&[11.0, 5000.0, 9.0, 10.0, 8.0]);
        assert_eq!((median, spread), (10.0, 0.1));
    }

    #[test]
    fn the_margin_of_a_hundred_samples_is_about_ten_ranks() {
        let margin = Summary::of(&Vec::from_iter((0..100).map(f64::from))).margin;
        assert_eq!(margin.round(), 10.0);
    }

    #[test]
    fn few_samples_are_interpolated() {
        assert_eq!(Summary::of(&[4.0, 1.0, 2.0, 9.0]).median, 3.0);
        assert_eq!(Summary::of(&[7.0]).spread, 0.0);
    }
}
