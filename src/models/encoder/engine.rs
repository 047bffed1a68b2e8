//! Inference for a classifier, a tagger or an embedder: texts to tokens, and tokens to replies.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::head::{Head, Output};
use super::info::{Architecture, ModelInfo};
use super::model::{Request, encode_json_reply, encode_reply};
use super::pooling::Pooling;
use super::tokenizer::{Tokenizer, Tokens};
use super::{Encoder, batching, spans};
use crate::error::{Error, Kind, Result};
use crate::models::decoder::Decoder;
use crate::models::layers::on_cpu;
use crate::models::spec::Role;
use crate::models::threads::Threads;

/// A step on the CPU takes about this many tokens for each thread. More would lose more to a kill, and gain little.
const TOKENS_PER_THREAD: usize = 512;
/// The most tokens in a padded batch, with its padding. At this size a large model needs about 2 GB.
const PADDED_TOKENS: usize = 8192;
/// A step on a GPU holds several batches, so that each can be of like lengths.
const GPU_STEP_TOKENS: usize = 4 * PADDED_TOKENS;

pub enum Tokenized {
    Count(usize),
    Sequence(Tokens),
}

/// Loads the tokenizer and the weights only when a request needs them.
pub struct Engine {
    pub info: Arc<ModelInfo>,
    threads: Arc<Threads>,
    tokenizer: OnceLock<Tokenizer>,
    network: OnceLock<Network>,
}

impl Engine {
    pub fn new(info: Arc<ModelInfo>, threads: Arc<Threads>) -> Self {
        Self { info, threads, tokenizer: OnceLock::new(), network: OnceLock::new() }
    }

    pub fn has_weights(&self) -> bool {
        self.network.get().is_some()
    }

    /// With a second step under way, no thread waits while the first ends, is stored, and the next is tokenized.
    pub fn steps_at_once(&self) -> usize {
        if self.info.source.kernels.is_some() { 2 } else { 1 }
    }

    pub fn step_tokens(&self) -> usize {
        if self.info.source.backend.gpu.is_some() { GPU_STEP_TOKENS } else { TOKENS_PER_THREAD * self.threads.count }
    }

    pub fn prepare(&self, request: &Request) -> Result<Tokenized> {
        let is_count = matches!(request, Request::CountTokens { .. });
        self.load(!is_count)?;
        let tokenizer = self.tokenizer.get().expect("it has been loaded");
        let tokenize = || self.tokenize(tokenizer, request);
        catch_unwind(AssertUnwindSafe(tokenize)).map_err(|_| Error::item("its tokenizer crashed on this text"))?
    }

    fn tokenize(&self, tokenizer: &Tokenizer, request: &Request) -> Result<Tokenized> {
        let ((first, second), embedder) = (request.texts(), self.info.architecture.sentence_model());
        let prompt = match (request, embedder) {
            (Request::Embed { prompt, .. } | Request::CountTokens { prompt, .. }, Some(model)) => {
                model.prompt(prompt.as_deref())?
            }
            _ => "",
        };
        let prepared = embedder.map(|model| model.prepare(&format!("{prompt}{first}")));
        let first = prepared.as_deref().unwrap_or(first);
        let mut tokens = match request {
            Request::CountTokens { .. } => return tokenizer.count(first, second).map(Tokenized::Count),
            Request::Tag { by, .. } => tokenizer.encode(first, second, Some(*by))?,
            _ => tokenizer.encode(first, second, None)?,
        };
        if let Some(model) = embedder.filter(|model| !model.pools_prompt && !prompt.is_empty()) {
            tokens.unpooled = tokenizer.prompt_length(&model.prepare(prompt))?.min(tokens.ids.len() - 1);
        }
        Ok(Tokenized::Sequence(tokens))
    }

    /// Both at once, because a large vocabulary takes as long to load as a small model.
    fn load(&self, with_weights: bool) -> Result<()> {
        let (needs_tokenizer, needs_network) = (self.tokenizer.get().is_none(), with_weights && !self.has_weights());
        if !needs_tokenizer && !needs_network {
            return Ok(());
        }
        let info = &*self.info;
        let tokenizer = || needs_tokenizer.then(|| info.tokenizer());
        let network = || needs_network.then(|| Network::load(info));
        let (tokenizer, network) = self.threads.run(|| Ok(rayon::join(tokenizer, network)))?;
        // Whichever loaded is kept, or each later call would load it again.
        let tokenizer = tokenizer.map(|loaded| loaded.map(|loaded| self.tokenizer.get_or_init(|| loaded)));
        let network = network.map(|loaded| loaded.map(|loaded| self.network.get_or_init(|| loaded)));
        tokenizer.transpose().map_err(|error| error.with_kind(Kind::Setup))?;
        network.transpose().map_err(|error| info.source.load_error(&error))?;
        Ok(())
    }

    /// The replies to sequences that `prepare` gave.
    pub fn run(&self, sequences: &[Tokens]) -> Result<Vec<Result<Vec<u8>>>> {
        let Some(network) = self.network.get().filter(|_| !sequences.is_empty()) else { return Ok(Vec::new()) };
        let lengths: Vec<usize> = sequences.iter().map(|tokens| tokens.ids.len()).collect();
        tracing::debug!(sequences = lengths.len(), tokens = lengths.iter().sum::<usize>(), "running a batch");
        let run_batch = |batch: Vec<usize>| {
            let outputs = network.forward(&batch.iter().map(|index| &sequences[*index]).collect::<Vec<_>>())?;
            Ok(batch.into_iter().zip(outputs))
        };
        let outputs: Vec<_> = self.threads.run(|| match self.info.source.kernels {
            Some(_) => batching::even(&lengths, self.threads.count).into_par_iter().map(run_batch).collect(),
            None => batching::by_length(&lengths, PADDED_TOKENS).into_iter().map(run_batch).collect(),
        })?;
        let mut replies = vec![Ok(Vec::new()); sequences.len()];
        for (index, values) in outputs.into_iter().flatten() {
            let is_finite = values.iter().all(|value| value.is_finite());
            replies[index] = if is_finite {
                Ok(self.reply(&values, &sequences[index]))
            } else {
                Err(self.info.source.overflow_error())
            };
        }
        Ok(replies)
    }

    fn reply(&self, values: &[f32], Tokens { truncated, pieces, .. }: &Tokens) -> Vec<u8> {
        match &self.info.architecture {
            Architecture::Encoder(_, Output::Classes(labels)) if self.info.role == Role::Classifier => {
                encode_json_reply(&Vec::from_iter(labels.names.iter().zip(labels.scores(values))), *truncated)
            }
            Architecture::Encoder(_, Output::Classes(labels)) => encode_reply(&labels.scores(values), *truncated),
            Architecture::Encoder(_, Output::Tags(labels)) => {
                encode_json_reply(&spans::join(pieces, values, labels), *truncated)
            }
            _ => encode_reply(values, *truncated),
        }
    }
}

enum Network {
    Encoder(Box<dyn Encoder>, Box<Head>),
    Decoder(Box<Decoder>, Pooling),
}

impl Network {
    fn load(ModelInfo { architecture, source, adapter, .. }: &ModelInfo) -> candle_core::Result<Self> {
        let mut weights = source.open_weights()?;
        if let Some(adapter) = adapter {
            let tensors = adapter.tensors().map_err(|error| candle_core::Error::msg(error.message));
            let merged = tensors.and_then(|tensors| weights.with_adapter(&tensors, adapter.scale));
            weights =
                merged.map_err(|error| candle_core::Error::msg(format!("the adapter {}: {error}", adapter.name)))?;
        }
        Ok(match architecture {
            Architecture::Encoder(config, output) => Self::Encoder(
                super::load(config, &weights, output.reads_first_token_only(config))?,
                Head::load(output, config, &weights)?.into(),
            ),
            Architecture::Decoder(config, model) => Self::Decoder(
                Decoder::load(config.clone(), &weights.unquantized())?.into(),
                Pooling::load(model, &weights.compute)?,
            ),
        })
    }

    fn forward(&self, sequences: &[&Tokens]) -> candle_core::Result<Vec<Vec<f32>>> {
        match self {
            Self::Encoder(encoder, head) => head.forward(&encoder.forward(sequences)?, sequences),
            Self::Decoder(decoder, pooling) => {
                let states =
                    decoder.hidden_states(&sequences.iter().map(|tokens| &tokens.ids[..]).collect::<Vec<_>>())?;
                states.iter().zip(sequences).map(|(states, tokens)| pooling.forward(&on_cpu(states)?, tokens)).collect()
            }
        }
    }
}
