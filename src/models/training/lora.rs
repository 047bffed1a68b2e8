//! The matrices that are being trained, with AdamW's state. They are kept on the CPU, in 32 bits.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::num::NonZeroUsize;

use candle_core::{Device, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Map, Value, json};

use super::types::{Settings, Step, not_finite};
use crate::digest;
use crate::error::Result;
use crate::models::decoder::{self, Config, Family};
use crate::models::layers::{Matrix, on_cpu, with_values};
use crate::models::peft::BASE;

/// As PyTorch adds to the norm before it clips.
const CLIP_EPSILON: f64 = 1e-6;
const BETA2: f64 = 0.999;

#[derive(Clone)]
pub struct Parameter {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
    /// The running means of the gradient and of its square.
    pub moments: [Vec<f32>; 2],
}

impl Parameter {
    pub fn new(shape: Vec<usize>, values: Vec<f32>) -> Self {
        Self { shape, moments: [(); 2].map(|()| vec![0.0; values.len()]), values }
    }

    /// As PyTorch starts a linear layer of so many inputs.
    pub fn drawn(shape: Vec<usize>, inputs: usize, seed: Value) -> Self {
        let (mut rng, bound) = (ChaCha8Rng::from_seed(digest::of_json(seed)), (inputs as f32).sqrt().recip());
        let values = (0..shape.iter().product::<usize>()).map(|_| rng.random_range(-bound..bound)).collect();
        Self::new(shape, values)
    }
}

/// By the name of their matrix. One that is missing is zero.
#[derive(Clone, Default)]
pub struct Gradients(pub BTreeMap<String, Vec<f32>>);

impl Gradients {
    pub fn add_to(&mut self, name: &str, gradient: &Tensor, factor: f64) -> candle_core::Result<()> {
        let sums = self.0.entry(name.into()).or_insert_with(|| vec![0.0; gradient.elem_count()]);
        let add = |parts: &[f32]| sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part * factor as f32);
        with_values(&on_cpu(&gradient.contiguous()?)?, add)
    }

    pub fn add(&mut self, other: &Self) {
        for (name, parts) in &other.0 {
            let sums = self.0.entry(name.clone()).or_insert_with(|| vec![0.0; parts.len()]);
            sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
        }
    }

    pub fn norm(&self) -> Result<f64> {
        let norm = self.0.values().flatten().map(|part| f64::from(*part).powi(2)).sum::<f64>().sqrt();
        if norm.is_finite() { Ok(norm) } else { Err(not_finite("the gradient")) }
    }
}

#[derive(Default)]
pub struct Lora {
    /// PEFT's `adapter_config.json`.
    pub config: Map<String, Value>,
    /// Those of a classifier's new head.
    pub labels: Option<Vec<String>>,
    pub scale: f64,
    pub parameters: BTreeMap<String, Parameter>,
    /// Since the last step.
    pub gradients: Gradients,
    pub steps: u32,
}

impl Lora {
    pub fn for_decoder(base: &str, model: &Config, Settings { rank, alpha, targets, seed, .. }: &Settings) -> Self {
        let module = |target: &String| match (model.family, &**target) {
            (Family::Phi3, "q" | "k" | "v") => "qkv_proj".into(),
            (Family::Phi3, "gate" | "up") => "gate_up_proj".into(),
            _ => format!("{target}_proj"),
        };
        let modules: BTreeSet<String> = targets.iter().map(module).collect();
        let chosen = decoder::matrices(model).filter(|matrix| modules.contains(matrix.module)).collect();
        Self::new(base, "CAUSAL_LM", json!(modules), chosen, (*rank, *alpha, *seed))
    }

    /// As PEFT starts one: each A is uniform, and each B is zero, so that the model is unchanged.
    pub fn new(
        base: &str,
        task: &str,
        modules: Value,
        matrices: Vec<Matrix>,
        (rank, alpha, seed): (NonZeroUsize, f64, Option<u64>),
    ) -> Self {
        let (rank, mut parameters) = (rank.get(), BTreeMap::new());
        for Matrix { names: [a, b], inputs, outputs, .. } in matrices {
            parameters.insert(a.clone(), Parameter::drawn(vec![rank, inputs], inputs, json!([seed, a])));
            parameters.insert(b, Parameter::new(vec![outputs, rank], vec![0.0; outputs * rank]));
        }
        // Some readers take only a whole number.
        let lora_alpha = if alpha.fract() == 0.0 { json!(alpha as u64) } else { json!(alpha) };
        let Value::Object(config) = json!({
            "peft_type": "LORA",
            "task_type": task,
            BASE: base,
            "r": rank,
            "lora_alpha": lora_alpha,
            "lora_dropout": 0.0,
            "bias": "none",
            "target_modules": modules,
        }) else {
            unreachable!("it is an object")
        };
        Self { config, scale: alpha / rank as f64, parameters, ..Self::default() }
    }

    pub fn tensors(&self) -> candle_core::Result<HashMap<String, Tensor>> {
        let tensor = |own: &Parameter| Tensor::from_slice(&own.values, &own.shape[..], &Device::Cpu);
        self.parameters.iter().map(|(name, own)| Ok((name.clone(), tensor(own)?))).collect()
    }

    /// Returns the norm of the gradients before clipping. After an error nothing has changed.
    pub fn step(&mut self, Step { learning_rate, beta1, beta2, eps, weight_decay, clip }: Step) -> Result<f64> {
        let beta2 = beta2.unwrap_or(BETA2);
        let (norm, mut next) = (self.gradients.norm()?, self.parameters.clone());
        let clipped = if clip > 0.0 { (clip / (norm + CLIP_EPSILON)).min(1.0) } else { 1.0 };
        let [first_share, second_share] = [beta1, beta2].map(|beta| 1.0 - beta.powf(f64::from(self.steps + 1)));
        for (name, Parameter { values, moments: [firsts, seconds], .. }) in &mut next {
            let gradients = self.gradients.0.get(name).into_iter().flatten().chain(std::iter::repeat(&0.0));
            for (((value, first), second), gradient) in values.iter_mut().zip(firsts).zip(seconds).zip(gradients) {
                let gradient = f64::from(*gradient) * clipped;
                *first = (beta1 * f64::from(*first) + (1.0 - beta1) * gradient) as f32;
                *second = (beta2 * f64::from(*second) + (1.0 - beta2) * gradient * gradient) as f32;
                let direction = f64::from(*first) / first_share / ((f64::from(*second) / second_share).sqrt() + eps);
                *value = (f64::from(*value) * (1.0 - learning_rate * weight_decay) - learning_rate * direction) as f32;
                if !value.is_finite() || !second.is_finite() {
                    return Err(not_finite("a weight after this step"));
                }
            }
        }
        (self.parameters, self.gradients, self.steps) = (next, Gradients::default(), self.steps + 1);
        Ok(norm)
    }
}
