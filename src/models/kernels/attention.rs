//! Attention of one head within one sequence, with DeBERTa's position scores.

use std::ops::Range;

use pulp::Simd;

use super::finish::Finish;
use super::math;
use super::product::{Panels, View, multiply, panel_width};

/// Tokens whose position scores are made at a time. Few tokens reach few rows of the position table.
const BAND_TOKENS: usize = 12;

pub struct Head<'a> {
    /// The sequence's first tokens, or all.
    pub query: View<'a>,
    pub key: View<'a>,
    pub value: View<'a>,
    pub scale: f32,
    pub positions: Option<HeadPositions<'a>>,
}

pub struct HeadPositions<'a> {
    pub query: &'a Panels,
    pub key: &'a Panels,
    /// The table's row for query − key, from −(tokens − 1) up.
    pub row_by_distance: &'a [u32],
}

/// Buffers that one head leaves to the next.
#[derive(Default)]
pub struct Scratch {
    panels: Panels,
    scores: Vec<f32>,
    band: Vec<f32>,
    sums: Vec<f32>,
}

impl Head<'_> {
    #[inline(always)]
    pub fn attend<S: Simd>(&self, simd: S, scratch: &mut Scratch, out: Vec<&mut [f32]>) {
        let Scratch { panels, scores, band, sums } = scratch;
        let (queries, tokens, width) = (self.query.rows, self.key.rows, panel_width::<S>());
        // One more line, so that the rows do not all fall into the same sets of the cache.
        let stride = tokens.next_multiple_of(width) + 16;
        scores.resize(queries * stride, 0.0);
        panels.pack_rows::<S>(self.key);
        multiply(simd, self.query, panels, 0..stride - 16, scores, stride, Finish::default());
        if let Some(positions) = &self.positions {
            self.add_positions(simd, positions, band, scores, stride);
        }
        sums.clear();
        for row in scores.chunks_exact_mut(stride) {
            sums.push(math::exponentiate(simd, row, tokens, self.scale));
        }
        panels.pack_columns::<S>(self.value);
        let weights = View { data: scores, rows: queries, columns: tokens, stride };
        let size = self.value.columns;
        band.resize(queries * size, 0.0);
        multiply(simd, weights, panels, 0..size, band, size, Finish::default());
        for ((out, mixed), sum) in out.into_iter().zip(band.chunks_exact(size)).zip(sums.iter()) {
            let inverse = sum.recip();
            out.iter_mut().zip(mixed).for_each(|(out, value)| *out = value * inverse);
        }
    }

    #[inline(always)]
    fn add_positions<S: Simd>(
        &self,
        simd: S,
        positions: &HeadPositions,
        band: &mut Vec<f32>,
        scores: &mut [f32],
        stride: usize,
    ) {
        let (queries, tokens, rows) = (self.query.rows, self.key.rows, positions.row_by_distance);
        for first in (0..queries).step_by(BAND_TOKENS) {
            let some = first..queries.min(first + BAND_TOKENS);
            let reached = &rows[some.start..some.end + tokens - 1];
            let (band, lowest) = score_band(simd, self.query, some.clone(), positions.key, reached, band);
            for (offset, query) in some.enumerate() {
                let by_row = band.row(offset);
                for (score, row) in
                    scores[query * stride..][..tokens].iter_mut().zip(rows[query..][..tokens].iter().rev())
                {
                    *score += by_row[*row as usize - lowest];
                }
            }
        }
        for first in (0..tokens).step_by(BAND_TOKENS) {
            let some = first..tokens.min(first + BAND_TOKENS);
            let reached = &rows[tokens - some.end..tokens - some.start + queries - 1];
            let (band, lowest) = score_band(simd, self.key, some.clone(), positions.query, reached, band);
            for (scores, rows) in scores.chunks_exact_mut(stride).zip(reached.windows(some.len())) {
                for (offset, (score, row)) in scores[some.clone()].iter_mut().zip(rows.iter().rev()).enumerate() {
                    *score += band.data[offset * band.stride + *row as usize - lowest];
                }
            }
        }
    }
}

/// Scores some tokens against the table's rows that they reach. Also gives the first of those rows.
#[inline(always)]
fn score_band<'a, S: Simd>(
    simd: S,
    content: View,
    tokens: Range<usize>,
    table: &Panels,
    reached: &[u32],
    band: &'a mut Vec<f32>,
) -> (View<'a>, usize) {
    let width = panel_width::<S>();
    let rows = reached[0] as usize / width * width..(reached[reached.len() - 1] as usize + 1).next_multiple_of(width);
    band.resize(tokens.len() * rows.len(), 0.0);
    multiply(simd, content.part(tokens, 0..content.columns), table, rows.clone(), band, rows.len(), Finish::default());
    (View::whole(band, rows.len()), rows.start)
}
