//! Rotary positions: each head's two halves are turned by angles that grow with the position.

use candle_core::{DType, Result, Tensor};
use rayon::prelude::*;
use warrant_kernels::TASK_NUMBERS;

use super::{Form, matrix, with_values};

/// The angles of a step's tokens, made once for all layers.
pub enum Rotation {
    /// Each `[tokens, half a head]`.
    Plain {
        cos: Tensor,
        sin: Tensor,
    },
    Tuned {
        cos: Vec<f32>,
        sin: Vec<f32>,
        half: usize,
    },
}

impl Rotation {
    pub fn new(frequencies: &[f32], positions: impl Iterator<Item = usize>, form: &Form) -> Result<Self> {
        let angles =
            positions.flat_map(|position| frequencies.iter().map(move |frequency| position as f32 * frequency));
        let ((sin, cos), half): ((Vec<f32>, Vec<f32>), _) = (angles.map(f32::sin_cos).unzip(), frequencies.len());
        Ok(match form.kernels {
            Some(_) => Self::Tuned { cos, sin, half },
            None => Self::Plain { cos: form.place(&matrix(cos, half)?)?, sin: form.place(&matrix(sin, half)?)? },
        })
    }

    /// It turns gradients back.
    pub fn reversed(&self) -> Result<Self> {
        Ok(match self {
            Self::Plain { cos, sin } => {
                Self::Plain { cos: cos.to_dtype(DType::F32)?, sin: sin.to_dtype(DType::F32)?.neg()? }
            }
            Self::Tuned { cos, sin, half } => {
                Self::Tuned { cos: cos.clone(), sin: sin.iter().map(|sin| -sin).collect(), half: *half }
            }
        })
    }

    /// Of `[tokens, heads × size]`, which are the step's tokens from the `first` on.
    pub fn apply(&self, states: &Tensor, first: usize) -> Result<Tensor> {
        let (tokens, width) = states.dims2()?;
        match self {
            Self::Plain { cos, sin } => {
                let heads = states.reshape((1, tokens, (), 2 * cos.dim(1)?))?.contiguous()?;
                candle_nn::rotary_emb::rope_thd(&heads, &cos.narrow(0, first, tokens)?, &sin.narrow(0, first, tokens)?)?
                    .reshape((tokens, width))
            }
            Self::Tuned { cos, sin, half } => {
                let mut turned = with_values(states, <[f32]>::to_vec)?;
                let angles = cos.par_chunks_exact(*half).zip(sin.par_chunks_exact(*half)).skip(first);
                let rows = turned.par_chunks_exact_mut(width).zip(angles).with_min_len(TASK_NUMBERS.div_ceil(width));
                rows.for_each(|(row, (cos, sin))| {
                    for (low, high) in row.chunks_exact_mut(2 * half).map(|head| head.split_at_mut(*half)) {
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
