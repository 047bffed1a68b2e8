//! Attention within each sequence of a packed batch, with DeBERTa's position scores or a bias where a model has them.

use std::ops::Range;

use candle_core::{Result, Tensor};
use rayon::prelude::*;
use warrant_kernels::{Head, HeadPositions, Kernels, PositionTable, Scratch, View};

use super::{Bias, Layout, matrix, padded, with_values};

pub struct Attention {
    pub heads: usize,
    pub size: usize,
    pub(super) scale: f64,
    bias: Option<Bias>,
    implementation: Implementation,
}

/// Positions are the position table as queries and as keys, for each head.
enum Implementation {
    Reference { positions: Option<[Tensor; 2]> },
    Optimized { kernels: Kernels, positions: Option<Vec<PositionTable>> },
}

impl Attention {
    /// `positions` is the position table through the layer's query and key projections.
    pub fn new(heads: usize, size: usize, positions: Option<[Tensor; 2]>, kernels: Option<Kernels>) -> Result<Self> {
        // With positions, three scores are summed for each pair of tokens.
        let scale = ((if positions.is_some() { 3 * size } else { size }) as f64).sqrt().recip();
        let implementation = match (kernels, positions) {
            (None, None) => Implementation::Reference { positions: None },
            (None, Some([query, key])) => Implementation::Reference {
                positions: Some([padded::split_heads(&(query * scale)?, heads)?, padded::split_heads(&key, heads)?]),
            },
            (Some(kernels), None) => Implementation::Optimized { kernels, positions: None },
            (Some(kernels), Some([query, key])) => {
                let pack = |tables: [&[f32]; 2], head| {
                    let tables = tables.map(|table| View::whole(table, heads * size));
                    let [query, key] = tables.map(|table| table.part(0..table.rows, columns_of(head, size)));
                    kernels.pack_positions(query, key)
                };
                let tables = with_values(&query, |query| {
                    with_values(&key, |key| (0..heads).map(|head| pack([query, key], head)).collect())
                });
                Implementation::Optimized { kernels, positions: Some(tables??) }
            }
        };
        Ok(Self { heads, size, scale, bias: None, implementation })
    }

    /// Not for a layer with positions.
    pub fn with_bias(self, bias: Option<Bias>) -> Self {
        Self { bias, ..self }
    }

    pub(super) fn kernels(&self) -> Option<Kernels> {
        match self.implementation {
            Implementation::Reference { .. } => None,
            Implementation::Optimized { kernels, .. } => Some(kernels),
        }
    }

    pub fn forward(&self, query: &Tensor, key: &Tensor, value: &Tensor, layout: &Layout) -> Result<Tensor> {
        match &self.implementation {
            Implementation::Reference { positions } => padded::attend(
                [&(query * self.scale)?, key, value],
                positions.as_ref(),
                self.bias.as_ref(),
                self.heads,
                layout,
            ),
            Implementation::Optimized { kernels, positions } => {
                let attend = |all: [&[f32]; 3]| self.optimized(*kernels, all, positions.as_deref(), layout);
                let out = with_values(query, |q| with_values(key, |k| with_values(value, |v| attend([q, k, v]))));
                matrix(out???, self.heads * self.size)
            }
        }
    }

    fn optimized(
        &self,
        kernels: Kernels,
        inputs: [&[f32]; 3],
        positions: Option<&[PositionTable]>,
        layout: &Layout,
    ) -> Vec<f32> {
        let [query, key, value] = inputs.map(|values| View::whole(values, self.heads * self.size));
        let mut out = vec![0.0; query.data.len()];
        // Each head of each sequence is a task, and owns its piece of each row.
        let (mut pieces, mut tasks) = (out.chunks_exact_mut(self.size), Vec::new());
        for span in &layout.spans {
            let first = tasks.len();
            tasks.extend((0..self.heads).map(|head| (span, head, Vec::with_capacity(span.queries.len()))));
            for (head, piece) in (0..self.heads).cycle().take(span.queries.len() * self.heads).zip(&mut pieces) {
                tasks[first + head].2.push(piece);
            }
        }
        tasks.into_par_iter().for_each_init(Scratch::default, |scratch, (span, head, out)| {
            let tokens = span.tokens.len();
            // The kernel scales the sum.
            let unscaled = |bias: &Bias| -> Vec<f32> {
                let values = bias.by_distance(head, tokens).take(2 * tokens + Head::BIAS_MARGIN);
                values.map(|value| value / self.scale as f32).collect()
            };
            let bias = self.bias.as_ref().map(unscaled);
            let head = Head {
                bias: bias.as_deref(),
                reach: self.bias.as_ref().and_then(|bias| bias.reach),
                query: query.part(span.queries.clone(), columns_of(head, self.size)),
                key: key.part(span.tokens.clone(), columns_of(head, self.size)),
                value: value.part(span.tokens.clone(), columns_of(head, self.size)),
                scale: self.scale as f32,
                positions: positions.map(|tables| HeadPositions {
                    table: &tables[head],
                    row_by_distance: layout.row_by_distance(span.tokens.len()),
                }),
            };
            kernels.attend(&head, scratch, out);
        });
        out
    }
}

pub(super) fn columns_of(head: usize, size: usize) -> Range<usize> {
    head * size..(head + 1) * size
}
