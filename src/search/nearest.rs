//! Exact nearest vectors by cosine.

use super::{Hit, best};
use crate::error::Result;
use crate::metrics::geometry;

/// Separate sums, which the compiler may keep in one register.
const LANES: usize = 8;

/// Unit vectors. One of zeros has no direction and is never found.
pub struct Nearest(Vec<Option<Vec<f64>>>);

impl Nearest {
    pub fn new(vectors: &[impl AsRef<[f64]>]) -> Result<Self> {
        vectors.windows(2).try_for_each(|pair| geometry::same_length(pair[0].as_ref(), pair[1].as_ref()))?;
        Ok(Self(vectors.iter().map(|vector| geometry::unit(vector.as_ref())).collect()))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn search(&self, query: &[f64], k: usize) -> Result<Vec<Hit>> {
        let Some(query) = geometry::unit(query) else { return Ok(Vec::new()) };
        self.0.iter().flatten().take(1).try_for_each(|unit| geometry::same_length(&query, unit))?;
        let units = self.0.iter().enumerate().filter_map(|(index, unit)| Some((index, unit.as_ref()?)));
        Ok(best(units.map(|(index, unit)| Hit { index, score: dot(&query, unit).clamp(-1.0, 1.0) }).collect(), k))
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((whole_a, rest_a), (whole_b, rest_b)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in whole_a.iter().zip(whole_b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.into_iter().chain(rest_a.iter().zip(rest_b).map(|(a, b)| a * b)).sum()
}
