//! The instructions that multiply bytes and sum them four to a lane. pulp has none, so this is the
//! one part of the kernels that is written for each instruction set. All give the same integers.

#![allow(unsafe_code)]

use pulp::Simd;

pub trait Dot: Copy {
    type Simd: Simd;
    /// The byte that stands for an input of zero. x86 takes its inputs unsigned.
    const ZERO: u8;
    /// Rows of a tile, as many as the registers hold.
    const ROWS: usize;

    fn simd(self) -> Self::Simd;
    fn add_products(self, sums: Words<Self>, inputs: u32, weights: Words<Self>) -> Words<Self>;
    fn to_floats(self, sums: Words<Self>) -> Floats<Self>;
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
        |$sums:ident, $inputs:ident, $weights:ident| $add_products:expr, $to_floats:ident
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
            fn add_products(self, sums: Words<Self>, inputs: u32, weights: Words<Self>) -> Words<Self> {
                let inputs = self.0.splat_u32s(inputs);
                let ($sums, $inputs, $weights) = (cast(sums), cast(inputs), cast(weights));
                // SAFETY: `try_new` found the features, and these instructions touch only registers.
                cast(unsafe { $add_products })
            }

            #[inline(always)]
            fn to_floats(self, sums: Words<Self>) -> Floats<Self> {
                // SAFETY: as above.
                cast(unsafe { $to_floats(cast(sums)) })
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
pub mod x86 {
    use std::arch::x86_64::*;

    use pulp::bytemuck::cast;
    use pulp::x86::{V3, V4};

    use super::*;

    dot! {
        Avx512Vnni on V4, if is_x86_feature_detected("avx512bw", "avx512dq", "avx512vl", "avx512vnni"), zero 128, rows 6,
        |sums, inputs, weights| _mm512_dpbusd_epi32(sums, inputs, weights), _mm512_cvtepi32_ps
    }
    dot! {
        Avx512 on V4, if is_x86_feature_detected("avx512bw", "avx512dq", "avx512vl"), zero 128, rows 6,
        |sums, inputs, weights| {
            _mm512_add_epi32(sums, _mm512_madd_epi16(_mm512_maddubs_epi16(inputs, weights), _mm512_set1_epi16(1)))
        },
        _mm512_cvtepi32_ps
    }
    dot! {
        Avx2Vnni on V3, if is_x86_feature_detected("avx2", "fma", "avxvnni"), zero 128, rows 6,
        |sums, inputs, weights| _mm256_dpbusd_avx_epi32(sums, inputs, weights), _mm256_cvtepi32_ps
    }
    dot! {
        Avx2 on V3, if is_x86_feature_detected("avx2", "fma"), zero 128, rows 4,
        |sums, inputs, weights| {
            _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_maddubs_epi16(inputs, weights), _mm256_set1_epi16(1)))
        },
        _mm256_cvtepi32_ps
    }
}

#[cfg(target_arch = "aarch64")]
pub mod arm {
    use std::arch::aarch64::*;

    use pulp::bytemuck::cast;

    use super::*;

    dot! {
        NeonDot on pulp::aarch64::Neon, if is_aarch64_feature_detected("dotprod"), zero 0, rows 6,
        |sums, inputs, weights| signed_dot(sums, inputs, weights), vcvtq_f32_s32
    }
    dot! {
        Neon on pulp::aarch64::Neon, if is_aarch64_feature_detected("neon"), zero 0, rows 4,
        |sums, inputs, weights| {
            let low = vmull_s8(vget_low_s8(inputs), vget_low_s8(weights));
            vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8(inputs, weights)))
        },
        vcvtq_f32_s32
    }

    /// Stable Rust has no intrinsic for this instruction.
    #[inline]
    #[target_feature(enable = "dotprod")]
    fn signed_dot(mut sums: int32x4_t, inputs: int8x16_t, weights: int8x16_t) -> int32x4_t {
        // SAFETY: it touches only these registers.
        unsafe {
            std::arch::asm!(
                "sdot {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) sums, in(vreg) inputs, in(vreg) weights,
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
    fn add_products(self, sum: i32, inputs: u32, weights: i32) -> i32 {
        let product = |(input, weight): (u8, u8)| i32::from(input as i8) * i32::from(weight as i8);
        sum + inputs.to_ne_bytes().into_iter().zip(weights.to_ne_bytes()).map(product).sum::<i32>()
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

    fn add_products(self, sums: Words<Self>, inputs: u32, weights: Words<Self>) -> Words<Self> {
        let (mut sums, weights): ([i32; 16], [[i8; 4]; 16]) = (pulp::cast(sums), pulp::cast(weights));
        for (sum, weights) in sums.iter_mut().zip(weights) {
            *sum +=
                inputs.to_ne_bytes().into_iter().zip(weights).map(|(a, b)| i32::from(a) * i32::from(b)).sum::<i32>();
        }
        pulp::cast(sums)
    }

    fn to_floats(self, sums: Words<Self>) -> Floats<Self> {
        pulp::cast(pulp::cast::<_, [i32; 16]>(sums).map(|sum| sum as f32))
    }
}
