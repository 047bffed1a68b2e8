//! Every set of kernels that this CPU has against the portable one, and that against plain candle, on odd shapes.

use candle_core::quantized::{GgmlDType, QTensor};
use proptest::prelude::*;
use proptest::test_runner::Config;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

fn random(rng: &mut ChaCha8Rng, shape: &[usize], size: f32) -> Tensor {
    let values: Vec<f32> = (0..shape.iter().product()).map(|_| rng.random_range(-size..size)).collect();
    Tensor::from_vec(values, shape, &Device::Cpu).unwrap()
}

fn numbers(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

fn weights(weight: &Tensor, bias: &Tensor, kernels: Option<Kernels>, is_int8: bool) -> Weights {
    let rounded_to = is_int8.then_some(WeightFormat::Int8);
    let compute = ComputeConfig { device: Device::Cpu, float_type: DType::F32, kernels, rounded_to };
    Weights::of([("weight".into(), weight.clone()), ("bias".into(), bias.clone())], compute)
}

fn linear_of(weight: &Tensor, bias: &Tensor, kernels: Option<Kernels>, is_int8: bool) -> Result<Linear> {
    Linear::load(weight.dim(1)?, weight.dim(0)?, &weights(weight, bias, kernels, is_int8))
}

#[track_caller]
fn assert_close(name: &str, actual: &Tensor, expected: &Tensor) {
    assert_eq!(actual.dims(), expected.dims());
    for (actual, expected) in numbers(actual).into_iter().zip(numbers(expected)) {
        assert!((actual - expected).abs() <= 2e-5 * (1.0 + expected.abs()), "{name}: {actual} is not {expected}");
    }
}

/// Returns the portable result. The sets with vector instructions must agree with each other to the bit.
#[track_caller]
fn assert_kernels_agree(run: impl Fn(Kernels) -> Result<Tensor>) -> Tensor {
    let (portable, mut fastest) = (run(Kernels::Portable).unwrap(), None);
    for kernels in Kernels::available().into_iter().chain([Kernels::Emulated512]) {
        let actual = run(kernels).unwrap();
        assert_close(kernels.name(), &actual, &portable);
        if kernels.name() != Kernels::Portable.name() {
            assert!(*fastest.get_or_insert_with(|| numbers(&actual)) == numbers(&actual), "{}", kernels.name());
        }
    }
    portable
}

#[track_caller]
fn assert_all_forms_agree(run: impl Fn(Option<Kernels>) -> Result<Tensor>) {
    assert_close("portable", &assert_kernels_agree(|kernels| run(Some(kernels))), &run(None).unwrap());
}

/// The error's root mean square, as a share of the expected values'.
fn relative_error(actual: &Tensor, expected: &Tensor) -> f32 {
    let size = |tensor: &Tensor| numbers(tensor).iter().map(|value| value * value).sum::<f32>().sqrt();
    size(&(actual - expected).unwrap()) / size(expected)
}

const KINDS: [GgmlDType; 10] = {
    use GgmlDType::*;
    [Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2K, Q3K, Q4K, Q5K, Q6K]
};

/// Inputs that lose nothing when each block of them is rounded to bytes.
fn whole_bytes(rng: &mut ChaCha8Rng, rows: usize, inputs: usize) -> Tensor {
    let level = |index: usize| if index % 32 == index / 32 % 32 { 127 } else { rng.random_range(-127..=127) };
    let values = (0..rows * inputs)
        .map(level)
        .enumerate()
        .map(|(index, level)| level as f32 / [128.0, 512.0, 64.0][index / 32 % 3]);
    matrix(values.collect(), inputs).unwrap()
}

proptest! {
    #![proptest_config(Config { cases: 60, ..crate::seeded_cases() })]

    #[test]
    fn slow_linear(rows in 1..210usize, inputs in prop_oneof![1..140usize, 760..1600usize], outputs in 1..140usize, seed: u64) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (weight, bias) = (random(rng, &[outputs, inputs], (inputs as f32).sqrt().recip()), random(rng, &[outputs], 12.0));
        let (states, residual) = (random(rng, &[rows, inputs], 2.0), random(rng, &[rows, outputs], 1.0));
        let uses: [&dyn Fn(Linear) -> Result<Tensor>; 3] = [
            &|linear| linear.forward(&states),
            &|linear| linear.activated(&states, Activation::Gelu),
            &|linear| linear.forward_add(&states, &residual),
        ];
        for apply in uses {
            assert_all_forms_agree(|kernels| apply(linear_of(&weight, &bias, kernels, false)?));
            let integer = assert_kernels_agree(|kernels| apply(linear_of(&weight, &bias, Some(kernels), true)?));
            let errors = numbers(&(integer - apply(linear_of(&weight, &bias, None, false)?)?)?);
            prop_assert!(errors.iter().all(|error| error.abs() < 0.05));
        }
        for (kernels, is_int8) in Kernels::available().into_iter().flat_map(|set| [(set, false), (set, true)]) {
            let linear = linear_of(&weight, &bias, Some(kernels), is_int8)?;
            let of = |states: &Tensor| linear.activated(states, Activation::Gelu).unwrap();
            let last = |tensor: &Tensor| tensor.narrow(0, rows - 1, 1).unwrap();
            prop_assert_eq!(numbers(&of(&last(&states))), numbers(&last(&of(&states))));
        }
    }

    #[test]
    fn slow_joined_linear(rows in prop_oneof![1..20usize, 20..300usize], inputs in 1..700usize, outputs in [1..70usize, 1..70usize], is_half: bool, seed: u64) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let stored = |tensor: Tensor| tensor.to_dtype(if is_half { DType::BF16 } else { DType::F32 }).unwrap();
        let parts = outputs.map(|count| (stored(random(rng, &[count, inputs], (inputs as f32).sqrt().recip())), random(rng, &[count], 2.0)));
        let (states, residual) = (random(rng, &[rows, inputs], 2.0), random(rng, &[rows, outputs[0] + outputs[1]], 1.0));
        let load = |kernels| Linear::load_fused(inputs, &parts.each_ref().map(|(weight, bias)| (weights(weight, bias, kernels, false), bias.elem_count())));
        assert_all_forms_agree(|kernels| load(kernels)?.forward_add(&states, &residual));
        for kernels in Kernels::available() {
            let (linear, last) = (load(Some(kernels))?, |tensor: &Tensor| tensor.narrow(0, rows - 1, 1).unwrap());
            prop_assert_eq!(numbers(&linear.forward(&last(&states))?), numbers(&last(&linear.forward(&states)?)));
        }
    }

    #[test]
    fn rms_norm_gate_and_rotation(rows in 1..9usize, heads in 1..4usize, half in 1..40usize, seed: u64) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (scale, states) = (random(rng, &[2 * half], 2.0), random(rng, &[rows, heads * 2 * half], 30.0));
        let frequencies = numbers(&random(rng, &[half.div_ceil(1 + rows % 2)], 1.0));
        assert_all_forms_agree(|kernels| RmsNorm::load(2 * half, 1e-6, &weights(&scale, &scale, kernels, false))?.forward(&states));
        assert_all_forms_agree(|kernels| gate(&states, seed % 2 == 0, kernels));
        assert_all_forms_agree(|kernels| Rope::new(&frequencies, 5..7 + rows, &weights(&scale, &scale, kernels, false).compute)?.scaled(1.2)?.apply(&states, 2 * half, 2));
    }

    #[test]
    fn slow_causal_attention(tokens in 2..100usize, cut: prop::sample::Index, (key_heads, group, size) in (1..3usize, 1..9usize, 1..70usize), window in prop::option::of(1..80usize), seed: u64) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let all = [key_heads * group, key_heads, key_heads].map(|heads| random(rng, &[tokens, heads * size], 2.0));
        let cut = 1 + cut.index(tokens - 1);
        // The whole at once, and its end again on a copy of what it left of its start.
        let attend = |kernels, has_small_cache| -> Result<[Tensor; 2]> {
            let (attention, kv_cache) = (CausalAttention { heads: key_heads * group, key_heads, size, window, has_small_cache, kernels }, &mut LayerKvCache::default());
            let whole = attention.forward(all.each_ref(), &mut [SequenceSlice { kv_cache, start: 0, tokens, queries: tokens }])?;
            let (end, tokens) = (all.each_ref().map(|part| part.narrow(0, cut, tokens - cut).unwrap()), tokens - cut);
            Ok([whole, attention.forward(end.each_ref(), &mut [SequenceSlice { kv_cache: &mut kv_cache.first(cut), start: cut, tokens, queries: tokens }])?])
        };
        assert_all_forms_agree(|kernels| Tensor::cat(&attend(kernels, false)?, 0));
        let small = assert_kernels_agree(|kernels| Tensor::cat(&attend(Some(kernels), true)?, 0));
        prop_assert!(relative_error(&small, &Tensor::cat(&attend(None, false)?, 0)?) < 0.01);
        for kernels in Kernels::available() {
            let [whole, end] = attend(Some(kernels), seed % 2 == 0)?;
            prop_assert_eq!(numbers(&whole.narrow(0, cut, tokens - cut)?), numbers(&end));
        }
    }

    #[test]
    fn slow_linear_backward(rows in 1..40usize, inputs in 1..140usize, outputs in prop_oneof![1..140usize, 1020..2200usize], is_half: bool, seed: u64) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let weight = random(rng, &[outputs, inputs], (outputs as f32).sqrt().recip()).to_dtype(if is_half { DType::BF16 } else { DType::F32 })?;
        let (gradient, onto, bias) = (random(rng, &[rows, outputs], 2.0), random(rng, &[rows, inputs], 1.0), random(rng, &[outputs], 1.0));
        let load = |kernels| Linear::load_fused(inputs, &[(weights(&weight, &bias, kernels, false), outputs)]);
        assert_all_forms_agree(|kernels| load(kernels)?.backward(&gradient, Some(&onto)));
        assert_all_forms_agree(|kernels| outer_product(&onto, &gradient, kernels));
    }

    #[test]
    fn slow_quantized_linear(
        rows in prop_oneof![4 => 1..4usize, 1 => 120..140usize],
        kinds in [prop::sample::select(&KINDS[..]), prop::sample::select(&KINDS[..])],
        blocks in prop::sample::select(&[1, 3, 8, 11, 16][..]),
        outputs in [1..70usize, 1..70usize],
        is_wide in prop::bool::weighted(0.1),
        seed: u64,
    ) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let inputs = (32 * blocks as usize).next_multiple_of(kinds[0].block_size().max(kinds[1].block_size()));
        let outputs = [outputs[0] + if is_wide && rows < 4 { 770 } else { 0 }, outputs[1]];
        // Some rows are so small that their scales are subnormal in 16 bits.
        let sizes = |count| Tensor::from_iter((0..count).map(|row| [0.1f32, 1e-4][row % 2]), &Device::Cpu)?.unsqueeze(1);
        let parts = outputs.map(|count| (random(rng, &[count, inputs], 1.0).broadcast_mul(&sizes(count).unwrap()).unwrap(), random(rng, &[count], 0.01)));
        let (states, gradient) = (whole_bytes(rng, rows, inputs), random(rng, &[rows, outputs[0] + outputs[1]], 1.0));
        let load = |kernels| Linear::load_fused(inputs, &[0, 1].map(|part| {
            let mut stored = weights(&parts[part].0, &parts[part].1, kernels, false);
            stored.compute.rounded_to = Some(WeightFormat::Blocks(kinds[part]));
            (stored, outputs[part])
        }));
        let rounded = Tensor::cat(&[0, 1].map(|part| QTensor::quantize(&parts[part].0, kinds[part]).unwrap().dequantize(&Device::Cpu).unwrap()), 0)?;
        let expected = states.matmul(&rounded.t()?)?.broadcast_add(&Tensor::cat(&[&parts[0].1, &parts[1].1], 0)?)?;
        assert_close("reference", &load(None)?.forward(&states)?, &expected);
        assert_close("forward", &assert_kernels_agree(|kernels| load(Some(kernels))?.forward_add(&states, &gradient)), &(expected + &gradient)?);
        assert_close("backward", &assert_kernels_agree(|kernels| load(Some(kernels))?.backward(&gradient, Some(&states))), &(gradient.matmul(&rounded)? + &states)?);
        let (linear, last) = (load(Some(Kernels::available()[0]))?, |tensor: &Tensor| tensor.narrow(0, rows - 1, 1).unwrap());
        prop_assert_eq!(numbers(&linear.forward(&last(&states))?), numbers(&last(&linear.forward(&states)?)));
    }

    #[test]
    fn rms_norm_and_gate_backward(rows in 1..40usize, heads in 1..4usize, half in 1..40usize, seed: u64) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (scale, grad_gated) = (random(rng, &[2 * half], 2.0), random(rng, &[rows, heads * half], 1.0));
        let [states, gradient, onto] = [9.0, 1.0, 1.0].map(|size| random(rng, &[rows, heads * 2 * half], size));
        assert_all_forms_agree(|kernels| RmsNorm::load(2 * half, 1e-6, &weights(&scale, &scale, kernels, false))?.backward(&states, &gradient, Some(&onto)));
        assert_all_forms_agree(|kernels| gate_backward(&states, &grad_gated, kernels));
    }

    #[test]
    fn slow_causal_attention_backward(tokens in 1..150usize, queries: prop::sample::Index, (key_heads, group, size) in (1..3usize, 1..4usize, 1..70usize), seed: u64) {
        let (rng, queries, heads) = (&mut ChaCha8Rng::seed_from_u64(seed), 1 + queries.index(tokens), key_heads * group);
        let [query, gradient] = [(); 2].map(|()| random(rng, &[queries, heads * size], 1.0));
        let [key, value] = [(); 2].map(|()| random(rng, &[tokens, key_heads * size], 2.0));
        assert_all_forms_agree(|kernels| {
            let all = CausalAttention { heads, key_heads, size, window: None, has_small_cache: false, kernels }.backward([&query, &key, &value], &gradient)?;
            Tensor::cat(&all.map(|part| part.flatten_all().unwrap()), 0)
        });
    }

    #[test]
    fn norm(rows in 1..9usize, size in 5..100usize, seed: u64) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (scale, shift, states) = (random(rng, &[size], 2.0), random(rng, &[size], 2.0), random(rng, &[rows, size], 9.0));
        assert_all_forms_agree(|kernels| LayerNorm::load(size, 1e-7, &weights(&scale, &shift, kernels, false))?.forward(&states));
    }

    #[test]
    fn slow_attention(
        lengths in prop::collection::vec(1..150usize, 1..4),
        (heads, size) in (1..4usize, 1..70usize),
        buckets in prop::option::of(4..100i64),
        reach in prop::option::of(0..70usize),
        first_only: bool,
        seed: u64,
    ) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let learned = Bias::of_mpnet(&random(rng, &[Bias::MPNET_BUCKETS, heads], 3.0))?;
        let bias = buckets.is_none().then(|| reach.map_or(learned, Bias::window)).filter(|_| seed % 4 > 0);
        let buckets = buckets.map(|count| Buckets { count, max_distance: 120 });
        let [mut query, key, value] = [(); 3].map(|()| random(rng, &[lengths.iter().sum(), heads * size], 3.0));
        let mut layout = Layout::new(lengths, buckets);
        if first_only {
            query = layout.keep_first_queries(&query)?;
        }
        let positions = buckets.map(|buckets| [(); 2].map(|()| random(rng, &[buckets.table_rows(), heads * size], 2.0)));
        assert_all_forms_agree(|kernels| {
            Attention::new(heads, size, positions.clone(), kernels)?.with_bias(bias.clone()).forward(&query, &key, &value, &layout)
        });
    }
}

/// One input alone becomes a block of bytes that are all ±127, on both sides.
#[test]
fn integers_do_not_saturate_at_their_extremes() -> Result<()> {
    let one_each = Tensor::eye(64, DType::F32, &Device::Cpu)?;
    let signed = Tensor::cat(&[&one_each, &one_each.neg()?], 0)?;
    let bias = Tensor::zeros(128, DType::F32, &Device::Cpu)?;
    let product = assert_kernels_agree(|kernels| linear_of(&signed, &bias, Some(kernels), true)?.forward(&signed));
    assert!(relative_error(&product, &signed.matmul(&signed.t()?)?) < 0.01);
    Ok(())
}

/// Every level of a block but one is at the same end of its range, and so is every input.
#[test]
fn quantized_sums_do_not_overflow_at_their_extremes() -> Result<()> {
    let row =
        |sign: f32| Tensor::from_iter((0..256).map(|input| if input % 32 == 9 { -sign } else { sign }), &Device::Cpu);
    let (weight, bias) = (Tensor::stack(&[row(0.01)?, row(-0.01)?], 0)?, Tensor::zeros(2, DType::F32, &Device::Cpu)?);
    let states = Tensor::new(&[[1f32; 256], [-1.0; 256]], &Device::Cpu)?;
    for kind in KINDS {
        assert_all_forms_agree(|kernels| {
            let mut stored = weights(&weight, &bias, kernels, false);
            stored.compute.rounded_to = Some(WeightFormat::Blocks(kind));
            Linear::load_fused(256, &[(stored, 2)])?.forward(&states)
        });
    }
    Ok(())
}

/// With one scale for a row, the ordinary inputs would be left one or two levels.
#[test]
fn an_outlier_leaves_the_other_inputs_their_precision() -> Result<()> {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let boost = Tensor::from_iter((0..384).map(|input| if input == 77 { 100f32 } else { 1.0 }), &Device::Cpu)?;
    let states = random(rng, &[50, 384], 1.0).broadcast_mul(&boost)?;
    let weight = random(rng, &[90, 384], 1.0).broadcast_div(&boost)?;
    let bias = Tensor::zeros(90, DType::F32, &Device::Cpu)?;
    let product = assert_kernels_agree(|kernels| linear_of(&weight, &bias, Some(kernels), true)?.forward(&states));
    assert!(relative_error(&product, &states.matmul(&weight.t()?)?) < 0.015);
    Ok(())
}
