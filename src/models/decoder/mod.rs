//! The one decoder, for the Llama family, Qwen2, Qwen3, SmolLM3, Gemma 3 and Phi-3.
//!
//! A step takes some new tokens of each sequence, end to end in one `[tokens, hidden]` tensor. The
//! caller keeps each sequence's `KvCache`.

mod adapter;
pub mod backprop;
mod config;
mod layer;
mod rotary;

use std::any::Any;
use std::sync::Arc;

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use self::adapter::RowAdapters;
pub use self::adapter::{Adapter, matrices};
pub use self::backprop::ForwardRecord;
pub use self::config::{Config, Family};
use self::layer::Layer;
use super::layers::{
    ComputeConfig, EmbeddingTable, LayerKvCache, Linear, RmsNorm, Rope, SequenceSlice, WeightFormat, Weights,
};

#[derive(Default)]
pub struct KvCache {
    layers: Vec<LayerKvCache>,
    /// That of a model of another kind, which cannot be shared.
    other: Option<Box<dyn Any + Send + Sync>>,
    pub tokens: usize,
}

impl KvCache {
    /// The cache of only the first `tokens` tokens, sharing their memory.
    pub fn first(&self, tokens: usize) -> Self {
        Self { layers: self.layers.iter().map(|kv_cache| kv_cache.first(tokens)).collect(), other: None, tokens }
    }

    pub fn own_state<T: Any + Default + Send + Sync>(&mut self) -> &mut T {
        self.other.get_or_insert_with(|| Box::new(T::default())).downcast_mut().expect("a sequence has one model")
    }
}

pub struct Input<'a> {
    pub ids: &'a [u32],
    pub cache: &'a mut KvCache,
    pub adapter: Option<&'a Adapter>,
    /// How many of its last tokens' states are wanted.
    pub wanted: usize,
    /// Of the whole sequence. A decoder reads them like any others.
    pub prompt_tokens: usize,
}

pub struct Decoder {
    embeddings: EmbeddingTable,
    layers: Vec<Layer>,
    norm: RmsNorm,
    pub config: Arc<Config>,
    pub compute: ComputeConfig,
}

/// A checkpoint with a head keeps the rest under another name, and so does one that also reads images.
fn body(weights: &Weights) -> Weights {
    let nested = ["model", "language_model.model", "model.language_model"].map(|name| weights.under(name));
    let found = [weights].into_iter().chain(&nested).find(|body| body.contains("embed_tokens.weight"));
    found.unwrap_or(&nested[0]).clone()
}

/// From last states to logits. It is not rounded to 4 bits, since each of its errors would go straight into one.
pub fn load_head(config: &Config, weights: &Weights) -> Result<Linear> {
    let mut head =
        if config.tie_word_embeddings { body(weights).under("embed_tokens") } else { weights.under("lm_head") };
    head.compute.rounded_to.take_if(|format| *format != WeightFormat::Int8);
    Linear::load_fused(config.hidden_size, &[(head, config.vocab_size)])
}

impl Decoder {
    pub fn load(config: Arc<Config>, weights: &Weights) -> Result<Self> {
        let weights = body(weights);
        let load_layer = |index| Layer::load(&config, index, &weights.under(format!("layers.{index}")));
        let norm = RmsNorm::load(config.hidden_size, config.rms_norm_eps, &weights.under("norm"))?;
        Ok(Self {
            embeddings: EmbeddingTable::load(config.vocab_size, config.hidden_size, &weights.under("embed_tokens"))?,
            layers: (0..config.num_hidden_layers).into_par_iter().map(load_layer).collect::<Result<_>>()?,
            norm: norm.adjusted(config.norm_offset(), 1.0)?,
            config,
            compute: weights.compute.clone(),
        })
    }

    pub fn is_quantized(&self) -> bool {
        self.layers[0].qkv_proj.is_quantized()
    }

    /// What one more token adds to a sequence's cache.
    pub fn token_bytes(&self) -> usize {
        let number = if self.layers[0].attention.has_small_cache { 2 } else { self.compute.float_type.size_in_bytes() };
        2 * self.layers.len() * self.config.key_heads() * self.config.head_size() * number
    }

    fn ropes(&self, positions: impl Iterator<Item = usize> + Clone) -> Result<Vec<Rope>> {
        let rotaries = self.config.rotaries.iter();
        rotaries.map(|own| Rope::new(&own.frequencies, positions.clone(), &self.compute)?.scaled(own.scale)).collect()
    }

    /// The wanted last states, if there are any. `on_layer` sees all tokens' states before each layer.
    pub fn forward(
        &self,
        inputs: &mut [Input],
        mut on_layer: impl FnMut(usize, &Tensor) -> Result<()>,
    ) -> Result<Option<Tensor>> {
        let mut states =
            self.embeddings.lookup(&inputs.iter().flat_map(|input| input.ids).copied().collect::<Vec<_>>())?;
        if self.config.family == Family::Gemma3 {
            states = (states * (self.config.hidden_size as f64).sqrt())?;
        }
        let positions = inputs.iter().flat_map(|input| (input.cache.tokens..).take(input.ids.len()));
        let ropes = self.ropes(positions)?;
        for (index, layer) in self.layers.iter().enumerate() {
            on_layer(index, &states)?;
            // Of the other tokens, the last layer needs only keys and values.
            let is_last = index + 1 == self.layers.len();
            let mut slices: Vec<SequenceSlice> = Vec::with_capacity(inputs.len());
            let adapters: Vec<_> = inputs.iter().map(|input| input.adapter).collect();
            for Input { ids, cache, wanted, .. } in inputs.iter_mut() {
                cache.layers.resize_with(self.layers.len(), LayerKvCache::default);
                let queries = if is_last { *wanted } else { ids.len() };
                slices.push(SequenceSlice {
                    kv_cache: &mut cache.layers[index],
                    start: cache.tokens,
                    tokens: ids.len(),
                    queries,
                });
            }
            let of_rows = |rows: fn(&SequenceSlice) -> usize| {
                RowAdapters::new(index, slices.iter().map(rows).zip(adapters.iter().copied()))
            };
            let adapters = [of_rows(|slice| slice.tokens), of_rows(|slice| slice.queries)];
            states = layer.forward(&states, &ropes, &mut slices, &adapters)?;
        }
        inputs.iter_mut().for_each(|input| input.cache.tokens += input.ids.len());
        (states.dim(0)? > 0).then(|| self.norm.forward(&states)).transpose()
    }

    /// The last states of whole texts. A long one goes in pieces, which bounds what attention holds at a time.
    pub fn hidden_states(&self, texts: &[&[u32]]) -> Result<Vec<Tensor>> {
        const PIECE: usize = 512;
        let (mut caches, mut states) =
            (Vec::from_iter(texts.iter().map(|_| KvCache::default())), vec![Vec::new(); texts.len()]);
        for first in (0..texts.iter().map(|ids| ids.len()).max().unwrap_or(0)).step_by(PIECE) {
            let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
            for ((ids, cache), own) in
                texts.iter().zip(&mut caches).zip(&mut states).filter(|((ids, _), _)| first < ids.len())
            {
                let ids = &ids[first..ids.len().min(first + PIECE)];
                inputs.push(Input { ids, cache, adapter: None, wanted: ids.len(), prompt_tokens: 0 });
                outputs.push(own);
            }
            let (all, mut row) = (self.forward(&mut inputs, |_, _| Ok(()))?.expect("states are wanted"), 0);
            for (input, own) in inputs.iter().zip(outputs) {
                own.push(all.narrow(0, row, input.wanted)?);
                row += input.wanted;
            }
        }
        states.iter().map(|pieces| Tensor::cat(pieces, 0)).collect()
    }
}
