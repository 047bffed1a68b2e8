//! A decoder's quantized matrix where there are no integer kernels, as on a GPU. Each product widens it, a piece at a time.

use candle_core::quantized::{GgmlDType, QTensor, ggml_file};
use candle_core::{DType, Result, Tensor};
use rayon::prelude::*;

use super::{ComputeConfig, Linear};

pub struct Quantized {
    /// Each has the rows of some outputs.
    pieces: Vec<QTensor>,
    compute: ComputeConfig,
}

impl Quantized {
    /// Each piece is a count of rows, and their bytes.
    pub fn new(
        kind: GgmlDType,
        inputs: usize,
        pieces: impl Iterator<Item = Result<(usize, Vec<u8>)>>,
        compute: &ComputeConfig,
    ) -> Result<Self> {
        let load = |(rows, bytes): (usize, Vec<u8>)| {
            ggml_file::qtensor_from_ggml(kind, &bytes, vec![rows, inputs], &compute.device)
        };
        Ok(Self { pieces: pieces.map(|piece| load(piece?)).collect::<Result<_>>()?, compute: compute.unquantized() })
    }

    pub fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let of_piece = |piece| self.dequantized(piece)?.forward(states);
        // A GPU has the memory for one piece, and gains nothing from threads.
        let together = if self.compute.device.is_cpu() { 1 } else { self.pieces.len() };
        Tensor::cat(&self.pieces.par_iter().with_min_len(together).map(of_piece).collect::<Result<Vec<_>>>()?, 1)
    }

    pub fn backward(&self, gradient: &Tensor, onto: Option<&Tensor>) -> Result<Tensor> {
        let (mut sum, mut first) = (onto.cloned(), 0);
        for piece in &self.pieces {
            let outputs = piece.shape().dim(0)?;
            sum = Some(self.dequantized(piece)?.backward(&gradient.narrow(1, first, outputs)?, sum.as_ref())?);
            first += outputs;
        }
        Ok(sum.expect("a layer has outputs"))
    }

    fn dequantized(&self, piece: &QTensor) -> Result<Linear> {
        let weight = match self.compute.float_type {
            DType::F16 => piece.dequantize_f16(&self.compute.device)?,
            _ => piece.dequantize(&self.compute.device)?,
        };
        Linear::of(weight, &self.compute)
    }
}
