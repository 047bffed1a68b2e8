//! The one encoder, for BERT, RoBERTa and DeBERTa-v3. The NLI models and embedders around it start at `model`.
//!
//! Sequences lie end to end in one `[tokens, hidden]` tensor. Only attention needs to know where
//! each begins.

mod batching;
mod config;
mod engine;
mod head;
mod info;
pub mod model;
mod pooling;
mod tokenizer;
mod worker;

use candle_core::{Result, Tensor};
use rayon::prelude::*;

pub use self::config::{Config, Family};
use self::tokenizer::Tokens;
use super::layers::{Activation, Attention, Buckets, EmbeddingTable, LayerNorm, Layout, Linear, Weights};

pub struct Encoder {
    embeddings: Embeddings,
    layers: Vec<Layer>,
    buckets: Option<Buckets>,
}

impl Encoder {
    /// With `first_only` it gives the state of only each sequence's first token.
    pub fn load(config: &Config, weights: &Weights, first_only: bool) -> Result<Self> {
        // A checkpoint with a head keeps the encoder under the family's name.
        let weights = (["bert", "roberta", "deberta"].map(|family| weights.under(family)).into_iter())
            .find(|nested| nested.contains("embeddings.word_embeddings.weight"))
            .unwrap_or_else(|| weights.clone());
        let buckets = config.buckets();
        let position_table = buckets.map(|buckets| {
            let table = weights.get(&[buckets.table_rows(), config.hidden_size], "encoder.rel_embeddings.weight")?;
            LayerNorm::load(config.hidden_size, config.norm_epsilon(), &weights.under("encoder.LayerNorm"))?
                .forward(&table)
        });
        let position_table = position_table.transpose()?;
        let load_layer = |index| {
            let weights = weights.under(format!("encoder.layer.{index}"));
            let is_first_token_only = first_only && index + 1 == config.num_hidden_layers;
            Layer::load(config, position_table.as_ref(), &weights, is_first_token_only)
        };
        let layers = (0..config.num_hidden_layers).into_par_iter().map(load_layer).collect::<Result<_>>()?;
        Ok(Self { embeddings: Embeddings::load(config, &weights.under("embeddings"))?, layers, buckets })
    }

    /// The last layer's states.
    pub fn forward(&self, sequences: &[&Tokens]) -> Result<Tensor> {
        let mut states = self.embeddings.forward(sequences)?;
        let mut layout = Layout::new(sequences.iter().map(|tokens| tokens.ids.len()), self.buckets);
        for layer in &self.layers {
            let query_states =
                if layer.is_first_token_only { layout.keep_first_queries(&states)? } else { states.clone() };
            states = layer.forward(&query_states, &states, &layout)?;
        }
        Ok(states)
    }
}

struct Embeddings {
    words: EmbeddingTable,
    positions: Option<EmbeddingTable>,
    first_position: u32,
    segments: Option<EmbeddingTable>,
    last_segment: u32,
    norm: LayerNorm,
}

impl Embeddings {
    fn load(config: &Config, weights: &Weights) -> Result<Self> {
        let table = |rows: usize, name: &str| EmbeddingTable::load(rows, config.hidden_size, &weights.under(name));
        let is_absolute = config.family != Family::Deberta;
        let segments = config.type_vocab_size;
        Ok(Self {
            words: table(config.vocab_size, "word_embeddings")?,
            positions: is_absolute.then(|| table(config.max_position_embeddings, "position_embeddings")).transpose()?,
            first_position: config.first_position() as u32,
            segments: (segments > 0).then(|| table(segments, "token_type_embeddings")).transpose()?,
            last_segment: segments.saturating_sub(1) as u32,
            norm: LayerNorm::load(config.hidden_size, config.norm_epsilon(), &weights.under("LayerNorm"))?,
        })
    }

    fn forward(&self, sequences: &[&Tokens]) -> Result<Tensor> {
        let lookup = |table: &EmbeddingTable, ids_of: &dyn Fn(&Tokens) -> Vec<u32>| {
            table.lookup(&sequences.iter().flat_map(|tokens| ids_of(tokens)).collect::<Vec<_>>())
        };
        let mut added = Vec::new();
        if let Some(table) = &self.segments {
            // RoBERTa has a single segment for both texts of a pair.
            added.push(lookup(table, &|tokens| tokens.segments.iter().map(|id| self.last_segment.min(*id)).collect())?);
        }
        if let Some(table) = &self.positions {
            added.push(lookup(table, &|tokens| (self.first_position..).take(tokens.ids.len()).collect())?);
        }
        self.norm.of_sum(lookup(&self.words, &|tokens| tokens.ids.clone())?, &added)
    }
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attention: Attention,
    attention_output: Linear,
    attention_norm: LayerNorm,
    up_proj: Linear,
    activation: Activation,
    down_proj: Linear,
    output_norm: LayerNorm,
    /// It gives the next state of only each sequence's first token.
    is_first_token_only: bool,
}

impl Layer {
    /// A first-token-only layer needs only keys and values for most tokens, so the rest can stay unquantized at no cost.
    fn load(
        config: &Config,
        position_table: Option<&Tensor>,
        weights: &Weights,
        is_first_token_only: bool,
    ) -> Result<Self> {
        let rest = if is_first_token_only { weights.unquantized() } else { weights.clone() };
        let hidden = config.hidden_size;
        let suffix = if config.family == Family::Deberta { "_proj" } else { "" };
        let projection = |name: &str, weights: &Weights| {
            Linear::load(hidden, hidden, &weights.under(format!("attention.self.{name}{suffix}")))
        };
        let norm = |name: &str| LayerNorm::load(hidden, config.norm_epsilon(), &weights.under(name).under("LayerNorm"));
        let (query, key) = (projection("query", &rest)?, projection("key", weights)?);
        let positions = position_table.map(|table| -> Result<_> {
            let project = |name, loaded: &Linear| match weights.compute.is_int8 {
                true => projection(name, &weights.unquantized())?.forward(table),
                false => loaded.forward(table),
            };
            Ok([project("query", &query)?, project("key", &key)?])
        });
        let (heads, attention_norm) = (config.num_attention_heads, norm("attention.output")?);
        Ok(Self {
            attention: Attention::new(heads, hidden / heads, positions.transpose()?, weights.compute.kernels)?,
            query,
            key,
            value: projection("value", weights)?,
            attention_output: Linear::load(hidden, hidden, &rest.under("attention.output.dense"))?,
            up_proj: Linear::load_after(&attention_norm, config.intermediate_size, &rest.under("intermediate.dense"))?,
            attention_norm,
            activation: config.hidden_act,
            down_proj: Linear::load(config.intermediate_size, hidden, &rest.under("output.dense"))?,
            output_norm: norm("output")?,
            is_first_token_only,
        })
    }

    /// The next states of the tokens in `query_states`, which are all of `states` or the first of each sequence.
    fn forward(&self, query_states: &Tensor, states: &Tensor, layout: &Layout) -> Result<Tensor> {
        let (query, key, value) =
            (self.query.forward(query_states)?, self.key.forward(states)?, self.value.forward(states)?);
        let attended = self.attention.forward(&query, &key, &value, layout)?;
        let states = self.attention_norm.forward(&self.attention_output.forward_add(&attended, query_states)?)?;
        let intermediate = self.up_proj.activated(&states, self.activation)?;
        self.output_norm.forward(&self.down_proj.forward_add(&intermediate, &states)?)
    }
}
