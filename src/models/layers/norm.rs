//! Norms of each token's state.

use candle_core::{DType, Result, Tensor};
use warrant_kernels::Kernels;

use super::{Weights, matrix, with_both, with_values};

pub struct LayerNorm {
    pub(super) scale: Tensor,
    pub(super) shift: Tensor,
    epsilon: f32,
    kernels: Option<Kernels>,
}

impl LayerNorm {
    pub fn load(size: usize, epsilon: f32, weights: &Weights) -> Result<Self> {
        // Checkpoints converted from TensorFlow keep its names.
        let (scale, shift) = if weights.contains("gamma") { ("gamma", "beta") } else { ("weight", "bias") };
        Ok(Self {
            scale: weights.get(&[size], scale)?,
            shift: weights.get(&[size], shift)?,
            epsilon,
            kernels: weights.compute.kernels,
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

    pub fn backward(&self, states: &Tensor, gradient: &Tensor) -> Result<Tensor> {
        let Some(kernels) = self.kernels else {
            let centred = |all: &Tensor| all.broadcast_sub(&all.mean_keepdim(1)?);
            let (input, scaled) = (centred(states)?, centred(&gradient.broadcast_mul(&self.scale)?)?);
            let variance = (input.sqr()?.mean_keepdim(1)? + f64::from(self.epsilon))?;
            let along = ((&scaled * &input)?.mean_keepdim(1)? / &variance)?;
            return (scaled - input.broadcast_mul(&along)?)?.broadcast_div(&variance.sqrt()?);
        };
        let scale = self.scale.to_vec1()?;
        let own =
            |states: &[f32], gradient: &[f32]| kernels.layer_norm_backward(states, &scale, self.epsilon, gradient);
        matrix(with_both([states, gradient], own)?, scale.len())
    }
}

pub struct RmsNorm {
    scale: Tensor,
    epsilon: f32,
    kernels: Option<Kernels>,
}

impl RmsNorm {
    pub fn load(size: usize, epsilon: f32, weights: &Weights) -> Result<Self> {
        Ok(Self { scale: weights.get(&[size], "weight")?, epsilon, kernels: weights.compute.kernels })
    }

    /// With weights that are first raised by `offset`, and then multiplied by `factor`.
    pub fn adjusted(self, offset: f64, factor: f64) -> Result<Self> {
        Ok(Self { scale: self.scale.affine(factor, offset * factor)?, ..self })
    }

    /// A row may hold several heads, which are each normed alone.
    pub fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let Some(kernels) = self.kernels else {
            let heads = states.reshape(((), self.scale.dim(0)?))?.contiguous()?;
            return candle_nn::ops::rms_norm(&heads, &self.scale, self.epsilon)?.reshape(states.shape());
        };
        let normed = with_both([states, &self.scale], |states, scale| kernels.rms_norm(states, scale, self.epsilon));
        matrix(normed?, states.dim(1)?)
    }

    /// Added to `onto`.
    pub fn backward(&self, states: &Tensor, gradient: &Tensor, onto: Option<&Tensor>) -> Result<Tensor> {
        let Some(kernels) = self.kernels else {
            let heads = |all: &Tensor| all.to_dtype(DType::F32)?.reshape(((), self.scale.dim(0)?));
            let (input, scaled) = (heads(states)?, heads(gradient)?.broadcast_mul(&heads(&self.scale)?)?);
            let mean_square = (input.sqr()?.mean_keepdim(1)? + f64::from(self.epsilon))?;
            let along = ((&scaled * &input)?.mean_keepdim(1)? / &mean_square)?;
            let own = (scaled - input.broadcast_mul(&along)?)?.broadcast_div(&mean_square.sqrt()?)?;
            let own = own.reshape(states.shape())?;
            return onto.map_or(Ok(own.clone()), |sum| sum + own);
        };
        let zeros = || Ok(vec![0.0; states.elem_count()]);
        let (mut sums, scale) =
            (onto.map_or_else(zeros, |onto| with_values(onto, <[f32]>::to_vec))?, self.scale.to_vec1()?);
        with_both([states, gradient], |states, gradient| {
            kernels.rms_norm_backward(states, &scale, self.epsilon, gradient, &mut sums)
        })?;
        matrix(sums, states.dim(1)?)
    }
}
