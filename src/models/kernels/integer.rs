//! The matrix product in 8-bit integers. Each row is quantized alone, so no other row can change it.

use pulp::Simd;
use pulp::bytemuck::cast;

use super::buffer::Buffer;
use super::dot::{Dot, Words};
use super::finish::Finish;
use super::operands::{Line, View, panel_width};
use super::product::prefetch;
use super::quantize::{self, BLOCK, Block, WORDS};

/// For each block of a panel: the weights, then where their sums start, then their scales.
const LINES: usize = WORDS + 2;

#[derive(Default)]
pub struct IntegerPanels {
    /// `[panel][block][line][width]`
    data: Buffer<i32>,
    /// Each input is multiplied by its factor, and its weights were divided by it.
    factors: Vec<[f32; BLOCK]>,
    pub outputs: usize,
}

impl IntegerPanels {
    /// From one row for each output.
    #[inline(always)]
    pub fn pack<D: Dot>(dot: D, matrix: View, input_squares: &[f32]) -> Self {
        let (factors, width) = (quantize::factors(matrix, input_squares), panel_width::<D::Simd>());
        let inverses: Vec<_> = factors.iter().map(|factors| factors.map(f32::recip)).collect();
        let panel_size = factors.len() * LINES * width;
        let mut buffer = Buffer::default();
        let data = buffer.resized(matrix.rows.div_ceil(width) * panel_size);
        for output in 0..matrix.rows {
            let packed = data[output / width * panel_size..].chunks_exact_mut(LINES * width);
            for ((values, inverses), lines) in matrix.row(output).chunks(BLOCK).zip(&inverses).zip(packed) {
                let Block { words, scale } = Block::of_weights(dot.simd(), values, inverses);
                let mut total = 0;
                for weight in cast::<_, [i8; BLOCK]>(words) {
                    total += i32::from(weight);
                }
                for (line, word) in words.iter().enumerate() {
                    lines[line * width + output % width] = cast(*word);
                }
                lines[WORDS * width + output % width] = -total * i32::from(D::ZERO);
                lines[(WORDS + 1) * width + output % width] = cast(scale / BLOCK as f32);
            }
        }
        Self { data: buffer, factors, outputs: matrix.rows }
    }

    /// Writes `left × self` to `out`.
    #[inline(always)]
    pub fn multiply<D: Dot>(&self, dot: D, left: View, out: &mut [f32], finish: Finish) {
        match D::ROWS {
            6 => self.multiply_with::<D, 6>(dot, left, out, finish),
            _ => self.multiply_with::<D, 4>(dot, left, out, finish),
        }
    }

    #[inline(always)]
    fn multiply_with<D: Dot, const ROWS: usize>(&self, dot: D, left: View, out: &mut [f32], finish: Finish) {
        let (blocks, width) = (self.factors.len(), panel_width::<D::Simd>());
        let mut tiles = vec![[Block::default(); ROWS]; left.rows.div_ceil(ROWS) * blocks];
        for row in 0..left.rows {
            let places = tiles[row / ROWS * blocks..].iter_mut();
            for ((values, factors), place) in left.row(row).chunks(BLOCK).zip(&self.factors).zip(places) {
                place[row % ROWS] = Block::of_inputs(dot.simd(), values, factors, D::ZERO);
            }
        }
        let panels = D::Simd::as_simd_i32s(&self.data).0.as_chunks::<2>().0.as_chunks::<LINES>().0;
        for (panel, column) in panels.chunks_exact(blocks).zip((0..).step_by(width)) {
            let mut upcoming = panel.as_ptr_range().end.cast();
            for (rows, top) in tiles.chunks_exact(blocks).zip((0..).step_by(ROWS)) {
                let sums = tile(dot, rows, panel, &mut upcoming);
                finish.store(dot.simd(), sums, out, self.outputs, [top, column], false);
            }
        }
    }
}

#[inline(always)]
fn tile<D: Dot, const ROWS: usize>(
    dot: D,
    rows: &[[Block; ROWS]],
    panel: &[[[Words<D>; 2]; LINES]],
    upcoming: &mut *const u8,
) -> [Line<D::Simd>; ROWS] {
    let simd = dot.simd();
    let mut totals = [[simd.splat_f32s(0.0); 2]; ROWS];
    for (blocks, [weights @ .., starts, scales]) in rows.iter().zip(panel) {
        prefetch(upcoming, size_of_val(weights) / 8);
        if const { D::Simd::REGISTER_COUNT < 32 } {
            // Sends the totals to memory, or they would take the registers that the inner loop needs.
            std::hint::black_box(&mut totals);
        }
        let mut sums = [*starts; ROWS];
        // Operands are copied out, or each product would load them again.
        for (word, &[low, high]) in weights.iter().enumerate() {
            for (sums, block) in sums.iter_mut().zip(blocks) {
                let inputs = block.words[word];
                *sums = [dot.add_products(sums[0], inputs, low), dot.add_products(sums[1], inputs, high)];
            }
        }
        let scales = *scales;
        for ((totals, sums), block) in totals.iter_mut().zip(&sums).zip(blocks) {
            let row_scale = simd.splat_f32s(block.scale);
            for ((total, sum), scale) in totals.iter_mut().zip(sums).zip(scales) {
                let scale = simd.mul_f32s(cast(scale), row_scale);
                *total = simd.mul_add_e_f32s(dot.to_floats(*sum), scale, *total);
            }
        }
    }
    totals
}
