//! The head on an encoder's token states, which gives logits or a sentence vector.

use candle_core::{DType, Result, Tensor};

use super::labels::Labels;
use super::pooling::Pooling;
use super::sentence_model::SentenceModel;
use super::tokenizer::Tokens;
use super::{Config, Family, modern_bert};
use crate::models::layers::{Activation, LayerNorm, Linear, Weights, on_cpu};

#[derive(Clone)]
pub enum Output {
    /// Of the whole text.
    Classes(Labels),
    /// Of each token.
    Tags(Labels),
    Embedding(SentenceModel),
}

impl Output {
    pub fn reads_first_token_only(&self, config: &Config) -> bool {
        matches!(self, Self::Classes(_)) && !config.modern.pools_by_mean()
    }
}

pub enum Head {
    Classifier(Classifier),
    Pooling(Pooling),
}

pub struct Classifier {
    pools_by_mean: bool,
    is_for_each_token: bool,
    dense: Option<(Linear, Activation)>,
    norm: Option<LayerNorm>,
    logits: Linear,
}

/// The two layers of a head that classifies texts, and what lies between them.
pub struct HeadNames {
    pub dense: &'static str,
    pub activation: Activation,
    pub logits: &'static str,
}

impl HeadNames {
    pub fn of(config: &Config) -> Self {
        let (dense, activation, logits) = match config.family {
            Family::ModernBert => ("head.dense", config.modern.classifier_activation, "classifier"),
            Family::Bert => ("bert.pooler.dense", Activation::Tanh, "classifier"),
            Family::Roberta | Family::Mpnet => ("classifier.dense", Activation::Tanh, "classifier.out_proj"),
            Family::Deberta => ("pooler.dense", config.pooler_hidden_act, "classifier"),
            Family::DistilBert => ("pre_classifier", Activation::Relu, "classifier"),
        };
        Self { dense, activation, logits }
    }
}

impl Head {
    pub fn load(output: &Output, config: &Config, weights: &Weights) -> Result<Self> {
        let (labels, is_for_each_token) = match output {
            Output::Classes(labels) => (labels, false),
            Output::Tags(labels) => (labels, true),
            Output::Embedding(model) => return Ok(Self::Pooling(Pooling::load(model, &weights.compute)?)),
        };
        let (dense, logits) = match HeadNames::of(config) {
            _ if is_for_each_token && config.family != Family::ModernBert => (None, "classifier"),
            HeadNames { dense, activation, logits } => (Some((dense, activation)), logits),
        };
        let (hidden, weights, is_modern) =
            (config.hidden_size, weights.unquantized(), config.family == Family::ModernBert);
        let load_dense = |(name, activation)| match is_modern {
            true => {
                modern_bert::linears([hidden, hidden], None, &weights.under(name)).map(|[dense]| (dense, activation))
            }
            false => Linear::load(hidden, hidden, &weights.under(name)).map(|dense| (dense, activation)),
        };
        Ok(Self::Classifier(Classifier {
            pools_by_mean: config.modern.pools_by_mean() && !is_for_each_token,
            is_for_each_token,
            dense: dense.map(load_dense).transpose()?,
            norm: is_modern.then(|| modern_bert::norm(config, &weights.under("head.norm"))).transpose()?,
            logits: Linear::load(hidden, labels.names.len(), &weights.under(logits))?,
        }))
    }

    /// One output for each sequence, from what the encoder gave for them.
    pub fn forward(&self, states: &Tensor, sequences: &[&Tokens]) -> Result<Vec<Vec<f32>>> {
        match self {
            Self::Classifier(classifier) => classifier.forward(states, sequences),
            Self::Pooling(pooling) => {
                for_each_sequence(&on_cpu(states)?, sequences, |own, tokens| pooling.forward(own, tokens))
            }
        }
    }
}

impl Classifier {
    fn forward(&self, states: &Tensor, sequences: &[&Tokens]) -> Result<Vec<Vec<f32>>> {
        let mut states = states.clone();
        if self.pools_by_mean {
            let means = for_each_sequence(&states.to_dtype(DType::F32)?, sequences, |own, _| own.mean(0))?;
            states = Tensor::stack(&means, 0)?.to_dtype(states.dtype())?;
        }
        if let Some((dense, activation)) = &self.dense {
            states = dense.activated(&states, *activation)?;
        }
        if let Some(norm) = &self.norm {
            states = norm.forward(&states)?;
        }
        let logits = on_cpu(&self.logits.forward(&states)?)?;
        match self.is_for_each_token {
            true => for_each_sequence(&logits, sequences, |own, _| own.flatten_all()?.to_vec1()),
            false => logits.to_vec2(),
        }
    }
}

fn for_each_sequence<T>(
    rows: &Tensor,
    sequences: &[&Tokens],
    work: impl Fn(&Tensor, &Tokens) -> Result<T>,
) -> Result<Vec<T>> {
    let mut end = 0;
    let of_next = |tokens: &&Tokens| {
        end += tokens.ids.len();
        work(&rows.narrow(0, end - tokens.ids.len(), tokens.ids.len())?, tokens)
    };
    sequences.iter().map(of_next).collect()
}
