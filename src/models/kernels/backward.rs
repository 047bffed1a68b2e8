//! The gradients of a decoder's operations, but for attention.

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::math::{self, SUM_LANES};
use super::operands::{Panels, View};
use super::wide::WidePanels;
use super::{Finish, Kernels, Packed, finish, vectorized, zeros};

/// Outputs whose weights are turned at a time. So no second copy of a model is kept, and the rows that pass over
/// them stay in the level-2 cache.
const TURNED_OUTPUTS: usize = 1024;
const FEWEST_ROWS_PER_TASK: usize = 16;

impl Kernels {
    /// The gradient of a linear layer's input, from that of its output, added to `onto`.
    pub fn linear_backward(self, gradient: View, weights: &WidePanels, onto: Option<&[f32]>) -> Vec<f32> {
        let count = weights.outputs.div_ceil(weights.outputs.div_ceil(TURNED_OUTPUTS)).next_multiple_of(super::SLAB);
        let mut sum: Option<Vec<f32>> = None;
        for first in (0..weights.outputs).step_by(count) {
            let outputs = first..weights.outputs.min(first + count);
            let mut turned = WidePanels::new(outputs.len(), weights.inputs, weights.is_half);
            turned.slabs().enumerate().for_each(|(slab, out)| {
                vectorized!(self, |_simd, weights: &'a WidePanels, first: usize, slab: usize, out: &'a mut [u32]| {
                    weights.turn_slab::<S>(first, slab, out)
                })
            });
            let finish = Finish { residual: sum.as_deref().or(onto), ..Finish::default() };
            sum = Some(self.linear(gradient.part(0..gradient.rows, outputs), &Packed::Wide(turned), finish));
        }
        sum.expect("a layer has outputs")
    }

    /// `narrowᵀ × wide`, which sums over their rows.
    pub fn outer_product(self, narrow: View, wide: View) -> Vec<f32> {
        let (turned, mut packed) = (narrow.transposed(), Panels::default());
        let panels = &mut packed;
        vectorized!(self, |_simd, wide: View<'a>, panels: &'a mut Panels| panels.pack_columns::<S>(wide));
        self.linear(View::whole(&turned, narrow.rows), &Packed::Float(packed), Finish::default())
    }

    /// Of rows that hold `half` gates and then as many values.
    pub fn gate_backward(self, input: &[f32], gradient: &[f32], half: usize) -> Vec<f32> {
        let mut all = zeros(input.len());
        let rows = all.par_chunks_mut(2 * half).zip(input.par_chunks(2 * half)).zip(gradient.par_chunks(half));
        rows.with_min_len(FEWEST_ROWS_PER_TASK).for_each(|((out, row), gradient)| {
            vectorized!(self, |simd, row: &'a [f32], gradient: &'a [f32], out: &'a mut [f32]| {
                let ((gates, values), (of_gates, of_values)) =
                    (row.split_at(gradient.len()), out.split_at_mut(gradient.len()));
                for first in (0..gradient.len()).step_by(S::F32_LANES) {
                    let ([gate], [value]) = (finish::load(simd, &gates[first..]), finish::load(simd, &values[first..]));
                    let ([gradient], sigmoid) = (finish::load(simd, &gradient[first..]), math::sigmoid(simd, gate));
                    let silu = simd.mul_f32s(gate, sigmoid);
                    let slope = simd.mul_add_e_f32s(silu, simd.sub_f32s(simd.splat_f32s(1.0), sigmoid), sigmoid);
                    finish::store(
                        simd,
                        &mut of_gates[first..],
                        &[simd.mul_f32s(simd.mul_f32s(gradient, value), slope)],
                    );
                    finish::store(simd, &mut of_values[first..], &[simd.mul_f32s(gradient, silu)]);
                }
            });
        });
        all
    }

    /// Adds the gradient of the input to `sums`.
    pub fn rms_norm_backward(self, input: &[f32], scale: &[f32], epsilon: f32, gradient: &[f32], sums: &mut [f32]) {
        let size = scale.len();
        let rows = sums.par_chunks_mut(size).zip(input.par_chunks(size)).zip(gradient.par_chunks(size));
        rows.with_min_len(FEWEST_ROWS_PER_TASK).for_each_init(Vec::new, |scaled, ((sums, row), gradient)| {
            scaled.clear();
            scaled.extend(gradient.iter().zip(scale).map(|(gradient, scale)| gradient * scale));
            let mean_square = dot(row, row) / size as f32 + epsilon;
            let (inverse, along) = (mean_square.sqrt().recip(), dot(scaled, row) / size as f32 / mean_square);
            for ((sum, x), scaled) in sums.iter_mut().zip(row).zip(scaled) {
                *sum += inverse * (*scaled - x * along);
            }
        });
    }
}

pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    let mut lanes = [0.0; SUM_LANES];
    for (left, right) in left.chunks(SUM_LANES).zip(right.chunks(SUM_LANES)) {
        lanes.iter_mut().zip(left.iter().zip(right)).for_each(|(lane, (left, right))| *lane += left * right);
    }
    math::total(lanes)
}
