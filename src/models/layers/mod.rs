//! The operations that architectures are built from, on `[tokens, hidden]`.
//!
//! Each has a plain candle form, which is the reference, and a tuned form for the CPU. Which one a
//! layer takes is settled when its weights are loaded.

mod attention;
mod checkpoint;
mod layout;
mod padded;
mod relative;
#[cfg(test)]
mod tests;
mod weights;

use candle_core::{DType, Device, Result, Storage, Tensor};
use serde::Deserialize;

pub use self::attention::Attention;
pub use self::layout::Layout;
pub use self::relative::Buckets;
pub use self::weights::{Form, Table, Weights};
use super::kernels::{Finish, Kernels, Packed, View};

/// Lends a kernel the numbers of a tensor on the CPU.
fn with_values<T>(tensor: &Tensor, kernel: impl FnOnce(&[f32]) -> T) -> Result<T> {
    let tensor = tensor.contiguous()?;
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cpu(values) = &*storage else { candle_core::bail!("CPU kernels need tensors on the CPU") };
    Ok(kernel(&values.as_slice()?[layout.start_offset()..][..tensor.elem_count()]))
}

fn matrix(values: Vec<f32>, columns: usize) -> Result<Tensor> {
    let rows = values.len() / columns;
    Tensor::from_vec(values, (rows, columns), &Device::Cpu)
}

pub enum Linear {
    /// The weight is `[outputs, inputs]`, as checkpoints store it.
    Plain {
        weight: Tensor,
        bias: Tensor,
    },
    Tuned {
        kernels: Kernels,
        packed: Packed,
        bias: Vec<f32>,
    },
}

impl Linear {
    pub fn load(inputs: usize, outputs: usize, weights: &Weights) -> Result<Self> {
        Self::load_for(&vec![1.0; inputs], outputs, weights)
    }

    /// For a layer that reads a norm's output. The norm tells which inputs are large, which helps integers.
    pub fn load_after(norm: &Norm, outputs: usize, weights: &Weights) -> Result<Self> {
        let squares = (norm.scale.sqr()? + norm.shift.sqr()?)?.to_dtype(DType::F32)?;
        Self::load_for(&squares.to_vec1()?, outputs, weights)
    }

    fn load_for(input_squares: &[f32], outputs: usize, weights: &Weights) -> Result<Self> {
        let inputs = input_squares.len();
        let (weight, bias) = (weights.get(&[outputs, inputs], "weight")?, weights.get(&[outputs], "bias")?);
        let Some(kernels) = weights.form.kernels else { return Ok(Self::Plain { weight, bias }) };
        let packed = with_values(&weight, |weight| {
            let weight = View::whole(weight, inputs);
            if weights.form.is_integer {
                Packed::Integer(kernels.quantize(weight, input_squares))
            } else {
                Packed::Float(kernels.pack(weight))
            }
        })?;
        Ok(Self::Tuned { kernels, packed, bias: bias.to_vec1()? })
    }

    pub fn forward(&self, states: &Tensor) -> Result<Tensor> {
        self.finished(states, Finish::default())
    }

    pub fn activated(&self, states: &Tensor, activation: Activation) -> Result<Tensor> {
        match (self, activation) {
            (Self::Tuned { .. }, Activation::Gelu) => self.finished(states, Finish { gelu: true, ..Finish::default() }),
            _ => activation.apply(&self.forward(states)?),
        }
    }

    pub fn added_to(&self, states: &Tensor, residual: &Tensor) -> Result<Tensor> {
        match self {
            Self::Plain { .. } => self.forward(states)? + residual,
            Self::Tuned { .. } => with_values(residual, |residual| {
                self.finished(states, Finish { residual: Some(residual), ..Finish::default() })
            })?,
        }
    }

    /// Only the tuned form can be given more to do.
    fn finished(&self, states: &Tensor, finish: Finish) -> Result<Tensor> {
        match self {
            Self::Plain { weight, bias } => states.matmul(&weight.t()?)?.broadcast_add(bias),
            Self::Tuned { kernels, packed, bias } => {
                let (finish, inputs) = (Finish { bias: Some(bias), ..finish }, states.dim(1)?);
                matrix(
                    with_values(states, |states| kernels.linear(View::whole(states, inputs), packed, finish))?,
                    bias.len(),
                )
            }
        }
    }
}

pub struct Norm {
    scale: Tensor,
    shift: Tensor,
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

#[derive(Clone, Copy, Debug, Default, Deserialize)]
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
    fn apply(self, states: &Tensor) -> Result<Tensor> {
        match self {
            Self::Gelu => states.gelu_erf(),
            Self::GeluNew => states.gelu(),
            Self::Relu => states.relu(),
            Self::Tanh => states.tanh(),
        }
    }
}
