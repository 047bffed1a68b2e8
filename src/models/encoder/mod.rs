//! The one encoder, for BERT, RoBERTa and DeBERTa-v3.
//!
//! Sequences lie end to end in one `[tokens, hidden]` tensor. Nothing is padded or masked, because
//! attention runs on each sequence's own rows.

mod config;
mod relative;

use candle_core::{Result, Tensor};
use candle_nn::VarBuilder;
use rayon::prelude::*;

pub use self::config::{Config, Family};
use self::relative::{Buckets, Lookup, Positions};
use super::layers::{self, Activation, Linear, Norm};
use super::tokenizer::Tokens;

pub struct Encoder {
    embeddings: Embeddings,
    layers: Vec<Layer>,
    buckets: Option<Buckets>,
}

/// One sequence's rows in the packed tensor.
struct Span {
    start: usize,
    length: usize,
    lookup: Option<Lookup>,
}

impl Encoder {
    pub fn load(config: &Config, weights: &VarBuilder) -> Result<Self> {
        // A checkpoint with a head keeps the encoder under the family's name.
        let weights = (["bert", "roberta", "deberta"].map(|family| weights.pp(family)).into_iter())
            .find(|nested| nested.contains_tensor("embeddings.word_embeddings.weight"))
            .unwrap_or_else(|| weights.clone());
        let buckets = (config.family == Family::Deberta).then(|| Buckets::of(config));
        let position_table = buckets.map(|buckets| {
            let table = weights.get((buckets.table_rows(), config.hidden_size), "encoder.rel_embeddings.weight")?;
            Norm::load(config.hidden_size, config.norm_epsilon(), &weights.pp("encoder.LayerNorm"))?.forward(&table)
        });
        let position_table = position_table.transpose()?;
        let layers = (0..config.num_hidden_layers)
            .into_par_iter()
            .map(|index| Layer::load(config, position_table.as_ref(), &weights.pp(format!("encoder.layer.{index}"))))
            .collect::<Result<_>>()?;
        Ok(Self { embeddings: Embeddings::load(config, &weights.pp("embeddings"))?, layers, buckets })
    }

    /// The last layer's `[tokens, hidden]` for each sequence.
    pub fn forward(&self, sequences: &[&Tokens]) -> Result<Vec<Tensor>> {
        let mut states = self.embeddings.forward(sequences)?;
        let mut spans: Vec<Span> = Vec::new();
        for sequence in sequences {
            let (start, length) = (spans.last().map_or(0, |last| last.start + last.length), sequence.ids.len());
            let lookup = self.buckets.map(|buckets| buckets.lookup(length, states.device())).transpose()?;
            spans.push(Span { start, length, lookup });
        }
        for layer in &self.layers {
            states = layer.forward(&states, &spans)?;
        }
        spans.iter().map(|span| states.narrow(0, span.start, span.length)).collect()
    }
}

struct Embeddings {
    words: Tensor,
    positions: Option<Tensor>,
    first_position: u32,
    segments: Option<Tensor>,
    norm: Norm,
}

impl Embeddings {
    fn load(config: &Config, weights: &VarBuilder) -> Result<Self> {
        let table = |rows: usize, name: &str| weights.pp(name).get((rows, config.hidden_size), "weight");
        let is_absolute = config.family != Family::Deberta;
        let segments = config.type_vocab_size;
        Ok(Self {
            words: table(config.vocab_size, "word_embeddings")?,
            positions: is_absolute.then(|| table(config.max_position_embeddings, "position_embeddings")).transpose()?,
            first_position: config.first_position() as u32,
            segments: (segments > 0).then(|| table(segments, "token_type_embeddings")).transpose()?,
            norm: Norm::load(config.hidden_size, config.norm_epsilon(), &weights.pp("LayerNorm"))?,
        })
    }

    fn forward(&self, sequences: &[&Tokens]) -> Result<Tensor> {
        let look_up = |table: &Tensor, ids_of: &dyn Fn(&Tokens) -> Vec<u32>| {
            table.index_select(
                &Tensor::from_iter(sequences.iter().flat_map(|tokens| ids_of(tokens)), table.device())?,
                0,
            )
        };
        let mut states = look_up(&self.words, &|tokens| tokens.ids.clone())?;
        if let Some(table) = &self.segments {
            // RoBERTa has a single segment for both texts of a pair.
            let last = table.dim(0)? as u32 - 1;
            states = (states + look_up(table, &|tokens| tokens.segments.iter().map(|id| last.min(*id)).collect())?)?;
        }
        if let Some(table) = &self.positions {
            states = (states + look_up(table, &|tokens| (self.first_position..).take(tokens.ids.len()).collect())?)?;
        }
        self.norm.forward(&states)
    }
}

struct Layer {
    heads: usize,
    scale: f64,
    query: Linear,
    key: Linear,
    value: Linear,
    positions: Option<Positions>,
    attention_output: Linear,
    attention_norm: Norm,
    expand: Linear,
    activation: Activation,
    contract: Linear,
    output_norm: Norm,
}

impl Layer {
    fn load(config: &Config, position_table: Option<&Tensor>, weights: &VarBuilder) -> Result<Self> {
        let (hidden, heads) = (config.hidden_size, config.num_attention_heads);
        let suffix = if config.family == Family::Deberta { "_proj" } else { "" };
        let projection =
            |name: &str| Linear::load(hidden, hidden, &weights.pp(format!("attention.self.{name}{suffix}")));
        let norm = |name: &str| Norm::load(hidden, config.norm_epsilon(), &weights.pp(name).pp("LayerNorm"));
        let (query, key) = (projection("query")?, projection("key")?);
        let summed_scores = if position_table.is_some() { 3 } else { 1 };
        let scale = ((summed_scores * hidden / heads) as f64).sqrt().recip();
        let positions = position_table.map(|table| -> Result<_> {
            Ok(Positions {
                query: layers::split_heads(&(query.forward(table)? * scale)?, heads)?,
                key: layers::split_heads(&key.forward(table)?, heads)?,
            })
        });
        Ok(Self {
            heads,
            scale,
            positions: positions.transpose()?,
            query,
            key,
            value: projection("value")?,
            attention_output: Linear::load(hidden, hidden, &weights.pp("attention.output.dense"))?,
            attention_norm: norm("attention.output")?,
            expand: Linear::load(hidden, config.intermediate_size, &weights.pp("intermediate.dense"))?,
            activation: config.hidden_act,
            contract: Linear::load(config.intermediate_size, hidden, &weights.pp("output.dense"))?,
            output_norm: norm("output")?,
        })
    }

    fn forward(&self, states: &Tensor, spans: &[Span]) -> Result<Tensor> {
        let attended = self.attention_output.forward(&self.attend(states, spans)?)?;
        let states = self.attention_norm.forward(&(attended + states)?)?;
        let expanded = self.activation.apply(&self.expand.forward(&states)?)?;
        self.output_norm.forward(&(self.contract.forward(&expanded)? + states)?)
    }

    fn attend(&self, states: &Tensor, spans: &[Span]) -> Result<Tensor> {
        let query = (self.query.forward(states)? * self.scale)?;
        let (key, value) = (self.key.forward(states)?, self.value.forward(states)?);
        let attend_within = |span: &Span| {
            let own = |packed: &Tensor| layers::split_heads(&packed.narrow(0, span.start, span.length)?, self.heads);
            let (query, key) = (own(&query)?, own(&key)?);
            let relative = self.positions.as_ref().zip(span.lookup.as_ref());
            let bias = relative.map(|(positions, lookup)| positions.bias(&query, &key, lookup)).transpose()?;
            layers::attention(&query, &key, &own(&value)?, bias)
        };
        Tensor::cat(&spans.iter().map(attend_within).collect::<Result<Vec<_>>>()?, 0)
    }
}
