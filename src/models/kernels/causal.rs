//! Attention to a sequence's earlier tokens, whose keys and values lie in pages.
//!
//! A token that a query must not see gets a weight of exactly zero, and sums keep to fixed lanes.
//! So a token's result is the same whether it came in a prompt or alone.

use std::ops::Range;
use std::sync::Arc;

use pulp::Simd;
use pulp::bytemuck::{cast, cast_slice, cast_slice_mut};

use super::buffer::Buffer;
use super::operands::Line;
use super::product::add_scaled;
use super::wide::widen_pair;
use super::{finish, math};

pub const PAGE_TOKENS: usize = RUN;
/// Numbers are kept in runs of this many. A line has one vector from each half of a run, so that in bfloat16 both
/// can share their words.
const RUN: usize = 32;
const HALF_RUN: usize = RUN / 2;

/// For each key head: its keys as `[dimension][token]`, then its values as `[token][dimension]` in whole runs.
#[derive(Clone)]
pub struct Page {
    words: Buffer<u32>,
    run_words: usize,
}

fn head_runs(size: usize) -> usize {
    size + PAGE_TOKENS * size.div_ceil(RUN)
}

impl Page {
    pub fn new(heads: usize, size: usize, is_bfloat16: bool) -> Self {
        let mut page = Self { words: Buffer::default(), run_words: if is_bfloat16 { HALF_RUN } else { RUN } };
        page.words.resized(heads * head_runs(size) * page.run_words);
        page
    }

    /// `key` and `value` have all heads of one token.
    pub fn put(&mut self, token: usize, size: usize, key: &[f32], value: &[f32]) {
        match self.run_words {
            RUN => self.put_as::<RUN>(token, size, key, value),
            _ => self.put_as::<HALF_RUN>(token, size, key, value),
        }
    }

    fn put_as<const WORDS: usize>(&mut self, token: usize, size: usize, key: &[f32], value: &[f32]) {
        let set = |run: &mut [u32; WORDS], place: usize, number: f32| match (WORDS, number.to_bits()) {
            (RUN, bits) => run[place] = bits,
            (_, bits) => {
                let nearest = bits.saturating_add(0x7FFF + (bits >> 16 & 1)) >> 16;
                cast_slice_mut(run)[place % HALF_RUN * 2 + place / HALF_RUN] = nearest as u16;
            }
        };
        let heads = self.words.as_chunks_mut().0.chunks_exact_mut(head_runs(size));
        for (head, (key, value)) in heads.zip(key.chunks_exact(size).zip(value.chunks_exact(size))) {
            let (keys, values) = head.split_at_mut(size);
            keys.iter_mut().zip(key).for_each(|(run, number)| set(run, token, *number));
            for (run, numbers) in values[token * size.div_ceil(RUN)..].iter_mut().zip(value.chunks(RUN)) {
                numbers.iter().enumerate().for_each(|(place, number)| set(run, place, *number));
            }
        }
    }

    #[inline(always)]
    fn head<const WORDS: usize>(&self, head: usize, size: usize) -> (&[[u32; WORDS]], &[[u32; WORDS]]) {
        self.words.as_chunks().0[head * head_runs(size)..][..head_runs(size)].split_at(size)
    }
}

#[inline(always)]
fn line<S: Simd, const WORDS: usize>(simd: S, run: &[u32; WORDS], index: usize) -> Line<S> {
    let vectors: &[S::u32s] = cast_slice(run);
    let [low, high] = match WORDS {
        RUN => [vectors[index], vectors[index + vectors.len() / 2]],
        _ => widen_pair(simd, vectors[index]),
    };
    [cast(low), cast(high)]
}

/// One head of one token.
pub struct Query<'a> {
    pub values: &'a [f32],
    /// The positions of the tokens that it sees.
    pub visible: Range<usize>,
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
        match self.pages[0].run_words {
            RUN => self.attend_to::<S, RUN>(simd, scratch),
            _ => self.attend_to::<S, HALF_RUN>(simd, scratch),
        }
    }

    #[inline(always)]
    fn attend_to<S: Simd, const WORDS: usize>(&mut self, simd: S, scratch: &mut GroupScratch) {
        match (self.queries.len(), S::REGISTER_COUNT >= 32) {
            (..=4, _) | (7 | 8, false) => self.in_tiles::<S, WORDS, 4>(simd, scratch),
            (_, true) => self.in_tiles::<S, WORDS, 8>(simd, scratch),
            (_, false) => self.in_tiles::<S, WORDS, 6>(simd, scratch),
        }
    }

    #[inline(always)]
    fn in_tiles<S: Simd, const WORDS: usize, const ROWS: usize>(&mut self, simd: S, scratch: &mut GroupScratch) {
        let size = self.queries[0].values.len();
        scratch.queries.resize(size * ROWS, 0.0);
        let packed: &mut [[f32; ROWS]] = scratch.queries.as_chunks_mut().0;
        for queries in self.queries.chunks_mut(ROWS) {
            for (row, query) in queries.iter().enumerate() {
                packed.iter_mut().zip(query.values).for_each(|(rows, value)| rows[row] = *value);
            }
            let first_page = queries[0].visible.start / PAGE_TOKENS;
            let pages = &self.pages[first_page..queries[queries.len() - 1].visible.end.div_ceil(PAGE_TOKENS)];
            let scores = scratch.scores.resized(pages.len() * ROWS * PAGE_TOKENS).as_chunks_mut().0.as_chunks_mut().0;
            for (page, scores) in pages.iter().zip(scores.iter_mut()) {
                score::<S, WORDS, ROWS>(simd, packed, page.head(self.head, size).0, scores);
            }
            let mut inverses = [0.0; ROWS];
            for (row, Query { visible, .. }) in queries.iter().enumerate() {
                let visible = [visible.start, visible.end].map(|position| position - first_page * PAGE_TOKENS);
                inverses[row] = exponentiate(simd, scores, row, visible, (size as f32).sqrt().recip());
            }
            for column in (0..size).step_by(S::F32_LANES).filter(|column| column % RUN < HALF_RUN) {
                let mut sums = [[simd.splat_f32s(0.0); 2]; ROWS];
                for (page, weights) in pages.iter().zip(scores.iter()) {
                    mix::<S, WORDS, ROWS>(simd, &mut sums, weights, page.head(self.head, size).1, column);
                }
                for ((query, [low, high]), inverse) in queries.iter_mut().zip(sums).zip(inverses) {
                    for (column, sums) in [(column, low), (size.min(column + HALF_RUN), high)] {
                        finish::store(simd, &mut query.out[column..], &[simd.mul_f32s(sums, simd.splat_f32s(inverse))]);
                    }
                }
            }
        }
    }
}

type Scores<const ROWS: usize> = [[f32; PAGE_TOKENS]; ROWS];

#[inline(always)]
fn score<S: Simd, const WORDS: usize, const ROWS: usize>(
    simd: S,
    queries: &[[f32; ROWS]],
    keys: &[[u32; WORDS]],
    scores: &mut Scores<ROWS>,
) {
    let lines = HALF_RUN / S::F32_LANES;
    for index in 0..lines {
        let mut sums = [[simd.splat_f32s(0.0); 2]; ROWS];
        for (rows, tokens) in queries.iter().zip(keys) {
            let line = line(simd, tokens, index);
            for row in 0..ROWS {
                add_scaled(simd, &mut sums[row], line, rows[row]);
            }
        }
        for row in 0..ROWS {
            let vectors = cast_slice_mut(&mut scores[row]);
            [vectors[index], vectors[index + lines]] = sums[row];
        }
    }
}

/// Turns one query's scores into weights, and gives one over their sum.
#[inline(always)]
fn exponentiate<S: Simd, const ROWS: usize>(
    simd: S,
    pages: &mut [Scores<ROWS>],
    row: usize,
    [start, end]: [usize; 2],
    scale: f32,
) -> f32 {
    let hide = |page: &mut Scores<ROWS>, index: usize, with: f32| {
        let place = |position: usize| position.saturating_sub(index * PAGE_TOKENS).min(PAGE_TOKENS);
        page[row][..place(start)].fill(with);
        page[row][place(end)..].fill(with);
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
fn mix<S: Simd, const WORDS: usize, const ROWS: usize>(
    simd: S,
    sums: &mut [Line<S>; ROWS],
    weights: &Scores<ROWS>,
    values: &[[u32; WORDS]],
    column: usize,
) {
    let stride = values.len() / PAGE_TOKENS;
    for token in 0..PAGE_TOKENS {
        let line = line(simd, &values[token * stride + column / RUN], column % HALF_RUN / S::F32_LANES);
        for row in 0..ROWS {
            add_scaled(simd, &mut sums[row], line, weights[row][token]);
        }
    }
}
