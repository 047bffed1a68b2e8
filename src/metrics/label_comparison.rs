//! A sample of labels against a reference sample, with intervals.

use std::collections::BTreeMap;

use rand::Rng;
use rand::distr::weighted::WeightedIndex;
use rayon::prelude::*;
use serde::Serialize;

use super::distribution::{entropy_of_shares, jsd_of_shares, tvd_of_shares};
use super::interval::{self, Estimate, Resampling, mean};

/// A label's place in the list of labels, and the group that is resampled as one.
pub type Labelled = (usize, String);

/// Of the sample and of the reference.
type Shares = [Vec<f64>; 2];
type Distance = fn(&[f64], &[f64]) -> f64;

#[derive(Serialize)]
pub struct Comparison {
    tvd: Estimate,
    jsd: Estimate,
    entropy: Estimate,
    /// What two samples of these sizes would give if both came from the reference.
    noise: Option<Noise>,
    labels: Vec<LabelComparison>,
    /// By which the intervals must be stretched around their values for so few groups.
    widening: f64,
}

#[derive(Serialize)]
struct Noise {
    tvd: f64,
    tvd_95: f64,
    jsd: f64,
    jsd_95: f64,
}

#[derive(Serialize)]
struct LabelComparison {
    label: String,
    count: usize,
    reference_count: usize,
    share: Estimate,
    enrichment: Estimate,
}

/// Of each label, in the sample and in the reference.
#[derive(Clone)]
struct Counts([Vec<usize>; 2]);

impl Counts {
    fn zero(labels: usize) -> Self {
        Self([vec![0; labels], vec![0; labels]])
    }

    fn add(mut self, other: &Self) -> Self {
        self.0.iter_mut().flatten().zip(other.0.iter().flatten()).for_each(|(sum, count)| *sum += count);
        self
    }

    fn size(&self, side: usize) -> usize {
        self.0[side].iter().sum()
    }

    fn shares(&self, side: usize) -> Option<Vec<f64>> {
        let size = self.size(side) as f64;
        (size > 0.0).then(|| self.0[side].iter().map(|count| *count as f64 / size).collect())
    }

    fn both_shares(&self) -> Option<Shares> {
        Some([self.shares(0)?, self.shares(1)?])
    }

    fn distance(&self, of_shares: Distance) -> Option<f64> {
        self.both_shares().map(|[p, q]| of_shares(&p, &q))
    }

    /// The difference of the log-odds, with half a count added so that a resample with a zero has one.
    fn enrichment(&self, label: usize) -> Option<f64> {
        let logit = |side: usize| {
            let (count, size) = (self.0[side][label] as f64, self.size(side) as f64);
            (size > 0.0).then(|| ((count + 0.5) / (size - count + 0.5)).ln())
        };
        Some(logit(0)? - logit(1)?)
    }
}

pub fn compare(sample: &[Labelled], reference: &[Labelled], labels: &[String], resampling: Resampling) -> Comparison {
    let mut groups = BTreeMap::<&str, Counts>::new();
    for (side, rows) in [sample, reference].into_iter().enumerate() {
        for (label, group) in rows {
            groups.entry(group).or_insert_with(|| Counts::zero(labels.len())).0[side][*label] += 1;
        }
    }
    let whole = groups.values().fold(Counts::zero(labels.len()), Counts::add);
    let widening = interval::widening(groups.values().filter(|group| group.size(0) > 0).count());
    let resamples = resample(groups.into_values().collect(), labels.len(), resampling);
    let estimate = |statistic: &dyn Fn(&Counts) -> Option<f64>, is_biased: bool| {
        let (value, mut values) = (statistic(&whole), resamples.iter().filter_map(statistic).collect::<Vec<_>>());
        // Resampling adds its own noise, which only ever raises a distance and lowers an entropy.
        if let Some(value) = value.filter(|_| is_biased) {
            let bias = mean(&values) - value;
            values.iter_mut().for_each(|resampled| *resampled = (*resampled - bias).clamp(0.0, 1.0));
        }
        Estimate { value, n: sample.len(), interval: interval::percentile(values) }
    };
    let recentred = without_unclear_differences(&whole, &resamples);
    let distance = |of_shares: Distance| {
        let mut estimate = estimate(&|counts| counts.distance(of_shares), true);
        if let (Some(value), Some(interval), Some((centre, recentred))) =
            (estimate.value, &mut estimate.interval, &recentred)
        {
            let error = |[p, q]: &Shares| of_shares(p, q) - of_shares(&centre[0], &centre[1]);
            let overshoot =
                interval::percentile(recentred.iter().map(error).collect()).map_or(0.0, |errors| errors.high);
            interval.low = interval.low.min(value - overshoot).max(0.0);
        }
        estimate
    };
    let of_label = |(index, label): (usize, &String)| {
        let (count, reference_count) = (whole.0[0][index], whole.0[1][index]);
        // With a count of 0 the number would come from the half that is added, and from the two sizes.
        let is_seen = count > 0 && reference_count > 0;
        LabelComparison {
            label: label.clone(),
            count,
            reference_count,
            share: estimate(&|counts| Some(counts.shares(0)?[index]), false),
            enrichment: estimate(&|counts| counts.enrichment(index).filter(|_| is_seen), false),
        }
    };
    Comparison {
        tvd: distance(tvd_of_shares),
        jsd: distance(jsd_of_shares),
        entropy: estimate(&|counts| entropy_of_shares(&counts.shares(0)?), true),
        noise: noise(&whole, resampling),
        labels: labels.iter().enumerate().map(of_label).collect(),
        widening,
    }
}

/// The shares with each label's difference taken away unless it is two standard errors, and the resamples moved to
/// match. A label on which the sides truly agree adds only noise to a distance, which plain resamples do not show.
fn without_unclear_differences(whole: &Counts, resamples: &[Counts]) -> Option<(Shares, Vec<Shares>)> {
    let (mut centre, mut recentred) =
        (whole.both_shares()?, resamples.iter().filter_map(Counts::both_shares).collect::<Vec<_>>());
    for label in 0..centre[0].len() {
        let gap = |[p, q]: &Shares| p[label] - q[label];
        let observed = gap(&centre);
        let variance = mean(&recentred.iter().map(|shares| (gap(shares) - observed).powi(2)).collect::<Vec<_>>());
        if observed.powi(2) <= 4.0 * variance {
            for [p, q] in recentred.iter_mut().chain([&mut centre]) {
                (p[label], q[label]) = ((p[label] - observed / 2.0).max(0.0), (q[label] + observed / 2.0).max(0.0));
            }
        }
    }
    Some((centre, recentred))
}

/// The sample's groups are drawn apart from the others, so that every resample has as many of them.
fn resample(groups: Vec<Counts>, labels: usize, resampling: Resampling) -> Vec<Counts> {
    let (sampled, others): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| group.size(0) > 0);
    let one = |number: usize| {
        let drawn = resampling.draw(2 * number, sampled.len()).map(|index| &sampled[index]);
        let rest = resampling.draw(2 * number + 1, others.len()).map(|index| &others[index]);
        drawn.chain(rest).fold(Counts::zero(labels), Counts::add)
    };
    (0..if sampled.len() > 1 { resampling.resamples } else { 0 }).into_par_iter().map(one).collect()
}

fn noise(whole: &Counts, resampling: Resampling) -> Option<Noise> {
    let reference = WeightedIndex::new(&whole.0[1]).ok()?;
    let one = |number: usize| {
        let (mut rng, mut counts) = (interval::stream(!resampling.seed, number), Counts::zero(whole.0[0].len()));
        for side in 0..2 {
            (0..whole.size(side)).for_each(|_| counts.0[side][rng.sample(&reference)] += 1);
        }
        counts.distance(tvd_of_shares).zip(counts.distance(jsd_of_shares))
    };
    let (mut tvds, mut jsds): (Vec<f64>, Vec<f64>) = (0..resampling.resamples).into_par_iter().filter_map(one).unzip();
    [&mut tvds, &mut jsds].into_iter().for_each(|values| values.sort_by(f64::total_cmp));
    let upper = |values: &[f64]| values.get(values.len() * 95 / 100).copied();
    Some(Noise { tvd: mean(&tvds), tvd_95: upper(&tvds)?, jsd: mean(&jsds), jsd_95: upper(&jsds)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_that_either_side_lacks_has_no_enrichment() {
        let rows = |labels: [usize; 4]| (0..40).map(|row| (labels[row % 4], row.to_string())).collect::<Vec<_>>();
        let names = ["both", "sample", "reference", "neither"].map(String::from);
        let compared = compare(&rows([0, 0, 0, 1]), &rows([0, 2, 2, 2]), &names, Resampling { resamples: 50, seed: 0 });
        let (seen, unseen) = (compared.labels[0].enrichment, &compared.labels[1..]);
        assert!((seen.value.unwrap() - 2.0 * (30.5f64 / 10.5).ln()).abs() < 1e-12 && seen.interval.is_some());
        assert!(unseen.iter().all(|label| label.enrichment.value.is_none() && label.enrichment.interval.is_none()));
    }

    /// `--nocapture` shows the shares that docs/figures.md gives.
    #[test]
    fn slow_the_intervals_of_distances_hold_the_truth_even_when_it_is_zero() {
        const STUDIES: usize = 200;
        let people = [0.25, 0.2, 0.17, 0.14, 0.1, 0.08, 0.06];
        let labels = people.map(|share| share.to_string());
        let designs = [(335, 1), (30, 15), (10, 15), (5, 64), (3, 15)];
        designs.into_par_iter().flat_map(|design| [0.0, 0.1, 0.3].map(|tvd| (design, tvd))).for_each(
            |((papers, ideas), tvd)| {
                let shift = [0.6, -0.4, 0.4, -0.3, -0.1, -0.1, -0.1];
                let model: Vec<f64> = people.iter().zip(shift).map(|(share, shift)| share + tvd * shift).collect();
                let mut held = [0; 2];
                for study in 0..STUDIES {
                    let mut rng = interval::stream(1, study);
                    // A third of a paper's ideas share a label, so that they are not independent.
                    let mut draw = |shares: &[f64], papers: usize, ideas: usize| {
                        let (shares, mut rows) = (WeightedIndex::new(shares).unwrap(), Vec::new());
                        for paper in 0..papers {
                            rows.extend(vec![(rng.sample(&shares), paper.to_string()); ideas / 3]);
                            rows.extend((ideas / 3..ideas).map(|_| (rng.sample(&shares), paper.to_string())));
                        }
                        rows
                    };
                    let resampling = Resampling { resamples: 400, seed: study as u64 };
                    let compared = compare(&draw(&model, papers, ideas), &draw(&people, 335, 1), &labels, resampling);
                    let truths = [(compared.tvd, tvd), (compared.jsd, jsd_of_shares(&model, &people))];
                    for (count, (estimate, truth)) in held.iter_mut().zip(truths) {
                        let widened = estimate.interval.map(|range| range.widened(estimate.value.unwrap(), papers));
                        *count += usize::from(widened.is_some_and(|range| (range.low..=range.high).contains(&truth)));
                    }
                }
                println!("{papers} papers of {ideas} ideas, TVD {tvd}: TVD and JSD held in {held:?} of {STUDIES}");
                assert!(held.iter().all(|count| *count >= STUDIES * 94 / 100), "{held:?}");
            },
        );
    }
}
