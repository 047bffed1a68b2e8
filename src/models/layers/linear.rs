//! A linear layer, optionally fused with its activation or residual.

use candle_core::{DType, Result, Tensor, bail};
use warrant_kernels::{Finish, Kernels, Packed, View};

use super::quantized::Quantized;
use super::{Activation, ComputeConfig, LayerNorm, Weights, matrix, with_values};

pub enum Linear {
    /// The weight is `[outputs, inputs]`, as checkpoints store it.
    Reference {
        weight: Tensor,
        bias: Option<Tensor>,
    },
    Optimized {
        kernels: Kernels,
        packed: Packed,
        bias: Option<Vec<f32>>,
    },
    Quantized {
        weight: Quantized,
        bias: Option<Tensor>,
    },
}

impl Linear {
    pub fn load(inputs: usize, outputs: usize, weights: &Weights) -> Result<Self> {
        Self::load_for(&vec![1.0; inputs], outputs, weights)
    }

    /// For a layer that reads a norm's output. The norm tells which inputs are large, which helps integers.
    pub fn load_after(norm: &LayerNorm, outputs: usize, weights: &Weights) -> Result<Self> {
        let squares = (norm.scale.sqr()? + norm.shift.sqr()?)?.to_dtype(DType::F32)?;
        Self::load_for(&squares.to_vec1()?, outputs, weights)
    }

    fn load_for(input_squares: &[f32], outputs: usize, weights: &Weights) -> Result<Self> {
        let inputs = input_squares.len();
        let (weight, bias) = (weights.get(&[outputs, inputs], "weight")?, weights.get(&[outputs], "bias")?);
        let Some(kernels) = weights.compute.kernels else { return Ok(Self::Reference { weight, bias: Some(bias) }) };
        let packed = with_values(&weight, |weight| {
            let weight = View::whole(weight, inputs);
            if weights.compute.is_int8 {
                Packed::Integer(kernels.quantize(weight, input_squares))
            } else {
                Packed::Float(kernels.pack(weight))
            }
        })?;
        Ok(Self::Optimized { kernels, packed, bias: Some(bias.to_vec1()?) })
    }

    /// A decoder's layers that read the same input, each with its count of outputs, as one with those side by side.
    pub fn load_fused(inputs: usize, parts: &[(Weights, usize)]) -> Result<Self> {
        let joined = |get: &dyn Fn(&Weights, usize) -> Result<Tensor>| {
            Tensor::cat(&parts.iter().map(|(part, outputs)| get(part, *outputs)).collect::<Result<Vec<_>>>()?, 0)
        };
        let bias =
            parts[0].0.contains("bias").then(|| joined(&|part, outputs| part.get(&[outputs], "bias"))).transpose()?;
        let (compute, all_outputs) = (&parts[0].0.compute, parts.iter().map(|(_, outputs)| outputs).sum());
        let read_rows = |mut first: usize, mut out: &mut [f32]| {
            for (part, outputs) in parts {
                let own =
                    out.split_off_mut(..out.len().min(outputs.saturating_sub(first) * inputs)).unwrap_or_default();
                if !own.is_empty() {
                    part.read_rows([*outputs, inputs], first, own)?;
                }
                first = first.saturating_sub(*outputs);
            }
            Ok(())
        };
        if compute.is_quantized {
            return Ok(Self::Quantized { weight: Quantized::new([all_outputs, inputs], compute, read_rows)?, bias });
        }
        let Some(kernels) = compute.kernels else {
            return Ok(Self::Reference {
                weight: joined(&|part, outputs| part.get(&[outputs, inputs], "weight"))?,
                bias,
            });
        };
        let mut is_half = true;
        for (part, outputs) in parts {
            is_half &= part.is_bfloat16([*outputs, inputs])?;
        }
        let packed = kernels.pack_wide(inputs, all_outputs, is_half, read_rows)?;
        Ok(Self::Optimized {
            kernels,
            packed: Packed::Wide(packed),
            bias: bias.map(|bias| bias.to_vec1()).transpose()?,
        })
    }

    /// A decoder's layer with no bias, from a matrix in memory.
    pub fn of(weight: Tensor, compute: &ComputeConfig) -> Result<Self> {
        let (outputs, inputs) = weight.dims2()?;
        Self::load_fused(inputs, &[(Weights::of([("weight".into(), weight)], compute.clone()), outputs)])
    }

    pub fn forward(&self, states: &Tensor) -> Result<Tensor> {
        self.finished(states, Finish::default())
    }

    pub fn activated(&self, states: &Tensor, activation: Activation) -> Result<Tensor> {
        match (self, activation) {
            (Self::Optimized { .. }, Activation::Gelu) => {
                self.finished(states, Finish { gelu: true, ..Finish::default() })
            }
            _ => activation.apply(&self.forward(states)?),
        }
    }

    pub fn forward_add(&self, states: &Tensor, residual: &Tensor) -> Result<Tensor> {
        match self {
            Self::Reference { .. } | Self::Quantized { .. } => self.forward(states)? + residual,
            Self::Optimized { .. } => with_values(residual, |residual| {
                self.finished(states, Finish { residual: Some(residual), ..Finish::default() })
            })?,
        }
    }

    /// Added to `onto`. The weights are frozen, and get no gradient.
    pub fn backward(&self, gradient: &Tensor, onto: Option<&Tensor>) -> Result<Tensor> {
        match self {
            Self::Reference { weight, .. } => {
                // Gradients are too small for 16 bits, so each row is scaled to fill them.
                let sizes = gradient.abs()?.max_keepdim(1)?.maximum(f32::MIN_POSITIVE)?;
                let product = gradient.broadcast_div(&sizes)?.to_dtype(weight.dtype())?.matmul(weight)?;
                let own = product.to_dtype(DType::F32)?.broadcast_mul(&sizes)?;
                onto.map_or(Ok(own.clone()), |sum| sum + own)
            }
            Self::Optimized { kernels, packed: Packed::Wide(panels), .. } => {
                let forward_add = |onto: Option<&[f32]>| {
                    with_values(gradient, |gradient| {
                        kernels.linear_backward(View::whole(gradient, panels.outputs), panels, onto)
                    })
                };
                let sum =
                    onto.map_or_else(|| forward_add(None), |onto| with_values(onto, |onto| forward_add(Some(onto)))?);
                matrix(sum?, panels.inputs)
            }
            Self::Optimized { .. } => bail!("an encoder's layers have no gradients"),
            Self::Quantized { weight, .. } => weight.backward(gradient, onto),
        }
    }

    /// Only the optimized implementation can fuse further work into the product.
    fn finished(&self, states: &Tensor, finish: Finish) -> Result<Tensor> {
        let with = |bias: &Option<Tensor>, product: Tensor| {
            bias.as_ref().map_or(Ok(product.clone()), |bias| product.broadcast_add(bias))
        };
        match self {
            Self::Reference { weight, bias } => with(bias, states.matmul(&weight.t()?)?),
            Self::Quantized { weight, bias } => with(bias, weight.forward(states)?),
            Self::Optimized { kernels, packed, bias } => {
                let (finish, inputs) = (Finish { bias: bias.as_deref(), ..finish }, states.dim(1)?);
                matrix(
                    with_values(states, |states| kernels.linear(View::whole(states, inputs), packed, finish))?,
                    packed.outputs(),
                )
            }
        }
    }
}
