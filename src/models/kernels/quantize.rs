//! Floats to 8-bit integers, in blocks that each have a scale.
//!
//! A few inputs of a layer are far larger than the rest, and would use up a block's range. So each
//! block is first mixed by a Hadamard transform, which spreads them out. Done to both sides of a
//! product, it multiplies the result by `BLOCK` and changes nothing else.

use std::array;

pub const BLOCK: usize = 64;
/// The dot-product instructions take four bytes to a lane.
pub const WORDS: usize = BLOCK / 4;

/// The numbers are `scale` times the bytes.
#[derive(Clone, Copy, Default)]
pub struct Block {
    pub words: [[u8; 4]; WORDS],
    pub scale: f32,
}

impl Block {
    /// Bytes are within ±127 of `zero`.
    #[inline(always)]
    pub fn of_inputs(values: &[f32], factors: &[f32; BLOCK], zero: u8) -> Self {
        let mixed = mix(values, factors);
        Self::round(&mixed, largest(&mixed), zero)
    }

    /// Signed bytes. Neighbours also sum to at most ±128, or AVX2's 16-bit sum of two products could saturate.
    #[inline(always)]
    pub fn of_weights(values: &[f32], factors: &[f32; BLOCK]) -> Self {
        let mixed = mix(values, factors);
        let pairs = array::from_fn(|index| mixed[index] + mixed[index ^ 1]);
        Self::round(&mixed, largest(&pairs).max(largest(&mixed)), 0)
    }

    /// `largest` is a float's bits.
    #[inline(always)]
    fn round(values: &[f32; BLOCK], largest: u32, zero: u8) -> Self {
        // Adding this rounds to a whole number, and leaves it in the low byte.
        let shifter = 12_582_912.0 + f32::from(zero);
        let largest = f32::from_bits(largest.max(1e-15f32.to_bits()));
        let (mut block, inverse) = (Self { scale: largest * (1.0 / 127.0), ..Self::default() }, 127.0 / largest);
        for (byte, value) in block.words.as_flattened_mut().iter_mut().zip(values) {
            *byte = (value * inverse + shifter).to_bits() as u8;
        }
        block
    }
}

/// The bits of the greatest magnitude. Bits order as their floats do, and let no NaN slip through.
#[inline(always)]
fn largest(values: &[f32; BLOCK]) -> u32 {
    let mut largest = 0;
    for value in values {
        largest = value.abs().to_bits().max(largest);
    }
    largest
}

/// Up to a block of values, times their factors, through the transform.
#[inline(always)]
fn mix(values: &[f32], factors: &[f32; BLOCK]) -> [f32; BLOCK] {
    let mut block = [0.0; BLOCK];
    match values.first_chunk() {
        Some(whole) => block = *whole,
        None => block[..values.len()].copy_from_slice(values),
    }
    for (value, factor) in block.iter_mut().zip(factors) {
        *value *= factor;
    }
    // With the same shuffle at every stage, each is a plain loop that the compiler vectorizes.
    for _ in 0..BLOCK.ilog2() {
        let before = block;
        for index in 0..BLOCK / 2 {
            block[2 * index] = before[index] + before[index + BLOCK / 2];
            block[2 * index + 1] = before[index] - before[index + BLOCK / 2];
        }
    }
    block
}
