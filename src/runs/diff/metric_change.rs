//! How one metric changed between two runs, and whether that is more than noise.

use serde::{Deserialize, Serialize};

use super::{RecomputedMetrics, Tolerance};
use crate::error::Result;
use crate::metrics::evaluator::Better;
use crate::metrics::interval::{Interval, Method, Resampling};
use crate::metrics::outcomes::Outcomes;
use crate::metrics::paired::{Pair, lost};
use crate::runs::stored::StoredRun;

/// The share of A's rows that a comparison must keep.
const MIN_KEPT: f64 = 0.95;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Better,
    Worse,
    #[default]
    Undecided,
    /// These two are for a metric with no better direction.
    Higher,
    Lower,
}

impl Verdict {
    /// Of a change that lies between these ends.
    pub(super) fn of(low: f64, high: f64, better: Better) -> Self {
        match (low > 0.0, high < 0.0, better) {
            (false, false, _) => Self::Undecided,
            (true, _, Better::Higher) | (_, true, Better::Lower) => Self::Better,
            (true, _, Better::Neither) => Self::Higher,
            (_, _, Better::Neither) => Self::Lower,
            _ => Self::Worse,
        }
    }
}

#[derive(Default, Deserialize, Serialize)]
pub struct MetricChange {
    pub a: Option<f64>,
    pub b: Option<f64>,
    pub change: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub method: Option<Method>,
    /// The paired rows behind it. With none, the values are the stored ones, or null.
    pub n: Option<usize>,
    pub better: Option<Better>,
    pub verdict: Verdict,
    /// Why there is no interval.
    pub note: Option<String>,
    /// Said if B has no value for many of the rows that gave A one: they failed, are missing or gave nil.
    pub lost: Option<String>,
    /// The paired rows that failed or gave nil.
    pub lost_a: usize,
    pub lost_b: usize,
    /// B is worse on the rows that both runs measured, though the lost ones could make up for it.
    pub may_be_worse: bool,
    /// What each run stored, over all its rows.
    pub stored_a: Option<f64>,
    pub stored_b: Option<f64>,
    /// A run stored it without its lost rows, and counting them gives another value.
    pub is_restated: bool,
}

impl MetricChange {
    pub(super) fn of([a, b]: [Option<f64>; 2]) -> Self {
        Self { a, b, change: a.zip(b).map(|(a, b)| b - a), ..Self::default() }
    }

    /// Or why it cannot be measured on paired rows.
    pub(super) fn measure(
        found: [Option<&Result<Outcomes>>; 2],
        pairs: &[Pair],
        resampling: Resampling,
        tolerance: &Tolerance,
    ) -> Result<Result<Self, String>> {
        let (before, after) = match found {
            [Some(Ok(before)), Some(Ok(after))] => (before, after),
            [Some(Err(error)), _] | [_, Some(Err(error))] => return Ok(Err(error.message.clone())),
            _ => return Ok(Err("it was recorded as a number, and is no function of rows".into())),
        };
        let compared = match lost::compare([before, after], pairs, resampling) {
            Err(error) if !error.is_fatal() => return Ok(Err(error.message)),
            outcome => outcome?,
        };
        let metric = Self::of(compared.change.values);
        let is_rounding =
            metric.a.zip(metric.b).is_some_and(|(a, b)| (a - b).abs() <= tolerance.relative * a.abs().max(b.abs()));
        let unless_rounding =
            |interval: Option<Interval>| interval.filter(|own| !is_rounding || own.low <= 0.0 && own.high >= 0.0);
        let verdict_of = |interval: Option<Interval>| {
            interval.map_or(Verdict::Undecided, |interval| Verdict::of(interval.low, interval.high, after.better))
        };
        let interval = unless_rounding(compared.change.interval);
        let note = match metric.change {
            _ if interval.is_some() => None,
            None => Some("no paired row has a value in both runs"),
            Some(0.0) => Some("it has not moved"),
            Some(_) if is_rounding => Some("it has moved by no more than the tolerance"),
            Some(_) if compared.lost != [0, 0] => Some("too few rows moved, beside those that were lost"),
            Some(_) => Some("it rests on too few rows or groups"),
        };
        let (had, kept) = ((0..before.rows.len()).filter(|row| before.is_measured(*row)).count(), compared.kept);
        Ok(Ok(Self {
            low: interval.map(|interval| interval.low),
            high: interval.map(|interval| interval.high),
            method: interval.map(|interval| interval.method),
            n: Some(compared.change.n),
            better: Some(after.better),
            verdict: verdict_of(interval),
            note: note.map(String::from),
            lost: ((kept as f64) < MIN_KEPT * had as f64)
                .then(|| format!("B has a value for only {kept} of the {had} rows that gave A one")),
            lost_a: compared.lost[0],
            lost_b: compared.lost[1],
            may_be_worse: verdict_of(interval) == Verdict::Undecided
                && verdict_of(unless_rounding(compared.interval_of_kept)) == Verdict::Worse,
            ..metric
        }))
    }

    /// Why `--fail-if-worse` fails on it. One that cannot be compared fails too, or a job would pass on no evidence.
    pub fn regression(&self) -> Option<String> {
        if self.verdict == Verdict::Worse {
            return Some("is worse".into());
        }
        if self.may_be_worse {
            return Some("is worse on the rows that both runs measured".into());
        }
        let unmeasured = self.note.as_ref().filter(|_| self.n.is_none() || self.change.is_none());
        unmeasured.or(self.lost.as_ref()).map(|why| format!("cannot be compared: {why}"))
    }
}

/// The name of each share that a run stored without its lost rows, and a note, where counting those gives another value.
pub fn restated(side: usize, run: &StoredRun, recomputed: &RecomputedMetrics) -> Vec<(String, String)> {
    let restate = |(name, outcomes): (&String, &Result<Outcomes>)| {
        let outcomes = outcomes.as_ref().ok().filter(|own| run.has_left_out_lost_rows(name) && own.has_lost_rows())?;
        let (estimate, now) = (run.payload().estimates.get(name)?, outcomes.value().ok()?);
        let stored = *estimate.value;
        let is_same = stored.zip(now).map_or(stored == now, |(stored, now)| (stored - now).abs() < 1e-9);
        let [stored, now] = [stored, now].map(|value| value.map_or("no value".into(), |value| format!("{value:.3}")));
        let (run, rows, all) = (["A", "B"][side], estimate.n.json(), outcomes.counted().count());
        let treatment = match outcomes.counted().all(|row| outcomes.is_measured(row)) {
            true => "without those that failed",
            false => "with those that failed or gave nil as the worse outcome",
        };
        let note = format!(
            "{name}: {run} stored {stored} over {rows} rows. Over {all}, {treatment}, it is {now}. \
            Its script may have meant nil as a subset, which is asked for with `where`"
        );
        (!is_same).then(|| (name.clone(), note))
    };
    recomputed.by_name.iter().filter_map(restate).collect()
}
