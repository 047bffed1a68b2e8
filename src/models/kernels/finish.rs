//! What is done to a product's sums on their way from the registers to memory.

use pulp::Simd;

use super::math;

#[derive(Clone, Copy, Default)]
pub struct Finish<'a> {
    pub bias: Option<&'a [f32]>,
    pub gelu: bool,
    /// Added last. It is laid out like the output.
    pub residual: Option<&'a [f32]>,
}

impl Finish<'_> {
    /// For the outputs from `column` on, which start `offset` numbers into the output.
    #[inline(always)]
    pub fn at(self, column: usize, offset: usize) -> Self {
        Self { bias: self.bias.map(|bias| &bias[column..]), residual: self.residual.map(|all| &all[offset..]), ..self }
    }

    /// `out` may be shorter than `sums`. With `continues` it holds partial sums, which are added.
    #[inline(always)]
    pub fn store<S: Simd, const VECTORS: usize>(
        self,
        simd: S,
        sums: &[S::f32s; VECTORS],
        out: &mut [f32],
        continues: bool,
    ) {
        // The same call twice, so that the usual length is a constant to the compiler.
        match out.get_mut(..VECTORS * S::F32_LANES) {
            Some(whole) => self.store_each(simd, sums, whole, continues),
            None => self.store_each(simd, sums, out, continues),
        }
    }

    #[inline(always)]
    fn store_each<S: Simd>(self, simd: S, sums: &[S::f32s], out: &mut [f32], continues: bool) {
        for (index, (out, sum)) in out.chunks_mut(S::F32_LANES).zip(sums).enumerate() {
            let (start, mut value) = (index * S::F32_LANES, *sum);
            if continues {
                value = simd.add_f32s(value, math::load(simd, out));
            }
            if let Some(bias) = self.bias {
                value = simd.add_f32s(value, math::load(simd, &bias[start..][..out.len()]));
            }
            if self.gelu {
                value = math::gelu(simd, value);
            }
            if let Some(residual) = self.residual {
                value = simd.add_f32s(value, math::load(simd, &residual[start..][..out.len()]));
            }
            math::store(simd, out, value);
        }
    }
}
