//! The head on an encoder's token states, which gives NLI probabilities or a sentence vector.

use candle_core::{D, Device, Tensor};

use super::pooling::SentenceModel;
use super::tokenizer::Tokens;
use super::{Config, Family};
use crate::error::{Error, Result};
use crate::models::layers::{Activation, Linear, Weights, on_cpu};

/// How the names of the three labels start, in the order of a reply.
const NLI_LABELS: [&str; 3] = ["entail", "neutral", "contradict"];

#[derive(Clone)]
pub enum Output {
    /// The classifier's index for each of `NLI_LABELS`.
    Nli([u32; 3]),
    Embedding(SentenceModel),
}

impl Output {
    /// Models order their labels differently, so each is found by name.
    pub fn nli(config: &Config) -> Result<Self> {
        let labels = &config.id2label;
        let index = |stem| labels.iter().find(|(_, name)| name.to_lowercase().starts_with(stem)).map(|(i, _)| *i);
        if let ([Some(entailment), Some(neutral), Some(contradiction)], 3) = (NLI_LABELS.map(index), labels.len()) {
            return Ok(Self::Nli([entailment, neutral, contradiction]));
        }
        let names: Vec<&str> = labels.values().map(String::as_str).take(8).collect();
        Err(Error::item(format!(
            "it is not an NLI model: id2label in its config.json must name entailment, neutral and contradiction, \
             and it names {}",
            if names.is_empty() { "no labels".into() } else { names.join(", ") }
        )))
    }

    pub fn reads_first_token_only(&self) -> bool {
        matches!(self, Self::Nli(_))
    }
}

pub enum Head {
    Classifier { dense: Linear, activation: Activation, logits: Linear, order: Tensor },
    Pooling(SentenceModel),
}

impl Head {
    pub fn load(output: &Output, config: &Config, weights: &Weights) -> candle_core::Result<Self> {
        let order = match output {
            Output::Nli(order) => order,
            Output::Embedding(model) => return Ok(Self::Pooling(model.clone())),
        };
        let (dense, activation, logits) = match config.family {
            Family::Bert => ("bert.pooler.dense", Activation::Tanh, "classifier"),
            Family::Roberta => ("classifier.dense", Activation::Tanh, "classifier.out_proj"),
            Family::Deberta => ("pooler.dense", config.pooler_hidden_act, "classifier"),
        };
        let (hidden, weights) = (config.hidden_size, weights.unquantized());
        Ok(Self::Classifier {
            dense: Linear::load(hidden, hidden, &weights.under(dense))?,
            activation,
            logits: Linear::load(hidden, order.len(), &weights.under(logits))?,
            order: Tensor::new(order, &Device::Cpu)?,
        })
    }

    /// One output for each sequence, from what the encoder gave for them.
    pub fn forward(&self, states: &Tensor, sequences: &[&Tokens]) -> candle_core::Result<Vec<Vec<f32>>> {
        match self {
            Self::Classifier { dense, activation, logits, order } => {
                let logits = on_cpu(&logits.forward(&dense.activated(states, *activation)?)?)?;
                candle_nn::ops::softmax(&logits, D::Minus1)?.index_select(order, 1)?.to_vec2()
            }
            Self::Pooling(model) => {
                let (states, mut end) = (on_cpu(states)?, 0);
                let pool = |tokens: &&Tokens| {
                    end += tokens.ids.len();
                    model.pool(&states.narrow(0, end - tokens.ids.len(), tokens.ids.len())?)?.to_vec1()
                };
                sequences.iter().map(pool).collect()
            }
        }
    }
}
