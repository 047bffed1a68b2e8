//! The built-in metrics, on numbers already taken from rows.

use rayon::prelude::*;

use super::interval::{self, Estimate, Interval, Resampling};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// These two are of `(value, 1)`. A share's values are yes or no; a count or a rating may only happen to be 0 or 1.
    Mean,
    Share,
    /// The sum of the first numbers over the sum of the second.
    Ratio,
    /// These three are of `(said, gold)`, each 0 or 1.
    Precision,
    Recall,
    F1,
    /// Of `(score, gold)`.
    Auc,
}

/// What one row gives a statistic.
#[derive(Clone, Copy)]
pub struct Observation {
    pub first: f64,
    pub second: f64,
    /// What is resampled: the row or its group, numbered from 0 without gaps.
    pub unit: usize,
}

impl Statistic {
    pub fn estimate(self, observations: &[Observation], resampling: Resampling) -> Estimate {
        let units = unit_count(observations);
        let (value, interval) = match self {
            Self::Auc => auc_estimate(observations, units, resampling),
            _ => self.ratio_estimate(observations, units, resampling),
        };
        Estimate { value, n: observations.len(), interval }
    }

    pub fn value(self, observations: &[Observation]) -> Option<f64> {
        match self {
            Self::Auc => auc(&by_score(observations), &vec![1.0; unit_count(observations)]),
            _ => ratio(observations.iter().map(|seen| self.terms((seen.first, seen.second)))),
        }
    }

    /// The value with each unit in turn left out.
    pub fn without_each(self, observations: &[Observation], units: usize) -> Vec<Option<f64>> {
        if self == Self::Auc {
            return auc_without_each(&by_score(observations), units);
        }
        let sums = self.sums(observations, units);
        let total = sums.iter().copied().fold((0.0, 0.0), add);
        sums.iter().map(|own| ratio([total, (-own.0, -own.1)].into_iter())).collect()
    }

    /// Each unit's numerator and denominator.
    pub fn sums(self, observations: &[Observation], units: usize) -> Vec<(f64, f64)> {
        let mut sums = vec![(0.0, 0.0); units];
        for seen in observations {
            sums[seen.unit] = add(sums[seen.unit], self.terms((seen.first, seen.second)));
        }
        sums
    }

    /// All but AUC are a sum of numerators over a sum of denominators.
    pub fn terms(self, (first, second): (f64, f64)) -> (f64, f64) {
        match self {
            Self::Precision => (first * second, first),
            Self::Recall => (first * second, second),
            Self::F1 => (2.0 * first * second, first + second),
            Self::Mean | Self::Share | Self::Ratio | Self::Auc => (first, second),
        }
    }

    fn ratio_estimate(self, observations: &[Observation], units: usize, resampling: Resampling) -> ValueAndInterval {
        let sums = self.sums(observations, units);
        let Some(value) = ratio(sums.iter().copied()) else { return (None, None) };
        let trials = sums.iter().filter(|(_, denominator)| *denominator != 0.0).count() as f64;
        let terms = || observations.iter().map(|seen| self.terms((seen.first, seen.second)));
        let is_all_or_nothing = self != Self::Mean && terms().all(|(n, d)| n == 0.0 || n == d);
        let is_ungrouped = units == observations.len();

        // Wilson's interval holds its level for few rows and near 0 and 1, where the bootstrap's does not.
        let interval = if self == Self::F1 && is_ungrouped {
            // F1 is 2J / (1 + J), where J is the share of hits among hits and mistakes.
            let jaccard = interval::wilson(value / (2.0 - value), trials);
            let f1 = |jaccard: f64| 2.0 * jaccard / (1.0 + jaccard);
            Some(Interval { low: f1(jaccard.low), high: f1(jaccard.high), ..jaccard })
        } else if is_all_or_nothing
            && (value == 0.0 || value == 1.0 || is_ungrouped && terms().all(|(_, d)| d == 0.0 || d == 1.0))
        {
            Some(interval::wilson(value, trials))
        } else {
            let resampled = bootstrap(value, units, resampling, |drawn| ratio(drawn.map(|unit| sums[unit])));
            resampled
                .map(|own| if is_all_or_nothing && self != Self::Ratio { with_wilsons_skew(own, value) } else { own })
        };
        (Some(value), interval)
    }
}

/// Near 0 or 1 a share is less sure on the side of the middle than resamples show. So this adds Wilson's interval for as
/// many independent rows as would give the same width.
fn with_wilsons_skew(resampled: Interval, share: f64) -> Interval {
    let error = (resampled.high - resampled.low) / (2.0 * interval::Z_95);
    resampled.joined(interval::wilson(share, share * (1.0 - share) / (error * error)))
}

type ValueAndInterval = (Option<f64>, Option<Interval>);

fn unit_count(observations: &[Observation]) -> usize {
    observations.iter().map(|seen| seen.unit + 1).max().unwrap_or(0)
}

fn by_score(observations: &[Observation]) -> Vec<Observation> {
    let mut sorted = observations.to_vec();
    sorted.sort_by(|a, b| a.first.total_cmp(&b.first));
    sorted
}

fn add(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0 + b.0, a.1 + b.1)
}

fn ratio(terms: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let (numerator, denominator) = terms.fold((0.0, 0.0), add);
    Some(numerator / denominator).filter(|ratio| ratio.is_finite())
}

fn bootstrap(
    value: f64,
    units: usize,
    resampling: Resampling,
    statistic: impl Fn(&mut dyn Iterator<Item = usize>) -> Option<f64> + Sync,
) -> Option<Interval> {
    if units < 2 {
        return None;
    }
    let resamples = (0..resampling.resamples).into_par_iter();
    let resampled = resamples.filter_map(|resample| statistic(&mut resampling.draw(resample, units)));
    interval::of_resamples(value, resampled.collect(), units)
}

fn auc_estimate(observations: &[Observation], units: usize, resampling: Resampling) -> ValueAndInterval {
    let sorted = by_score(observations);
    let Some(value) = auc(&sorted, &vec![1.0; units]) else { return (None, None) };
    if value == 0.0 || value == 1.0 {
        // Every resample would agree. An AUC varies no more than a share of its smaller class does.
        let class_size = |gold: f64| {
            let members = sorted.iter().filter(|seen| seen.second == gold);
            members.map(|seen| seen.unit).collect::<std::collections::HashSet<_>>().len()
        };
        return (Some(value), Some(interval::wilson(value, class_size(0.0).min(class_size(1.0)) as f64)));
    }
    let interval = bootstrap(value, units, resampling, |drawn| {
        let mut weights = vec![0.0; units];
        drawn.for_each(|unit| weights[unit] += 1.0);
        auc(&sorted, &weights)
    });
    (Some(value), interval)
}

/// The chance that a positive outscores a negative, with ties as half.
fn auc(sorted: &[Observation], unit_weights: &[f64]) -> Option<f64> {
    let (mut wins, mut positives, mut negatives) = (0.0, 0.0, 0.0);
    for tied in sorted.chunk_by(|a, b| a.first == b.first) {
        let weigh =
            |seen: &Observation| (seen.second * unit_weights[seen.unit], (1.0 - seen.second) * unit_weights[seen.unit]);
        let (tied_positives, tied_negatives) = tied.iter().map(weigh).fold((0.0, 0.0), add);
        wins += tied_positives * (negatives + tied_negatives / 2.0);
        positives += tied_positives;
        negatives += tied_negatives;
    }
    Some(wins / (positives * negatives)).filter(|auc| auc.is_finite())
}

/// For each row, the pairs with a row of the other class in which the positive scores higher, with ties as half.
fn wins_of_each(sorted: &[Observation]) -> Vec<f64> {
    let (mut positives_above, mut negatives_below) = (sorted.iter().map(|seen| seen.second).sum::<f64>(), 0.0);
    let mut wins = Vec::with_capacity(sorted.len());
    for tied in sorted.chunk_by(|a, b| a.first == b.first) {
        let positives = tied.iter().map(|seen| seen.second).sum::<f64>();
        let negatives = tied.len() as f64 - positives;
        positives_above -= positives;
        let of_class = [positives_above + positives / 2.0, negatives_below + negatives / 2.0];
        wins.extend(tied.iter().map(|seen| of_class[seen.second as usize]));
        negatives_below += negatives;
    }
    wins
}

fn auc_without_each(sorted: &[Observation], units: usize) -> Vec<Option<f64>> {
    let (wins, mut members) = (wins_of_each(sorted), vec![(Vec::new(), 0.0); units]);
    for (seen, wins) in sorted.iter().zip(&wins) {
        members[seen.unit].0.push(*seen);
        members[seen.unit].1 += wins;
    }
    let classes = |rows: &[Observation]| rows.iter().map(|seen| (seen.second, 1.0 - seen.second)).fold((0.0, 0.0), add);
    let (all_wins, (positives, negatives)) = (wins.iter().sum::<f64>() / 2.0, classes(sorted));
    let without = |(own, own_wins): &(Vec<Observation>, f64)| {
        // A pair within the unit was counted from both its ends.
        let (within, own) = (wins_of_each(own).iter().sum::<f64>() / 2.0, classes(own));
        ratio([(all_wins - own_wins + within, (positives - own.0) * (negatives - own.1))].into_iter())
    };
    members.iter().map(without).collect()
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// The share of 500 simulated studies whose interval holds `truth`.
    fn coverage(statistic: Statistic, truth: f64, study: impl Fn(&mut ChaCha8Rng) -> Vec<(f64, f64, usize)>) -> f64 {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let covered = (0..500).filter(|seed| {
            let rows: Vec<_> =
                study(&mut rng).into_iter().map(|(first, second, unit)| Observation { first, second, unit }).collect();
            let interval = statistic.estimate(&rows, Resampling { resamples: 300, seed: *seed }).interval.unwrap();
            (interval.low..=interval.high).contains(&truth)
        });
        covered.count() as f64 / 500.0
    }

    #[test]
    fn slow_intervals_hold_the_truth_about_95_times_in_100() {
        let flip = |rng: &mut ChaCha8Rng, p| f64::from(rng.random_bool(p));
        let rare_share = coverage(Statistic::Share, 0.93, |rng| (0..20).map(|i| (flip(rng, 0.93), 1.0, i)).collect());
        let f1 = coverage(Statistic::F1, 0.5, |rng| (0..60).map(|i| (flip(rng, 0.5), flip(rng, 0.5), i)).collect());
        let auc = coverage(Statistic::Auc, 0.5, |rng| (0..80).map(|i| (rng.random(), flip(rng, 0.4), i)).collect());
        let copies_in_groups =
            coverage(Statistic::Mean, 0.5, |rng| (0..60).flat_map(|group| [(rng.random(), 1.0, group); 5]).collect());
        for covered in [rare_share, f1, auc, copies_in_groups] {
            assert!((0.92..=0.98).contains(&covered), "{rare_share} {f1} {auc} {copies_in_groups}");
        }
    }
}
