//! The instruction sets that there are kernels for, and which of them this CPU has.

use pulp::{Arch, Simd, WithSimd};

#[cfg(target_arch = "aarch64")]
use super::dot::arm;
#[cfg(target_arch = "x86_64")]
use super::dot::x86;
use super::dot::{Dot, Portable, WithDot};

macro_rules! sets {
    ($($name:literal on $target:literal: $variant:ident($dot:ty) with $floats:ident,)+) => {
        /// The kernels for one instruction set.
        #[derive(Clone, Copy, Debug)]
        pub enum Kernels {
            $(#[cfg(target_arch = $target)] $variant($dot),)+
            Portable,
            /// Vectors as wide as AVX-512's, so that any CPU can test the code for them.
            Emulated512,
        }

        impl Kernels {
            /// The fastest first.
            pub fn available() -> Vec<Self> {
                let all = [$(#[cfg(target_arch = $target)] <$dot>::try_new().map(Self::$variant),)+ Some(Self::Portable)];
                all.into_iter().flatten().collect()
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(#[cfg(target_arch = $target)] Self::$variant(_) => $name,)+
                    _ => "portable",
                }
            }

            pub(super) fn with_simd(self, work: impl WithSimd<Output = ()>) {
                let floats = match self {
                    $(#[cfg(target_arch = $target)] Self::$variant(dot) => Arch::$floats(dot.simd()),)+
                    Self::Portable => Arch::Scalar,
                    Self::Emulated512 => return pulp::Scalar512b.vectorize(work),
                };
                floats.dispatch(work);
            }

            pub(super) fn with_dot(self, work: impl WithDot) {
                match self {
                    $(#[cfg(target_arch = $target)] Self::$variant(dot) => dot.dispatch(work),)+
                    Self::Portable => work.run(Portable),
                    Self::Emulated512 => work.run(super::dot::Emulated512),
                }
            }
        }
    };
}

sets! {
    "avx512-vnni" on "x86_64": Avx512Vnni(x86::Avx512Vnni) with V4,
    "avx512" on "x86_64": Avx512(x86::Avx512) with V4,
    "avx2-vnni" on "x86_64": Avx2Vnni(x86::Avx2Vnni) with V3,
    "avx2" on "x86_64": Avx2(x86::Avx2) with V3,
    "neon-dot" on "aarch64": NeonDot(arm::NeonDot) with Neon,
    "neon" on "aarch64": Neon(arm::Neon) with Neon,
}

impl Kernels {
    /// Kernels with the same arithmetic give the same bits.
    pub fn arithmetic(self) -> &'static str {
        if matches!(self, Self::Portable) { "portable" } else { "fused" }
    }
}
