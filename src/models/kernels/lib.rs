//! The CPU kernels under `models::layers`, written once for any vector width.
//!
//! Every sum has one fixed order. So a result is the same to the bit whatever other rows and threads
//! there are, and on every instruction set that has fused multiply-add.

#![deny(unsafe_code)]

mod attention;
mod backward;
mod block_formats;
mod blocks;
mod buffer;
mod causal;
mod causal_backward;
mod dot;
mod encoder_backward;
mod finish;
mod integer;
mod math;
mod operands;
mod positions;
mod product;
mod quantize;
mod sets;
mod wide;

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

pub use self::attention::{Head, Scratch};
pub use self::block_formats::BlockFormat;
pub use self::blocks::BlockPanels;
pub use self::buffer::{TASK_NUMBERS, zeros};
pub use self::causal::{Group, GroupScratch, PAGE_TOKENS, Page, Query};
pub use self::causal_backward::CausalHead;
use self::dot::{Dot, WithDot};
pub use self::encoder_backward::{FullHead, Positions};
pub use self::finish::Finish;
use self::integer::IntegerPanels;
pub use self::operands::View;
use self::operands::{Panels, Tiles};
pub use self::positions::{HeadPositions, PositionTable};
use self::product::{BLOCK_ROWS, TALLEST_TILE, with_tile_rows};
pub use self::sets::Kernels;
use self::wide::{Part, SLAB, WidePanels};

/// Runs a body that is compiled once for each vector width, with all that it inlines.
macro_rules! vectorized {
    ($kernels:expr, |$simd:ident, $($name:ident: $type:ty),*| $body:expr) => {{
        struct Call<'a> { $($name: $type),* }
        impl<'a> WithSimd for Call<'a> {
            type Output = ();
            #[inline(always)]
            fn with_simd<S: Simd>(self, $simd: S) {
                let Self { $($name),* } = self;
                $body
            }
        }
        $kernels.with_simd(Call { $($name),* })
    }};
}

use vectorized;

/// The same for each way of multiplying bytes.
macro_rules! with_dot {
    ($kernels:expr, |$dot:ident, $($name:ident: $type:ty),*| $body:expr) => {{
        struct Call<'a> { $($name: $type),* }
        impl<'a> WithDot for Call<'a> {
            #[inline(always)]
            fn run<D: Dot>(self, $dot: D) {
                let Self { $($name),* } = self;
                $body
            }
        }
        $kernels.with_dot(Call { $($name),* })
    }};
}

use with_dot;

/// A linear layer's weights, for the kernels that packed them.
pub enum Packed {
    Float(Panels),
    Integer(IntegerPanels),
    Wide(WidePanels),
    Blocks(BlockPanels),
}

impl Packed {
    pub fn outputs(&self) -> usize {
        match self {
            Self::Float(panels) => panels.outputs,
            Self::Integer(panels) => panels.outputs,
            Self::Wide(panels) => panels.outputs,
            Self::Blocks(panels) => panels.outputs,
        }
    }
}

impl Kernels {
    /// From one row for each output.
    pub fn pack(self, matrix: View) -> Panels {
        let mut packed = Panels::default();
        let panels = &mut packed;
        vectorized!(self, |_simd, matrix: View<'a>, panels: &'a mut Panels| panels.pack_rows::<S>(matrix));
        packed
    }

    /// From one row for each output, and the square of each input's expected size.
    pub fn quantize(self, matrix: View, input_squares: &[f32]) -> IntegerPanels {
        let mut packed = IntegerPanels::default();
        let panels = &mut packed;
        with_dot!(self, |dot, matrix: View<'a>, input_squares: &'a [f32], panels: &'a mut IntegerPanels| {
            *panels = IntegerPanels::pack(dot, matrix, input_squares)
        });
        packed
    }

    /// `read_rows` fills a buffer with one row for each output, from the given one on.
    pub fn pack_wide<E>(
        self,
        inputs: usize,
        outputs: usize,
        is_half: bool,
        read_rows: impl Fn(usize, &mut [f32]) -> Result<(), E>,
    ) -> Result<WidePanels, E> {
        let (mut packed, mut rows) = (WidePanels::new(inputs, outputs, is_half), vec![0.0; SLAB * inputs]);
        for (slab, first) in (0..outputs).step_by(SLAB).enumerate() {
            let rows = &mut rows[..SLAB.min(outputs - first) * inputs];
            read_rows(first, rows)?;
            self.fill_slab(slab, View::whole(rows, inputs), &mut packed);
        }
        Ok(packed)
    }

    /// Not generic, so that it is compiled with this package's settings and not the caller's.
    fn fill_slab(self, slab: usize, matrix: View, panels: &mut WidePanels) {
        vectorized!(self, |_simd, slab: usize, matrix: View<'a>, panels: &'a mut WidePanels| {
            panels.fill_slab::<S>(slab, matrix)
        });
    }

    /// From one row for each position.
    pub fn pack_positions(self, queries: View, keys: View) -> PositionTable {
        let mut table = PositionTable { queries: self.pack(queries), keys: Tiles::default() };
        let tiles = &mut table.keys;
        vectorized!(
            self,
            |_simd, keys: View<'a>, tiles: &'a mut Tiles| with_tile_rows!(S, ROWS => tiles.pack::<ROWS>(keys))
        );
        table
    }

    pub fn linear(self, input: View, weights: &Packed, finish: Finish) -> Vec<f32> {
        let outputs = weights.outputs();
        if let Packed::Blocks(panels) = weights {
            return self.multiply_blocks(input, panels, finish);
        }
        if let Packed::Wide(panels) = weights {
            let mut out = zeros(input.rows * outputs);
            let multiply = |part| vectorized!(self, |simd, part: Part<'a>| part.multiply(simd));
            Part::all(input, panels, finish, &mut out).into_par_iter().for_each(multiply);
            return out;
        }
        let (mut out, block_rows) = (vec![0.0; input.rows * outputs], block_rows(input.rows));
        out.par_chunks_mut(block_rows * outputs).enumerate().for_each(|(block, out)| {
            let top = block * block_rows;
            let input = input.part(top..top + out.len() / outputs, 0..input.columns);
            self.multiply(input, weights, out, finish.after(top * outputs));
        });
        out
    }

    fn multiply(self, left: View, right: &Packed, out: &mut [f32], finish: Finish) {
        match right {
            Packed::Float(right) => {
                vectorized!(self, |simd, left: View<'a>, right: &'a Panels, out: &'a mut [f32], finish: Finish<'a>| {
                    with_tile_rows!(S, ROWS => product::multiply::<S, ROWS>(simd, left, right, out, finish))
                })
            }
            Packed::Wide(_) | Packed::Blocks(_) => unreachable!("threads split these by their outputs"),
            Packed::Integer(right) => {
                with_dot!(self, |dot,
                                 left: View<'a>,
                                 right: &'a IntegerPanels,
                                 out: &'a mut [f32],
                                 finish: Finish<'a>| {
                    right.multiply(dot, left, out, finish)
                })
            }
        }
    }

    pub fn layer_norm(self, input: &[f32], scale: &[f32], shift: &[f32], epsilon: f32) -> Vec<f32> {
        let mut normed = vec![0.0; input.len()];
        let (out, weights) = (&mut normed[..], [scale, shift]);
        vectorized!(self, |simd, input: &'a [f32], weights: [&'a [f32]; 2], epsilon: f32, out: &'a mut [f32]| {
            let [scale, shift] = weights;
            for (row, out) in input.chunks_exact(scale.len()).zip(out.chunks_exact_mut(scale.len())) {
                math::layer_norm(simd, row, scale, shift, epsilon, out);
            }
        });
        normed
    }

    pub fn rms_norm(self, input: &[f32], scale: &[f32], epsilon: f32) -> Vec<f32> {
        let (mut normed, block) = (zeros(input.len()), TASK_NUMBERS.next_multiple_of(scale.len()));
        normed.par_chunks_mut(block).zip(input.par_chunks(block)).for_each(|(out, input)| {
            vectorized!(self, |simd, input: &'a [f32], scale: &'a [f32], epsilon: f32, out: &'a mut [f32]| {
                for (row, out) in input.chunks_exact(scale.len()).zip(out.chunks_exact_mut(scale.len())) {
                    math::rms_norm(simd, row, scale, epsilon, out);
                }
            });
        });
        normed
    }

    /// Of rows that hold `half` gates and then as many values. A gate passes through SiLU, or GELU in its tanh form.
    pub fn gate(self, input: &[f32], half: usize, is_gelu: bool) -> Vec<f32> {
        let mut gated = zeros(input.len() / 2);
        gated.par_chunks_mut(half).zip(input.par_chunks(2 * half)).with_min_len(4).for_each(|(out, row)| {
            vectorized!(self, |simd, row: &'a [f32], is_gelu: bool, out: &'a mut [f32]| {
                let (gates, values) = row.split_at(out.len());
                for first in (0..out.len()).step_by(S::F32_LANES) {
                    let ([gate], [value]) = (finish::load(simd, &gates[first..]), finish::load(simd, &values[first..]));
                    let gate = if is_gelu { math::tanh_gelu(simd, gate) } else { math::silu(simd, gate) };
                    finish::store(simd, &mut out[first..], &[simd.mul_f32s(gate, value)]);
                }
            });
        });
        gated
    }

    pub fn attend_causally<'a>(self, group: Group<'a>, scratch: &'a mut GroupScratch) {
        vectorized!(self, |simd, group: Group<'a>, scratch: &'a mut GroupScratch| group.attend(simd, scratch));
    }

    /// Writes one row for each of the head's queries.
    pub fn attend<'a>(self, head: &'a Head<'a>, scratch: &'a mut Scratch, out: Vec<&'a mut [f32]>) {
        vectorized!(self, |simd, head: &'a Head<'a>, scratch: &'a mut Scratch, out: Vec<&'a mut [f32]>| {
            with_tile_rows!(S, ROWS => head.attend::<S, ROWS>(simd, scratch, &mut { out }))
        });
    }
}

/// Blocks of equal size, which threads with no sequences of their own can take. A short sequence
/// alone is spread over the threads, though each must then read all the weights.
fn block_rows(rows: usize) -> usize {
    let fewest = rows.div_ceil(BLOCK_ROWS);
    let blocks = if fewest > 2 { fewest } else { rayon::current_num_threads().min(rows.div_ceil(TALLEST_TILE)) };
    rows.div_ceil(blocks.max(fewest)).next_multiple_of(TALLEST_TILE)
}
