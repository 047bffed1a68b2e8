//! BERT and the families that have its layers: RoBERTa, DeBERTa-v3, DistilBERT and MPNet.

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use super::tokenizer::Tokens;
use super::{Config, Encoder, Family};
use crate::models::layers::{Activation, Attention, Bias, Buckets, EmbeddingTable, LayerNorm, Layout, Linear, Weights};

/// What a family calls the parts of a layer.
pub struct Names {
    pub layers: &'static str,
    query_key_value: [&'static str; 3],
    attention_output: &'static str,
    attention_norm: &'static str,
    up_proj: &'static str,
    down_proj: &'static str,
    output_norm: &'static str,
}

impl Names {
    /// The path of a layer's linear operation, counted from the query's.
    pub fn linear(&self, index: usize) -> String {
        match index.checked_sub(self.query_key_value.len()) {
            None => format!("attention.{}", self.query_key_value[index]),
            Some(later) => [self.attention_output, self.up_proj, self.down_proj][later].into(),
        }
    }
}

pub fn names(family: Family) -> Names {
    let bert = Names {
        layers: "encoder.layer",
        query_key_value: ["self.query", "self.key", "self.value"],
        attention_output: "attention.output.dense",
        attention_norm: "attention.output.LayerNorm",
        up_proj: "intermediate.dense",
        down_proj: "output.dense",
        output_norm: "output.LayerNorm",
    };
    match family {
        Family::Deberta => Names { query_key_value: ["self.query_proj", "self.key_proj", "self.value_proj"], ..bert },
        Family::Mpnet => Names {
            query_key_value: ["attn.q", "attn.k", "attn.v"],
            attention_output: "attention.attn.o",
            attention_norm: "attention.LayerNorm",
            ..bert
        },
        Family::DistilBert => Names {
            layers: "transformer.layer",
            query_key_value: ["q_lin", "k_lin", "v_lin"],
            attention_output: "attention.out_lin",
            attention_norm: "sa_layer_norm",
            up_proj: "ffn.lin1",
            down_proj: "ffn.lin2",
            output_norm: "output_layer_norm",
        },
        _ => bert,
    }
}

pub struct Bert {
    embeddings: Embeddings,
    layers: Vec<Layer>,
    buckets: Option<Buckets>,
}

impl Bert {
    /// Its lowest `layers`.
    pub fn load(config: &Config, weights: &Weights, layers: usize, first_only: bool) -> Result<Self> {
        let bias = (config.family == Family::Mpnet).then(|| {
            let shape = [Bias::MPNET_BUCKETS, config.num_attention_heads];
            Bias::of_mpnet(&weights.get(&shape, "encoder.relative_attention_bias.weight")?)
        });
        let bias = bias.transpose()?;
        let (buckets, position_table) = (config.buckets(), position_table(config, weights)?);
        let load_layer = |index| {
            let weights = weights.under(format!("{}.{index}", names(config.family).layers));
            let is_first_token_only = first_only && index + 1 == config.num_hidden_layers;
            Layer::load(config, position_table.as_ref(), bias.clone(), &weights, is_first_token_only)
                .map(|(layer, _)| layer)
        };
        let layers = (0..layers).into_par_iter().map(load_layer).collect::<Result<_>>()?;
        Ok(Self { embeddings: Embeddings::load(config, &weights.under("embeddings"))?, layers, buckets })
    }
}

/// DeBERTa's, which all layers share.
pub fn position_table(config: &Config, weights: &Weights) -> Result<Option<Tensor>> {
    let Some(buckets) = config.buckets() else { return Ok(None) };
    let table = weights.get(&[buckets.table_rows(), config.hidden_size], "encoder.rel_embeddings.weight")?;
    let norm = LayerNorm::load(config.hidden_size, config.norm_epsilon(), &weights.under("encoder.LayerNorm"))?;
    norm.forward(&table).map(Some)
}

impl Encoder for Bert {
    fn forward(&self, sequences: &[&Tokens]) -> Result<Tensor> {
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

pub struct Layer {
    pub query: Linear,
    pub key: Linear,
    pub value: Linear,
    pub attention: Attention,
    pub attention_output: Linear,
    pub attention_norm: LayerNorm,
    pub up_proj: Linear,
    pub activation: Activation,
    pub down_proj: Linear,
    pub output_norm: LayerNorm,
    /// It gives the next state of only each sequence's first token.
    pub is_first_token_only: bool,
}

impl Layer {
    /// A first-token-only layer needs only keys and values for most tokens, so the rest can stay unquantized at no cost.
    /// It comes with the position table as its queries and its keys.
    pub fn load(
        config: &Config,
        position_table: Option<&Tensor>,
        bias: Option<Bias>,
        weights: &Weights,
        is_first_token_only: bool,
    ) -> Result<(Self, Option<[Tensor; 2]>)> {
        let rest = if is_first_token_only { weights.unquantized() } else { weights.clone() };
        let hidden = config.hidden_size;
        let names = names(config.family);
        let projection =
            |index: usize, weights: &Weights| Linear::load(hidden, hidden, &weights.under(names.linear(index)));
        let norm = |name: &str| LayerNorm::load(hidden, config.norm_epsilon(), &weights.under(name));
        let (query, key) = (projection(0, &rest)?, projection(1, weights)?);
        let positions = position_table.map(|table| -> Result<_> {
            let project = |index, loaded: &Linear| match weights.compute.rounded_to.is_some() {
                true => projection(index, &weights.unquantized())?.forward(table),
                false => loaded.forward(table),
            };
            Ok([project(0, &query)?, project(1, &key)?])
        });
        let (heads, attention_norm) = (config.num_attention_heads, norm(names.attention_norm)?);
        let positions = positions.transpose()?;
        let layer = Self {
            attention: Attention::new(heads, hidden / heads, positions.clone(), weights.compute.kernels)?
                .with_bias(bias),
            query,
            key,
            value: projection(2, weights)?,
            attention_output: Linear::load(hidden, hidden, &rest.under(names.attention_output))?,
            up_proj: Linear::load_after(&attention_norm, config.intermediate_size, &rest.under(names.up_proj))?,
            attention_norm,
            activation: config.hidden_act,
            down_proj: Linear::load(config.intermediate_size, hidden, &rest.under(names.down_proj))?,
            output_norm: norm(names.output_norm)?,
            is_first_token_only,
        };
        Ok((layer, positions))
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
