//! Encoders, and the classifiers, taggers and embedders around them, which start at `model`.
//!
//! Sequences lie end to end in one `[tokens, hidden]` tensor. Only attention needs to know where
//! each begins.

mod backprop;
mod batching;
mod bert;
mod config;
mod engine;
mod head;
mod info;
mod labels;
pub mod model;
mod modern_bert;
mod pooling;
mod sentence_model;
pub mod spans;
mod tokenizer;
mod trainable;
pub mod windows;
mod word_pieces;
mod worker;

use candle_core::{Result, Tensor};

pub(super) use self::backprop::{TARGETS, matrices};
pub use self::config::{Config, Family};
pub(super) use self::head::HeadNames;
pub(super) use self::info::ModelInfo;
pub(super) use self::tokenizer::Tokenizer;
use self::tokenizer::Tokens;
pub(super) use self::trainable::{PackedAdapter, Trainable, saved_names};
use super::layers::{FAMILY_PREFIXES, Weights};

trait Encoder: Send + Sync {
    /// The last layer's states.
    fn forward(&self, sequences: &[&Tokens]) -> Result<Tensor>;
}

/// With `first_only` it gives the state of only each sequence's first token.
fn load(config: &Config, weights: &Weights, first_only: bool) -> Result<Box<dyn Encoder>> {
    let weights = &of_encoder(weights);
    Ok(match config.family {
        Family::ModernBert => Box::new(modern_bert::ModernBert::load(config, weights, first_only)?),
        _ => Box::new(bert::Bert::load(config, weights, config.num_hidden_layers, first_only)?),
    })
}

/// The part of a checkpoint that is the encoder.
fn of_encoder(weights: &Weights) -> Weights {
    let has_words = |own: &Weights| {
        ["word", "tok"].iter().any(|name| own.contains(&format!("embeddings.{name}_embeddings.weight")))
    };
    FAMILY_PREFIXES.iter().map(|family| weights.under(family)).find(has_words).unwrap_or_else(|| weights.clone())
}
