//! The matrix product for decoders, whose weights are far larger than a step's rows.
//!
//! Threads split the outputs, so that each weight comes from memory once, and weights that were
//! stored in bfloat16 stay so until they are in a register.

use std::cell::Cell;
use std::ops::Range;

use pulp::Simd;
use pulp::bytemuck::cast;
use rayon::prelude::*;

use super::buffer::Buffer;
use super::finish::Finish;
use super::operands::{Line, STEP, Step, Tiles, View, panel_width};
use super::product::{TALLEST_TILE, add_scaled, prefetch};

/// Outputs are padded to a multiple of this, and split among threads in such units. It is whole panels for every CPU.
pub const SLAB: usize = 32;
/// Of the rows that pass over a panel, which are to stay in the level-2 cache.
const BLOCK_BYTES: usize = 256 << 10;
const PREFETCH_BYTES: usize = 2048;

thread_local! {
    static SPARE_TILES: Cell<Tiles> = Cell::default();
}

/// `[panel][input]`, each a line of two vectors. In bfloat16 one vector holds both, in its low and high halves.
pub struct WidePanels {
    data: Buffer<u32>,
    pub is_half: bool,
    pub inputs: usize,
    pub outputs: usize,
}

impl WidePanels {
    pub fn new(inputs: usize, outputs: usize, is_half: bool) -> Self {
        let mut panels = Self { data: Buffer::default(), is_half, inputs, outputs };
        let words = outputs.div_ceil(SLAB) * panels.slab_words();
        panels.data.resized(words);
        panels
    }

    fn slab_words(&self) -> usize {
        self.inputs.next_multiple_of(STEP) * SLAB / if self.is_half { 2 } else { 1 }
    }

    /// From one row for each of a slab's outputs.
    #[inline(always)]
    pub fn fill_slab<S: Simd>(&mut self, slab: usize, matrix: View) {
        let (lanes, words, is_half) = (S::F32_LANES, self.slab_words(), self.is_half);
        let (data, line) = (&mut self.data[slab * words..][..words], if is_half { lanes } else { 2 * lanes });
        for output in 0..matrix.rows {
            let (panel, place) = (output / (2 * lanes), output % (2 * lanes));
            let shift = if is_half && place < lanes { 16 } else { 0 };
            let lines = data[panel * words / (SLAB / (2 * lanes))..].chunks_exact_mut(line);
            for (words, weight) in lines.zip(matrix.row(output)) {
                words[place % line] |= weight.to_bits() >> shift;
            }
        }
    }

    pub fn slabs(&mut self) -> impl IndexedParallelIterator<Item = &mut [u32]> {
        let words = self.slab_words();
        self.data.par_chunks_exact_mut(words)
    }

    /// Fills a slab of the transposed matrix, whose inputs are these outputs from the `first` on, which starts a slab.
    #[inline(always)]
    pub fn turn_slab<S: Simd>(&self, first: usize, slab: usize, out: &mut [u32]) {
        let (lanes, width, depth) = (S::F32_LANES, panel_width::<S>(), self.inputs.next_multiple_of(STEP));
        let line = if self.is_half { lanes } else { width };
        for (panel, out) in out.chunks_exact_mut(out.len() / (SLAB / width)).enumerate() {
            let input = slab * SLAB + panel * width;
            for (index, out) in out.chunks_mut(width * line).enumerate().filter(|_| input < depth) {
                // A square of weights, which is cut short at either edge.
                let own = &self.data[((first / width + index) * depth + input) * line..];
                if input + width <= depth && out.len() == width * line {
                    turn_square::<S>(self.is_half, own, out);
                } else {
                    let ([mut whole, mut turned], words) = ([[0; SLAB * SLAB]; 2], width.min(depth - input) * line);
                    whole[..words].copy_from_slice(&own[..words]);
                    turn_square::<S>(self.is_half, &whole, &mut turned);
                    out.copy_from_slice(&turned[..out.len()]);
                }
            }
        }
    }
}

#[inline(always)]
fn turn_square<S: Simd>(is_half: bool, square: &[u32], out: &mut [u32]) {
    let side = if is_half { S::F32_LANES } else { panel_width::<S>() };
    let area = side * side;
    if !is_half {
        let (square, out) = (&square[..area], &mut out[..area]);
        return (0..area).for_each(|place| out[place] = square[place % side * side + place / side]);
    }
    let ((upper, lower), (of_low, of_high)) = (square[..2 * area].split_at(area), out[..2 * area].split_at_mut(area));
    for place in 0..area {
        let mirrored = place % side * side + place / side;
        of_low[place] = upper[mirrored] & 0xFFFF | lower[mirrored] << 16;
        of_high[place] = upper[mirrored] >> 16 | lower[mirrored] & 0xFFFF_0000;
    }
}

/// Some rows times some outputs.
pub struct Part<'a> {
    pub left: View<'a>,
    pub right: &'a WidePanels,
    pub columns: Range<usize>,
    /// For the whole width of these rows.
    pub finish: Finish<'a>,
    /// Each row's piece.
    pub out: Vec<&'a mut [f32]>,
}

impl<'a> Part<'a> {
    /// A whole product, in the order that gives each thread the same outputs for all rows.
    pub fn all(left: View<'a>, right: &'a WidePanels, finish: Finish<'a>, out: &'a mut [f32]) -> Vec<Self> {
        let (inputs, outputs) = (right.inputs, right.outputs);
        let width = outputs.div_ceil(rayon::current_num_threads()).next_multiple_of(SLAB);
        let blocks = left.rows.div_ceil((BLOCK_BYTES / size_of::<f32>() / inputs).max(2 * TALLEST_TILE));
        let height = left.rows.div_ceil(blocks).next_multiple_of(TALLEST_TILE);
        let part = |first: usize, top: usize| Self {
            left: left.part(top..left.rows.min(top + height), 0..inputs),
            right,
            columns: first..outputs.min(first + width),
            finish: finish.after(top * outputs),
            out: Vec::with_capacity(height),
        };
        let tops = || (0..left.rows).step_by(height);
        let mut parts: Vec<Self> =
            (0..outputs).step_by(width).flat_map(|first| tops().map(move |top| part(first, top))).collect();
        for (row, out) in out.chunks_exact_mut(outputs).enumerate() {
            for (share, piece) in out.chunks_mut(width).enumerate() {
                parts[share * tops().len() + row / height].out.push(piece);
            }
        }
        parts
    }

    #[inline(always)]
    pub fn multiply<S: Simd>(mut self, simd: S) {
        if self.right.is_half { self.in_tiles::<S, 1>(simd) } else { self.in_tiles::<S, 2>(simd) }
    }

    /// A tile's spare rows cost as much as real ones, so its height follows the rows. Every height sums alike.
    #[inline(always)]
    fn in_tiles<S: Simd, const WORDS: usize>(&mut self, simd: S) {
        match (self.left.rows, S::REGISTER_COUNT >= 32) {
            (1, _) if const { panel_width::<S>() < SLAB } => self.run::<S, WORDS, 1, 2>(simd),
            (1, _) => self.run::<S, WORDS, 1, 1>(simd),
            (2, _) => self.run::<S, WORDS, 2, 1>(simd),
            (3 | 4, _) | (7 | 8, false) => self.run::<S, WORDS, 4, 1>(simd),
            (5..=8 | 13..=16, true) => self.run::<S, WORDS, 8, 1>(simd),
            (_, true) => self.run::<S, WORDS, 12, 1>(simd),
            (_, false) => self.run::<S, WORDS, 6, 1>(simd),
        }
    }

    /// One row alone takes two panels at a time, or each product would wait for the one before.
    #[inline(always)]
    fn run<S: Simd, const WORDS: usize, const ROWS: usize, const PANELS: usize>(&mut self, simd: S) {
        let (width, steps) = (panel_width::<S>(), self.right.inputs.div_ceil(STEP));
        let stored: &[[[S::u32s; WORDS]; STEP]] = S::as_simd_u32s(&self.right.data).0.as_chunks().0.as_chunks().0;
        let mut tiles = SPARE_TILES.take();
        tiles.pack::<ROWS>(self.left);
        for column in self.columns.clone().step_by(PANELS * width) {
            let panels = &stored[column / width * steps..][..PANELS * steps];
            // Weights come from main memory. Several tiles fetch the next panel between them, and one alone its own.
            let (start, passes) = (panels.as_ptr().cast::<u8>(), self.left.rows.div_ceil(ROWS));
            let mut upcoming = start.wrapping_add(if passes == 1 { PREFETCH_BYTES } else { size_of_val(panels) });
            let stride = size_of_val(&stored[0]).div_ceil(passes);
            for top in (0..self.left.rows).step_by(ROWS) {
                let sums = tile::<S, WORDS, ROWS, PANELS>(simd, tiles.tile(top / ROWS), panels, &mut upcoming, stride);
                for (panel, sums) in sums.into_iter().enumerate() {
                    self.store(simd, sums, top, column + panel * width);
                }
            }
        }
        SPARE_TILES.set(tiles);
    }

    #[inline(always)]
    fn store<S: Simd, const ROWS: usize>(&mut self, simd: S, sums: [Line<S>; ROWS], top: usize, column: usize) {
        if column >= self.columns.end {
            return;
        }
        let (first, bias) = (self.columns.start, self.finish.bias.map(|bias| &bias[self.columns.start..]));
        for ((out, line), row) in self.out[top..].iter_mut().zip(sums).zip(top..) {
            let finish = Finish { bias, ..self.finish.after(row * self.right.outputs + first) };
            finish.store(simd, [line], out, self.columns.len(), [0, column - first], false);
        }
    }
}

#[inline(always)]
fn tile<S: Simd, const WORDS: usize, const ROWS: usize, const PANELS: usize>(
    simd: S,
    rows: &[Step<ROWS>],
    panels: &[[[S::u32s; WORDS]; STEP]],
    upcoming: &mut *const u8,
    stride: usize,
) -> [[Line<S>; ROWS]; PANELS] {
    let mut sums = [[[simd.splat_f32s(0.0); 2]; ROWS]; PANELS];
    let (first, last) = (&panels[..rows.len()], &panels[panels.len() - rows.len()..]);
    for ((step, first), last) in rows.iter().zip(first).zip(last) {
        prefetch(&mut { *upcoming }, size_of_val(first));
        add_step(simd, &mut sums[0], step, first);
        if PANELS == 2 {
            prefetch(&mut upcoming.wrapping_add(size_of_val(panels) / 2), size_of_val(last));
            add_step(simd, &mut sums[PANELS - 1], step, last);
        }
        *upcoming = upcoming.wrapping_add(stride);
    }
    sums
}

#[inline(always)]
fn add_step<S: Simd, const WORDS: usize, const ROWS: usize>(
    simd: S,
    sums: &mut [Line<S>; ROWS],
    step: &Step<ROWS>,
    stored: &[[S::u32s; WORDS]; STEP],
) {
    // Written out, because the compiler keeps a loop this long, and with it the sums in memory.
    add_input::<S, WORDS, ROWS, 0>(simd, sums, step, stored);
    add_input::<S, WORDS, ROWS, 1>(simd, sums, step, stored);
    add_input::<S, WORDS, ROWS, 2>(simd, sums, step, stored);
    add_input::<S, WORDS, ROWS, 3>(simd, sums, step, stored);
}

/// The two bfloat16s of each lane, as the bits of floats.
#[inline(always)]
pub fn widen_pair<S: Simd>(simd: S, both: S::u32s) -> [S::u32s; 2] {
    [simd.wrapping_dyn_shl_u32s(both, simd.splat_u32s(16)), simd.and_u32s(both, simd.splat_u32s(0xFFFF_0000))]
}

#[inline(always)]
fn add_input<S: Simd, const WORDS: usize, const ROWS: usize, const INPUT: usize>(
    simd: S,
    sums: &mut [Line<S>; ROWS],
    step: &Step<ROWS>,
    stored: &[[S::u32s; WORDS]; STEP],
) {
    let line = match stored[INPUT][..] {
        [both] => widen_pair(simd, both),
        _ => [stored[INPUT][0], stored[INPUT][WORDS - 1]],
    };
    for row in 0..ROWS {
        add_scaled(simd, &mut sums[row], [cast(line[0]), cast(line[1])], step[row][INPUT]);
    }
}
