//! GGML's quantized formats, and how their bits are laid out again for the product.
//!
//! A weight is `scale × (level − centre) + offset`. A *block* of 32 weights shares a scale, or has one for each half,
//! and a *group* of up to eight blocks starts with a header that holds them.

use pulp::Simd;
use pulp::bytemuck::cast;

use super::dot::{Dot, Floats};

pub const BLOCK: usize = 32;
pub const GROUP_BLOCKS: usize = 8;
/// A block's levels, one in each byte.
pub type Levels<T> = [T; BLOCK / 4];

const LOW_BITS: u32 = 0x0101_0101;
const NIBBLES: u32 = 15 * LOW_BITS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockFormat {
    Q4_0,
    Q4_1,
    Q5_0,
    Q5_1,
    Q8_0,
    Q3K,
    Q4K,
    Q5K,
    Q6K,
}

use BlockFormat::*;

impl BlockFormat {
    pub const ALL: [Self; 9] = [Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q3K, Q4K, Q5K, Q6K];

    /// Of a level in memory, which is also the words that a block takes.
    pub const fn bits(self) -> usize {
        match self {
            Q3K | Q4_0 | Q4_1 | Q4K => 4,
            Q5_0 | Q5_1 | Q5K => 5,
            Q6K => 6,
            Q8_0 => 8,
        }
    }

    /// Five bits are centred even beside an offset, or their sums would not fit 16 bits. Q8_0's levels are signed.
    pub const fn centre(self) -> i32 {
        match self {
            Q4_1 | Q4K | Q8_0 => 0,
            Q3K => 4,
            Q4_0 => 8,
            Q5_0 | Q5_1 | Q5K => 16,
            Q6K => 32,
        }
    }

    pub const fn has_offsets(self) -> bool {
        matches!(self, Q4_1 | Q5_1 | Q4K | Q5K)
    }

    pub const fn has_halves(self) -> bool {
        matches!(self, Q3K | Q6K)
    }

    pub const fn header_words(self) -> usize {
        match self {
            Q4_0 | Q5_0 | Q8_0 | Q4K | Q5K => 4,
            Q3K | Q6K => 5,
            Q4_1 | Q5_1 => 8,
        }
    }

    /// Of a whole group in a file.
    pub const fn group_bytes(self) -> usize {
        match self {
            Q3K => 110,
            Q4_0 | Q4K => 144,
            Q4_1 => 160,
            Q5_0 | Q5K => 176,
            Q5_1 => 192,
            Q6K => 210,
            Q8_0 => 272,
        }
    }

    /// The header of a group, from its bytes in a file. `None` if a scale is not a number.
    #[inline(always)]
    pub fn read_header(self, group: &[u8]) -> Option<[u32; 8]> {
        let (mut header, blocks) = ([0; 8], group.chunks_exact(self.group_bytes() / GROUP_BLOCKS));
        let scaled_words = match self {
            Q4_0 | Q5_0 | Q8_0 => {
                for (index, block) in blocks.enumerate() {
                    header[index / 2] |= (word(block, 0) & 0xFFFF) << (index % 2 * 16);
                }
                4
            }
            Q4_1 | Q5_1 => {
                header.iter_mut().zip(blocks).for_each(|(both, block)| *both = word(block, 0));
                8
            }
            Q4K | Q5K => {
                header[..4].copy_from_slice(&[0, 4, 8, 12].map(|at| word(group, at)));
                1
            }
            Q3K | Q6K => {
                header[0] = word(group, group.len() - 4) >> 16;
                // Each factor is kept 128 above its value.
                for index in 0..4 {
                    header[1 + index] = if self == Q6K {
                        word(group, 192 + 4 * index) ^ (128 * LOW_BITS)
                    } else {
                        let low = word(group, 96 + index % 2 * 4) >> (index / 2 * 4) & NIBBLES;
                        (low | (word(group, 104) >> (2 * index) & (3 * LOW_BITS)) << 4) + 96 * LOW_BITS
                    };
                }
                1
            }
        };
        let is_finite = |both: &u32| both & 0x7C00 != 0x7C00 && both >> 16 & 0x7C00 != 0x7C00;
        header[..scaled_words].iter().all(is_finite).then_some(header)
    }

    /// The levels of one of a group's blocks, from the group's bytes in a file.
    #[inline(always)]
    fn read_levels(self, group: &[u8], block: usize) -> Levels<u32> {
        let own = block * self.group_bytes() / GROUP_BLOCKS;
        let mut levels = [0; 8];
        for (index, level) in levels.iter_mut().enumerate() {
            let bits = |at: usize, shift: usize, mask: u32| word(group, at + 4 * index) >> shift & (mask * LOW_BITS);
            let nibbles = |at: usize| word(group, own + at + index % 4 * 4) >> (index / 4 * 4) & NIBBLES;
            // The product moves each of four bits to a byte of its own.
            let fifths = |at: usize| (((word(group, own + at) >> (4 * index) & 15) * 0x0020_4081) & LOW_BITS) << 4;
            let (half, quarter) = (block / 4, block % 4);
            *level = match self {
                Q8_0 => word(group, own + 2 + 4 * index),
                Q4_0 => nibbles(2),
                Q4_1 => nibbles(4),
                Q5_0 => nibbles(6) | fifths(2),
                Q5_1 => nibbles(8) | fifths(4),
                Q3K => bits(32 + 32 * half, 2 * quarter, 3) | bits(0, block, 1) << 2,
                Q4K => bits(16 + block / 2 * 32, block % 2 * 4, 15),
                Q5K => bits(48 + block / 2 * 32, block % 2 * 4, 15) | bits(16, block, 1) << 4,
                Q6K => {
                    bits(64 * half + quarter % 2 * 32, quarter / 2 * 4, 15) | bits(128 + 32 * half, 2 * quarter, 3) << 4
                }
            };
        }
        levels
    }

    /// The `bits` words of a block in memory: its nibbles, and then its higher bits.
    #[inline(always)]
    pub fn read_block(self, group: &[u8], block: usize) -> [u32; 8] {
        let (levels, extra) = (self.read_levels(group, block), self.bits() - 4);
        if self == Q8_0 {
            return levels;
        }
        let mut words = [0; 8];
        for (index, level) in levels.into_iter().enumerate() {
            words[index % 4] |= (level & NIBBLES) << (index / 4 * 4);
            words[4 + index * extra / 8] |= (level >> 4 & NIBBLES) << (index * extra % 8);
        }
        words
    }

    /// Undoes `read_block`, for one output in each lane.
    #[inline(always)]
    pub fn levels<S: Simd>(self, simd: S, words: &[S::u32s; 8]) -> Levels<S::u32s> {
        let (mut levels, extra) = (*words, self.bits() as u32 - 4);
        if self == Q8_0 {
            return levels;
        }
        for (index, level) in (0..).zip(&mut levels) {
            *level = field(simd, words[index as usize % 4], index / 4 * 4, NIBBLES);
            if extra > 0 {
                let (high, place) = (words[4 + (index * extra / 8) as usize], index * extra % 8);
                let moved = simd.wrapping_dyn_shl_u32s(high, simd.splat_u32s(4u32.saturating_sub(place)));
                let mask = (((1 << extra) - 1) * LOW_BITS) << 4;
                *level = simd.or_u32s(*level, field(simd, moved, place.saturating_sub(4), mask));
            }
        }
        levels
    }

    /// Each block's scale, and beside it its offset or the scale of its second half.
    #[inline(always)]
    pub fn scales<D: Dot>(self, dot: D, header: &[<D::Simd as Simd>::u32s; 8]) -> [[Floats<D>; 2]; GROUP_BLOCKS] {
        let simd = dot.simd();
        let mut scales = [[simd.splat_f32s(0.0); 2]; GROUP_BLOCKS];
        for (block, [scale, other]) in scales.iter_mut().enumerate() {
            let byte = block as u32 % 4 * 8;
            match self {
                Q4_0 | Q5_0 | Q8_0 => *scale = half_float(simd, header[block / 2], block as u32 % 2),
                Q4_1 | Q5_1 => {
                    (*scale, *other) = (half_float(simd, header[block], 0), half_float(simd, header[block], 1))
                }
                Q4K | Q5K => {
                    // Six bits each. Those of the last four blocks lie in what the first four leave free.
                    for (part, value) in (0..).zip([&mut *scale, &mut *other]) {
                        let (first, rest) = (header[1 + part as usize], header[3]);
                        let factors = match block {
                            ..4 => field(simd, first, 0, 63 * LOW_BITS),
                            _ => {
                                simd.or_u32s(field(simd, rest, 4 * part, NIBBLES), field(simd, first, 2, 48 * LOW_BITS))
                            }
                        };
                        let unit = simd
                            .mul_f32s(half_float(simd, header[0], part), simd.splat_f32s([1.0, -1.0][part as usize]));
                        *value = simd.mul_f32s(dot.to_floats(cast(field(simd, factors, byte, 255))), unit);
                    }
                }
                Q3K | Q6K => {
                    for (half, value) in (0..).zip([&mut *scale, &mut *other]) {
                        let raised = field(simd, header[1 + block / 2], (byte * 2 + half * 8) % 32, 255);
                        let factor = dot.to_floats(cast(simd.sub_u32s(raised, simd.splat_u32s(128))));
                        *value = simd.mul_f32s(factor, half_float(simd, header[0], 0));
                    }
                }
            }
            if self.has_offsets() && self.centre() > 0 {
                *other = simd.mul_add_e_f32s(*scale, simd.splat_f32s(self.centre() as f32), *other);
            }
        }
        scales
    }
}

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

#[inline(always)]
pub fn field<S: Simd>(simd: S, words: S::u32s, shift: u32, mask: u32) -> S::u32s {
    simd.and_u32s(simd.wrapping_dyn_shr_u32s(words, simd.splat_u32s(shift)), simd.splat_u32s(mask))
}

/// The f16 in the low or the high half of each lane. No step is subnormal in 32 bits, which would be slow.
#[inline(always)]
fn half_float<S: Simd>(simd: S, words: S::u32s, half: u32) -> S::f32s {
    let top = simd.wrapping_dyn_shl_u32s(words, simd.splat_u32s(16 - 16 * half));
    let normal: S::f32s = cast(simd.add_u32s(field(simd, top, 3, 0x0FFF_E000), simd.splat_u32s((127 - 15) << 23)));
    // Without the leading 1, which is the smaller of the two just where the f16 has none.
    let subnormal = simd.mul_add_e_f32s(normal, simd.splat_f32s(2.0), simd.splat_f32s(-1.0 / 16384.0));
    cast(simd.or_u32s(cast(simd.min_f32s(normal, subnormal)), field(simd, top, 0, 1 << 31)))
}
