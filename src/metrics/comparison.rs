//! A sample of labels against a reference sample, with intervals.

use std::collections::BTreeMap;

use rand::Rng;
use rand::distr::weighted::WeightedIndex;
use rayon::prelude::*;
use serde::Serialize;

use super::distribution::{entropy_of_shares, jsd_of_shares, tvd_of_shares};
use super::interval::{self, Estimate, Resampling};

/// A label's place in the list of labels, and the group that is resampled as one.
pub type Labelled = (usize, String);

#[derive(Serialize)]
pub struct Comparison {
    tvd: Estimate,
    jsd: Estimate,
    entropy: Estimate,
    /// What two samples of these sizes would give if both came from the reference.
    noise: Option<Noise>,
    labels: Vec<OfLabel>,
}

#[derive(Serialize)]
struct Noise {
    tvd: f64,
    tvd_95: f64,
    jsd: f64,
    jsd_95: f64,
}

#[derive(Serialize)]
struct OfLabel {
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

    fn distance(&self, of_shares: fn(&[f64], &[f64]) -> f64) -> Option<f64> {
        Some(of_shares(&self.shares(0)?, &self.shares(1)?))
    }

    /// The difference of the log-odds, with half a count added so that a zero has one.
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
    let of_label = |(index, label): (usize, &String)| OfLabel {
        label: label.clone(),
        count: whole.0[0][index],
        reference_count: whole.0[1][index],
        share: estimate(&|counts| Some(counts.shares(0)?[index]), false),
        enrichment: estimate(&|counts| counts.enrichment(index), false),
    };
    Comparison {
        tvd: estimate(&|counts| counts.distance(tvd_of_shares), true),
        jsd: estimate(&|counts| counts.distance(jsd_of_shares), true),
        entropy: estimate(&|counts| entropy_of_shares(&counts.shares(0)?), true),
        noise: noise(&whole, resampling),
        labels: labels.iter().enumerate().map(of_label).collect(),
    }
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

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
