//! A linear layer, optionally fused with its activation or residual.

use candle_core::{DType, Result, Tensor, bail};
use warrant_kernels::{Finish, Kernels, Packed, View};

use super::quantized::Quantized;
use super::{Activation, ComputeConfig, LayerNorm, WeightFormat, Weights, add, matrix, with_values};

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
    /// Two whose formats differ, with the first one's count of outputs.
    Joined(Box<[Self; 2]>, usize),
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

    /// The transpose of such a layer, which takes the gradient of its output to that of its input.
    pub fn load_transposed(inputs: usize, outputs: usize, weights: &Weights) -> Result<Self> {
        let weight = weights.get(&[outputs, inputs], "weight")?.t()?.contiguous()?;
        Self::packed(weight, None, &vec![1.0; outputs], &weights.compute)
    }

    fn load_for(input_squares: &[f32], outputs: usize, weights: &Weights) -> Result<Self> {
        let inputs = input_squares.len();
        let (weight, bias) = (weights.get(&[outputs, inputs], "weight")?, weights.get(&[outputs], "bias")?);
        Self::packed(weight, Some(bias), input_squares, &weights.compute)
    }

    fn packed(weight: Tensor, bias: Option<Tensor>, input_squares: &[f32], compute: &ComputeConfig) -> Result<Self> {
        let Some(kernels) = compute.kernels else { return Ok(Self::Reference { weight, bias }) };
        let packed = with_values(&weight, |weight| {
            let weight = View::whole(weight, input_squares.len());
            if compute.rounded_to == Some(WeightFormat::Int8) {
                Packed::Integer(kernels.quantize(weight, input_squares))
            } else {
                Packed::Float(kernels.pack(weight))
            }
        })?;
        Ok(Self::Optimized { kernels, packed, bias: bias.map(|bias| bias.to_vec1()).transpose()? })
    }

    pub fn is_quantized(&self) -> bool {
        match self {
            Self::Reference { .. } => false,
            Self::Optimized { packed, .. } => matches!(packed, Packed::Integer(_) | Packed::Blocks(_)),
            Self::Quantized { .. } => true,
            Self::Joined(both, _) => both.iter().any(Self::is_quantized),
        }
    }

    pub fn forward(&self, states: &Tensor) -> Result<Tensor> {
        self.finished(states, Finish::default())
    }

    pub fn activated(&self, states: &Tensor, activation: Activation) -> Result<Tensor> {
        match (self, activation) {
            (Self::Optimized { .. }, Activation::Gelu) => {
                self.finished(states, Finish { gelu: true, ..Finish::default() })
            }
            _ => activation.forward(&self.forward(states)?, None),
        }
    }

    pub fn forward_add(&self, states: &Tensor, residual: &Tensor) -> Result<Tensor> {
        match self {
            Self::Reference { .. } | Self::Quantized { .. } | Self::Joined(..) => add(&self.forward(states)?, residual),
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
            Self::Optimized { kernels, packed, .. } => {
                let added_to = |onto: Option<&[f32]>| {
                    with_values(gradient, |gradient| match packed {
                        Packed::Wide(panels) => matrix(
                            kernels.linear_backward(View::whole(gradient, panels.outputs), panels, onto),
                            panels.inputs,
                        ),
                        Packed::Blocks(panels) => matrix(
                            kernels.blocks_backward(View::whole(gradient, panels.outputs), panels, onto),
                            panels.inputs,
                        ),
                        _ => bail!("an encoder's gradients go through `load_transposed`"),
                    })?
                };
                onto.map_or_else(|| added_to(None), |onto| with_values(onto, |onto| added_to(Some(onto)))?)
            }
            Self::Joined(both, cut) => {
                let first = both[0].backward(&gradient.narrow(1, 0, *cut)?, onto)?;
                both[1].backward(&gradient.narrow(1, *cut, gradient.dim(1)? - cut)?, Some(&first))
            }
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
            Self::Joined(both, _) => Tensor::cat(&[both[0].forward(states)?, both[1].forward(states)?], 1),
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
