//! The operations that architectures are built from, in plain candle on `[tokens, hidden]`.

use candle_core::{Result, Tensor};
use candle_nn::VarBuilder;
use serde::Deserialize;

pub struct Linear {
    /// `[outputs, inputs]`, as checkpoints store it.
    weight: Tensor,
    bias: Tensor,
}

impl Linear {
    pub fn load(inputs: usize, outputs: usize, weights: &VarBuilder) -> Result<Self> {
        Ok(Self { weight: weights.get((outputs, inputs), "weight")?, bias: weights.get(outputs, "bias")? })
    }

    pub fn forward(&self, states: &Tensor) -> Result<Tensor> {
        states.matmul(&self.weight.t()?)?.broadcast_add(&self.bias)
    }
}

pub struct Norm {
    scale: Tensor,
    shift: Tensor,
    epsilon: f32,
}

impl Norm {
    pub fn load(size: usize, epsilon: f32, weights: &VarBuilder) -> Result<Self> {
        // Checkpoints converted from TensorFlow keep its names.
        let (scale, shift) = if weights.contains_tensor("gamma") { ("gamma", "beta") } else { ("weight", "bias") };
        Ok(Self { scale: weights.get(size, scale)?, shift: weights.get(size, shift)?, epsilon })
    }

    pub fn forward(&self, states: &Tensor) -> Result<Tensor> {
        candle_nn::ops::layer_norm(&states.contiguous()?, &self.scale, &self.shift, self.epsilon)
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    #[default]
    Gelu,
    #[serde(alias = "gelu_pytorch_tanh")]
    GeluNew,
    Relu,
    Tanh,
}

impl Activation {
    pub fn apply(self, states: &Tensor) -> Result<Tensor> {
        match self {
            Self::Gelu => states.gelu_erf(),
            Self::GeluNew => states.gelu(),
            Self::Relu => states.relu(),
            Self::Tanh => states.tanh(),
        }
    }
}

/// `[tokens, hidden]` to `[heads, tokens, head size]`.
pub fn split_heads(states: &Tensor, heads: usize) -> Result<Tensor> {
    states.reshape((states.dim(0)?, heads, ()))?.transpose(0, 1)?.contiguous()
}

/// One sequence attending to itself, from split heads back to `[tokens, hidden]`.
/// The query comes scaled, and `bias` is added to the scores.
pub fn attention(query: &Tensor, key: &Tensor, value: &Tensor, bias: Option<Tensor>) -> Result<Tensor> {
    let mut scores = query.matmul(&key.t()?)?;
    if let Some(bias) = bias {
        scores = (scores + bias)?;
    }
    candle_nn::ops::softmax_last_dim(&scores)?.matmul(value)?.transpose(0, 1)?.flatten_from(1)
}
