//! The gradients of causal attention. Its weights are computed again, for a block of queries at a time, so memory
//! grows with the tokens and not with their square. Each query keeps to one lane.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::operands::{Panels, View};
use super::product::{multiply, with_tile_rows};
use super::{Finish, Kernels, math, vectorized};

/// Whole panels for every CPU.
const BLOCK: usize = 64;

/// One head of one sequence. The queries are those of its last tokens.
#[derive(Clone, Copy)]
pub struct CausalHead<'a> {
    pub queries: View<'a>,
    pub keys: View<'a>,
    pub values: View<'a>,
    /// Of the output.
    pub gradient: View<'a>,
}

impl Kernels {
    /// The gradients of the queries, the keys and the values.
    pub fn attention_backward(self, head: CausalHead) -> [Vec<f32>; 3] {
        let mut all = [head.queries, head.keys, head.values].map(|part| vec![0.0; part.rows * part.columns]);
        let out = &mut all;
        vectorized!(self, |simd, head: CausalHead<'a>, out: &'a mut [Vec<f32>; 3]| {
            with_tile_rows!(S, ROWS => head.backward::<S, ROWS>(simd, out))
        });
        all
    }
}

impl CausalHead<'_> {
    #[inline(always)]
    fn backward<S: Simd, const ROWS: usize>(self, simd: S, [of_queries, of_keys, of_values]: &mut [Vec<f32>; 3]) {
        let (size, tokens, turned_keys) = (self.keys.columns, self.keys.rows, self.keys.transposed());
        let (mut panels, mut product) = (Panels::default(), vec![0.0; tokens.max(BLOCK) * size]);
        // Each is `[token][query]`.
        let [mut weights, mut of_scores] = [(); 2].map(|()| vec![0.0; tokens * BLOCK]);
        for top in (0..self.queries.rows).step_by(BLOCK) {
            let (rows, first_position) = (top..self.queries.rows.min(top + BLOCK), tokens - self.queries.rows + top);
            let visible = first_position + rows.len();
            let blocks = [self.queries, self.gradient].map(|all| padded(all, rows.clone()));
            let [queries, gradient] = blocks.each_ref().map(|block| View::whole(block, size));
            let (weights, of_scores) = (&mut weights[..visible * BLOCK], &mut of_scores[..visible * BLOCK]);

            for (left, right, out) in [(self.keys, queries, &mut *weights), (self.values, gradient, &mut *of_scores)] {
                panels.pack_rows::<S>(right);
                multiply::<S, ROWS>(simd, left.part(0..visible, 0..size), &panels, out, Finish::default());
            }
            through_softmax(simd, weights, of_scores, first_position, (size as f32).sqrt().recip());

            for (left, right, sums) in [(&*weights, gradient, &mut *of_values), (&*of_scores, queries, &mut *of_keys)] {
                let product = &mut product[..visible * size];
                panels.pack_columns::<S>(right);
                multiply::<S, ROWS>(simd, View::whole(left, BLOCK), &panels, product, Finish::default());
                sums.iter_mut().zip(product).for_each(|(sum, part)| *sum += *part);
            }
            let (keys, product) = (View::whole(&turned_keys, tokens), &mut product[..size * BLOCK]);
            panels.pack_columns::<S>(View::whole(of_scores, BLOCK));
            multiply::<S, ROWS>(simd, keys.part(0..size, 0..visible), &panels, product, Finish::default());
            let turned = View::whole(product, BLOCK).part(0..size, 0..rows.len()).transposed();
            of_queries[top * size..][..turned.len()].copy_from_slice(&turned);
        }
    }
}

/// A whole block. The rows that fill it up are zero, and so add nothing.
fn padded(all: View, rows: Range<usize>) -> Vec<f32> {
    let mut block = Vec::with_capacity(BLOCK * all.columns);
    rows.for_each(|row| block.extend_from_slice(all.row(row)));
    block.resize(BLOCK * all.columns, 0.0);
    block
}

/// Turns scores into weights, and the gradients of the weights into those of the scores.
#[inline(always)]
fn through_softmax<S: Simd>(simd: S, scores: &mut [f32], gradients: &mut [f32], first_position: usize, scale: f32) {
    let (scores, gradients) = (scores.as_chunks_mut::<BLOCK>().0, gradients.as_chunks_mut::<BLOCK>().0);
    let (mut largest, mut sums, mut means) = ([f32::NEG_INFINITY; BLOCK], [0.0; BLOCK], [0.0; BLOCK]);
    for (token, line) in scores.iter_mut().enumerate() {
        line[..token.saturating_sub(first_position)].fill(f32::NEG_INFINITY);
        for query in 0..BLOCK {
            largest[query] = if line[query] > largest[query] { line[query] } else { largest[query] };
        }
    }
    for (token, (line, gradients)) in scores.iter_mut().zip(&*gradients).enumerate() {
        for query in 0..BLOCK {
            line[query] = (line[query] - largest[query]) * (scale * std::f32::consts::LOG2_E);
        }
        for vector in S::as_mut_simd_f32s(line).0 {
            *vector = math::exp2(simd, *vector);
        }
        line[..token.saturating_sub(first_position)].fill(0.0);
        for query in 0..BLOCK {
            sums[query] += line[query];
            means[query] += line[query] * gradients[query];
        }
    }
    let inverses = sums.map(f32::recip);
    for (line, gradients) in scores.iter_mut().zip(gradients) {
        for query in 0..BLOCK {
            line[query] *= inverses[query];
            gradients[query] = line[query] * (gradients[query] - means[query] * inverses[query]) * scale;
        }
    }
}
