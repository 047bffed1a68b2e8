//! A decoder's matrix in 4 bits. Each product dequantizes it, a piece at a time.

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Result, Tensor, bail};
use rayon::prelude::*;

use super::{ComputeConfig, Linear};

/// Weights in a piece: on the CPU, and on a GPU, which wants few and large operations.
const PIECE_WEIGHTS: [usize; 2] = [1 << 19, 1 << 26];

pub struct Quantized {
    /// Each has the rows of some outputs.
    pieces: Vec<QTensor>,
    compute: ComputeConfig,
}

impl Quantized {
    /// `read_rows` fills a buffer with one row for each output, from the given one on.
    pub fn new(
        [outputs, inputs]: [usize; 2],
        compute: &ComputeConfig,
        read_rows: impl Fn(usize, &mut [f32]) -> Result<()>,
    ) -> Result<Self> {
        // Both take 4.5 bits for a weight, and the first is the more exact.
        let fits = |kind: &GgmlDType| inputs.is_multiple_of(kind.block_size());
        let Some(kind) = [GgmlDType::Q4K, GgmlDType::Q4_0].into_iter().find(fits) else {
            bail!("a layer has {inputs} inputs, and only a multiple of 32 can be quantized");
        };
        let rows = (PIECE_WEIGHTS[usize::from(!compute.device.is_cpu())] / inputs).max(1).next_multiple_of(256);
        let piece = |first: usize| {
            let rows = rows.min(outputs - first);
            let mut values = vec![0.0; rows * inputs];
            read_rows(first, &mut values)?;
            QTensor::quantize_onto(&Tensor::from_vec(values, (rows, inputs), &Device::Cpu)?, kind, &compute.device)
        };
        let pieces = (0..outputs).step_by(rows).map(piece).collect::<Result<_>>()?;
        Ok(Self { pieces, compute: compute.unquantized() })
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
