//! The one decoder, for the Llama family, Qwen2 and Qwen3.
//!
//! A step takes some new tokens of each sequence, end to end in one `[tokens, hidden]` tensor. The
//! caller keeps each sequence's `KvCache`.

mod adapter;
mod config;

use std::ops::Range;

use candle_core::{Result, Tensor};
use rayon::prelude::*;

pub use self::adapter::Adapter;
use self::adapter::{RowAdapters, Site};
pub use self::config::Config;
use super::layers::{CausalAttention, Form, Linear, Past, RmsNorm, Rotation, Stretch, Table, Weights, gate};

/// With fewer rows, reading all the weights would take a thread longer than its arithmetic.
const FEWEST_BLOCK_ROWS: usize = 48;

#[derive(Clone, Default)]
pub struct KvCache {
    layers: Vec<Past>,
    pub tokens: usize,
}

impl KvCache {
    /// Of its first tokens. It shares their memory.
    pub fn first(&self, tokens: usize) -> Self {
        Self { layers: self.layers.iter().map(|past| past.first(tokens)).collect(), tokens }
    }
}

pub struct Input<'a> {
    pub ids: &'a [u32],
    pub cache: &'a mut KvCache,
    pub adapter: Option<&'a Adapter>,
    /// How many of its last tokens' states are wanted.
    pub wanted: usize,
}

pub struct Decoder {
    embeddings: Table,
    layers: Vec<Layer>,
    norm: RmsNorm,
    frequencies: Vec<f32>,
    pub form: Form,
}

/// A checkpoint with a head keeps the rest under this name.
fn body(weights: &Weights) -> Weights {
    if weights.contains("embed_tokens.weight") { weights.clone() } else { weights.under("model") }
}

/// From last states to logits.
pub fn load_head(config: &Config, weights: &Weights) -> Result<Linear> {
    let head = if config.tie_word_embeddings { body(weights).under("embed_tokens") } else { weights.under("lm_head") };
    Linear::load_joined(config.hidden_size, &[(head, config.vocab_size)])
}

impl Decoder {
    pub fn load(config: &Config, weights: &Weights) -> Result<Self> {
        let weights = body(weights);
        let load_layer = |index| Layer::load(config, &weights.under(format!("layers.{index}")));
        Ok(Self {
            embeddings: Table::load(config.vocab_size, config.hidden_size, &weights.under("embed_tokens"))?,
            layers: (0..config.num_hidden_layers).into_par_iter().map(load_layer).collect::<Result<_>>()?,
            norm: RmsNorm::load(config.hidden_size, config.rms_norm_eps, &weights.under("norm"))?,
            frequencies: config.frequencies.clone(),
            form: weights.form.clone(),
        })
    }

    /// The wanted last states, if there are any. `watch` sees all tokens' states before each layer.
    pub fn forward(
        &self,
        inputs: &mut [Input],
        mut watch: impl FnMut(usize, &Tensor) -> Result<()>,
    ) -> Result<Option<Tensor>> {
        let mut states =
            self.embeddings.look_up(&inputs.iter().flat_map(|input| input.ids).copied().collect::<Vec<_>>())?;
        let positions = inputs.iter().flat_map(|input| (input.cache.tokens..).take(input.ids.len()));
        let rotation = Rotation::new(&self.frequencies, positions, &self.form)?;
        for (index, layer) in self.layers.iter().enumerate() {
            watch(index, &states)?;
            // Of the other tokens, the last layer needs only keys and values.
            let is_last = index + 1 == self.layers.len();
            let mut stretches: Vec<Stretch> = Vec::with_capacity(inputs.len());
            let adapters: Vec<_> = inputs.iter().map(|input| input.adapter).collect();
            for Input { ids, cache, wanted, .. } in inputs.iter_mut() {
                cache.layers.resize_with(self.layers.len(), Past::default);
                let queries = if is_last { *wanted } else { ids.len() };
                stretches.push(Stretch {
                    past: &mut cache.layers[index],
                    start: cache.tokens,
                    tokens: ids.len(),
                    queries,
                });
            }
            let of_rows = |rows: fn(&Stretch) -> usize| {
                RowAdapters::new(index, stretches.iter().map(rows).zip(adapters.iter().copied()))
            };
            let adapters = [of_rows(|stretch| stretch.tokens), of_rows(|stretch| stretch.queries)];
            states = layer.forward(&states, &rotation, &mut stretches, &adapters)?;
        }
        inputs.iter_mut().for_each(|input| input.cache.tokens += input.ids.len());
        (states.dim(0)? > 0).then(|| self.norm.forward(&states)).transpose()
    }

    /// The last states of whole texts. A long one goes in pieces, which bounds what attention holds at a time.
    pub fn read(&self, texts: &[&[u32]]) -> Result<Vec<Tensor>> {
        const PIECE: usize = 512;
        let (mut caches, mut states) = (vec![KvCache::default(); texts.len()], vec![Vec::new(); texts.len()]);
        for first in (0..texts.iter().map(|ids| ids.len()).max().unwrap_or(0)).step_by(PIECE) {
            let (mut inputs, mut owners) = (Vec::new(), Vec::new());
            for ((ids, cache), own) in
                texts.iter().zip(&mut caches).zip(&mut states).filter(|((ids, _), _)| first < ids.len())
            {
                let ids = &ids[first..ids.len().min(first + PIECE)];
                inputs.push(Input { ids, cache, adapter: None, wanted: ids.len() });
                owners.push(own);
            }
            let (all, mut row) = (self.forward(&mut inputs, |_, _| Ok(()))?.expect("states are wanted"), 0);
            for (input, own) in inputs.iter().zip(owners) {
                own.push(all.narrow(0, row, input.wanted)?);
                row += input.wanted;
            }
        }
        states.iter().map(|pieces| Tensor::cat(pieces, 0)).collect()
    }
}

struct Layer {
    attention_norm: RmsNorm,
    /// Queries, keys and values side by side.
    projections: Linear,
    /// Qwen3's, of each head's queries and keys.
    head_norms: Option<[RmsNorm; 2]>,
    attention: CausalAttention,
    attention_output: Linear,
    feed_norm: RmsNorm,
    /// Gates and their values side by side.
    expand: Linear,
    contract: Linear,
}

impl Layer {
    fn load(config: &Config, weights: &Weights) -> Result<Self> {
        let hidden = config.hidden_size;
        let (heads, key_heads, size) = (config.num_attention_heads, config.key_heads(), config.head_size());
        let norm = |size, name: &str| RmsNorm::load(size, config.rms_norm_eps, &weights.under(name));
        let linear = |site: Site| {
            let (inputs, parts) = site.shape(config);
            let parts = parts.iter().map(|(name, outputs)| (weights.under(name), *outputs));
            Linear::load_joined(inputs, &parts.collect::<Vec<_>>())
        };
        let head_norms = || -> Result<_> { Ok([norm(size, "self_attn.q_norm")?, norm(size, "self_attn.k_norm")?]) };
        Ok(Self {
            attention_norm: norm(hidden, "input_layernorm")?,
            projections: linear(Site::Projections)?,
            head_norms: weights.contains("self_attn.q_norm.weight").then(head_norms).transpose()?,
            attention: CausalAttention { heads, key_heads, size, kernels: weights.form.kernels },
            attention_output: linear(Site::AttentionOutput)?,
            feed_norm: norm(hidden, "post_attention_layernorm")?,
            expand: linear(Site::Expand)?,
            contract: linear(Site::Contract)?,
        })
    }

    /// The next states of the tokens that have queries.
    fn forward(
        &self,
        states: &Tensor,
        rotation: &Rotation,
        stretches: &mut [Stretch],
        [of_tokens, of_queries]: &[RowAdapters; 2],
    ) -> Result<Tensor> {
        let [query, key, value] =
            self.in_blocks(states.dim(0)?, |rows| self.project(states, rotation, of_tokens, rows))?;
        let attended = self.attention.forward([&with_queries(&query, stretches)?, &key, &value], stretches)?;
        if attended.dim(0)? == 0 {
            return Ok(attended);
        }
        let states = with_queries(states, stretches)?;
        let [states] = self.in_blocks(states.dim(0)?, |rows| {
            let own = |all: &Tensor| all.narrow(0, rows.start, rows.len());
            let adapted = |site, input: &Tensor, output| of_queries.added_to(site, rows.start, input, output);
            let attended = own(&attended)?;
            let states =
                adapted(Site::AttentionOutput, &attended, self.attention_output.added_to(&attended, &own(&states)?)?)?;
            let normed = self.feed_norm.forward(&states)?;
            let gated = gate(&adapted(Site::Expand, &normed, self.expand.forward(&normed)?)?, self.attention.kernels)?;
            Ok([adapted(Site::Contract, &gated, self.contract.added_to(&gated, &states)?)?])
        })?;
        Ok(states)
    }

    /// The queries, keys and values of some rows.
    fn project(
        &self,
        states: &Tensor,
        rotation: &Rotation,
        adapters: &RowAdapters,
        rows: Range<usize>,
    ) -> Result<[Tensor; 3]> {
        let CausalAttention { heads, key_heads, size, .. } = self.attention;
        let normed = self.attention_norm.forward(&states.narrow(0, rows.start, rows.len())?)?;
        let projected =
            adapters.added_to(Site::Projections, rows.start, &normed, self.projections.forward(&normed)?)?;
        let part = |first: usize, heads: usize| projected.narrow(1, first * size, heads * size)?.contiguous();
        let turned = |part: Tensor, norm: usize| {
            rotation.apply(
                &self.head_norms.as_ref().map_or(Ok(part.clone()), |norms| norms[norm].forward(&part))?,
                rows.start,
            )
        };
        Ok([turned(part(0, heads)?, 0)?, turned(part(heads, key_heads)?, 1)?, part(heads + key_heads, key_heads)?])
    }

    /// Outside attention rows do not meet, so with enough of them threads need not wait for each other after each operation.
    fn in_blocks<const N: usize>(
        &self,
        rows: usize,
        work: impl Fn(Range<usize>) -> Result<[Tensor; N]> + Sync,
    ) -> Result<[Tensor; N]> {
        let blocks = rayon::current_num_threads().min(rows / FEWEST_BLOCK_ROWS);
        if blocks < 2 || self.attention.kernels.is_none() {
            return work(0..rows);
        }
        let done = (0..blocks)
            .into_par_iter()
            .map(|block| work(rows * block / blocks..rows * (block + 1) / blocks))
            .collect::<Result<Vec<_>>>()?;
        let joined = (0..N)
            .into_par_iter()
            .map(|index| Tensor::cat(&done.iter().map(|block| &block[index]).collect::<Vec<_>>(), 0));
        Ok(joined.collect::<Result<Vec<_>>>()?.try_into().expect("there are N"))
    }
}

/// The rows of the tokens that have queries.
fn with_queries(all: &Tensor, stretches: &[Stretch]) -> Result<Tensor> {
    let (mut rows, mut end) = (Vec::new(), 0);
    for stretch in stretches {
        end += stretch.tokens as u32;
        rows.extend(end - stretch.queries as u32..end);
    }
    match rows.len() {
        0 => all.narrow(0, 0, 0),
        count if count == end as usize => Ok(all.clone()),
        _ => all.index_select(&Tensor::new(rows, all.device())?, 0),
    }
}
