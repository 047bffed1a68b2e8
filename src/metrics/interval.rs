//! 95% intervals.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

pub const DEFAULT_RESAMPLES: usize = 2000;
/// From here on, widening would add under 2%.
const FEW_UNITS: usize = 100;
pub(super) const ROUNDING: f64 = 1e-12;
pub const Z_95: f64 = 1.959_963_984_540_054;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Bootstrap,
    Jackknife,
    Tango,
    Wilson,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
    pub method: Method,
}

impl Interval {
    pub fn including(self, value: f64) -> Self {
        Self { low: self.low.min(value), high: self.high.max(value), ..self }
    }

    pub fn widened(self, value: f64, units: usize) -> Self {
        let [low, high] = [self.low, self.high].map(|end| value + (end - value) * widening(units));
        Self { low, high, ..self }
    }

    pub fn within(self, least: f64, most: f64) -> Self {
        Self { low: self.low.max(least), high: self.high.min(most), ..self }
    }

    pub fn joined(self, other: Self) -> Self {
        self.including(other.low).including(other.high)
    }
}

/// A value, the number of rows behind it, and its interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    pub value: Option<f64>,
    pub n: usize,
    #[serde(flatten)]
    pub interval: Option<Interval>,
}

/// One of a seed's many streams of random numbers, so that parallel work does not depend on its order.
pub fn stream(seed: u64, number: usize) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(number as u64);
    rng
}

#[derive(Clone, Copy)]
pub struct Resampling {
    pub resamples: usize,
    pub seed: u64,
}

impl Resampling {
    /// The units of one resample, drawn with replacement. The same on any thread, in any order.
    pub fn draw(self, resample: usize, units: usize) -> impl Iterator<Item = usize> {
        let mut rng = stream(self.seed, resample);
        (0..units).map(move |_| rng.random_range(0..units as u32) as usize)
    }
}

/// The percentile interval of those resamples that had a value. If they all agree they say nothing of the spread.
pub fn percentile(mut values: Vec<f64>) -> Option<Interval> {
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)? as f64;
    if values[values.len() - 1] - values[0] <= ROUNDING * values[0].abs() {
        return None;
    }
    let quantile = |share: f64| {
        let place = share * last;
        let (below, above) = (values[place.floor() as usize], values[place.ceil() as usize]);
        below + (above - below) * place.fract()
    };
    Some(Interval { low: quantile(0.025), high: quantile(0.975), method: Method::Bootstrap })
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn t_95(freedom: f64) -> Option<f64> {
    // Past this, the quantile's third decimal stays.
    Some(StudentsT::new(0.0, 1.0, freedom.min(1e4)).ok()?.inverse_cdf(0.975))
}

/// Resamples of few units vary too little, and their spread is itself uncertain. This factor makes up for both, as
/// Student's interval does for a mean.
pub fn widening(units: usize) -> f64 {
    let freedom = units as f64 - 1.0;
    t_95(freedom).map_or(1.0, |t| t / Z_95 * (1.0 + 1.0 / freedom).sqrt())
}

/// The interval of one run's metric, from its resamples.
pub fn of_resamples(value: f64, resampled: Vec<f64>, units: usize) -> Option<Interval> {
    if units >= FEW_UNITS {
        return percentile(resampled);
    }
    // A metric whose resamples all lie between 0 and 1 is taken to have no other values.
    let least = if resampled.iter().all(|value| *value >= 0.0) { 0.0 } else { f64::NEG_INFINITY };
    let most = if least == 0.0 && resampled.iter().all(|value| *value <= 1.0) { 1.0 } else { f64::INFINITY };
    Some(percentile(resampled)?.widened(value, units).within(least, most))
}

pub fn wilson(share: f64, trials: f64) -> Interval {
    let weight = Z_95 * Z_95 / trials;
    let bound = |share: f64| {
        let spread = (weight * share * (1.0 - share) + weight * weight / 4.0).sqrt();
        ((share + weight / 2.0 - spread) / (1.0 + weight)).max(0.0)
    };
    Interval { low: bound(share).min(share), high: (1.0 - bound(1.0 - share)).max(share), method: Method::Wilson }
}
