//! Attention to a sequence's earlier tokens, whose keys and values lie in pages.
//!
//! A token that a query must not see gets a weight of exactly zero, and sums keep to fixed lanes.
//! So a token's result is the same whether it came in a prompt or alone.

use std::sync::Arc;

use pulp::Simd;

use super::buffer::Buffer;
use super::operands::{Line, lines, lines_mut, panel_width};
use super::product::add_scaled;
use super::{finish, math};

pub const PAGE_TOKENS: usize = 32;

/// For each key head: its keys as `[dimension][token]`, then its values as `[token][dimension]`.
#[derive(Clone)]
pub struct Page(Buffer<f32>);

/// A row of values is whole lines on every CPU.
fn padded(size: usize) -> usize {
    size.next_multiple_of(32)
}

fn head_length(size: usize) -> usize {
    PAGE_TOKENS * (size + padded(size))
}

impl Page {
    pub fn new(heads: usize, size: usize) -> Self {
        let mut data = Buffer::default();
        data.resized(heads * head_length(size));
        Self(data)
    }

    /// `key` and `value` have all heads of one token.
    pub fn put(&mut self, token: usize, size: usize, key: &[f32], value: &[f32]) {
        let heads =
            self.0.chunks_exact_mut(head_length(size)).zip(key.chunks_exact(size).zip(value.chunks_exact(size)));
        for (head, (key, value)) in heads {
            let (keys, values) = head.split_at_mut(PAGE_TOKENS * size);
            keys.chunks_exact_mut(PAGE_TOKENS).zip(key).for_each(|(tokens, number)| tokens[token] = *number);
            values[token * padded(size)..][..size].copy_from_slice(value);
        }
    }

    #[inline(always)]
    fn head(&self, head: usize, size: usize) -> (&[f32], &[f32]) {
        self.0[head * head_length(size)..][..head_length(size)].split_at(PAGE_TOKENS * size)
    }
}

/// One head of one token.
pub struct Query<'a> {
    pub values: &'a [f32],
    /// How many tokens it sees.
    pub visible: usize,
    pub out: &'a mut [f32],
}

/// Queries that share a key head, in order of position.
pub struct Group<'a> {
    pub pages: &'a [Arc<Page>],
    pub head: usize,
    pub queries: Vec<Query<'a>>,
}

#[derive(Default)]
pub struct GroupScratch {
    /// `[dimension][query]`
    queries: Vec<f32>,
    /// `[page][query][token]`
    scores: Buffer<f32>,
}

impl Group<'_> {
    #[inline(always)]
    pub fn attend<S: Simd>(mut self, simd: S, scratch: &mut GroupScratch) {
        match (self.queries.len(), S::REGISTER_COUNT >= 32) {
            (..=4, _) | (7 | 8, false) => self.in_tiles::<S, 4>(simd, scratch),
            (_, true) => self.in_tiles::<S, 8>(simd, scratch),
            (_, false) => self.in_tiles::<S, 6>(simd, scratch),
        }
    }

    #[inline(always)]
    fn in_tiles<S: Simd, const ROWS: usize>(&mut self, simd: S, scratch: &mut GroupScratch) {
        let (size, width) = (self.queries[0].values.len(), panel_width::<S>());
        scratch.queries.resize(size * ROWS, 0.0);
        let packed: &mut [[f32; ROWS]] = scratch.queries.as_chunks_mut().0;
        for queries in self.queries.chunks_mut(ROWS) {
            for (row, query) in queries.iter().enumerate() {
                packed.iter_mut().zip(query.values).for_each(|(rows, value)| rows[row] = *value);
            }
            let pages = &self.pages[..queries[queries.len() - 1].visible.div_ceil(PAGE_TOKENS)];
            let scores = scratch.scores.resized(pages.len() * ROWS * PAGE_TOKENS).as_chunks_mut().0.as_chunks_mut().0;
            for (page, scores) in pages.iter().zip(scores.iter_mut()) {
                score(simd, packed, page.head(self.head, size).0, scores);
            }
            let mut inverses = [0.0; ROWS];
            for (row, query) in queries.iter().enumerate() {
                inverses[row] = exponentiate(simd, scores, row, query.visible, (size as f32).sqrt().recip());
            }
            for column in (0..size).step_by(width) {
                let mut sums = [[simd.splat_f32s(0.0); 2]; ROWS];
                for (page, weights) in pages.iter().zip(scores.iter()) {
                    mix(simd, &mut sums, weights, lines::<S>(page.head(self.head, size).1), column / width);
                }
                for ((query, [low, high]), inverse) in queries.iter_mut().zip(sums).zip(inverses) {
                    let inverse = simd.splat_f32s(inverse);
                    finish::store(
                        simd,
                        &mut query.out[column..],
                        &[simd.mul_f32s(low, inverse), simd.mul_f32s(high, inverse)],
                    );
                }
            }
        }
    }
}

type Scores<const ROWS: usize> = [[f32; PAGE_TOKENS]; ROWS];

#[inline(always)]
fn score<S: Simd, const ROWS: usize>(simd: S, queries: &[[f32; ROWS]], keys: &[f32], scores: &mut Scores<ROWS>) {
    for panel in 0..PAGE_TOKENS / panel_width::<S>() {
        let mut sums = [[simd.splat_f32s(0.0); 2]; ROWS];
        for (rows, tokens) in queries.iter().zip(keys.as_chunks::<PAGE_TOKENS>().0) {
            let line = lines::<S>(tokens)[panel];
            for row in 0..ROWS {
                add_scaled(simd, &mut sums[row], line, rows[row]);
            }
        }
        for row in 0..ROWS {
            lines_mut::<S>(&mut scores[row])[panel] = sums[row];
        }
    }
}

/// Turns one query's scores into weights, and gives one over their sum.
#[inline(always)]
fn exponentiate<S: Simd, const ROWS: usize>(
    simd: S,
    pages: &mut [Scores<ROWS>],
    row: usize,
    visible: usize,
    scale: f32,
) -> f32 {
    let hide = |page: &mut Scores<ROWS>, index: usize, with: f32| {
        page[row][visible.saturating_sub(index * PAGE_TOKENS).min(PAGE_TOKENS)..].fill(with);
    };
    let mut largest = simd.splat_f32s(f32::NEG_INFINITY);
    for (index, page) in pages.iter_mut().enumerate() {
        hide(page, index, f32::NEG_INFINITY);
        for vector in S::as_simd_f32s(&page[row]).0 {
            largest = simd.max_f32s(largest, *vector);
        }
    }
    let (largest, scale) =
        (simd.splat_f32s(simd.reduce_max_f32s(largest)), simd.splat_f32s(scale * std::f32::consts::LOG2_E));
    let mut sums = [0.0; math::SUM_LANES];
    for (index, page) in pages.iter_mut().enumerate() {
        for vector in S::as_mut_simd_f32s(&mut page[row]).0 {
            *vector = math::exp2(simd, simd.mul_f32s(simd.sub_f32s(*vector, largest), scale));
        }
        hide(page, index, 0.0);
        for line in page[row].as_chunks::<{ math::SUM_LANES }>().0 {
            for (place, vector) in S::as_simd_f32s(line).0.iter().enumerate() {
                math::accumulate(simd, &mut sums, place, *vector);
            }
        }
    }
    math::total(sums).recip()
}

#[inline(always)]
fn mix<S: Simd, const ROWS: usize>(
    simd: S,
    sums: &mut [Line<S>; ROWS],
    weights: &Scores<ROWS>,
    values: &[Line<S>],
    panel: usize,
) {
    let stride = values.len() / PAGE_TOKENS;
    for token in 0..PAGE_TOKENS {
        let line = values[token * stride + panel];
        for row in 0..ROWS {
            add_scaled(simd, &mut sums[row], line, weights[row][token]);
        }
    }
}
