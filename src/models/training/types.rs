//! What a trainer is given and gives back, here or on a server.

use std::num::NonZeroUsize;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, first_fault};
use crate::models::backend::{Device, Precision};
use crate::text::suggest;

pub const ATTENTION: [&str; 4] = ["q", "k", "v", "o"];
pub const FEED_FORWARD: [&str; 3] = ["gate", "up", "down"];
const MAX_RANK: usize = 1024;
/// Keeps the loss of an unlikely token finite when the model is sure of it.
const MIN_COMPLEMENT: f64 = 1e-6;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub rank: NonZeroUsize,
    pub alpha: f64,
    pub targets: Vec<String>,
    pub seed: Option<u64>,
    pub quantize: bool,
    pub checkpointing: Option<bool>,
    pub precision: Option<Precision>,
    pub device: Option<Device>,
    pub template: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let (seed, quantize, checkpointing, precision, device, template) = Default::default();
        let (rank, targets) = (NonZeroUsize::new(16).expect("it is not 0"), ATTENTION.map(String::from).into());
        Self { rank, alpha: 32.0, targets, seed, quantize, checkpointing, precision, device, template }
    }
}

impl Settings {
    /// Checks them, and gives equal settings one form.
    pub fn normalize(mut self, seed: u64) -> Result<Self> {
        check_adapter(self.rank, self.alpha, &mut self.targets, &[&ATTENTION[..], &FEED_FORWARD].concat())?;
        Ok(Self { seed: self.seed.or(Some(seed)), ..self })
    }
}

/// It also gives equal lists of targets one form.
pub(super) fn check_adapter(rank: NonZeroUsize, alpha: f64, targets: &mut Vec<String>, known: &[&str]) -> Result<()> {
    for target in targets.iter_mut() {
        *target = target.trim().to_lowercase().trim_end_matches("_proj").into();
        if !known.contains(&target.as_str()) {
            return Err(Error::setup(suggest::unknown("target", target, known)));
        }
    }
    targets.sort();
    targets.dedup();
    first_fault([
        (targets.is_empty(), "targets: the list is empty".into()),
        (rank.get() > MAX_RANK, format!("rank: the limit is {MAX_RANK}")),
        (alpha <= 0.0, "alpha: expected more than 0".into()),
    ])
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Datum {
    pub tokens: Vec<u32>,
    /// One for each token.
    pub weights: Vec<f32>,
    /// The loss is −weight · log(1 − p), and not −weight · log p.
    #[serde(default)]
    pub unlikely: bool,
    /// An encoded example, once it has weights, is a datum.
    #[serde(default, rename = "texts")]
    _texts: IgnoredAny,
    #[serde(default, rename = "prompt_tokens")]
    _prompt_tokens: IgnoredAny,
}

impl Datum {
    pub fn check(&self, vocabulary: usize, context: usize) -> Result<()> {
        let (tokens, weights) = (self.tokens.len(), self.weights.len());
        let unknown = self.tokens.iter().find(|id| **id as usize >= vocabulary);
        first_fault([
            (tokens != weights, format!("it has {tokens} tokens and {weights} weights")),
            (tokens < 2, "it needs two tokens or more".into()),
            (tokens > context, format!("it has {tokens} tokens, and the model's context holds {context}")),
            (
                self.weights.first() != Some(&0.0),
                "its first weight must be 0, since nothing predicts that token".into(),
            ),
            (unknown.is_some(), format!("the model has no token {}", unknown.unwrap_or(&0))),
        ])
    }

    /// The positions of the tokens that count.
    pub fn weighted(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.weights.len()).filter(|position| self.weights[*position] != 0.0)
    }

    pub fn loss(&self, position: usize, logprob: f64) -> f64 {
        -f64::from(self.weights[position]) * if self.unlikely { complement(logprob).ln() } else { logprob }
    }

    /// The weight at which cross-entropy has the same gradient as this loss.
    pub fn gradient_weight(&self, position: usize, logprob: f64) -> f64 {
        f64::from(self.weights[position]) * if self.unlikely { -logprob.exp() / complement(logprob) } else { 1.0 }
    }
}

fn complement(logprob: f64) -> f64 {
    (-logprob.exp_m1()).clamp(MIN_COMPLEMENT, 1.0)
}

/// For each datum, those of its tokens that have a weight.
pub type Logprobs = Vec<Vec<Option<f64>>>;

#[derive(Serialize)]
pub struct Outcome {
    loss: f64,
    logprobs: Logprobs,
}

impl Outcome {
    pub fn of(data: &[Datum], logprobs: Logprobs) -> Result<Self> {
        let mut loss = 0.0;
        for (datum, own) in data.iter().zip(&logprobs) {
            loss += datum.weighted().map(|at| datum.loss(at, own[at].unwrap_or(f64::NAN))).sum::<f64>();
        }
        if loss.is_finite() { Ok(Self { loss, logprobs }) } else { Err(not_finite("the loss")) }
    }
}

pub fn not_finite(what: &str) -> Error {
    Error::setup(format!("{what} is not finite"))
}

/// One step of AdamW. The defaults are PyTorch's, but for the decay.
#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    pub learning_rate: f64,
    pub beta1: f64,
    /// Each backend has its own default.
    pub beta2: Option<f64>,
    pub eps: f64,
    pub weight_decay: f64,
    /// The greatest norm of all gradients together. 0 is none.
    pub clip: f64,
}

impl Default for Step {
    fn default() -> Self {
        Self { learning_rate: f64::NAN, beta1: 0.9, beta2: None, eps: 1e-8, weight_decay: 0.0, clip: 0.0 }
    }
}

impl Step {
    pub fn check(&self) -> Result<()> {
        let is_share = |beta: f64| (0.0..1.0).contains(&beta);
        first_fault([
            (self.learning_rate.is_nan(), "'learning_rate' is missing"),
            (self.learning_rate < 0.0, "learning_rate: expected 0 or more"),
            (!is_share(self.beta1) || !self.beta2.is_none_or(is_share), "beta1 and beta2 are from 0 to less than 1"),
            (self.eps <= 0.0, "eps: expected more than 0"),
            (self.weight_decay < 0.0 || self.clip < 0.0, "weight_decay and clip are 0 or more"),
        ])
    }
}
