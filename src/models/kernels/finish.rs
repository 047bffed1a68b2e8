//! What is done to a product's sums on their way from the registers to memory.

use pulp::Simd;
use pulp::bytemuck::{cast_slice, cast_slice_mut};

use super::math;

#[derive(Clone, Copy, Default)]
pub struct Finish<'a> {
    pub bias: Option<&'a [f32]>,
    pub gelu: bool,
    /// Added last. It is laid out like the output.
    pub residual: Option<&'a [f32]>,
}

impl Finish<'_> {
    /// For the part of the output that starts `offset` numbers in.
    pub fn after(self, offset: usize) -> Self {
        Self { residual: self.residual.map(|all| &all[offset..]), ..self }
    }

    /// Stores as much of a tile as lies inside `out`. With `continues` that holds partial sums, which are added.
    #[inline(always)]
    pub fn store<S: Simd, const ROWS: usize, const VECTORS: usize>(
        self,
        simd: S,
        mut tile: [[S::f32s; VECTORS]; ROWS],
        out: &mut [f32],
        stride: usize,
        [top, column]: [usize; 2],
        continues: bool,
    ) {
        let (start, columns) = (top * stride + column, stride - column);
        let rows = if (top + ROWS) * stride <= out.len() { ROWS } else { out.len() / stride - top };
        let tile = &mut tile[..rows];
        if continues {
            add_rows(simd, tile, &out[start..], stride, columns);
        }
        if let Some(bias) = self.bias {
            add_rows(simd, tile, &bias[column..], 0, columns);
        }
        if self.gelu {
            for value in tile.as_flattened_mut() {
                *value = math::gelu(simd, *value);
            }
        }
        if let Some(residual) = self.residual {
            add_rows(simd, tile, &residual[start..], stride, columns);
        }
        for (row, sums) in tile.iter().enumerate() {
            store(simd, &mut out[start + row * stride..][..columns], sums);
        }
    }
}

#[inline(always)]
fn add_rows<S: Simd, const VECTORS: usize>(
    simd: S,
    tile: &mut [[S::f32s; VECTORS]],
    values: &[f32],
    stride: usize,
    columns: usize,
) {
    for (row, sums) in tile.iter_mut().enumerate() {
        let values: [S::f32s; VECTORS] = load(simd, &values[row * stride..][..columns]);
        for (sum, value) in sums.iter_mut().zip(values) {
            *sum = simd.add_f32s(*sum, value);
        }
    }
}

/// The first vectors of `values`, with zeros where it is too short.
#[inline(always)]
pub fn load<S: Simd, const VECTORS: usize>(simd: S, values: &[f32]) -> [S::f32s; VECTORS] {
    if let Some(whole) = S::as_simd_f32s(values).0.first_chunk() {
        return *whole;
    }
    let mut padded = [simd.splat_f32s(0.0); VECTORS];
    cast_slice_mut(&mut padded)[..values.len()].copy_from_slice(values);
    padded
}

/// As much of `vectors` as `out` has room for.
#[inline(always)]
pub fn store<S: Simd, const VECTORS: usize>(_: S, out: &mut [f32], vectors: &[S::f32s; VECTORS]) {
    match S::as_mut_simd_f32s(out).0.first_chunk_mut() {
        Some(whole) => *whole = *vectors,
        None => out.copy_from_slice(&cast_slice(vectors)[..out.len()]),
    }
}
