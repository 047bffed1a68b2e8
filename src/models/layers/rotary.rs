//! Rotary position embeddings (RoPE): each head's two halves are rotated by angles that grow with the position.

use candle_core::{DType, Result, Tensor};
use rayon::prelude::*;
use warrant_kernels::TASK_NUMBERS;

use super::{ComputeConfig, matrix, with_values};

/// The angles of a step's tokens, made once for all layers.
pub enum Rope {
    /// Each `[tokens, half a head]`.
    Reference {
        cos: Tensor,
        sin: Tensor,
    },
    Optimized {
        cos: Vec<f32>,
        sin: Vec<f32>,
        half: usize,
    },
}

impl Rope {
    pub fn new(frequencies: &[f32], positions: impl Iterator<Item = usize>, compute: &ComputeConfig) -> Result<Self> {
        let angles =
            positions.flat_map(|position| frequencies.iter().map(move |frequency| position as f32 * frequency));
        let ((sin, cos), half): ((Vec<f32>, Vec<f32>), _) = (angles.map(f32::sin_cos).unzip(), frequencies.len());
        Ok(match compute.kernels {
            Some(_) => Self::Optimized { cos, sin, half },
            None => Self::Reference {
                cos: compute.to_device(&matrix(cos, half)?)?,
                sin: compute.to_device(&matrix(sin, half)?)?,
            },
        })
    }

    /// One that also multiplies by `scale`.
    pub fn scaled(self, scale: f32) -> Result<Self> {
        let times = |values: Vec<f32>| values.into_iter().map(|value| value * scale).collect();
        Ok(match self {
            _ if scale == 1.0 => self,
            Self::Reference { cos, sin } => {
                Self::Reference { cos: (cos * f64::from(scale))?, sin: (sin * f64::from(scale))? }
            }
            Self::Optimized { cos, sin, half } => Self::Optimized { cos: times(cos), sin: times(sin), half },
        })
    }

    /// The opposite rotation, for gradients.
    pub fn reversed(&self) -> Result<Self> {
        Ok(match self {
            Self::Reference { cos, sin } => {
                Self::Reference { cos: cos.to_dtype(DType::F32)?, sin: sin.to_dtype(DType::F32)?.neg()? }
            }
            Self::Optimized { cos, sin, half } => {
                Self::Optimized { cos: cos.clone(), sin: sin.iter().map(|sin| -sin).collect(), half: *half }
            }
        })
    }

    /// Takes `[tokens, heads × size]`, which are the step's tokens from the `first` on. What the frequencies do not
    /// cover of a head stays as it is.
    pub fn apply(&self, states: &Tensor, size: usize, first: usize) -> Result<Tensor> {
        let (tokens, width) = states.dims2()?;
        match self {
            Self::Reference { cos, sin } => {
                let (heads, covered) = (states.reshape((1, tokens, (), size))?, 2 * cos.dim(1)?);
                let [cos, sin] = [cos.narrow(0, first, tokens)?, sin.narrow(0, first, tokens)?];
                let mut turned =
                    candle_nn::rotary_emb::rope_thd(&heads.narrow(3, 0, covered)?.contiguous()?, &cos, &sin)?;
                if covered < size {
                    turned = Tensor::cat(&[turned, heads.narrow(3, covered, size - covered)?], 3)?;
                }
                turned.reshape((tokens, width))
            }
            Self::Optimized { cos, sin, half } => {
                let mut turned = with_values(states, <[f32]>::to_vec)?;
                let angles = cos.par_chunks_exact(*half).zip(sin.par_chunks_exact(*half)).skip(first);
                let rows = turned.par_chunks_exact_mut(width).zip(angles).with_min_len(TASK_NUMBERS.div_ceil(width));
                rows.for_each(|(row, (cos, sin))| {
                    for (low, high) in row.chunks_exact_mut(size).map(|head| head.split_at_mut(*half)) {
                        for ((low, high), (cos, sin)) in low.iter_mut().zip(high).zip(cos.iter().zip(sin)) {
                            (*low, *high) = (*low * cos - *high * sin, *high * cos + *low * sin);
                        }
                    }
                });
                matrix(turned, width)
            }
        }
    }
}
