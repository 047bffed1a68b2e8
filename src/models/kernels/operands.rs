//! The two sides of a product, laid out in the order in which it reads them.

use std::ops::Range;

use pulp::Simd;

use super::buffer::Buffer;

/// Inputs of one row that lie together in a tile. Both sides are padded with zeros to a multiple.
pub const STEP: usize = 4;

/// One number for each output of a panel.
pub type Line<S> = [<S as Simd>::f32s; 2];
/// `STEP` inputs for each row of a tile.
pub type Step<const ROWS: usize> = [[f32; STEP]; ROWS];

/// Outputs in a panel.
pub const fn panel_width<S: Simd>() -> usize {
    2 * S::F32_LANES
}

#[inline(always)]
pub fn lines<S: Simd>(values: &[f32]) -> &[Line<S>] {
    S::as_simd_f32s(values).0.as_chunks().0
}

#[inline(always)]
pub fn lines_mut<S: Simd>(values: &mut [f32]) -> &mut [Line<S>] {
    S::as_mut_simd_f32s(values).0.as_chunks_mut().0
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

    pub fn transposed(self) -> Vec<f32> {
        let mut turned = vec![0.0; self.rows * self.columns];
        for row in 0..self.rows {
            turned.chunks_exact_mut(self.rows).zip(self.row(row)).for_each(|(line, value)| line[row] = *value);
        }
        turned
    }
}

/// The left side, as `[tile][step][row]`.
#[derive(Default)]
pub struct Tiles {
    data: Buffer<f32>,
    steps: usize,
}

impl Tiles {
    /// The last tile repeats the last row to fill up.
    #[inline(always)]
    pub fn pack<const ROWS: usize>(&mut self, matrix: View) {
        self.steps = matrix.columns.div_ceil(STEP);
        let data = self.data.resized(matrix.rows.next_multiple_of(ROWS) * self.steps * STEP);
        let steps: &mut [Step<ROWS>] = data.as_chunks_mut().0.as_chunks_mut().0;
        for (index, tile) in steps.chunks_exact_mut(self.steps).enumerate() {
            for offset in 0..ROWS {
                let (whole, rest) = matrix.row((index * ROWS + offset).min(matrix.rows - 1)).as_chunks();
                for (step, values) in tile.iter_mut().zip(whole) {
                    step[offset] = *values;
                }
                if let Some(last) = tile.get_mut(whole.len()) {
                    last[offset] = [0.0; STEP];
                    last[offset][..rest.len()].copy_from_slice(rest);
                }
            }
        }
    }

    #[inline(always)]
    pub fn tile<const ROWS: usize>(&self, index: usize) -> &[Step<ROWS>] {
        &self.data.as_chunks().0.as_chunks().0[index * self.steps..][..self.steps]
    }
}

/// The right side, as `[panel][input][output]`.
#[derive(Default)]
pub struct Panels {
    data: Buffer<f32>,
    pub inputs: usize,
    pub outputs: usize,
}

impl Panels {
    /// From one row for each output, as weights and queries come.
    #[inline(always)]
    pub fn pack_rows<S: Simd>(&mut self, matrix: View) {
        /// Inputs moved at a time, so that the scattered writes stay in the cache.
        const PIECE: usize = 64;
        let (width, depth) = (panel_width::<S>(), matrix.columns.next_multiple_of(STEP));
        for (index, panel) in self.room::<S>(matrix.columns, matrix.rows).chunks_exact_mut(depth * width).enumerate() {
            for (number, piece) in panel.chunks_mut(PIECE * width).enumerate() {
                for (place, output) in (index * width..matrix.rows).take(width).enumerate() {
                    for (line, value) in piece.chunks_exact_mut(width).zip(&matrix.row(output)[number * PIECE..]) {
                        line[place] = *value;
                    }
                }
            }
        }
    }

    /// From one row for each input, as values come.
    #[inline(always)]
    pub fn pack_columns<S: Simd>(&mut self, matrix: View) {
        let (width, depth) = (panel_width::<S>(), matrix.rows.next_multiple_of(STEP));
        let data = self.room::<S>(matrix.rows, matrix.columns);
        for input in 0..matrix.rows {
            let row = matrix.row(input);
            let whole = lines::<S>(row);
            for (panel, line) in whole.iter().enumerate() {
                lines_mut::<S>(data)[panel * depth + input] = *line;
            }
            if let rest @ [_, ..] = &row[whole.len() * width..] {
                data[(whole.len() * depth + input) * width..][..rest.len()].copy_from_slice(rest);
            }
        }
    }

    #[inline(always)]
    pub fn panel<S: Simd>(&self, index: usize) -> &[Line<S>] {
        let depth = self.inputs.next_multiple_of(STEP);
        &lines::<S>(&self.data)[index * depth..][..depth]
    }

    /// Any padding is zero.
    fn room<S: Simd>(&mut self, inputs: usize, outputs: usize) -> &mut [f32] {
        (self.inputs, self.outputs) = (inputs, outputs);
        let data = self.data.resized(inputs.next_multiple_of(STEP) * outputs.next_multiple_of(panel_width::<S>()));
        if data.len() > inputs * outputs {
            data.fill(0.0);
        }
        data
    }
}
