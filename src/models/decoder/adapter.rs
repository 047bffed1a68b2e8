//! A LoRA adapter beside the decoder's frozen weights. Each sequence of a step may have another.

use std::collections::HashMap;
use std::ops::Range;

use candle_core::{DType, Result, Tensor, bail};
use warrant_kernels::Kernels;

use super::Config;
use crate::models::layers::{Form, Linear, outer_product};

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

/// One of the checkpoint's matrices that an adapter can change.
pub struct Matrix {
    /// Such as `q_proj`.
    pub module: &'static str,
    /// Those of its A and B matrices in a PEFT file.
    pub names: [String; 2],
    pub inputs: usize,
    pub outputs: usize,
}

impl Matrix {
    pub fn all(config: &Config) -> impl Iterator<Item = Self> {
        (0..config.num_hidden_layers)
            .flat_map(move |layer| Site::ALL.into_iter().flat_map(move |site| Self::at(config, layer, site)))
    }

    fn at(config: &Config, layer: usize, site: Site) -> Vec<Self> {
        let (inputs, parts) = site.shape(config);
        let matrix = |(path, outputs): (&'static str, usize)| Self {
            module: path.split_once('.').map_or(path, |(_, module)| module),
            names: ["A", "B"].map(|which| format!("base_model.model.model.layers.{layer}.{path}.lora_{which}.weight")),
            inputs,
            outputs,
        };
        parts.into_iter().map(matrix).collect()
    }
}

/// A site's A matrices go one under another, and its B matrices along a diagonal. They stay in 32 bits, as PEFT's do.
pub struct LowRank {
    pub down: Linear,
    /// With the scale.
    up: Linear,
    scale: f64,
    pairs: Vec<Pair>,
    kernels: Option<Kernels>,
}

/// Where an A and a B matrix lie among those of their site.
struct Pair {
    names: [String; 2],
    ranks: Range<usize>,
    outputs: Range<usize>,
}

/// Takes the gradient of the matrix of this name, and a factor for it.
pub type Sink<'a> = dyn FnMut(&str, &Tensor, f64) -> Result<()> + 'a;

pub struct Adapter {
    /// By layer, then by site.
    layers: Vec<Vec<Option<LowRank>>>,
}

impl Adapter {
    /// From tensors named as PEFT names them. One that would go unused is refused.
    pub fn new(config: &Config, mut tensors: HashMap<String, Tensor>, scale: f64, form: &Form) -> Result<Self> {
        let form = Form { float_type: DType::F32, ..form.in_floats() };
        let mut layer = |index: usize| {
            Site::ALL
                .iter()
                .map(|site| LowRank::take(&mut tensors, Matrix::at(config, index, *site), scale, &form))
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

    pub(super) fn at(&self, layer: usize, site: Site) -> Option<&LowRank> {
        self.layers[layer][site as usize].as_ref()
    }
}

impl LowRank {
    fn take(
        tensors: &mut HashMap<String, Tensor>,
        matrices: Vec<Matrix>,
        scale: f64,
        form: &Form,
    ) -> Result<Option<Self>> {
        let all_outputs: usize = matrices.iter().map(|matrix| matrix.outputs).sum();
        let (mut downs, mut ups, mut pairs, mut first) = (Vec::new(), Vec::new(), Vec::<Pair>::new(), 0);
        for Matrix { names, inputs, outputs, .. } in matrices {
            match names.each_ref().map(|name| tensors.remove(name)) {
                [None, None] => {}
                [Some(a), Some(b)] if b.dims() == [outputs, a.dim(0)?] && a.dims()[1..] == [inputs] => {
                    let rank = pairs.last().map_or(0, |pair| pair.ranks.end);
                    pairs.push(Pair { names, ranks: rank..rank + a.dim(0)?, outputs: first..first + outputs });
                    downs.push(a.to_dtype(DType::F32)?);
                    let scaled = (b.to_dtype(DType::F32)? * scale)?;
                    ups.push(scaled.pad_with_zeros(0, first, all_outputs - first - outputs)?);
                }
                _ => bail!("its matrix {} and its partner do not fit; was it trained on another model?", names[0]),
            }
            first += outputs;
        }
        if pairs.is_empty() {
            return Ok(None);
        }
        let down = Linear::of(Tensor::cat(&downs, 0)?, form)?;
        let up = Linear::of(Tensor::cat(&ups, 1)?.contiguous()?, form)?;
        Ok(Some(Self { down, up, scale, pairs, kernels: form.kernels }))
    }

    fn added_to(&self, input: &Tensor, frozen: &Tensor) -> Result<Tensor> {
        let low = self.down.forward(&input.to_dtype(DType::F32)?)?;
        self.up.added_to(&low, &frozen.to_dtype(DType::F32)?)?.to_dtype(frozen.dtype())
    }

    /// Hands over its matrices' gradients, and gives that of the output of `down`.
    pub fn backward(&self, input: &Tensor, gradient: &Tensor, sink: &mut Sink) -> Result<Tensor> {
        let input = input.to_dtype(DType::F32)?;
        let (low, of_low) = (self.down.forward(&input)?, self.up.backward(gradient, None)?);
        let of_down = || outer_product(&of_low, &input, self.kernels);
        let of_up = || outer_product(&low, gradient, self.kernels);
        // A GPU is driven by one thread at a time.
        let (of_down, of_up) = if self.kernels.is_some() { rayon::join(of_down, of_up) } else { (of_down(), of_up()) };
        let (of_down, of_up) = (of_down?, of_up?);
        for Pair { names: [a, b], ranks, outputs } in &self.pairs {
            let own = |all: &Tensor| all.narrow(0, ranks.start, ranks.len());
            sink(a, &own(&of_down)?, 1.0)?;
            sink(b, &own(&of_up)?.narrow(1, outputs.start, outputs.len())?.t()?, self.scale)?;
        }
        Ok(of_low)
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
        let at_site = |adapter: Option<&'a Adapter>| adapter?.at(self.layer, site);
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
                    Some(low_rank) => low_rank.added_to(&input?, &frozen?)?,
                    None => frozen?,
                });
            }
        }
        Tensor::cat(&pieces, 0)
    }
}
