//! The instructions that multiply bytes and sum them four to a lane. pulp has none, so this is the
//! one part of the kernels that is written for each instruction set. All give the same integers.

#![allow(unsafe_code)]

use pulp::Simd;
use pulp::bytemuck::cast;

use super::block_formats::BlockFormat;

pub trait Dot: Copy {
    type Simd: Simd;
    /// The byte that stands for an input of zero. x86 takes its inputs unsigned.
    const ZERO: u8;
    /// Rows of a tile, as many as the registers hold.
    const ROWS: usize;

    /// It has no instruction that sums four products, and is quickest if sums stay in the two halves of a lane.
    const IS_NARROW: bool = false;

    fn simd(self) -> Self::Simd;
    /// `first` is unsigned if `ZERO` is not 0.
    fn add_bytes(self, sums: Words<Self>, first: Words<Self>, second: Words<Self>) -> Words<Self>;
    fn to_floats(self, sums: Words<Self>) -> Floats<Self>;

    #[inline(always)]
    fn add_products(self, sums: Words<Self>, inputs: u32, weights: Words<Self>) -> Words<Self> {
        self.add_bytes(sums, cast(self.simd().splat_u32s(inputs)), weights)
    }

    /// For levels of up to six bits. The halves of a narrow sum may wrap around, as long as they end within range.
    #[inline(always)]
    fn add_small(self, sums: Words<Self>, levels: Words<Self>, inputs: Words<Self>) -> Words<Self> {
        self.add_bytes(sums, levels, inputs)
    }

    /// From what `add_small` gives to one number in each lane.
    #[inline(always)]
    fn join_halves(self, sums: Words<Self>) -> Words<Self> {
        sums
    }

    #[inline(always)]
    fn add_signed(self, sums: Words<Self>, levels: Words<Self>, inputs: Words<Self>) -> Words<Self> {
        let zeros = self.simd().splat_u32s(u32::from_ne_bytes([Self::ZERO; 4]));
        self.add_bytes(sums, cast(self.simd().xor_u32s(cast(levels), zeros)), inputs)
    }

    /// What is taken off each level, once it has been multiplied.
    #[inline(always)]
    fn centre(format: BlockFormat) -> i32 {
        if format == BlockFormat::Q8_0 && !Self::IS_NARROW { Self::ZERO.into() } else { format.centre() }
    }

    /// For `sum_levels`, from the sums of the inputs in the low halves of their words and in the high ones.
    #[inline(always)]
    fn start(format: BlockFormat, [low, high]: [i32; 2]) -> u32 {
        let [low, high] = [(-Self::centre(format) * low) as u32, (-Self::centre(format) * high) as u32];
        if Self::IS_NARROW { low & 0xFFFF | high << 16 } else { low.wrapping_add(high) }
    }

    /// The exact sum of the centred levels times the signed inputs.
    #[inline(always)]
    fn sum_levels(
        self,
        format: BlockFormat,
        start: u32,
        levels: &[<Self::Simd as Simd>::u32s],
        inputs: &[u32],
    ) -> Floats<Self> {
        let (simd, is_signed) = (self.simd(), format == BlockFormat::Q8_0);
        let mut sums = cast(simd.splat_u32s(if Self::centre(format) == 0 { 0 } else { start }));
        for (levels, inputs) in levels.iter().zip(inputs) {
            let (levels, inputs) = (cast(*levels), cast(simd.splat_u32s(*inputs)));
            sums = if is_signed { self.add_signed(sums, levels, inputs) } else { self.add_small(sums, levels, inputs) };
        }
        self.to_floats(if is_signed { sums } else { self.join_halves(sums) })
    }
}

pub type Words<D> = <<D as Dot>::Simd as Simd>::i32s;
pub type Floats<D> = <<D as Dot>::Simd as Simd>::f32s;

/// Work that is compiled once for each `Dot`. `run` must be inlined, to get that one's instructions.
pub trait WithDot {
    fn run<D: Dot>(self, dot: D);
}

/// Defines a `Dot` that can be had only where the CPU has the features.
macro_rules! dot {
    (
        $name:ident on $simd:ty, if $detected:ident($($feature:tt),+), zero $zero:literal, rows $rows:literal,
        |$sums:ident, $first:ident, $second:ident| $add_bytes:expr, $to_floats:ident
        $(, narrow $add_small:expr, $join_halves:expr, signed $as_unsigned:expr)?
    ) => {
        #[derive(Clone, Copy, Debug)]
        pub struct $name($simd);

        impl $name {
            pub fn try_new() -> Option<Self> {
                <$simd>::try_new().filter(|_| $(std::arch::$detected!($feature))&&+).map(Self)
            }

            pub fn dispatch(self, work: impl WithDot) {
                $(#[target_feature(enable = $feature)])+
                fn run(dot: $name, work: impl WithDot) {
                    work.run(dot);
                }
                // SAFETY: `try_new` found the features.
                unsafe { run(self, work) }
            }
        }

        impl Dot for $name {
            type Simd = $simd;
            const ZERO: u8 = $zero;
            const ROWS: usize = $rows;

            #[inline(always)]
            fn simd(self) -> $simd {
                self.0
            }

            #[inline(always)]
            fn add_bytes(self, sums: Words<Self>, first: Words<Self>, second: Words<Self>) -> Words<Self> {
                let ($sums, $first, $second) = (cast(sums), cast(first), cast(second));
                // SAFETY: `try_new` found the features, and these instructions touch only registers.
                cast(unsafe { $add_bytes })
            }

            #[inline(always)]
            fn to_floats(self, sums: Words<Self>) -> Floats<Self> {
                // SAFETY: as above.
                cast(unsafe { $to_floats(cast(sums)) })
            }

            $(
                const IS_NARROW: bool = true;

                #[inline(always)]
                fn add_small(self, sums: Words<Self>, levels: Words<Self>, inputs: Words<Self>) -> Words<Self> {
                    let ($sums, $first, $second) = (cast(sums), cast(levels), cast(inputs));
                    // SAFETY: as above.
                    cast(unsafe { $add_small })
                }

                #[inline(always)]
                fn join_halves(self, sums: Words<Self>) -> Words<Self> {
                    let $sums = cast(sums);
                    // SAFETY: as above.
                    cast(unsafe { $join_halves })
                }

                /// The signs move to the inputs, since two products with levels of up to 255 could saturate.
                #[inline(always)]
                fn add_signed(self, sums: Words<Self>, levels: Words<Self>, inputs: Words<Self>) -> Words<Self> {
                    let ($first, $second) = (cast(levels), cast(inputs));
                    // SAFETY: as above.
                    let [sizes, inputs] = unsafe { $as_unsigned };
                    self.add_bytes(sums, cast(sizes), cast(inputs))
                }
            )?
        }
    };
}

#[cfg(target_arch = "x86_64")]
pub mod x86 {
    use std::arch::x86_64::*;

    use pulp::x86::{V3, V4};

    use super::*;

    dot! {
        Avx512Vnni on V4, if is_x86_feature_detected("avx512bw", "avx512dq", "avx512vl", "avx512vnni"), zero 128, rows 6,
        |sums, first, second| _mm512_dpbusd_epi32(sums, first, second), _mm512_cvtepi32_ps
    }
    dot! {
        Avx512 on V4, if is_x86_feature_detected("avx512bw", "avx512dq", "avx512vl"), zero 128, rows 6,
        |sums, first, second| {
            _mm512_add_epi32(sums, _mm512_madd_epi16(_mm512_maddubs_epi16(first, second), _mm512_set1_epi16(1)))
        },
        _mm512_cvtepi32_ps,
        narrow _mm512_add_epi16(sums, _mm512_maddubs_epi16(first, second)), _mm512_madd_epi16(sums, _mm512_set1_epi16(1)),
        signed [_mm512_abs_epi8(first), _mm512_mask_sub_epi8(second, _mm512_movepi8_mask(first), _mm512_setzero_si512(), second)]
    }
    dot! {
        Avx2Vnni on V3, if is_x86_feature_detected("avx2", "fma", "avxvnni"), zero 128, rows 6,
        |sums, first, second| _mm256_dpbusd_avx_epi32(sums, first, second), _mm256_cvtepi32_ps
    }
    dot! {
        Avx2 on V3, if is_x86_feature_detected("avx2", "fma"), zero 128, rows 4,
        |sums, first, second| {
            _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_maddubs_epi16(first, second), _mm256_set1_epi16(1)))
        },
        _mm256_cvtepi32_ps,
        narrow _mm256_add_epi16(sums, _mm256_maddubs_epi16(first, second)), _mm256_madd_epi16(sums, _mm256_set1_epi16(1)),
        signed [_mm256_abs_epi8(first), _mm256_sign_epi8(second, first)]
    }
}

#[cfg(target_arch = "aarch64")]
pub mod arm {
    use std::arch::aarch64::*;

    use super::*;

    dot! {
        NeonDot on pulp::aarch64::Neon, if is_aarch64_feature_detected("dotprod"), zero 0, rows 6,
        |sums, first, second| signed_dot(sums, first, second), vcvtq_f32_s32
    }
    dot! {
        Neon on pulp::aarch64::Neon, if is_aarch64_feature_detected("neon"), zero 0, rows 4,
        |sums, first, second| {
            let low = vmull_s8(vget_low_s8(first), vget_low_s8(second));
            vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8(first, second)))
        },
        vcvtq_f32_s32
    }

    /// Stable Rust has no intrinsic for this instruction.
    #[inline]
    #[target_feature(enable = "dotprod")]
    fn signed_dot(mut sums: int32x4_t, first: int8x16_t, second: int8x16_t) -> int32x4_t {
        // SAFETY: it touches only these registers.
        unsafe {
            std::arch::asm!(
                "sdot {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) sums, in(vreg) first, in(vreg) second,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sums
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Portable;

impl Dot for Portable {
    type Simd = pulp::Scalar;
    const ZERO: u8 = 0;
    const ROWS: usize = 4;

    fn simd(self) -> Self::Simd {
        pulp::Scalar
    }

    #[inline(always)]
    fn add_bytes(self, sum: i32, first: i32, second: i32) -> i32 {
        let product = |(a, b): (u8, u8)| i32::from(a as i8) * i32::from(b as i8);
        sum + first.to_ne_bytes().into_iter().zip(second.to_ne_bytes()).map(product).sum::<i32>()
    }

    #[inline(always)]
    fn to_floats(self, sum: i32) -> f32 {
        sum as f32
    }
}

/// AVX-512 VNNI's arithmetic, on any CPU.
#[derive(Clone, Copy)]
pub struct Emulated512;

impl Dot for Emulated512 {
    type Simd = pulp::Scalar512b;
    const ZERO: u8 = 128;
    const ROWS: usize = 6;

    fn simd(self) -> Self::Simd {
        pulp::Scalar512b
    }

    fn add_bytes(self, sums: Words<Self>, first: Words<Self>, second: Words<Self>) -> Words<Self> {
        let (mut sums, first, second): ([i32; 16], [u8; 64], [i8; 64]) = (cast(sums), cast(first), cast(second));
        for (index, (a, b)) in first.into_iter().zip(second).enumerate() {
            sums[index / 4] += i32::from(a) * i32::from(b);
        }
        pulp::cast(sums)
    }

    fn to_floats(self, sums: Words<Self>) -> Floats<Self> {
        pulp::cast(pulp::cast::<_, [i32; 16]>(sums).map(|sum| sum as f32))
    }
}
