//! The matrix product, on a right-hand side that was packed once.

use std::ops::Range;

use pulp::Simd;

use super::finish::Finish;

/// Rows of a tile. With two to four vectors across, its sums fill most registers and spill none.
pub const TILE_ROWS: usize = 6;
/// Inputs summed in one pass, so that a panel and a block of rows stay in the level-2 cache.
const DEPTH: usize = 768;
/// Rows that pass over a panel while it is in cache.
pub const BLOCK_ROWS: usize = 16 * TILE_ROWS;
const LINE_FLOATS: usize = 16;

/// Outputs in a panel.
pub const fn panel_width<S: Simd>() -> usize {
    S::F32_LANES * if S::F32_LANES == 8 { 2 } else { 4 }
}

/// Rows of a matrix that may be part of a wider one.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub data: &'a [f32],
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
}

impl<'a> View<'a> {
    pub fn whole(data: &'a [f32], columns: usize) -> Self {
        Self { data, rows: data.len() / columns, columns, stride: columns }
    }

    #[inline(always)]
    pub fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let data = &self.data[rows.start * self.stride + columns.start..];
        Self { data, rows: rows.len(), columns: columns.len(), stride: self.stride }
    }

    #[inline(always)]
    pub fn row(self, row: usize) -> &'a [f32] {
        &self.data[row * self.stride..][..self.columns]
    }
}

/// A matrix as `[panel][input][width]`, so that the product reads it from front to back.
#[derive(Default)]
pub struct Panels {
    data: Vec<f32>,
    width: usize,
    pub inputs: usize,
    pub outputs: usize,
}

impl Panels {
    /// From one row for each output, as weights and keys come.
    #[inline(always)]
    pub fn pack_rows<S: Simd>(&mut self, matrix: View) {
        let width = panel_width::<S>();
        self.reset(matrix.columns, matrix.rows, width);
        for (index, panel) in self.data.chunks_exact_mut(matrix.columns * width).enumerate() {
            // A few cache lines at a time, or the scattered writes would miss the cache.
            for (step, piece) in panel.chunks_mut(4 * LINE_FLOATS * width).enumerate() {
                for (place, output) in (index * width..matrix.rows).take(width).enumerate() {
                    let values = &matrix.row(output)[step * 4 * LINE_FLOATS..];
                    piece.chunks_exact_mut(width).zip(values).for_each(|(across, value)| across[place] = *value);
                }
            }
        }
    }

    /// From one row for each input, as values come.
    #[inline(always)]
    pub fn pack_columns<S: Simd>(&mut self, matrix: View) {
        let width = panel_width::<S>();
        self.reset(matrix.rows, matrix.columns, width);
        for input in 0..matrix.rows {
            for (panel, values) in matrix.row(input).chunks(width).enumerate() {
                self.data[(panel * matrix.rows + input) * width..][..values.len()].copy_from_slice(values);
            }
        }
    }

    fn reset(&mut self, inputs: usize, outputs: usize, width: usize) {
        (self.inputs, self.outputs, self.width) = (inputs, outputs, width);
        self.data.clear();
        self.data.resize(inputs * outputs.next_multiple_of(width), 0.0);
    }
}

/// Writes `left × right[outputs]` to rows of `out` that are `stride` apart. `outputs` starts a panel.
#[inline(always)]
pub fn multiply<S: Simd>(
    simd: S,
    left: View,
    right: &Panels,
    outputs: Range<usize>,
    out: &mut [f32],
    stride: usize,
    finish: Finish,
) {
    assert!(
        right.width == panel_width::<S>() && left.columns == right.inputs && outputs.start.is_multiple_of(right.width)
    );
    match panel_width::<S>() / S::F32_LANES {
        2 => multiply_with::<S, 2>(simd, left, right, outputs, out, stride, finish),
        _ => multiply_with::<S, 4>(simd, left, right, outputs, out, stride, finish),
    }
}

#[inline(always)]
fn multiply_with<S: Simd, const VECTORS: usize>(
    simd: S,
    left: View,
    right: &Panels,
    outputs: Range<usize>,
    out: &mut [f32],
    stride: usize,
    finish: Finish,
) {
    let (width, inputs) = (panel_width::<S>(), right.inputs);
    let depth = inputs.div_ceil(inputs.div_ceil(DEPTH));
    for first_input in (0..inputs).step_by(depth) {
        let summed = first_input..inputs.min(first_input + depth);
        let finish = if summed.end == inputs { finish } else { Finish::default() };
        for column in outputs.clone().step_by(width) {
            let start = column * inputs + summed.start * width;
            let panel = S::as_simd_f32s(&right.data[start..][..summed.len() * width]).0.as_chunks::<VECTORS>().0;
            // Weights come from main memory, so the tiles of one panel fetch the next between them.
            let mut upcoming = right.data.as_ptr().wrapping_add(start + inputs * width).cast();
            for top in (0..left.rows).step_by(TILE_ROWS) {
                let mut rows = [&[][..]; TILE_ROWS];
                for (offset, row) in rows.iter_mut().enumerate() {
                    *row = &left.row((top + offset).min(left.rows - 1))[summed.clone()];
                }
                let sums = tile::<S, VECTORS>(simd, rows, panel, &mut upcoming);
                let columns = width.min(outputs.end - column);
                for (offset, sums) in sums.iter().enumerate().take(left.rows - top) {
                    let at = (top + offset) * stride + column - outputs.start;
                    finish.at(column, at).store(simd, sums, &mut out[at..][..columns], summed.start > 0);
                }
            }
        }
    }
}

#[inline(always)]
fn tile<S: Simd, const VECTORS: usize>(
    simd: S,
    rows: [&[f32]; TILE_ROWS],
    panel: &[[S::f32s; VECTORS]],
    upcoming: &mut *const u8,
) -> [[S::f32s; VECTORS]; TILE_ROWS] {
    const UNROLLED: usize = 4;
    let mut sums = [[simd.splat_f32s(0.0); VECTORS]; TILE_ROWS];
    let (steps, rest) = panel.as_chunks::<UNROLLED>();
    let mut stepped: [&[[f32; UNROLLED]]; TILE_ROWS] = [&[]; TILE_ROWS];
    for (stepped, row) in stepped.iter_mut().zip(rows) {
        *stepped = &row.as_chunks().0[..steps.len()];
    }
    for (step, weights) in steps.iter().enumerate() {
        prefetch(upcoming, size_of_val(weights) / 8);
        for (input, weights) in weights.iter().enumerate() {
            for (sums, row) in sums.iter_mut().zip(stepped) {
                add_scaled(simd, sums, weights, row[step][input]);
            }
        }
    }
    for (input, weights) in (steps.len() * UNROLLED..).zip(rest) {
        for (sums, row) in sums.iter_mut().zip(rows) {
            add_scaled(simd, sums, weights, row[input]);
        }
    }
    sums
}

#[inline(always)]
fn add_scaled<S: Simd, const VECTORS: usize>(
    simd: S,
    sums: &mut [S::f32s; VECTORS],
    weights: &[S::f32s; VECTORS],
    scale: f32,
) {
    let scale = simd.splat_f32s(scale);
    for (sum, weight) in sums.iter_mut().zip(weights) {
        *sum = simd.mul_add_e_f32s(scale, *weight, *sum);
    }
}

/// Asks for the next `bytes` of weights, which come from main memory, and moves past them.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch(upcoming: &mut *const u8, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..bytes).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: a prefetch is a hint. It reads nothing and cannot fault, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(upcoming.wrapping_add(offset).cast()) };
    }
    *upcoming = upcoming.wrapping_add(bytes);
}
