//! Floats to 8-bit integers, in blocks that each have a scale.
//!
//! A few inputs of a layer are far larger than the rest, and would use up a block's range. So each
//! block is first mixed by a Hadamard transform, which spreads them out. Done to both sides of a
//! product, it multiplies the result by `BLOCK` and changes nothing else.

use std::slice;

use pulp::Simd;
use pulp::bytemuck::{cast, cast_slice, cast_slice_mut};

use super::math::{self, SHIFTER};
use super::operands::View;

pub const BLOCK: usize = 64;
/// The dot-product instructions take four bytes to a lane.
pub const WORDS: usize = BLOCK / 4;

/// What each input is multiplied by, and its weights are divided by, so that both sides are about as even.
/// `weights` has a row for each output. `input_squares` are the inputs' expected sizes, squared.
#[inline(always)]
pub fn factors(weights: View, input_squares: &[f32]) -> Vec<[f32; BLOCK]> {
    let mut weight_squares = vec![0.0; weights.columns];
    for output in 0..weights.rows {
        for (sum, weight) in weight_squares.iter_mut().zip(weights.row(output)) {
            *sum += weight * weight;
        }
    }
    let mean = |squares: &[f32]| (squares.iter().sum::<f32>() / squares.len() as f32).max(f32::MIN_POSITIVE);
    let (weight_mean, input_mean) = (mean(&weight_squares), mean(input_squares));
    let mut factors = vec![[1.0; BLOCK]; weights.columns.div_ceil(BLOCK)];
    for (index, factor) in factors.as_flattened_mut()[..weights.columns].iter_mut().enumerate() {
        let imbalance = (weight_squares[index] / weight_mean).max(1e-4) / (input_squares[index] / input_mean + 0.02);
        // The transform would gather a mean that the inputs share into one number. These signs spread it evenly.
        let is_negated = (index >> 3 & index & 7).count_ones() % 2 == 1;
        *factor = imbalance.sqrt().sqrt() * if is_negated { -1.0 } else { 1.0 };
    }
    factors
}

/// The numbers are `scale` times the bytes. A word has one byte from each quarter of them.
#[derive(Clone, Copy, Default)]
pub struct Block {
    pub words: [u32; WORDS],
    pub scale: f32,
}

impl Block {
    /// Bytes are within ±127 of `zero`.
    #[inline(always)]
    pub fn of_inputs<S: Simd>(simd: S, values: &[f32], factors: &[f32; BLOCK], zero: u8) -> Self {
        let mixed = mix(simd, values, factors);
        Self::round(simd, &mixed, largest(simd, &mixed), zero)
    }

    /// Signed bytes. Neighbours also sum to at most ±128, or AVX2's 16-bit sum of two products could saturate.
    #[inline(always)]
    pub fn of_weights<S: Simd>(simd: S, values: &[f32], factors: &[f32; BLOCK]) -> Self {
        let mixed = mix(simd, values, factors);
        let mut pairs = mixed;
        butterflies::<S, WORDS>(simd, &mut pairs);
        pairs.copy_within(..WORDS, WORDS);
        pairs.copy_within(2 * WORDS..3 * WORDS, 3 * WORDS);
        let needed = largest(simd, &pairs).max(largest(simd, &mixed));
        // Weights are rounded once, so it pays to try a few scales for the one that happens to fit best.
        let (mut best, mut least) = (needed, f32::INFINITY);
        for step in 0..8 {
            let range = needed * (1.0 + 0.003 * step as f32);
            let error = rounding_error(simd, &mixed, range);
            if error < least {
                (best, least) = (range, error);
            }
        }
        Self::round(simd, &mixed, best, 0)
    }

    /// `largest` becomes 127.
    #[inline(always)]
    fn round<S: Simd>(simd: S, values: &[f32; BLOCK], largest: f32, zero: u8) -> Self {
        let shifter = simd.splat_f32s(SHIFTER + f32::from(zero));
        let (mut words, inverse) = ([0; WORDS], simd.splat_f32s(127.0 / largest));
        for (quarter, values) in (0..).zip(values.as_chunks::<WORDS>().0) {
            for (word, value) in S::as_mut_simd_u32s(&mut words).0.iter_mut().zip(S::as_simd_f32s(values).0) {
                let byte =
                    simd.and_u32s(cast(simd.add_f32s(simd.mul_f32s(*value, inverse), shifter)), simd.splat_u32s(255));
                *word = simd.or_u32s(*word, simd.wrapping_dyn_shl_u32s(byte, simd.splat_u32s(8 * quarter)));
            }
        }
        Self { words, scale: largest * (1.0 / 127.0) }
    }
}

/// Proportional to the sum of the squared errors, if `largest` becomes 127.
#[inline(always)]
fn rounding_error<S: Simd>(simd: S, values: &[f32; BLOCK], largest: f32) -> f32 {
    let (inverse, shifter) = (simd.splat_f32s(127.0 / largest), simd.splat_f32s(SHIFTER));
    let mut squares = [0.0; math::SUM_LANES];
    for line in values.as_chunks::<{ math::SUM_LANES }>().0 {
        for (index, value) in S::as_simd_f32s(line).0.iter().enumerate() {
            let level = simd.mul_f32s(*value, inverse);
            let error = simd.sub_f32s(level, simd.sub_f32s(simd.add_f32s(level, shifter), shifter));
            math::accumulate(simd, &mut squares, index, simd.mul_f32s(error, error));
        }
    }
    math::total(squares) * largest * largest
}

/// The greatest magnitude, and never zero. It compares bits, which order as their floats do and let no NaN slip through.
#[inline(always)]
fn largest<S: Simd>(simd: S, values: &[f32; BLOCK]) -> f32 {
    let mut lanes = simd.splat_u32s(1e-15f32.to_bits());
    for value in S::as_simd_f32s(values).0 {
        lanes = simd.max_u32s(lanes, cast(math::magnitude(simd, *value)));
    }
    let mut largest = 0;
    for lane in cast_slice::<_, u32>(slice::from_ref(&lanes)) {
        largest = largest.max(*lane);
    }
    f32::from_bits(largest)
}

/// Up to a block of values, times their factors, through the transform.
#[inline(always)]
fn mix<S: Simd>(simd: S, values: &[f32], factors: &[f32; BLOCK]) -> [f32; BLOCK] {
    let (mut block, mut padded) = (*factors, [0.0; BLOCK]);
    let values = match values.first_chunk() {
        Some(whole) => whole,
        None => {
            padded[..values.len()].copy_from_slice(values);
            &padded
        }
    };
    for (factor, value) in S::as_mut_simd_f32s(&mut block).0.iter_mut().zip(S::as_simd_f32s(values).0) {
        *factor = simd.mul_f32s(*factor, *value);
    }
    butterflies::<S, 1>(simd, &mut block);
    butterflies::<S, 2>(simd, &mut block);
    butterflies::<S, 4>(simd, &mut block);
    butterflies::<S, 8>(simd, &mut block);
    butterflies::<S, 16>(simd, &mut block);
    butterflies::<S, 32>(simd, &mut block);
    block
}

/// Replaces each two numbers that are `APART` by their sum and their difference.
#[inline(always)]
fn butterflies<S: Simd, const APART: usize>(simd: S, block: &mut [f32; BLOCK]) {
    let vectors = S::as_mut_simd_f32s(block).0;
    if APART >= S::F32_LANES {
        for group in vectors.chunks_exact_mut(2 * APART / S::F32_LANES) {
            let (low, high) = group.split_at_mut(APART / S::F32_LANES);
            for (low, high) in low.iter_mut().zip(high) {
                (*low, *high) = (simd.add_f32s(*low, *high), simd.sub_f32s(*low, *high));
            }
        }
    } else {
        let signs =
            simd.select_f32s(math::lanes_with_bit(simd, APART.ilog2()), simd.splat_f32s(-1.0), simd.splat_f32s(1.0));
        for vector in vectors {
            // pulp has no shuffle, but the compiler makes one of this.
            let mut partners = *vector;
            for (lane, partner) in cast_slice_mut::<_, f32>(slice::from_mut(&mut partners)).iter_mut().enumerate() {
                *partner = cast_slice(slice::from_ref(vector))[lane ^ APART];
            }
            *vector = simd.mul_add_e_f32s(*vector, signs, partners);
        }
    }
}
