//! DeBERTa's disentangled attention: scores between content and relative position.

use candle_core::{Device, Result, Tensor};

use super::Config;

/// A layer's projections of the position table, `[heads, rows, head size]`. They never change.
pub struct Positions {
    /// Scaled like the content's query.
    pub query: Tensor,
    pub key: Tensor,
}

/// Maps the distance between two tokens to a row of the position table.
#[derive(Clone, Copy)]
pub struct Buckets {
    count: i64,
    max_distance: usize,
}

/// For one sequence length: where each pair of tokens finds its two position scores.
pub struct Lookup {
    first_row: usize,
    rows: usize,
    by_query: Tensor,
    by_key: Tensor,
}

impl Buckets {
    pub fn of(config: &Config) -> Self {
        Self { count: config.position_buckets, max_distance: config.max_distance() }
    }

    pub fn table_rows(self) -> usize {
        2 * self.count as usize
    }

    /// Near distances have a row each, far ones share rows on a log scale. In f32, as in PyTorch,
    /// because the rounding decides the row.
    fn row(self, distance: i64) -> usize {
        let near = self.count / 2;
        let bucket = if distance.abs() <= near {
            distance
        } else {
            let reach =
                (distance.abs() as f32 / near as f32).ln() / ((self.max_distance - 1) as f32 / near as f32).ln();
            distance.signum() * ((reach * (near - 1) as f32).ceil() as i64 + near)
        };
        (bucket + self.count).clamp(0, 2 * self.count - 1) as usize
    }

    pub fn lookup(self, tokens: usize, device: &Device) -> Result<Lookup> {
        let farthest = tokens as i64 - 1;
        let row_by_distance: Vec<usize> = (-farthest..=farthest).map(|distance| self.row(distance)).collect();
        let first_row = row_by_distance[0];
        let rows = self.row(farthest) - first_row + 1;
        let indices = |owner: fn(usize, usize) -> usize| {
            let pairs = (0..tokens).flat_map(|query| (0..tokens).map(move |key| (query, key)));
            let index = |(query, key)| owner(query, key) * rows + row_by_distance[query + tokens - 1 - key] - first_row;
            Tensor::from_iter(pairs.map(|pair| index(pair) as u32), device)
        };
        Ok(Lookup { first_row, rows, by_query: indices(|query, _| query)?, by_key: indices(|_, key| key)? })
    }
}

impl Positions {
    /// What position adds to the scores, `[heads, tokens, tokens]`.
    pub fn bias(&self, query: &Tensor, key: &Tensor, lookup: &Lookup) -> Result<Tensor> {
        let scores = |content: &Tensor, table: &Tensor, indices: &Tensor| {
            let reachable = table.narrow(1, lookup.first_row, lookup.rows)?;
            content.matmul(&reachable.t()?)?.flatten_from(1)?.index_select(indices, 1)
        };
        let (heads, tokens, _) = query.dims3()?;
        (scores(query, &self.key, &lookup.by_query)? + scores(key, &self.query, &lookup.by_key)?)?
            .reshape((heads, tokens, tokens))
    }
}
