//! The matrix product for a decoder's quantized weights. They stay in their few bits until they are in a register, and
//! are multiplied with inputs that were rounded to bytes.
//!
//! One block of weights stays in registers while all rows pass by, so unpacking it costs the same for any count of rows.

use pulp::Simd;
use pulp::bytemuck::{cast, cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::block_formats::{BLOCK, BlockFormat, GROUP_BLOCKS, Levels, field};
use super::buffer::Buffer;
use super::dot::{Dot, Floats, WithDot};
use super::math::SHIFTER;
use super::product::prefetch;
use super::wide::SLAB;
use super::{Finish, Kernels, Packed, View, with_dot, zeros};

/// Rows that pass over a slab together. Their sums stay in the level-1 cache.
const BAND_ROWS: usize = 128;
/// More tasks than threads, so that one that starts late does not hold up the others.
const TASKS_PER_THREAD: usize = 4;
const PREFETCH_BYTES: usize = 2048;
/// Slabs that are widened at a time for a gradient.
const WIDENED_SLABS: usize = 24;

/// One number for each output of a slab.
type Line<T> = [T; SLAB];

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Sums(Line<f32>);

/// Evaluates `$body` with `$index` as a constant that `BlockFormat::ALL` takes, so that each format has its own code.
macro_rules! with_format {
    ($format:expr, $index:ident => $body:expr) => {
        with_format!($format, $index => $body, 0 1 2 3 4 5 6 7 8)
    };
    ($format:expr, $index:ident => $body:expr, $($each:literal)+) => {
        match $format as usize {
            $($each => { const $index: usize = $each; $body })+
            _ => unreachable!("all formats are listed"),
        }
    };
}

/// `[slab][group]`, each the lines of its header and then those of its blocks.
pub struct BlockPanels {
    data: Buffer<u32>,
    format: BlockFormat,
    pub inputs: usize,
    pub outputs: usize,
}

impl BlockPanels {
    pub fn new(format: BlockFormat, inputs: usize, outputs: usize) -> Self {
        assert!(inputs.is_multiple_of(BLOCK));
        let mut panels = Self { data: Buffer::default(), format, inputs, outputs };
        let words = outputs.div_ceil(SLAB) * panels.slab_lines() * SLAB;
        panels.data.resized(words);
        panels
    }

    fn slab_lines(&self) -> usize {
        let blocks = self.inputs / BLOCK;
        blocks.div_ceil(GROUP_BLOCKS) * self.format.header_words() + blocks * self.format.bits()
    }

    fn slab(&self, slab: usize) -> &[Line<u32>] {
        &self.data.as_chunks().0[slab * self.slab_lines()..][..self.slab_lines()]
    }

    /// Takes the rows of the outputs from the `first` on, as a file has them. `None` if a scale is not a number.
    pub fn fill(&mut self, first: usize, rows: &[u8]) -> Option<()> {
        with_format!(self.format, FORMAT => self.fill_as::<FORMAT>(first, rows))
    }

    fn fill_as<const FORMAT: usize>(&mut self, first: usize, rows: &[u8]) -> Option<()> {
        let (format, slab_lines) = (BlockFormat::ALL[FORMAT], self.slab_lines());
        let row_bytes = self.inputs / BLOCK * format.group_bytes() / GROUP_BLOCKS;
        for (output, row) in (first..).zip(rows.chunks_exact(row_bytes)) {
            let mut lines = self.data.as_chunks_mut::<SLAB>().0[output / SLAB * slab_lines..].iter_mut();
            let mut put =
                |words: &[u32]| words.iter().zip(&mut lines).for_each(|(word, line)| line[output % SLAB] = *word);
            for group in row.chunks(format.group_bytes()) {
                put(&format.read_header(group)?[..format.header_words()]);
                for block in 0..group.len() * GROUP_BLOCKS / format.group_bytes() {
                    put(&format.read_block(group, block)[..format.bits()]);
                }
            }
        }
        Some(())
    }
}

/// One block of one row of inputs, as `scale` times signed bytes.
#[derive(Clone, Copy, Default)]
struct Inputs {
    bytes: Levels<u32>,
    /// What the sums of the block, or of its halves, start from. That takes the centre off the levels.
    starts: [u32; 2],
    scale: f32,
    /// What an offset is multiplied by.
    total: f32,
}

impl Inputs {
    #[inline(always)]
    fn round<D: Dot>(values: &[f32; BLOCK], format: BlockFormat) -> Self {
        // Bits order as their floats do, and let no NaN slip through.
        let mut largest = 1e-15f32.to_bits();
        for value in values {
            largest = largest.max(value.abs().to_bits());
        }
        let (inverse, scale) = (127.0 / f32::from_bits(largest), f32::from_bits(largest) / 127.0);
        let (mut bytes, mut pairs) = ([0i8; BLOCK], [[0; 2]; 2]);
        for (byte, value) in bytes.iter_mut().zip(values) {
            *byte = (value * inverse + SHIFTER).to_bits() as i8;
        }
        for (index, byte) in bytes.iter().enumerate() {
            pairs[if format.has_halves() { index / 16 } else { 0 }][index / 2 % 2] += i32::from(*byte);
        }
        let starts = [D::start(format, pairs[0]), D::start(format, pairs[1])];
        Self { bytes: cast(bytes), starts, scale, total: scale * (pairs[0][0] + pairs[0][1]) as f32 }
    }
}

/// Some rows times some slabs.
struct Task<'a> {
    /// `[block][row]`
    inputs: &'a [Inputs],
    weights: &'a BlockPanels,
    first_output: usize,
    /// For the whole width of these rows.
    finish: Finish<'a>,
    /// Each row's piece.
    out: Vec<&'a mut [f32]>,
}

impl Kernels {
    pub(super) fn multiply_blocks(self, left: View, weights: &BlockPanels, finish: Finish) -> Vec<f32> {
        assert!(left.columns == weights.inputs && !finish.gelu);
        let (outputs, height) = (weights.outputs, left.rows.div_ceil(left.rows.div_ceil(BAND_ROWS)));
        let width = outputs.div_ceil(TASKS_PER_THREAD * rayon::current_num_threads()).next_multiple_of(SLAB);
        let mut out = zeros(left.rows * outputs);
        out.par_chunks_mut(height * outputs).enumerate().for_each(|(band, out)| {
            let (top, finish) = (band * height, finish.after(band * height * outputs));
            let inputs = &self.round_inputs(left.part(top..top + out.len() / outputs, 0..left.columns), weights.format);
            let task = |first_output| Task { inputs, weights, first_output, finish, out: Vec::new() };
            let mut tasks: Vec<Task> = (0..outputs).step_by(width).map(task).collect();
            for row in out.chunks_exact_mut(outputs) {
                tasks.iter_mut().zip(row.chunks_mut(width)).for_each(|(task, piece)| task.out.push(piece));
            }
            tasks
                .into_par_iter()
                .for_each(|task| with_format!(weights.format, FORMAT => self.with_dot(Run::<FORMAT>(task))));
        });
        out
    }

    fn round_inputs(self, rows: View, format: BlockFormat) -> Vec<Inputs> {
        let mut rounded = vec![Inputs::default(); rows.rows * rows.columns / BLOCK];
        let out = &mut rounded[..];
        with_dot!(self, |_dot, rows: View<'a>, format: BlockFormat, out: &'a mut [Inputs]| {
            for row in 0..rows.rows {
                for (block, values) in out.chunks_exact_mut(rows.rows).zip(rows.row(row).as_chunks().0) {
                    block[row] = Inputs::round::<D>(values, format);
                }
            }
        });
        rounded
    }

    /// The gradient of the input, from that of the output, added to `onto`. It passes over the rounding of the inputs.
    pub fn blocks_backward(self, gradient: View, weights: &BlockPanels, onto: Option<&[f32]>) -> Vec<f32> {
        let (mut sum, mut widened): (Option<Vec<f32>>, _) = (None, vec![0.0; weights.inputs * WIDENED_SLABS * SLAB]);
        for first in (0..weights.outputs).step_by(WIDENED_SLABS * SLAB) {
            let (outputs, out) = (first..weights.outputs.min(first + WIDENED_SLABS * SLAB), &mut widened[..]);
            with_dot!(self, |dot, weights: &'a BlockPanels, first: usize, out: &'a mut [f32]| {
                widen(dot, weights, first / SLAB, out.as_chunks_mut().0.as_chunks_mut().0)
            });
            let turned = View::whole(&widened, WIDENED_SLABS * SLAB).part(0..weights.inputs, 0..outputs.len());
            let finish = Finish { residual: sum.as_deref().or(onto), ..Finish::default() };
            sum =
                Some(self.linear(gradient.part(0..gradient.rows, outputs), &Packed::Float(self.pack(turned)), finish));
        }
        sum.expect("a layer has outputs")
    }
}

struct Run<'a, const FORMAT: usize>(Task<'a>);

impl<const FORMAT: usize> WithDot for Run<'_, FORMAT> {
    #[inline(always)]
    fn run<D: Dot>(self, dot: D) {
        let Task { inputs, weights, first_output, finish, mut out } = self.0;
        let mut sums = vec![Sums::default(); out.len()];
        for column in (0..out[0].len()).step_by(SLAB) {
            let (output, format) = (first_output + column, BlockFormat::ALL[FORMAT]);
            sums.fill(Sums::default());
            // One row, as in decoding, gets code with no loop over rows.
            match &mut sums[..] {
                one @ [_] => add_slab(dot, format, weights.slab(output / SLAB), inputs, &mut one[..1]),
                many => add_slab(dot, format, weights.slab(output / SLAB), inputs, many),
            }
            for (row, (out, Sums(sums))) in out.iter_mut().zip(&mut sums).enumerate() {
                for added in [finish.bias, finish.after(row * weights.outputs).residual].into_iter().flatten() {
                    sums.iter_mut().zip(&added[output..]).for_each(|(sum, added)| *sum += added);
                }
                out[column..].iter_mut().zip(sums).for_each(|(out, sum)| *out = *sum);
            }
        }
    }
}

/// The `index`th vector of each line.
#[inline(always)]
fn column<S: Simd>(simd: S, lines: &[Line<u32>], index: usize) -> [S::u32s; 8] {
    let mut vectors = [simd.splat_u32s(0); 8];
    for (vector, line) in vectors.iter_mut().zip(lines) {
        *vector = cast_slice(line)[index];
    }
    vectors
}

/// `[block][scale or the other number]`
type Scales = [[Sums; 2]; GROUP_BLOCKS];

#[inline(always)]
fn read_scales<D: Dot>(dot: D, format: BlockFormat, header: &[Line<u32>], out: &mut Scales) {
    for index in 0..SLAB / D::Simd::F32_LANES {
        for (both, [first, second]) in format.scales(dot, &column(dot.simd(), header, index)).iter().zip(&mut *out) {
            cast_slice_mut(&mut first.0)[index] = both[0];
            if format.has_offsets() || format.has_halves() {
                cast_slice_mut(&mut second.0)[index] = both[1];
            }
        }
    }
}

#[inline(always)]
fn add_slab<D: Dot>(dot: D, format: BlockFormat, slab: &[Line<u32>], inputs: &[Inputs], sums: &mut [Sums]) {
    let (simd, mut scales) = (dot.simd(), Scales::default());
    let groups = slab.chunks(format.header_words() + GROUP_BLOCKS * format.bits());
    for (group, inputs) in groups.zip(inputs.chunks(GROUP_BLOCKS * sums.len())) {
        let (header, blocks) = group.split_at(format.header_words());
        prefetch(&mut header.as_ptr().cast::<u8>().wrapping_add(PREFETCH_BYTES), size_of_val(header));
        read_scales(dot, format, header, &mut scales);
        let blocks = blocks.chunks_exact(format.bits()).zip(inputs.chunks_exact(sums.len()));
        for ((block, inputs), [first, second]) in blocks.zip(&scales) {
            prefetch(&mut block.as_ptr().cast::<u8>().wrapping_add(PREFETCH_BYTES), size_of_val(block));
            for index in 0..SLAB / D::Simd::F32_LANES {
                let levels = format.levels(simd, &column(simd, block, index));
                let scales = [cast_slice(&first.0)[index], cast_slice(&second.0)[index]];
                for (inputs, Sums(sums)) in inputs.iter().zip(&mut *sums) {
                    let sum = &mut cast_slice_mut(sums)[index];
                    *sum = add_block(dot, format, &levels, scales, inputs, *sum);
                }
            }
        }
    }
}

#[inline(always)]
fn add_block<D: Dot>(
    dot: D,
    format: BlockFormat,
    levels: &Levels<<D::Simd as Simd>::u32s>,
    [scale, other]: [Floats<D>; 2],
    inputs: &Inputs,
    mut sum: Floats<D>,
) -> Floats<D> {
    let (simd, words) = (dot.simd(), if format.has_halves() { 4 } else { 8 });
    let mut product = simd.mul_f32s(dot.sum_levels(format, inputs.starts[0], &levels[..words], &inputs.bytes), scale);
    if format.has_halves() {
        let second = dot.sum_levels(format, inputs.starts[1], &levels[4..], &inputs.bytes[4..]);
        product = simd.mul_add_e_f32s(second, other, product);
    } else if format.has_offsets() {
        sum = simd.mul_add_e_f32s(other, simd.splat_f32s(inputs.total), sum);
    }
    simd.mul_add_e_f32s(product, simd.splat_f32s(inputs.scale), sum)
}

/// Writes the weights of the slabs from the `first` on as floats, in one row for each input.
#[inline(always)]
fn widen<D: Dot>(dot: D, weights: &BlockPanels, first: usize, out: &mut [[Line<f32>; WIDENED_SLABS]]) {
    let (simd, format, mut scales) = (dot.simd(), weights.format, Scales::default());
    let flip = if format == BlockFormat::Q8_0 { 128 } else { 0 };
    for (place, slab) in (first..weights.outputs.div_ceil(SLAB)).take(WIDENED_SLABS).enumerate() {
        let groups = weights.slab(slab).chunks(format.header_words() + GROUP_BLOCKS * format.bits());
        for (group, out) in groups.zip(out.chunks_mut(GROUP_BLOCKS * BLOCK)) {
            let (header, blocks) = group.split_at(format.header_words());
            read_scales(dot, format, header, &mut scales);
            for ((block, out), both) in blocks.chunks_exact(format.bits()).zip(out.chunks_mut(BLOCK)).zip(&scales) {
                for index in 0..SLAB / D::Simd::F32_LANES {
                    let levels = format.levels(simd, &column(simd, block, index));
                    let [scale, other]: [Floats<D>; 2] = [cast_slice(&both[0].0)[index], cast_slice(&both[1].0)[index]];
                    let offset = if format.has_offsets() { other } else { simd.splat_f32s(0.0) };
                    for (input, out) in out.iter_mut().enumerate() {
                        let level = simd
                            .xor_u32s(field(simd, levels[input / 4], input as u32 % 4 * 8, 255), simd.splat_u32s(flip));
                        let level =
                            dot.to_floats(cast(simd.sub_u32s(level, simd.splat_u32s(flip + format.centre() as u32))));
                        let scale = if format.has_halves() && input >= BLOCK / 2 { other } else { scale };
                        cast_slice_mut(&mut out[place])[index] = simd.mul_add_e_f32s(level, scale, offset);
                    }
                }
            }
        }
    }
}
