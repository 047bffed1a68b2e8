//! How much a metric changed between two runs of the same items, with a 95% interval.

pub mod lost;

use super::evaluator::Evaluator;
use super::interval::{self, Interval, Method, ROUNDING, Resampling, Z_95, mean, t_95};
use super::statistic::{Observation, Statistic};
use crate::error::Result;

/// Fewer units that all moved alike could be chance: the sign test's limit.
const MIN_UNANIMOUS: usize = 6;
/// With so many units the resamples are near normal, and a few give their spread. Each is a call into Lua with all the rows.
const MANY_UNITS: usize = 1000;
const RESAMPLES_OF_MANY: usize = 100;

/// An item that both runs measured.
pub struct Pair {
    /// Its position in each evaluator.
    pub rows: [usize; 2],
    /// What is resampled: the item or its group, numbered from 0 without gaps.
    pub unit: usize,
}

pub struct Change {
    pub values: [Option<f64>; 2],
    /// The pairs that count on either side.
    pub n: usize,
    /// Of the second value less the first.
    pub interval: Option<Interval>,
}

pub fn compare(evaluators: [&Evaluator; 2], pairs: &[Pair], resampling: Resampling) -> Result<Change> {
    let value = |side: usize| evaluators[side].value(pairs.iter().map(|pair| pair.rows[side]));
    let values = [value(0)?, value(1)?];
    let n = pairs.iter().filter(|pair| (0..2).any(|side| evaluators[side].counts(pair.rows[side]))).count();
    let [Some(before), Some(after)] = values else { return Ok(Change { values, n, interval: None }) };
    let units = pairs.iter().map(|pair| pair.unit + 1).max().unwrap_or(0);
    let interval = match evaluators {
        [Evaluator::BuiltIn(first, _), Evaluator::BuiltIn(second, _)] => {
            let seen =
                [0, 1].map(|side| evaluators[side].observations(pairs.iter().map(|pair| (pair.rows[side], pair.unit))));
            let sides = [(*first, &seen[0][..]), (*second, &seen[1][..])];
            let is_unbounded = |statistic| matches!(statistic, Statistic::Mean | Statistic::Ratio);
            let most = if is_unbounded(*first) || is_unbounded(*second) { f64::INFINITY } else { 1.0 };
            let interval = of_shares(sides, units).or_else(|| jackknife(sides, units, after - before));
            interval.map(|own| own.within(-most, most))
        }
        _ => bootstrap(evaluators, pairs, units, after - before, resampling)?,
    };
    Ok(Change { values, n, interval })
}

type Sides<'a> = [(Statistic, &'a [Observation]); 2];

/// Only if each unit is one yes or no, on both sides or on neither.
fn of_shares(sides: Sides, units: usize) -> Option<Interval> {
    if sides.iter().any(|(statistic, _)| *statistic == Statistic::Auc) {
        return None;
    }
    let [before, after] = sides.map(|(statistic, seen)| statistic.sums(seen, units));
    let (mut gained, mut lost, mut trials) = (0.0, 0.0, 0.0);
    for (before, after) in before.into_iter().zip(after) {
        match (before, after) {
            ((0.0, 0.0), (0.0, 0.0)) => continue,
            ((0.0, 1.0), (1.0, 1.0)) => gained += 1.0,
            ((1.0, 1.0), (0.0, 1.0)) => lost += 1.0,
            ((0.0, 1.0), (0.0, 1.0)) | ((1.0, 1.0), (1.0, 1.0)) => {}
            _ => return None,
        }
        trials += 1.0;
    }
    let (low, high) = (-tango_bound(lost, gained, trials), tango_bound(gained, lost, trials));
    Some(Interval { low, high, method: Method::Tango })
}

/// The upper end of Tango's score interval (Statistics in Medicine 17, 1998).
fn tango_bound(gained: f64, lost: f64, n: f64) -> f64 {
    let is_plausible = |change: f64| {
        let linear = (2.0 * n - gained + lost) * change - gained - lost;
        let root = (linear * linear + 8.0 * n * lost * change * (1.0 - change)).max(0.0).sqrt();
        let share_lost = (root - linear) / (4.0 * n);
        (gained - lost - n * change).powi(2) <= Z_95 * Z_95 * n * (2.0 * share_lost + change * (1.0 - change))
    };
    let (mut inside, mut outside) = ((gained - lost) / n, 1.0);
    for _ in 0..60 {
        let middle = f64::midpoint(inside, outside);
        *(if is_plausible(middle) { &mut inside } else { &mut outside }) = middle;
    }
    inside
}

fn jackknife(sides: Sides, units: usize, change: f64) -> Option<Interval> {
    let [before, after] = sides.map(|(statistic, seen)| statistic.without_each(seen, units));
    let mut is_seen = vec![false; units];
    sides.iter().flat_map(|(_, seen)| *seen).for_each(|seen| is_seen[seen.unit] = true);
    let changes = (0..units).filter(|unit| is_seen[*unit]).map(|unit| Some(after[unit]? - before[unit]?));
    let changes: Vec<f64> = changes.collect::<Option<_>>()?;
    let (count, mean) = (changes.len() as f64, mean(&changes));
    let [squares, fourths] = [2, 4].map(|power| changes.iter().map(|change| (change - mean).powi(power)).sum::<f64>());
    let error = (squares * (count - 1.0) / count).sqrt();
    let size = before.iter().flatten().fold(0.0, |size: f64, value| size.max(value.abs()));
    if error <= ROUNDING * size * count.sqrt() {
        return unanimous(change, size, changes.len(), Method::Jackknife);
    }
    // An edit often moves only a few rows. The error then rests on those few, and so must the degrees of freedom.
    let freedom = 2.0 * squares * squares / (fourths - squares * squares / count).max(0.0);
    let margin = error * t_95(freedom.min(count - 1.0))?;
    Some(Interval { low: change - margin, high: change + margin, method: Method::Jackknife })
}

/// For a change with no spread. If nothing moved, that says nothing of how much could.
fn unanimous(change: f64, size: f64, units: usize, method: Method) -> Option<Interval> {
    (units >= MIN_UNANIMOUS && change.abs() > ROUNDING * size).then_some(Interval { low: change, high: change, method })
}

fn bootstrap(
    evaluators: [&Evaluator; 2],
    pairs: &[Pair],
    units: usize,
    change: f64,
    resampling: Resampling,
) -> Result<Option<Interval>> {
    if units < 2 {
        return Ok(None);
    }
    let mut members = vec![Vec::new(); units];
    pairs.iter().for_each(|pair| members[pair.unit].push(pair.rows));
    let mut changes = Vec::new();
    let is_large = units >= MANY_UNITS;
    for resample in 0..if is_large { resampling.resamples.min(RESAMPLES_OF_MANY) } else { resampling.resamples } {
        let drawn: Vec<_> = resampling.draw(resample, units).flat_map(|unit| &members[unit]).collect();
        let value = |side: usize| evaluators[side].value(drawn.iter().map(|rows| rows[side]));
        changes.extend(value(0)?.zip(value(1)?).map(|(before, after)| after - before));
    }
    if is_large && interval::percentile(changes.clone()).is_some() {
        let (count, mean) = (changes.len() as f64, mean(&changes));
        let error = (changes.iter().map(|resampled| (resampled - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
        let around = |t: f64| Interval { low: change - t * error, high: change + t * error, method: Method::Bootstrap };
        return Ok(t_95(count - 1.0).map(around));
    }
    let widened = |plain: Interval| plain.widened(change, units);
    Ok(interval::percentile(changes).map(widened).or_else(|| unanimous(change, 1.0, units, Method::Bootstrap)))
}

#[cfg(test)]
mod tests;
