//! What became of each row under one metric. A row that was lost never helps: a share counts it as the worse outcome.

use serde::Serialize;

use super::evaluator::{Better, Evaluator};
use super::interval::{self, Estimate, Interval, Resampling};
use super::statistic::Statistic;
use crate::error::Result;

/// The two numbers that a statistic takes from a row.
pub type Numbers = (f64, f64);

/// What a lost row could have given.
#[derive(Clone, Copy, PartialEq)]
pub struct Cases {
    pub worst: Numbers,
    pub best: Numbers,
}

impl Cases {
    /// For a statistic of yes-or-no values, of which the row may have given one. Others have no worse outcome.
    pub fn of(statistic: Statistic, better: Better, given: [Option<f64>; 2]) -> Option<Self> {
        let [firsts, seconds] = match statistic {
            _ if better == Better::Neither => return None,
            Statistic::Share => [None, Some(1.0)],
            Statistic::Precision | Statistic::Recall | Statistic::F1 => given,
            Statistic::Mean | Statistic::Ratio | Statistic::Auc => return None,
        }
        .map(|value| value.map_or([0.0, 1.0], |value| [value; 2]));
        // A miss lowers the share, a hit raises it, and a row outside its denominator does neither.
        let pull = |numbers: &Numbers| {
            let (numerator, denominator) = statistic.terms(*numbers);
            (2.0 * numerator - denominator) as i8
        };
        let possible = || firsts.into_iter().flat_map(|first| seconds.map(|second| (first, second)));
        let (lowest, highest) = (possible().min_by_key(pull)?, possible().max_by_key(pull)?);
        Some(match better {
            Better::Lower => Self { worst: highest, best: lowest },
            _ => Self { worst: lowest, best: highest },
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Measured,
    /// It failed or gave nil. With no cases, it is left out.
    Lost {
        has_failed: bool,
        cases: Option<Cases>,
    },
    /// The metric's `where` does not hold for it.
    Outside,
}

pub struct Outcomes {
    /// It is asked only about the rows that were measured.
    pub evaluator: Evaluator,
    pub rows: Vec<Outcome>,
    pub better: Better,
    /// A function of the script's takes the values, and may give one for a row that has none.
    pub is_by_function: bool,
}

/// A metric as a manifest has it.
#[derive(Serialize)]
pub struct Measured {
    #[serde(flatten)]
    pub estimate: Estimate,
    pub better: Better,
    /// The rows that failed or gave nil.
    pub lost: usize,
    /// Those of them that are in `n` as the worse outcome.
    #[serde(skip_serializing_if = "is_zero")]
    pub as_worse: usize,
    /// Those of these that gave nil.
    #[serde(skip_serializing_if = "is_zero")]
    pub nil_rows: usize,
}

/// A script may give nil for a row that it means to leave out.
pub fn nil_warning(rows: &str) -> String {
    format!(
        "the value is nil in {rows}; each counts as the worse outcome. To measure a subset of the rows, select it with the metric's `where` option"
    )
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Outcomes {
    pub fn is_measured(&self, row: usize) -> bool {
        self.rows[row] == Outcome::Measured
    }

    pub fn has_lost_rows(&self) -> bool {
        self.rows.iter().any(|outcome| matches!(outcome, Outcome::Lost { .. }))
    }

    pub fn cases(&self, row: usize) -> Option<Cases> {
        if let Outcome::Lost { cases, .. } = self.rows[row] { cases } else { None }
    }

    /// The rows behind the metric's value.
    pub fn counted(&self) -> impl Iterator<Item = usize> {
        (0..self.rows.len()).filter(|row| self.is_measured(*row) || self.cases(*row).is_some())
    }

    /// A built-in metric's evaluator, with the numbers that `fill` gives for rows that have none.
    pub fn filled(&self, fill: impl Fn(usize) -> Option<Numbers>) -> Option<Evaluator> {
        let Evaluator::BuiltIn(statistic, numbers) = &self.evaluator else { return None };
        let filled = numbers.iter().enumerate().map(|(row, numbers)| numbers.or_else(|| fill(row)));
        Some(Evaluator::BuiltIn(*statistic, filled.collect()))
    }

    pub fn at_worst(&self) -> Option<Evaluator> {
        self.filled(|row| Some(self.cases(row)?.worst))
    }

    pub fn value(&self) -> Result<Option<f64>> {
        self.at_worst().as_ref().unwrap_or(&self.evaluator).value(self.counted())
    }

    /// With the lost rows left out.
    pub fn value_of_measured(&self) -> Result<Option<f64>> {
        self.evaluator.value(self.counted().filter(|row| self.is_measured(*row)))
    }

    /// What a row adds to the numerator and the denominator, if it counts in a metric that has those.
    pub fn terms(&self, row: usize) -> Option<Numbers> {
        let Evaluator::BuiltIn(statistic, numbers) = &self.evaluator else { return None };
        let numbers = numbers[row].or_else(|| Some(self.cases(row)?.worst))?;
        (*statistic != Statistic::Auc).then(|| statistic.terms(numbers))
    }

    /// `units` has each counted row's position and unit.
    pub fn measure(&self, units: &[(usize, usize)], resampling: Resampling) -> Result<Measured> {
        let count = |holds: fn(&Outcome) -> bool| self.rows.iter().filter(|outcome| holds(outcome)).count();
        let as_worse = count(|outcome| matches!(outcome, Outcome::Lost { cases: Some(_), .. }));
        let mut estimate = estimate(self.at_worst().as_ref().unwrap_or(&self.evaluator), units, resampling)?;
        if as_worse > 0
            && let Some(at_best) = self.filled(|row| Some(self.cases(row)?.best))
        {
            estimate.interval = spanning(estimate, self::estimate(&at_best, units, resampling)?);
        }
        Ok(Measured {
            estimate,
            better: self.better,
            lost: count(|outcome| matches!(outcome, Outcome::Lost { .. })),
            as_worse,
            nil_rows: count(|outcome| matches!(outcome, Outcome::Lost { has_failed: false, cases: Some(_) })),
        })
    }
}

/// From the outer limit of the worst case to that of the best.
fn spanning(worst: Estimate, best: Estimate) -> Option<Interval> {
    let value = worst.value?;
    let span = worst.interval.into_iter().chain(best.interval).reduce(Interval::joined)?;
    Some(span.including(value).including(best.value.unwrap_or(value)))
}

fn estimate(evaluator: &Evaluator, rows: &[(usize, usize)], resampling: Resampling) -> Result<Estimate> {
    if let Evaluator::BuiltIn(statistic, _) = evaluator {
        return Ok(statistic.estimate(&evaluator.observations(rows.iter().copied()), resampling));
    }
    let units = rows.iter().map(|(_, unit)| unit + 1).max().unwrap_or(0);
    let mut members = vec![Vec::new(); units];
    rows.iter().for_each(|(row, unit)| members[*unit].push(*row));
    let (value, mut resampled) = (evaluator.value(rows.iter().map(|(row, _)| *row))?, Vec::new());
    if value.is_some() && units > 1 {
        for resample in 0..resampling.resamples {
            let drawn = resampling.draw(resample, units).flat_map(|unit| members[unit].iter().copied());
            resampled.extend(evaluator.value(drawn)?);
        }
    }
    let interval = value.and_then(|value| interval::of_resamples(value, resampled, units));
    Ok(Estimate { value, n: rows.len(), interval })
}

#[cfg(test)]
mod tests;
