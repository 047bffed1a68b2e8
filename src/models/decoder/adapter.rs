//! A LoRA adapter beside the decoder's frozen weights. Each sequence of a step may have another.

use std::collections::HashMap;

use candle_core::{DType, Result, Tensor, bail};

use super::{Config, Family};
use crate::models::layers::{ComputeConfig, LowRank, Matrix};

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

/// All the checkpoint's matrices that an adapter can change.
pub fn matrices(config: &Config) -> impl Iterator<Item = Matrix> {
    (0..config.num_hidden_layers).flat_map(move |layer| {
        Projection::ALL.into_iter().flat_map(move |projection| matrices_at(config, layer, projection))
    })
}

fn matrices_at(config: &Config, layer: usize, projection: Projection) -> Vec<Matrix> {
    let (inputs, parts) = projection.shape(config);
    let matrix = |(path, outputs): (&'static str, usize)| Matrix {
        module: path.split_once('.').map_or(path, |(_, module)| module),
        names: ["A", "B"].map(|which| format!("base_model.model.model.layers.{layer}.{path}.lora_{which}.weight")),
        inputs,
        outputs,
    };
    parts.into_iter().map(matrix).collect()
}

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
                .map(|projection| LowRank::take(&mut tensors, matrices_at(config, index, *projection), scale, &compute))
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
