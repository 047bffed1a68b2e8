//! Exact nearest vectors by cosine.

use super::{Hit, best};
use crate::error::Result;
use crate::metrics::geometry;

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
        let units = self.0.iter().enumerate().filter_map(|(index, unit)| Some((index, unit.as_ref()?)));
        let hits = units.map(|(index, unit)| Ok(Hit { index, score: geometry::dot(&query, unit)?.clamp(-1.0, 1.0) }));
        Ok(best(hits.collect::<Result<_>>()?, k))
    }
}
