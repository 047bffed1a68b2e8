//! Norms of each token's state.

use candle_core::{Result, Tensor};

use super::{Weights, matrix, with_values};
use crate::models::kernels::Kernels;

pub struct Norm {
    pub(super) scale: Tensor,
    pub(super) shift: Tensor,
    epsilon: f32,
    kernels: Option<Kernels>,
}

impl Norm {
    pub fn load(size: usize, epsilon: f32, weights: &Weights) -> Result<Self> {
        // Checkpoints converted from TensorFlow keep its names.
        let (scale, shift) = if weights.contains("gamma") { ("gamma", "beta") } else { ("weight", "bias") };
        Ok(Self {
            scale: weights.get(&[size], scale)?,
            shift: weights.get(&[size], shift)?,
            epsilon,
            kernels: weights.form.kernels,
        })
    }

    pub fn of_sum(&self, first: Tensor, others: &[Tensor]) -> Result<Tensor> {
        if self.kernels.is_none() {
            return self.forward(&others.iter().try_fold(first, |sum, other| sum + other)?);
        }
        // candle would wake threads of its own for this, which then spin.
        let mut sums = with_values(&first, <[f32]>::to_vec)?;
        for other in others {
            with_values(other, |other| sums.iter_mut().zip(other).for_each(|(sum, value)| *sum += value))?;
        }
        self.forward(&matrix(sums, first.dim(1)?)?)
    }

    pub fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let Some(kernels) = self.kernels else {
            return candle_nn::ops::layer_norm(&states.contiguous()?, &self.scale, &self.shift, self.epsilon);
        };
        let (scale, shift) = (self.scale.to_vec1()?, self.shift.to_vec1()?);
        matrix(with_values(states, |states| kernels.layer_norm(states, &scale, &shift, self.epsilon))?, scale.len())
    }
}

pub struct RmsNorm {
    scale: Tensor,
    epsilon: f32,
    kernels: Option<Kernels>,
}

impl RmsNorm {
    pub fn load(size: usize, epsilon: f32, weights: &Weights) -> Result<Self> {
        Ok(Self { scale: weights.get(&[size], "weight")?, epsilon, kernels: weights.form.kernels })
    }

    /// A row may hold several heads, which are each normed alone.
    pub fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let Some(kernels) = self.kernels else {
            let heads = states.reshape(((), self.scale.dim(0)?))?.contiguous()?;
            return candle_nn::ops::rms_norm(&heads, &self.scale, self.epsilon)?.reshape(states.shape());
        };
        let normed = with_values(&self.scale, |scale| {
            with_values(states, |states| kernels.rms_norm(states, scale, self.epsilon))
        });
        matrix(normed??, states.dim(1)?)
    }
}
