//! The gradients of an encoder's operations: its norm, its GELU, and attention with DeBERTa's position scores.

use pulp::{Simd, WithSimd};

use super::backward::dot;
use super::operands::{Panels, View};
use super::product::{multiply, with_tile_rows};
use super::{Finish, Kernels, finish, math, vectorized};

/// One head of one sequence. The queries are those of its first tokens.
#[derive(Clone, Copy)]
pub struct FullHead<'a> {
    pub queries: View<'a>,
    pub keys: View<'a>,
    pub values: View<'a>,
    /// Of the output.
    pub gradient: View<'a>,
    pub scale: f32,
    pub positions: Option<Positions<'a>>,
}

#[derive(Clone, Copy)]
pub struct Positions<'a> {
    /// The position table as queries and as keys.
    pub tables: [View<'a>; 2],
    /// The table's row for query − key, from −(tokens − 1) up.
    pub row_by_distance: &'a [u32],
    /// The tables need gradients too.
    pub are_trained: bool,
}

/// Of the queries, the keys and the values, and then of the two position tables if those are trained.
pub type HeadGradients = [Vec<f32>; 5];

impl Kernels {
    pub fn full_attention_backward(self, head: FullHead) -> HeadGradients {
        let mut all = HeadGradients::default();
        let out = &mut all;
        vectorized!(self, |simd, head: FullHead<'a>, out: &'a mut HeadGradients| {
            with_tile_rows!(S, ROWS => *out = head.backward::<S, ROWS>(simd))
        });
        all
    }

    pub fn gelu(self, input: &[f32]) -> Vec<f32> {
        let mut all = vec![0.0; input.len()];
        let out = &mut all[..];
        vectorized!(self, |simd, input: &'a [f32], out: &'a mut [f32]| {
            for (input, out) in input.chunks(S::F32_LANES).zip(out.chunks_mut(S::F32_LANES)) {
                let [x] = finish::load(simd, input);
                finish::store(simd, out, &[math::gelu(simd, x)]);
            }
        });
        all
    }

    pub fn gelu_backward(self, input: &[f32], gradient: &[f32]) -> Vec<f32> {
        let mut all = gradient.to_vec();
        let out = &mut all[..];
        vectorized!(self, |simd, input: &'a [f32], out: &'a mut [f32]| {
            for (input, out) in input.chunks(S::F32_LANES).zip(out.chunks_mut(S::F32_LANES)) {
                let ([x], [gradient]) = (finish::load(simd, input), finish::load(simd, out));
                finish::store(simd, out, &[simd.mul_f32s(gradient, math::gelu_slope(simd, x))]);
            }
        });
        all
    }

    pub fn layer_norm_backward(self, input: &[f32], scale: &[f32], epsilon: f32, gradient: &[f32]) -> Vec<f32> {
        let (size, mut all) = (scale.len(), vec![0.0; input.len()]);
        let (means, mut centred) = (vec![(size as f32).recip(); size], vec![0.0; size]);
        for ((out, row), gradient) in all.chunks_mut(size).zip(input.chunks(size)).zip(gradient.chunks(size)) {
            let mean = dot(row, &means);
            centred.iter_mut().zip(row).for_each(|(centred, x)| *centred = x - mean);
            out.iter_mut().zip(gradient.iter().zip(scale)).for_each(|(out, (gradient, scale))| *out = gradient * scale);
            let variance = dot(&centred, &centred) / size as f32 + epsilon;
            let (shared, along) = (dot(out, &means), dot(out, &centred) / size as f32 / variance);
            let inverse = variance.sqrt().recip();
            out.iter_mut().zip(&centred).for_each(|(out, x)| *out = (*out - shared - x * along) * inverse);
        }
        all
    }
}

impl FullHead<'_> {
    /// Scores are `[key][query]`, so that the softmax needs no sums across a vector.
    #[inline(always)]
    fn backward<S: Simd, const ROWS: usize>(self, simd: S) -> HeadGradients {
        let Self { queries, keys, values, gradient, scale, positions } = self;
        let (count, tokens, size) = (queries.rows, keys.rows, keys.columns);
        let mut product = Product::<S, ROWS> { simd, panels: Panels::default() };
        let (mut weights, mut of_scores) = (product.by_rows(keys, queries), product.by_rows(values, gradient));
        let reached = positions.map(|positions| positions.reached(count, tokens));
        if let Some(Reached { tables: [as_queries, as_keys], rows, .. }) = &reached {
            let (by_key, by_query) = (product.by_rows(keys, *as_queries), product.by_rows(*as_keys, queries));
            for (key, (line, by_key)) in weights.chunks_mut(count).zip(by_key.chunks(as_queries.rows)).enumerate() {
                for (query, (score, row)) in line.iter_mut().zip(&rows[tokens - 1 - key..]).enumerate() {
                    *score += by_key[*row] + by_query[row * count + query];
                }
            }
        }
        through_softmax(simd, &mut weights, &mut of_scores, count, scale);

        let (turned_keys, scores) = (keys.transposed(), View::whole(&of_scores, count));
        let turned_keys = View::whole(&turned_keys, tokens);
        let of_values = product.by_columns(View::whole(&weights, count), gradient, None);
        let mut of_keys = product.by_columns(scores, queries, None);
        let mut turned_of_queries = product.by_columns(turned_keys, scores, None);
        let mut of_tables = [Vec::new(), Vec::new()];
        if let (Some(Reached { tables: [as_queries, as_keys], rows, first }), Some(positions)) = (reached, positions) {
            let height = as_keys.rows;
            let (mut by_key, mut by_query) = (vec![0.0; tokens * height], vec![0.0; height * count]);
            for (key, (line, by_key)) in of_scores.chunks(count).zip(by_key.chunks_mut(height)).enumerate() {
                for (query, (gradient, row)) in line.iter().zip(&rows[tokens - 1 - key..]).enumerate() {
                    by_key[*row] += gradient;
                    by_query[row * count + query] += gradient;
                }
            }
            let (by_key, by_query) = (View::whole(&by_key, height), View::whole(&by_query, count));
            of_keys = product.by_columns(by_key, as_queries, Some(&of_keys));
            let turned_table = as_keys.transposed();
            turned_of_queries =
                product.by_columns(View::whole(&turned_table, height), by_query, Some(&turned_of_queries));
            if positions.are_trained {
                let turned = product.by_columns(turned_keys, by_key, None);
                let own = [View::whole(&turned, height).transposed(), product.by_columns(by_query, queries, None)];
                for (whole, own) in of_tables.iter_mut().zip(own) {
                    whole.resize(positions.tables[0].rows * size, 0.0);
                    whole[first * size..][..own.len()].copy_from_slice(&own);
                }
            }
        }
        let [of_query_table, of_key_table] = of_tables;
        [View::whole(&turned_of_queries, count).transposed(), of_keys, of_values, of_query_table, of_key_table]
    }
}

/// The part of the position tables that a sequence uses, which starts at their row `first`.
struct Reached<'a> {
    tables: [View<'a>; 2],
    rows: Vec<usize>,
    first: usize,
}

impl<'a> Positions<'a> {
    fn reached(self, queries: usize, tokens: usize) -> Reached<'a> {
        let rows = &self.row_by_distance[..queries + tokens - 1];
        let (first, last) = (rows[0] as usize, rows[rows.len() - 1] as usize);
        let tables = self.tables.map(|table| table.part(first..last + 1, 0..table.columns));
        Reached { tables, rows: rows.iter().map(|row| *row as usize - first).collect(), first }
    }
}

struct Product<S, const ROWS: usize> {
    simd: S,
    panels: Panels,
}

impl<S: Simd, const ROWS: usize> Product<S, ROWS> {
    /// `left × rightᵀ`
    #[inline(always)]
    fn by_rows(&mut self, left: View, right: View) -> Vec<f32> {
        self.panels.pack_rows::<S>(right);
        self.of(left, None)
    }

    /// `left × right`, added to `onto`.
    #[inline(always)]
    fn by_columns(&mut self, left: View, right: View, onto: Option<&[f32]>) -> Vec<f32> {
        self.panels.pack_columns::<S>(right);
        self.of(left, onto)
    }

    #[inline(always)]
    fn of(&self, left: View, residual: Option<&[f32]>) -> Vec<f32> {
        let mut out = vec![0.0; left.rows * self.panels.outputs];
        multiply::<S, ROWS>(self.simd, left, &self.panels, &mut out, Finish { residual, ..Finish::default() });
        out
    }
}

/// Turns scores into weights, and the gradients of the weights into those of the scores.
#[inline(always)]
fn through_softmax<S: Simd>(simd: S, scores: &mut [f32], gradients: &mut [f32], count: usize, scale: f32) {
    let (mut largest, mut sums, mut means) = (scores[..count].to_vec(), vec![0.0; count], vec![0.0; count]);
    for line in scores.chunks(count) {
        for (largest, score) in largest.iter_mut().zip(line) {
            *largest = if *score > *largest { *score } else { *largest };
        }
    }
    for line in scores.chunks_mut(count) {
        for (score, largest) in line.iter_mut().zip(&largest) {
            *score = (*score - largest) * (scale * std::f32::consts::LOG2_E);
        }
    }
    for piece in scores.chunks_mut(S::F32_LANES) {
        let [exponent] = finish::load(simd, piece);
        finish::store(simd, piece, &[math::exp2(simd, exponent)]);
    }
    for (line, gradients) in scores.chunks(count).zip(gradients.chunks(count)) {
        for ((sum, mean), (weight, gradient)) in sums.iter_mut().zip(&mut means).zip(line.iter().zip(gradients)) {
            *sum += weight;
            *mean += weight * gradient;
        }
    }
    let inverses: Vec<f32> = sums.into_iter().map(f32::recip).collect();
    for (line, gradients) in scores.chunks_mut(count).zip(gradients.chunks_mut(count)) {
        for ((weight, gradient), (inverse, mean)) in line.iter_mut().zip(gradients).zip(inverses.iter().zip(&means)) {
            *weight *= inverse;
            // A smaller weight changes nothing, and its product with a small gradient would be subnormal, which is slow.
            *gradient = if *weight < 1e-12 { 0.0 } else { *weight * (*gradient - mean * inverse) * scale };
        }
    }
}
