//! A metric along a run's rows, in few enough points to draw.

use serde::{Deserialize, Serialize};

use super::outcomes::Outcomes;
use crate::error::Result;

const MAX_POINTS: usize = 1000;
/// For a metric that must be computed anew at each point.
const MAX_COSTLY_POINTS: usize = 50;

#[derive(Default, Deserialize, Serialize)]
pub struct Series {
    rows: usize,
    /// Rows for each point.
    step: usize,
    /// The number of the point's last row, from 1.
    x: Vec<usize>,
    value: Vec<Option<f64>>,
    cumulative: Vec<Option<f64>>,
    /// Of the numerators.
    sum: Vec<f64>,
}

impl Series {
    fn with_points(rows: usize, most: usize) -> Self {
        let step = rows.div_ceil(most).max(1);
        let x = (1..=rows.div_ceil(step)).map(|point| rows.min(point * step)).collect();
        Self { rows, step, x, ..Self::default() }
    }

    /// From each row's numerator and denominator.
    pub fn of_terms(terms: &[(f64, f64)]) -> Self {
        let (mut series, mut total) = (Self::with_points(terms.len(), MAX_POINTS), (0.0, 0.0));
        let ratio =
            |(numerator, denominator): (f64, f64)| Some(numerator / denominator).filter(|ratio| ratio.is_finite());
        for point in terms.chunks(series.step) {
            let own = point.iter().fold((0.0, 0.0), |sum, terms| (sum.0 + terms.0, sum.1 + terms.1));
            total = (total.0 + own.0, total.1 + own.1);
            series.value.push(ratio(own));
            series.cumulative.push(ratio(total));
            series.sum.push(total.0);
        }
        series
    }

    pub fn of_outcomes(outcomes: &Outcomes) -> Result<Self> {
        let rows = outcomes.rows.len();
        if outcomes.counted().all(|row| outcomes.terms(row).is_some()) {
            let terms: Vec<_> = (0..rows).map(|row| outcomes.terms(row).unwrap_or_default()).collect();
            return Ok(Self::of_terms(&terms));
        }
        let series = Self::with_points(rows, MAX_COSTLY_POINTS);
        let up_to = |end: &usize| outcomes.evaluator.value(outcomes.counted().take_while(|row| row < end));
        let cumulative = series.x.iter().map(up_to).collect::<Result<_>>()?;
        Ok(Self { value: vec![None; series.x.len()], cumulative, ..series })
    }
}
