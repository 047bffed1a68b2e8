//! Every set of kernels that this CPU has against the portable one, and that against plain candle, on odd shapes.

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

fn weights(weight: &Tensor, bias: &Tensor, kernels: Option<Kernels>, is_integer: bool) -> Weights {
    let form = Form { device: Device::Cpu, float_type: DType::F32, kernels, is_integer };
    Weights::of([("weight".into(), weight.clone()), ("bias".into(), bias.clone())], form)
}

fn linear_of(weight: &Tensor, bias: &Tensor, kernels: Option<Kernels>, is_integer: bool) -> Result<Linear> {
    Linear::load(weight.dim(1)?, weight.dim(0)?, &weights(weight, bias, kernels, is_integer))
}

#[track_caller]
fn assert_close(name: &str, actual: &Tensor, expected: &Tensor) {
    assert_eq!(actual.dims(), expected.dims());
    for (actual, expected) in numbers(actual).into_iter().zip(numbers(expected)) {
        assert!((actual - expected).abs() <= 2e-5 * (1.0 + expected.abs()), "{name}: {actual} is not {expected}");
    }
}

/// Gives the portable result. The sets with vector instructions must agree with each other to the bit.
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

proptest! {
    #![proptest_config(Config { cases: 60, ..crate::property::seeded() })]

    #[test]
    fn linear(rows in 1..210usize, inputs in prop_oneof![1..140usize, 760..1600usize], outputs in 1..140usize, seed: u64) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (weight, bias) = (random(rng, &[outputs, inputs], (inputs as f32).sqrt().recip()), random(rng, &[outputs], 12.0));
        let (states, residual) = (random(rng, &[rows, inputs], 2.0), random(rng, &[rows, outputs], 1.0));
        let uses: [&dyn Fn(Linear) -> Result<Tensor>; 3] = [
            &|linear| linear.forward(&states),
            &|linear| linear.activated(&states, Activation::Gelu),
            &|linear| linear.added_to(&states, &residual),
        ];
        for apply in uses {
            assert_all_forms_agree(|kernels| apply(linear_of(&weight, &bias, kernels, false)?));
            let integer = assert_kernels_agree(|kernels| apply(linear_of(&weight, &bias, Some(kernels), true)?));
            let errors = numbers(&(integer - apply(linear_of(&weight, &bias, None, false)?)?)?);
            prop_assert!(errors.iter().all(|error| error.abs() < 0.05));
        }
        for (kernels, is_integer) in Kernels::available().into_iter().flat_map(|set| [(set, false), (set, true)]) {
            let linear = linear_of(&weight, &bias, Some(kernels), is_integer)?;
            let of = |states: &Tensor| linear.activated(states, Activation::Gelu).unwrap();
            let last = |tensor: &Tensor| tensor.narrow(0, rows - 1, 1).unwrap();
            prop_assert_eq!(numbers(&of(&last(&states))), numbers(&last(&of(&states))));
        }
    }

    #[test]
    fn norm(rows in 1..9usize, size in 5..100usize, seed: u64) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (scale, shift, states) = (random(rng, &[size], 2.0), random(rng, &[size], 2.0), random(rng, &[rows, size], 9.0));
        assert_all_forms_agree(|kernels| Norm::load(size, 1e-7, &weights(&scale, &shift, kernels, false))?.forward(&states));
    }

    #[test]
    fn attention(
        lengths in prop::collection::vec(1..150usize, 1..4),
        (heads, size) in (1..4usize, 1..70usize),
        buckets in prop::option::of(4..100i64),
        first_only: bool,
        seed: u64,
    ) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let buckets = buckets.map(|count| Buckets { count, max_distance: 120 });
        let [mut query, key, value] = [(); 3].map(|()| random(rng, &[lengths.iter().sum(), heads * size], 3.0));
        let mut layout = Layout::new(lengths, buckets);
        if first_only {
            query = layout.keep_first_queries(&query)?;
        }
        let positions = buckets.map(|buckets| [(); 2].map(|()| random(rng, &[buckets.table_rows(), heads * size], 2.0)));
        assert_all_forms_agree(|kernels| {
            Attention::new(heads, size, positions.clone(), kernels)?.forward(&query, &key, &value, &layout)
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
