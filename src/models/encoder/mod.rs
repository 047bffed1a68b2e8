//! Encoders, and the classifiers, taggers and embedders around them, which start at `model`.
//!
//! Sequences lie end to end in one `[tokens, hidden]` tensor. Only attention needs to know where
//! each begins.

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
pub mod windows;
mod word_pieces;
mod worker;

use candle_core::{Result, Tensor};

pub use self::config::{Config, Family};
use self::tokenizer::Tokens;
use super::layers::Weights;

trait Encoder: Send + Sync {
    /// The last layer's states.
    fn forward(&self, sequences: &[&Tokens]) -> Result<Tensor>;
}

/// With `first_only` it gives the state of only each sequence's first token.
fn load(config: &Config, weights: &Weights, first_only: bool) -> Result<Box<dyn Encoder>> {
    // A checkpoint with a head keeps the encoder under the family's name.
    let nested = ["bert", "roberta", "deberta", "distilbert", "mpnet", "model"].map(|family| weights.under(family));
    let has_words = |own: &&Weights| {
        ["word", "tok"].iter().any(|name| own.contains(&format!("embeddings.{name}_embeddings.weight")))
    };
    let weights = nested.iter().find(has_words).unwrap_or(weights);
    Ok(match config.family {
        Family::ModernBert => Box::new(modern_bert::ModernBert::load(config, weights, first_only)?),
        _ => Box::new(bert::Bert::load(config, weights, first_only)?),
    })
}
