//! A paired comparison that allows for lost rows. Its interval holds whatever those rows could have given, so
//! losing them makes neither run better.

use std::collections::HashMap;

use super::{Change, Pair};
use crate::error::Result;
use crate::metrics::evaluator::Evaluator;
use crate::metrics::interval::{Interval, Resampling};
use crate::metrics::outcomes::{Cases, Numbers, Outcome, Outcomes};

/// How many of the rows that the other run lost, and of the others, are tried as the most extreme.
const TRIED_ROWS: usize = 50;

pub struct PairedComparison {
    pub change: Change,
    /// The paired rows that each run lost.
    pub lost: [usize; 2],
    /// How many pairs both runs measured, and the interval on those alone.
    pub kept: usize,
    pub interval_of_kept: Option<Interval>,
}

pub fn compare(sides: [&Outcomes; 2], pairs: &[Pair], resampling: Resampling) -> Result<PairedComparison> {
    let outcome = |pair: &Pair, side: usize| sides[side].rows[pair.rows[side]];
    let is_measured = |pair: &Pair, side: usize| outcome(pair, side) == Outcome::Measured;
    let kept = filter_pairs(pairs, |pair| is_measured(pair, 0) && is_measured(pair, 1));
    let mut change = super::compare(sides.map(|side| &side.evaluator), &kept, resampling)?;
    let interval_of_kept = change.interval;

    let inside = filter_pairs(pairs, |pair| (0..2).any(|side| outcome(pair, side) != Outcome::Outside));
    if inside.len() > kept.len() {
        match cases_of_both(sides, &inside) {
            Some(cases) => change = between_cases(sides, &cases, &inside, resampling)?,
            None => {
                let one_sided = filter_pairs(pairs, |pair| is_measured(pair, 0) != is_measured(pair, 1));
                change.interval = change.interval.map(|plain| widened(plain, sides, &kept, &one_sided)).transpose()?;
            }
        }
    }
    let lost =
        [0, 1].map(|side| pairs.iter().filter(|pair| matches!(outcome(pair, side), Outcome::Lost { .. })).count());
    Ok(PairedComparison { change, lost, kept: kept.len(), interval_of_kept })
}

/// With their units numbered anew.
fn filter_pairs(pairs: &[Pair], is_chosen: impl Fn(&Pair) -> bool) -> Vec<Pair> {
    let mut units = HashMap::new();
    let renumber = |pair: &Pair| {
        let next = units.len();
        Pair { rows: pair.rows, unit: *units.entry(pair.unit).or_insert(next) }
    };
    pairs.iter().filter(|pair| is_chosen(pair)).map(renumber).collect()
}

/// By row, if each that a run did not measure has a worst and a best case. That includes a row which only the
/// other run has in its subset, since `where` can drop a row as surely as a failure does.
fn cases_of_both(sides: [&Outcomes; 2], pairs: &[Pair]) -> Option<[HashMap<usize, Cases>; 2]> {
    let [a, b] = [0, 1].map(|side| {
        let own = sides[side];
        let Evaluator::BuiltIn(statistic, _) = own.evaluator else { return None };
        let cases = |row: usize| match own.rows[row] {
            Outcome::Outside => Cases::of(statistic, own.better, [None; 2]),
            _ => own.cases(row),
        };
        let unmeasured = pairs.iter().map(|pair| pair.rows[side]).filter(|row| !own.is_measured(*row));
        unmeasured.map(|row| Some((row, cases(row)?))).collect::<Option<HashMap<_, _>>>()
    });
    Some([a?, b?])
}

/// The values count lost rows as the worse outcome. The interval sets each run's worst case against the other's best.
fn between_cases(
    sides: [&Outcomes; 2],
    cases: &[HashMap<usize, Cases>; 2],
    pairs: &[Pair],
    resampling: Resampling,
) -> Result<Change> {
    let at = |side: usize, case: fn(&Cases) -> Numbers| {
        sides[side].filled(|row| cases[side].get(&row).map(case)).expect("only a built-in metric has cases")
    };
    let (worst, best) = (|side| at(side, |cases| cases.worst), |side| at(side, |cases| cases.best));
    let extremes = [[best(0), worst(1)], [worst(0), best(1)]];
    let [against, favouring] = extremes.map(|both| super::compare(both.each_ref(), pairs, resampling));
    let interval = match [against?, favouring?].map(|change| (change.interval, change.values)) {
        [(Some(first), _), (Some(second), _)] => Some(first.joined(second)),
        // A case in which nothing moved has no interval of its own.
        [(Some(only), _), (None, [a, b])] | [(None, [a, b]), (Some(only), _)] if a == b => Some(only.including(0.0)),
        _ => None,
    };
    let value = |side: usize| {
        let evaluator = sides[side].at_worst().expect("only a built-in metric has cases");
        evaluator.value(pairs.iter().map(|pair| pair.rows[side]))
    };
    Ok(Change { values: [value(0)?, value(1)?], n: pairs.len(), interval })
}

/// For a metric with no worse outcome. A row that one run lost could have been like any row that was seen.
fn widened(plain: Interval, sides: [&Outcomes; 2], kept: &[Pair], one_sided: &[Pair]) -> Result<Interval> {
    if one_sided.is_empty() {
        return Ok(plain);
    }
    let mut swing = 0.0_f64;
    for (side, own) in sides.into_iter().enumerate() {
        let rows_of = |pairs: &[Pair]| -> Vec<usize> {
            pairs.iter().map(|pair| pair.rows[side]).filter(|row| own.is_measured(*row)).collect()
        };
        let (common, mut values) = (rows_of(kept), Vec::new());
        for row in extreme_rows(own, &common, &rows_of(one_sided))? {
            values
                .extend(own.evaluator.value(common.iter().copied().chain(std::iter::repeat_n(row, one_sided.len())))?);
        }
        values.sort_by(f64::total_cmp);
        swing = swing.max(values.last().zip(values.first()).map_or(0.0, |(most, least)| most - least));
    }
    // The plain interval is of the kept rows, which are only a part of all.
    let margin = swing * (kept.len() + one_sided.len()) as f64 / kept.len() as f64;
    Ok(Interval { low: plain.low - margin, high: plain.high + margin, ..plain })
}

/// Those that pull a ratio of sums the most each way. Another metric does not tell, so some are tried.
fn extreme_rows(own: &Outcomes, common: &[usize], one_sided: &[usize]) -> Result<Vec<usize>> {
    if common.first().is_some_and(|row| own.terms(*row).is_some()) {
        let value = own.evaluator.value(common.iter().copied())?.unwrap_or(0.0);
        let pull =
            |row: &usize| own.terms(*row).map_or(0.0, |(numerator, denominator)| numerator - value * denominator);
        let (all, order) =
            (common.iter().chain(one_sided).copied(), |a: &usize, b: &usize| pull(a).total_cmp(&pull(b)));
        return Ok(all.clone().min_by(order).into_iter().chain(all.max_by(order)).collect());
    }
    let spread = |rows: &[usize]| rows.iter().copied().step_by(rows.len().div_ceil(TRIED_ROWS).max(1)).collect();
    Ok([common, one_sided].map::<_, Vec<usize>>(spread).concat())
}
