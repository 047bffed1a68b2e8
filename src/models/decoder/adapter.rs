//! A LoRA adapter beside the decoder's frozen weights. Each sequence of a step may have another.

use std::collections::HashMap;

use candle_core::{DType, Result, Tensor, bail};

use super::Config;
use crate::models::layers::{Form, Linear, Weights};

/// A layer's linear operations. Each joins the checkpoint's matrices that read the same input.
#[derive(Clone, Copy)]
pub enum Site {
    Projections,
    AttentionOutput,
    Expand,
    Contract,
}

impl Site {
    const ALL: [Self; 4] = [Self::Projections, Self::AttentionOutput, Self::Expand, Self::Contract];

    /// The count of inputs, and each matrix's name and count of outputs.
    pub fn shape(self, config: &Config) -> (usize, Vec<(&'static str, usize)>) {
        let (hidden, inner) = (config.hidden_size, config.intermediate_size);
        let (queries, keys) =
            (config.num_attention_heads * config.head_size(), config.key_heads() * config.head_size());
        match self {
            Self::Projections => {
                (hidden, vec![("self_attn.q_proj", queries), ("self_attn.k_proj", keys), ("self_attn.v_proj", keys)])
            }
            Self::AttentionOutput => (queries, vec![("self_attn.o_proj", hidden)]),
            Self::Expand => (hidden, vec![("mlp.gate_proj", inner), ("mlp.up_proj", inner)]),
            Self::Contract => (inner, vec![("mlp.down_proj", hidden)]),
        }
    }
}

struct LowRank {
    down: Linear,
    /// With the scale.
    up: Linear,
}

pub struct Adapter {
    /// By layer, then by site.
    layers: Vec<Vec<Option<LowRank>>>,
}

impl Adapter {
    /// From tensors named as PEFT names them. One that would go unused is refused.
    pub fn new(config: &Config, mut tensors: HashMap<String, Tensor>, scale: f64, form: &Form) -> Result<Self> {
        let mut layer = |index: usize| {
            let prefix = format!("base_model.model.model.layers.{index}");
            Site::ALL.iter().map(|site| LowRank::take(&mut tensors, &prefix, site.shape(config), scale, form)).collect()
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
}

impl LowRank {
    /// The A matrices go one under another, and the B matrices along a diagonal.
    fn take(
        tensors: &mut HashMap<String, Tensor>,
        prefix: &str,
        (inputs, parts): (usize, Vec<(&str, usize)>),
        scale: f64,
        form: &Form,
    ) -> Result<Option<Self>> {
        let all_outputs: usize = parts.iter().map(|(_, outputs)| outputs).sum();
        let (mut downs, mut ups, mut first) = (Vec::new(), Vec::new(), 0);
        for (name, outputs) in parts {
            match ["A", "B"].map(|which| tensors.remove(&format!("{prefix}.{name}.lora_{which}.weight"))) {
                [None, None] => {}
                [Some(a), Some(b)] if b.dims() == [outputs, a.dim(0)?] && a.dims()[1..] == [inputs] => {
                    downs.push(a.to_dtype(DType::F32)?);
                    ups.push((b.to_dtype(DType::F32)? * scale)?.pad_with_zeros(
                        0,
                        first,
                        all_outputs - first - outputs,
                    )?);
                }
                _ => bail!("its matrices for {prefix}.{name} do not fit; was it trained on another model?"),
            }
            first += outputs;
        }
        if downs.is_empty() {
            return Ok(None);
        }
        let linear = |weight: Tensor| {
            let (outputs, inputs) = weight.dims2()?;
            Linear::load_joined(inputs, &[(Weights::of([("weight".into(), weight)], form.clone()), outputs)])
        };
        Ok(Some(Self { down: linear(Tensor::cat(&downs, 0)?)?, up: linear(Tensor::cat(&ups, 1)?.contiguous()?)? }))
    }
}

/// Which adapter each row of a step has, in one layer.
pub struct RowAdapters<'a> {
    layer: usize,
    /// Counts of rows that have the same one.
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
    pub fn added_to(&self, site: Site, first: usize, input: &Tensor, output: Tensor) -> Result<Tensor> {
        let at_site = |adapter: Option<&'a Adapter>| adapter?.layers[self.layer][site as usize].as_ref();
        if self.runs.iter().all(|(_, adapter)| at_site(*adapter).is_none()) {
            return Ok(output);
        }
        let (mut pieces, mut run_start, end) = (Vec::new(), 0, first + output.dim(0)?);
        for (count, adapter) in &self.runs {
            let rows = run_start.max(first)..end.min(run_start + count);
            run_start += count;
            if !rows.is_empty() {
                let [input, frozen] = [input, &output].map(|all| all.narrow(0, rows.start - first, rows.len()));
                pieces.push(match at_site(*adapter) {
                    Some(LowRank { down, up }) => up.added_to(&down.forward(&input?)?, &frozen?)?,
                    None => frozen?,
                });
            }
        }
        Tensor::cat(&pieces, 0)
    }
}
