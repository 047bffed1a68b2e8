//! Loading a decoder's linear layers, in the format that each is to be held in.

use candle_core::quantized::GgmlDType;
use candle_core::{Result, Tensor, bail};
use warrant_kernels::{BlockPanels, Packed};

use super::quantized::Quantized;
use super::{ComputeConfig, Linear, WeightFormat, Weights, format};

/// Quantized weights that are read at a time: on the CPU, and for a GPU, which wants few and large operations.
const PIECE_WEIGHTS: [usize; 2] = [1 << 19, 1 << 26];

/// A matrix and its count of outputs.
type Part = (Weights, usize);

impl Linear {
    /// Layers that read the same input, as one with their outputs side by side.
    pub fn load_fused(inputs: usize, parts: &[Part]) -> Result<Self> {
        let format_of = |(part, outputs): &Part| part.held_format([*outputs, inputs]);
        let formats = parts.iter().map(format_of).collect::<Result<Vec<_>>>()?;
        if let Some(cut) = formats.iter().position(|format| format.blocks() != formats[0].blocks()) {
            let (first, rest) = (Self::load_fused(inputs, &parts[..cut])?, Self::load_fused(inputs, &parts[cut..])?);
            return Ok(Self::Joined([first, rest].into(), count_outputs(&parts[..cut])));
        }
        let bias = parts[0].0.contains("bias").then(|| join(parts, &[], "bias")).transpose()?;
        let (compute, kind) = (&parts[0].0.compute, formats[0].blocks());
        let (kernels, packed) = match (compute.kernels, kind) {
            (Some(kernels), None) => {
                let is_bfloat16 = formats.iter().all(|format| *format == WeightFormat::Bf16);
                let read = |first, out: &mut [f32]| read_rows(inputs, parts, first, out);
                (kernels, Packed::Wide(kernels.pack_wide(inputs, count_outputs(parts), is_bfloat16, read)?))
            }
            (Some(kernels), Some(kind)) if let Some(format) = format::for_kernels(kind) => {
                let (mut panels, mut first) = (BlockPanels::new(format, inputs, count_outputs(parts)), 0);
                for piece in pieces(inputs, parts, kind) {
                    let (rows, bytes) = piece?;
                    if panels.fill(first, &bytes).is_none() {
                        bail!("they are damaged: a scale in {} is not a number", parts[0].0.name());
                    }
                    first += rows;
                }
                (kernels, Packed::Blocks(panels))
            }
            (_, Some(kind)) => {
                return Ok(Self::Quantized {
                    weight: Quantized::new(kind, inputs, pieces(inputs, parts, kind), compute)?,
                    bias,
                });
            }
            (None, None) => return Ok(Self::Reference { weight: join(parts, &[inputs], "weight")?, bias }),
        };
        Ok(Self::Optimized { kernels, packed, bias: bias.map(|bias| bias.to_vec1()).transpose()? })
    }

    /// With no bias, from a matrix in memory.
    pub fn of(weight: Tensor, compute: &ComputeConfig) -> Result<Self> {
        let (outputs, inputs) = weight.dims2()?;
        Self::load_fused(inputs, &[(Weights::of([("weight".into(), weight)], compute.clone()), outputs)])
    }
}

fn count_outputs(parts: &[Part]) -> usize {
    parts.iter().map(|(_, outputs)| outputs).sum()
}

fn join(parts: &[Part], row_shape: &[usize], name: &str) -> Result<Tensor> {
    let get = |(part, outputs): &Part| part.get(&[&[*outputs], row_shape].concat(), name);
    Tensor::cat(&parts.iter().map(get).collect::<Result<Vec<_>>>()?, 0)
}

/// Fills `out` with the rows of all parts from the `first` on.
fn read_rows(inputs: usize, parts: &[Part], mut first: usize, mut out: &mut [f32]) -> Result<()> {
    for (part, outputs) in parts {
        let own = out.split_off_mut(..out.len().min(outputs.saturating_sub(first) * inputs)).unwrap_or_default();
        if !own.is_empty() {
            part.read_rows([*outputs, inputs], first, own)?;
        }
        first = first.saturating_sub(*outputs);
    }
    Ok(())
}

/// Each is a count of rows, and their bytes.
fn pieces(inputs: usize, parts: &[Part], kind: GgmlDType) -> impl Iterator<Item = Result<(usize, Vec<u8>)>> {
    let on_gpu = !parts[0].0.compute.device.is_cpu();
    let most = (PIECE_WEIGHTS[usize::from(on_gpu)] / inputs).max(1).next_multiple_of(256);
    parts.iter().flat_map(move |(part, outputs)| {
        (0..*outputs).step_by(most).map(move |first| {
            let rows = most.min(outputs - first);
            Ok((rows, part.read_blocks([*outputs, inputs], first..first + rows, kind)?))
        })
    })
}
