//! The operations that architectures are built from, on `[tokens, hidden]`.
//!
//! Each has a plain candle form, which is the reference, and a tuned form for the CPU. Which one a
//! layer takes is settled when its weights are loaded.

mod attention;
mod causal;
mod checkpoint;
mod layout;
mod linear;
mod norm;
mod padded;
mod relative;
mod rotary;
#[cfg(test)]
mod tests;
mod weights;

use candle_core::{DType, Device, Result, Storage, Tensor};
use serde::Deserialize;

pub use self::attention::Attention;
pub use self::causal::{CausalAttention, Past, Stretch};
pub use self::layout::Layout;
pub use self::linear::Linear;
pub use self::norm::{Norm, RmsNorm};
pub use self::relative::Buckets;
pub use self::rotary::Rotation;
pub use self::weights::{Form, Table, Weights};
use super::kernels::Kernels;

/// Lends a kernel the numbers of a tensor on the CPU.
pub fn with_values<T>(tensor: &Tensor, kernel: impl FnOnce(&[f32]) -> T) -> Result<T> {
    let tensor = tensor.contiguous()?;
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cpu(values) = &*storage else { candle_core::bail!("CPU kernels need tensors on the CPU") };
    Ok(kernel(&values.as_slice()?[layout.start_offset()..][..tensor.elem_count()]))
}

pub fn on_cpu(tensor: &Tensor) -> Result<Tensor> {
    tensor.to_dtype(DType::F32)?.to_device(&Device::Cpu)
}

fn matrix(values: Vec<f32>, columns: usize) -> Result<Tensor> {
    let rows = values.len() / columns;
    Tensor::from_vec(values, (rows, columns), &Device::Cpu)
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

/// Each row's second half, times the SiLU of its first.
pub fn gate(states: &Tensor, kernels: Option<Kernels>) -> Result<Tensor> {
    let half = states.dim(1)? / 2;
    match kernels {
        None => states.narrow(1, 0, half)?.silu()? * states.narrow(1, half, half)?,
        Some(kernels) => matrix(with_values(states, |states| kernels.gate(states, half))?, half),
    }
}
