//! The operations that architectures are built from, on `[tokens, hidden]`.
//!
//! Each has a reference implementation in plain candle, and an optimized one for the CPU. Which one a
//! layer uses is chosen when its weights are loaded.
//!
//! Those that training passes through also have a `backward`, from the gradient of the output to that of the input. Gradients are
//! in 32 bits in either implementation. candle's own autograd is not used: its fused operations drop gradients silently.

mod activation;
mod attention;
mod attention_backward;
mod bias;
mod causal;
mod causal_backward;
mod changes;
mod checkpoint;
mod format;
mod fused;
mod layout;
mod linear;
mod low_rank;
mod norm;
mod padded;
mod quantized;
mod relative;
mod rotary;
#[cfg(test)]
mod tests;
mod weights;

use candle_core::{DType, Device, Result, Storage, Tensor};
use warrant_kernels::{Kernels, View};

pub use self::activation::Activation;
pub use self::attention::Attention;
pub use self::bias::Bias;
pub use self::causal::{CausalAttention, LayerKvCache, SequenceSlice};
pub use self::changes::{FAMILY_PREFIXES, PEFT_PREFIX};
pub use self::checkpoint::{Checkpoint, StoredTensor};
pub use self::format::WeightFormat;
pub use self::layout::Layout;
pub use self::linear::Linear;
pub use self::low_rank::{GradientSink, LowRank, Matrix};
pub use self::norm::{LayerNorm, RmsNorm};
pub use self::relative::Buckets;
pub use self::rotary::Rope;
pub use self::weights::{ComputeConfig, EmbeddingTable, Weights};

/// Calls a kernel with the values of a tensor on the CPU.
pub fn with_values<T>(tensor: &Tensor, kernel: impl FnOnce(&[f32]) -> T) -> Result<T> {
    let tensor = tensor.contiguous()?;
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cpu(values) = &*storage else { candle_core::bail!("CPU kernels need tensors on the CPU") };
    Ok(kernel(&values.as_slice()?[layout.start_offset()..][..tensor.elem_count()]))
}

fn with_both<T>(tensors: [&Tensor; 2], kernel: impl FnOnce(&[f32], &[f32]) -> T) -> Result<T> {
    with_values(tensors[0], |first| with_values(tensors[1], |second| kernel(first, second)))?
}

pub fn on_cpu(tensor: &Tensor) -> Result<Tensor> {
    tensor.to_dtype(DType::F32)?.to_device(&Device::Cpu)
}

fn matrix(values: Vec<f32>, columns: usize) -> Result<Tensor> {
    let rows = values.len() / columns;
    Tensor::from_vec(values, (rows, columns), &Device::Cpu)
}

pub fn multiply(first: &Tensor, second: &Tensor) -> Result<Tensor> {
    by_element([first, second], |a, b| a * b).unwrap_or_else(|| first * second)
}

pub fn add(first: &Tensor, second: &Tensor) -> Result<Tensor> {
    by_element([first, second], |a, b| a + b).unwrap_or_else(|| first + second)
}

/// `None` unless they are in 32 bits on the CPU. There candle would wake threads of its own for this, which then spin.
fn by_element(both @ [first, _]: [&Tensor; 2], combine: impl Fn(f32, f32) -> f32) -> Option<Result<Tensor>> {
    let all = |first: &[f32], second: &[f32]| first.iter().zip(second).map(|(a, b)| combine(*a, *b)).collect();
    (first.device().is_cpu() && first.dtype() == DType::F32).then(|| matrix(with_both(both, all)?, first.dim(1)?))
}

/// Each row's second half, times the SiLU of its first, or its GELU in the tanh form.
pub fn gate(states: &Tensor, is_gelu: bool, kernels: Option<Kernels>) -> Result<Tensor> {
    let half = states.dim(1)? / 2;
    let Some(kernels) = kernels else {
        let gates = states.narrow(1, 0, half)?;
        return if is_gelu { gates.gelu()? } else { gates.silu()? } * states.narrow(1, half, half)?;
    };
    matrix(with_values(states, |states| kernels.gate(states, half, is_gelu))?, half)
}

/// For SiLU.
pub fn gate_backward(states: &Tensor, gradient: &Tensor, kernels: Option<Kernels>) -> Result<Tensor> {
    let half = gradient.dim(1)?;
    if let Some(kernels) = kernels {
        let grad_both =
            with_both([states, gradient], |states, gradient| kernels.gate_backward(states, gradient, half))?;
        return matrix(grad_both, 2 * half);
    }
    let part = |first| states.narrow(1, first, half)?.to_dtype(DType::F32);
    let (gates, values) = (part(0)?, part(half)?);
    let sigmoid = candle_nn::ops::sigmoid(&gates)?;
    let silu = (gates * &sigmoid)?;
    let slope = ((&silu * (1.0 - &sigmoid)?)? + sigmoid)?;
    Tensor::cat(&[((gradient * values)? * slope)?, (gradient * silu)?], 1)
}

/// `narrowᵀ × wide`, which sums over the tokens. It gives the gradient of a matrix that is being trained.
pub fn outer_product(narrow: &Tensor, wide: &Tensor, kernels: Option<Kernels>) -> Result<Tensor> {
    let Some(kernels) = kernels else { return narrow.t()?.contiguous()?.matmul(&wide.contiguous()?) };
    let (rows, columns) = (narrow.dim(1)?, wide.dim(1)?);
    let multiply =
        |narrow: &[f32], wide: &[f32]| kernels.outer_product(View::whole(narrow, rows), View::whole(wide, columns));
    matrix(with_both([narrow, wide], multiply)?, columns)
}
