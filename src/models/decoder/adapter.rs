//! A LoRA adapter beside the decoder's frozen weights. Each sequence of a step may have another.

use std::collections::HashMap;
use std::ops::Range;

use candle_core::{DType, Result, Tensor, bail};
use warrant_kernels::Kernels;

use super::{Config, Family};
use crate::models::layers::{ComputeConfig, Linear, outer_product};

/// A layer's linear operations. Each joins the checkpoint's matrices that read the same input.
#[derive(Clone, Copy)]
pub enum Projection {
    Qkv,
    AttentionOutput,
    GateUp,
    Down,
}

impl Projection {
    const ALL: [Self; 4] = [Self::Qkv, Self::AttentionOutput, Self::GateUp, Self::Down];

    /// The count of inputs, and each matrix's name and count of outputs.
    pub fn shape(self, config: &Config) -> (usize, Vec<(&'static str, usize)>) {
        let (hidden, inner) = (config.hidden_size, config.intermediate_size);
        let (queries, keys) =
            (config.num_attention_heads * config.head_size(), config.key_heads() * config.head_size());
        let is_stored_joined = config.family == Family::Phi3;
        match self {
            Self::Qkv if is_stored_joined => (hidden, vec![("self_attn.qkv_proj", queries + 2 * keys)]),
            Self::GateUp if is_stored_joined => (hidden, vec![("mlp.gate_up_proj", 2 * inner)]),
            Self::Qkv => {
                (hidden, vec![("self_attn.q_proj", queries), ("self_attn.k_proj", keys), ("self_attn.v_proj", keys)])
            }
            Self::AttentionOutput => (queries, vec![("self_attn.o_proj", hidden)]),
            Self::GateUp => (hidden, vec![("mlp.gate_proj", inner), ("mlp.up_proj", inner)]),
            Self::Down => (inner, vec![("mlp.down_proj", hidden)]),
        }
    }
}

/// One of the checkpoint's matrices that an adapter can change.
pub struct Matrix {
    /// Such as `q_proj`.
    pub module: &'static str,
    /// The names of its A and B matrices in a PEFT file.
    pub names: [String; 2],
    pub inputs: usize,
    pub outputs: usize,
}

impl Matrix {
    pub fn all(config: &Config) -> impl Iterator<Item = Self> {
        (0..config.num_hidden_layers).flat_map(move |layer| {
            Projection::ALL.into_iter().flat_map(move |projection| Self::at(config, layer, projection))
        })
    }

    fn at(config: &Config, layer: usize, projection: Projection) -> Vec<Self> {
        let (inputs, parts) = projection.shape(config);
        let matrix = |(path, outputs): (&'static str, usize)| Self {
            module: path.split_once('.').map_or(path, |(_, module)| module),
            names: ["A", "B"].map(|which| format!("base_model.model.model.layers.{layer}.{path}.lora_{which}.weight")),
            inputs,
            outputs,
        };
        parts.into_iter().map(matrix).collect()
    }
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

pub struct Adapter {
    /// By layer, then by projection.
    layers: Vec<Vec<Option<LowRank>>>,
}

impl Adapter {
    /// From tensors named as PEFT names them. One that would go unused is refused.
    pub fn new(
        config: &Config,
        mut tensors: HashMap<String, Tensor>,
        scale: f64,
        compute: &ComputeConfig,
    ) -> Result<Self> {
        let compute = ComputeConfig { float_type: DType::F32, ..compute.unquantized() };
        let mut layer = |index: usize| {
            Projection::ALL
                .iter()
                .map(|projection| LowRank::take(&mut tensors, Matrix::at(config, index, *projection), scale, &compute))
                .collect()
        };
        let layers: Vec<Vec<_>> = (0..config.num_hidden_layers).map(&mut layer).collect::<Result<_>>()?;
        if let Some(name) = tensors.keys().min() {
            bail!(
                "it has the tensor {name}; only LoRA matrices of this model's attention and MLP layers are supported"
            );
        }
        if layers.iter().flatten().all(Option::is_none) {
            bail!("it has no LoRA matrices");
        }
        Ok(Self { layers })
    }

    pub(super) fn at(&self, layer: usize, projection: Projection) -> Option<&LowRank> {
        self.layers[layer][projection as usize].as_ref()
    }
}

impl LowRank {
    fn take(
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

    fn forward_add(&self, input: &Tensor, frozen: &Tensor) -> Result<Tensor> {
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

/// Which adapter each row of a step has, in one layer.
pub struct RowAdapters<'a> {
    layer: usize,
    /// Runs of rows that have the same adapter.
    runs: Vec<(usize, Option<&'a Adapter>)>,
}

impl<'a> RowAdapters<'a> {
    pub fn new(layer: usize, sequences: impl Iterator<Item = (usize, Option<&'a Adapter>)>) -> Self {
        let mut runs: Vec<(usize, Option<&Adapter>)> = Vec::new();
        for (rows, adapter) in sequences {
            match runs.last_mut() {
                Some((count, last)) if last.map(std::ptr::from_ref) == adapter.map(std::ptr::from_ref) => {
                    *count += rows
                }
                _ => runs.push((rows, adapter)),
            }
        }
        Self { layer, runs }
    }

    /// The frozen layer's `output` for the rows from `first` on, with what their adapters add.
    pub fn forward_add(&self, projection: Projection, first: usize, input: &Tensor, output: Tensor) -> Result<Tensor> {
        let at_projection = |adapter: Option<&'a Adapter>| adapter?.at(self.layer, projection);
        if self.runs.iter().all(|(_, adapter)| at_projection(*adapter).is_none()) {
            return Ok(output);
        }
        let (mut pieces, mut run_start, end) = (Vec::new(), 0, first + output.dim(0)?);
        for (count, adapter) in &self.runs {
            let rows = run_start.max(first)..end.min(run_start + count);
            run_start += count;
            if !rows.is_empty() {
                let [input, frozen] = [input, &output].map(|all| all.narrow(0, rows.start - first, rows.len()));
                pieces.push(match at_projection(*adapter) {
                    Some(low_rank) => low_rank.forward_add(&input?, &frozen?)?,
                    None => frozen?,
                });
            }
        }
        Tensor::cat(&pieces, 0)
    }
}
