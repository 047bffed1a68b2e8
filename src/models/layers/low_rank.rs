//! LoRA's two small matrices beside a frozen linear layer.

use std::collections::HashMap;
use std::ops::Range;

use candle_core::{DType, Result, Tensor, bail};
use warrant_kernels::Kernels;

use super::{ComputeConfig, Linear, outer_product};

/// One of the checkpoint's matrices that an adapter can change.
#[derive(Clone)]
pub struct Matrix {
    /// Such as `q_proj`.
    pub module: &'static str,
    /// The names of its A and B matrices in a PEFT file.
    pub names: [String; 2],
    pub inputs: usize,
    pub outputs: usize,
}

/// A fused projection's A matrices are stacked, and its B matrices are block diagonal. They stay in 32 bits, as PEFT's do.
pub struct LowRank {
    pub lora_a: Linear,
    /// Already multiplied by the scale.
    lora_b: Linear,
    scale: f64,
    pairs: Vec<Pair>,
    kernels: Option<Kernels>,
}

/// Where an A and a B matrix lie within their fused projection.
struct Pair {
    names: [String; 2],
    ranks: Range<usize>,
    outputs: Range<usize>,
}

/// Takes the gradient of the matrix of this name, and a factor for it.
pub type GradientSink<'a> = dyn FnMut(&str, &Tensor, f64) -> Result<()> + 'a;

impl LowRank {
    /// Takes those of these matrices out of `tensors`, and is `None` if there are none.
    pub fn take(
        tensors: &mut HashMap<String, Tensor>,
        matrices: Vec<Matrix>,
        scale: f64,
        compute: &ComputeConfig,
    ) -> Result<Option<Self>> {
        let all_outputs: usize = matrices.iter().map(|matrix| matrix.outputs).sum();
        let (mut all_a, mut all_b, mut pairs, mut first) = (Vec::new(), Vec::new(), Vec::<Pair>::new(), 0);
        for Matrix { names, inputs, outputs, .. } in matrices {
            match names.each_ref().map(|name| tensors.remove(name)) {
                [None, None] => {}
                [Some(a), Some(b)] if b.dims() == [outputs, a.dim(0)?] && a.dims()[1..] == [inputs] => {
                    let rank = pairs.last().map_or(0, |pair| pair.ranks.end);
                    pairs.push(Pair { names, ranks: rank..rank + a.dim(0)?, outputs: first..first + outputs });
                    all_a.push(a.to_dtype(DType::F32)?);
                    let scaled = (b.to_dtype(DType::F32)? * scale)?;
                    all_b.push(scaled.pad_with_zeros(0, first, all_outputs - first - outputs)?);
                }
                _ => bail!("its matrix {} and its partner do not fit; was it trained on another model?", names[0]),
            }
            first += outputs;
        }
        if pairs.is_empty() {
            return Ok(None);
        }
        let lora_a = Linear::of(Tensor::cat(&all_a, 0)?, compute)?;
        let lora_b = Linear::of(Tensor::cat(&all_b, 1)?.contiguous()?, compute)?;
        Ok(Some(Self { lora_a, lora_b, scale, pairs, kernels: compute.kernels }))
    }

    pub fn forward_add(&self, input: &Tensor, frozen: &Tensor) -> Result<Tensor> {
        let low = self.lora_a.forward(&input.to_dtype(DType::F32)?)?;
        self.lora_b.forward_add(&low, &frozen.to_dtype(DType::F32)?)?.to_dtype(frozen.dtype())
    }

    /// Passes its matrices' gradients to `sink`, and returns the gradient of the output of `lora_a`.
    pub fn backward(&self, input: &Tensor, gradient: &Tensor, sink: &mut GradientSink) -> Result<Tensor> {
        let input = input.to_dtype(DType::F32)?;
        let (low, grad_low) = (self.lora_a.forward(&input)?, self.lora_b.backward(gradient, None)?);
        let grad_a = || outer_product(&grad_low, &input, self.kernels);
        let grad_b = || outer_product(&low, gradient, self.kernels);
        // A GPU is driven by one thread at a time.
        let (grad_a, grad_b) = if self.kernels.is_some() { rayon::join(grad_a, grad_b) } else { (grad_a(), grad_b()) };
        let (grad_a, grad_b) = (grad_a?, grad_b?);
        for Pair { names: [a, b], ranks, outputs } in &self.pairs {
            let own = |all: &Tensor| all.narrow(0, ranks.start, ranks.len());
            sink(a, &own(&grad_a)?, 1.0)?;
            sink(b, &own(&grad_b)?.narrow(1, outputs.start, outputs.len())?.t()?, self.scale)?;
        }
        Ok(grad_low)
    }
}
