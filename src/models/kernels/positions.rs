//! DeBERTa's two position scores: each key against the table's queries, and each query against its keys.
//!
//! Tokens are multiplied only with the rows of the table that they reach. Each product then has to be
//! moved from its table row to the token at that distance.

use std::ops::Range;

use pulp::Simd;
use pulp::bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};

use super::buffer::Buffer;
use super::math;
use super::operands::{Line, Panels, Tiles, lines_mut, panel_width};
use super::product::add_tile;

/// One head's part of the position table.
#[derive(Default)]
pub struct PositionTable {
    pub(super) queries: Panels,
    pub(super) keys: Tiles,
}

pub struct HeadPositions<'a> {
    pub table: &'a PositionTable,
    /// The table's row for query − key, from −(tokens − 1) up. It never falls.
    pub row_by_distance: &'a [u32],
}

#[derive(Default)]
pub struct Scratch {
    by_row: Buffer<f32>,
    by_distance: Buffer<f32>,
}

impl HeadPositions<'_> {
    /// Overwrites `scores`, which is `[panel of queries][key]`, with whole tiles of keys.
    #[inline(always)]
    pub fn score_keys<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        keys: &Tiles,
        queries: usize,
        scores: &mut [Line<S>],
        scratch: &mut Scratch,
    ) {
        let (rows, width, near) = (self.row_by_distance, panel_width::<S>(), self.near());
        let tokens = rows.len().div_ceil(2);
        for first in (0..tokens).step_by(ROWS) {
            let end = tokens.min(first + ROWS);
            let panels = rows[tokens - end] as usize / width..rows[tokens - first + queries - 2] as usize / width + 1;
            // One more line, so that a whole one can be read from any row on.
            let stride = panels.len() + 1;
            let by_row = lines_mut::<S>(scratch.by_row.resized(ROWS * stride * width));
            for (place, panel) in panels.clone().enumerate() {
                let mut sums = [[simd.splat_f32s(0.0); 2]; ROWS];
                add_tile(simd, &mut sums, keys.tile(first / ROWS), self.table.queries.panel::<S>(panel));
                for (offset, sums) in sums.into_iter().enumerate() {
                    by_row[offset * stride + place] = sums;
                }
            }
            for (scores, query) in scores.chunks_exact_mut(tokens.next_multiple_of(ROWS)).zip((0..).step_by(width)) {
                for (key, by_row) in (first..end).zip(by_row.chunks_exact(stride)) {
                    let (by_row, lowest): (&[f32], _) = (cast_slice(by_row), panels.start * width);
                    let start = query + tokens - 1 - key;
                    let reached = &rows[start..][..width.min(queries - query)];
                    if near.start <= start && start + reached.len() <= near.end {
                        scores[key] = pod_read_unaligned(cast_slice(&by_row[reached[0] as usize - lowest..][..width]));
                    } else {
                        for (score, row) in cast_slice_mut::<_, f32>(&mut scores[key]).iter_mut().zip(reached) {
                            *score = by_row[*row as usize - lowest];
                        }
                    }
                }
            }
        }
    }

    /// Adds to `scores`, a line for each key, for the panel of queries that starts at `first`.
    #[inline(always)]
    pub fn add_queries<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        queries: &[Line<S>],
        first: usize,
        scores: &mut [Line<S>],
        scratch: &mut Scratch,
    ) {
        let (lanes, width) = (S::F32_LANES, panel_width::<S>());
        let reached = &self.row_by_distance[first..self.row_by_distance.len().min(first + scores.len() + width - 1)];
        let tiles = reached[0] as usize / ROWS..reached[reached.len() - 1] as usize / ROWS + 1;
        let by_row = lines_mut::<S>(scratch.by_row.resized(tiles.len() * ROWS * width));
        for (tile, out) in tiles.clone().zip(by_row.as_chunks_mut().0) {
            let mut sums = [[simd.splat_f32s(0.0); 2]; ROWS];
            add_tile(simd, &mut sums, self.table.keys.tile(tile), queries);
            *out = sums;
        }
        let by_distance = S::as_mut_simd_f32s(scratch.by_distance.resized((scores.len() + lanes - 1) * lanes)).0;
        for half in 0..2 {
            for (vector, row) in by_distance.iter_mut().zip(reached.iter().skip(half * lanes)) {
                *vector = by_row[*row as usize - tiles.start * ROWS][half];
            }
            skew(simd, by_distance);
            for (line, vector) in scores.iter_mut().rev().zip(by_distance.iter()) {
                line[half] = simd.add_f32s(line[half], *vector);
            }
        }
    }

    /// The distances around zero whose rows follow each other without gap or repeat.
    fn near(&self) -> Range<usize> {
        let (rows, middle) = (self.row_by_distance, self.row_by_distance.len() / 2);
        let follows = |pair: &&[u32]| pair[0] + 1 == pair[1];
        let before = rows[..=middle].windows(2).rev().take_while(follows).count();
        middle - before..middle + 1 + rows[middle..].windows(2).take_while(follows).count()
    }
}

/// Moves lane `n` up by `n` vectors, with one pass for each bit of `n`.
#[inline(always)]
fn skew<S: Simd>(simd: S, vectors: &mut [S::f32s]) {
    for bit in 0..S::F32_LANES.ilog2() {
        let (moves, shift) = (math::lanes_with_bit(simd, bit), 1 << bit);
        for index in shift..vectors.len() {
            vectors[index - shift] = simd.select_f32s(moves, vectors[index], vectors[index - shift]);
        }
    }
}
