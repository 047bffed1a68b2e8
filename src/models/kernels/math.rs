//! Functions of vectors and rows.

use pulp::Simd;

use super::operands::Line;

/// Adding this rounds to a whole number, and leaves it in the low bits.
pub const SHIFTER: f32 = 12_582_912.0;

#[inline(always)]
pub fn lanes_with_bit<S: Simd>(simd: S, bit: u32) -> S::m32s {
    let numbers = S::as_simd_u32s(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]).0[0];
    simd.equal_u32s(simd.and_u32s(numbers, simd.splat_u32s(1 << bit)), simd.splat_u32s(1 << bit))
}

/// pulp's own `abs_f32s` is not inlined, and the call spills every register.
#[inline(always)]
pub fn magnitude<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    simd.and_f32s(x, simd.splat_f32s(f32::from_bits(u32::MAX >> 1)))
}

/// Coefficients from the highest power down.
#[inline(always)]
fn polynomial<S: Simd, const TERMS: usize>(simd: S, x: S::f32s, coefficients: [f32; TERMS]) -> S::f32s {
    let mut sum = simd.splat_f32s(coefficients[0]);
    for coefficient in &coefficients[1..] {
        sum = simd.mul_add_e_f32s(sum, x, simd.splat_f32s(*coefficient));
    }
    sum
}

/// |x|, and 1 / erfc(|x| / √2) by Abramowitz and Stegun 7.1.28, which is within 3e-7.
#[inline(always)]
fn inverse_tail<S: Simd>(simd: S, x: S::f32s) -> (S::f32s, S::f32s) {
    // Past this the tail is far below one rounding step, and p¹⁶ would reach slow subnormal quotients.
    let size = simd.min_f32s(magnitude(simd, x), simd.splat_f32s(8.0));
    let z = simd.mul_f32s(size, simd.splat_f32s(std::f32::consts::FRAC_1_SQRT_2));
    let mut power =
        polynomial(simd, z, [4.306_38e-5, 2.765_672e-4, 1.520_143e-4, 9.270_527e-3, 4.228_201e-2, 7.052_308e-2, 1.0]);
    for _ in 0..4 {
        power = simd.mul_f32s(power, power);
    }
    (size, power)
}

/// The exact GELU, x · Φ(x).
#[inline(always)]
pub fn gelu<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let (size, power) = inverse_tail(simd, x);
    simd.mul_add_e_f32s(simd.splat_f32s(-0.5), simd.div_f32s(size, power), simd.max_f32s(simd.splat_f32s(0.0), x))
}

/// Its derivative, Φ(x) + x · φ(x).
#[inline(always)]
pub fn gelu_slope<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let (size, power) = inverse_tail(simd, x);
    let bell = exp2(simd, simd.mul_f32s(simd.mul_f32s(size, size), simd.splat_f32s(-0.5 * std::f32::consts::LOG2_E)));
    let tail = simd.div_f32s(simd.splat_f32s(0.5), power);
    let below_zero = simd.mul_add_e_f32s(simd.mul_f32s(size, bell), simd.splat_f32s(-0.398_942_3), tail);
    let above_zero = simd.sub_f32s(simd.splat_f32s(1.0), below_zero);
    simd.select_f32s(simd.less_than_f32s(x, simd.splat_f32s(0.0)), below_zero, above_zero)
}

/// 2ˣ for x ≤ 0. It stops at 2⁻⁶⁰, so that products with it never become subnormal, which is slow.
#[inline(always)]
pub fn exp2<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // 127 is the exponent's bias.
    let shifter = simd.splat_f32s(SHIFTER + 127.0);
    let x = simd.max_f32s(simd.splat_f32s(-60.0), x);
    let shifted = simd.add_f32s(x, shifter);
    let fraction = simd.sub_f32s(x, simd.sub_f32s(shifted, shifter));
    let whole_power = simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(shifted), simd.splat_u32s(23));
    // The Taylor series: (ln 2)ⁿ / n!
    let series = [1.540_353e-4, 1.333_355_8e-3, 9.618_129e-3, 5.550_411e-2, 0.240_226_5, std::f32::consts::LN_2, 1.0];
    simd.mul_f32s(polynomial(simd, fraction, series), simd.transmute_f32s_u32s(whole_power))
}

/// x · sigmoid(x)
#[inline(always)]
pub fn silu<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let (top, bottom) = sigmoid_fraction(simd, x);
    simd.div_f32s(simd.mul_f32s(x, top), bottom)
}

/// x · sigmoid(√(8/π) · (x + 0.044715 x³))
#[inline(always)]
pub fn tanh_gelu<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let slope = polynomial(simd, simd.mul_f32s(x, x), [0.071_354_814, 1.595_769]);
    simd.mul_f32s(x, sigmoid(simd, simd.mul_f32s(x, slope)))
}

#[inline(always)]
pub fn sigmoid<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let (top, bottom) = sigmoid_fraction(simd, x);
    simd.div_f32s(top, bottom)
}

#[inline(always)]
fn sigmoid_fraction<S: Simd>(simd: S, x: S::f32s) -> (S::f32s, S::f32s) {
    let (one, small) = (
        simd.splat_f32s(1.0),
        exp2(simd, simd.mul_f32s(magnitude(simd, x), simd.splat_f32s(-std::f32::consts::LOG2_E))),
    );
    let top = simd.select_f32s(simd.less_than_f32s(x, simd.splat_f32s(0.0)), small, one);
    (top, simd.add_f32s(one, small))
}

/// Replaces the scores of each lane by exp(scale · (score − max)), and gives one over their sum.
#[inline(always)]
pub fn exponentiate<S: Simd>(simd: S, scores: &mut [Line<S>], scale: f32) -> Line<S> {
    let (mut largest, mut sums) = (scores[0], [simd.splat_f32s(0.0); 2]);
    for [low, high] in scores.iter() {
        largest = [simd.max_f32s(largest[0], *low), simd.max_f32s(largest[1], *high)];
    }
    let scale = simd.splat_f32s(scale * std::f32::consts::LOG2_E);
    for line in scores {
        for half in 0..2 {
            line[half] = exp2(simd, simd.mul_f32s(simd.sub_f32s(line[half], largest[half]), scale));
            sums[half] = simd.add_f32s(sums[half], line[half]);
        }
    }
    let one = simd.splat_f32s(1.0);
    [simd.div_f32s(one, sums[0]), simd.div_f32s(one, sums[1])]
}

/// Sums are kept in this many lanes on every CPU, so that all round alike.
pub const SUM_LANES: usize = 16;

/// Adds a line's `index`th vector to its lanes.
#[inline(always)]
pub fn accumulate<S: Simd>(simd: S, lanes: &mut [f32; SUM_LANES], index: usize, value: S::f32s) {
    let sum = &mut S::as_mut_simd_f32s(lanes).0[index];
    *sum = simd.add_f32s(*sum, value);
}

#[inline(always)]
pub fn total(mut lanes: [f32; SUM_LANES]) -> f32 {
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] += lanes[lane + half];
        }
    }
    lanes[0]
}

#[inline(always)]
pub fn layer_norm<S: Simd>(simd: S, row: &[f32], scale: &[f32], shift: &[f32], epsilon: f32, out: &mut [f32]) {
    let (lines, rest) = row.as_chunks::<SUM_LANES>();
    let (mut sums, mut squares) = ([0.0; SUM_LANES], [0.0; SUM_LANES]);
    for line in lines {
        for (index, vector) in S::as_simd_f32s(line).0.iter().enumerate() {
            accumulate(simd, &mut sums, index, *vector);
        }
    }
    let mean = (total(sums) + rest.iter().sum::<f32>()) / row.len() as f32;
    for line in lines {
        for (index, vector) in S::as_simd_f32s(line).0.iter().enumerate() {
            let deviation = simd.sub_f32s(*vector, simd.splat_f32s(mean));
            accumulate(simd, &mut squares, index, simd.mul_f32s(deviation, deviation));
        }
    }
    let squares = total(squares) + rest.iter().map(|x| (x - mean) * (x - mean)).sum::<f32>();
    let inverse = (squares / row.len() as f32 + epsilon).sqrt().recip();
    for (((out, x), scale), shift) in out.iter_mut().zip(row).zip(scale).zip(shift) {
        *out = (x - mean) * inverse * scale + shift;
    }
}

#[inline(always)]
pub fn rms_norm<S: Simd>(simd: S, row: &[f32], scale: &[f32], epsilon: f32, out: &mut [f32]) {
    let ((lines, rest), mut squares) = (row.as_chunks::<SUM_LANES>(), [0.0; SUM_LANES]);
    for line in lines {
        for (index, vector) in S::as_simd_f32s(line).0.iter().enumerate() {
            accumulate(simd, &mut squares, index, simd.mul_f32s(*vector, *vector));
        }
    }
    let squares = total(squares) + rest.iter().map(|x| x * x).sum::<f32>();
    let inverse = (squares / row.len() as f32 + epsilon).sqrt().recip();
    for ((out, x), scale) in out.iter_mut().zip(row).zip(scale) {
        *out = x * inverse * scale;
    }
}
