//! A model at work: texts to tokens, and tokens to replies.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::description::Description;
use super::encoder::Encoder;
use super::head::Head;
use super::layers::{Form, Weights};
use super::model::{Request, encode_reply};
use super::tokenizer::{Tokenizer, Tokens};
use super::{Precision, batching};
use crate::error::{Error, Kind, Result};

/// A step on the CPU takes about this many tokens for each thread. More would lose more to a kill, and gain little.
const TOKENS_PER_THREAD: usize = 512;
/// The most tokens in a padded batch, with its padding. At this size a large model needs about 2 GB.
const PADDED_TOKENS: usize = 8192;
/// A step on a GPU holds several batches, so that each can be of like lengths.
const GPU_STEP_TOKENS: usize = 4 * PADDED_TOKENS;

/// The threads that all models share.
pub struct Threads {
    count: usize,
    pool: OnceLock<rayon::ThreadPool>,
}

impl Threads {
    pub fn new(count: NonZeroUsize) -> Self {
        Self { count: count.get(), pool: OnceLock::new() }
    }

    /// A panic in a library must not leave callers waiting forever.
    fn run<T: Send>(&self, work: impl FnOnce() -> candle_core::Result<T> + Send) -> Result<T> {
        let build = || rayon::ThreadPoolBuilder::new().num_threads(self.count).build().expect("threads can start");
        catch_unwind(AssertUnwindSafe(|| self.pool.get_or_init(build).install(work)))
            .map_err(|_| Error::fatal("a model crashed"))?
            .map_err(|error| Error::item(first_line(&error)))
    }
}

/// candle appends a Rust backtrace to its errors.
fn first_line(error: &candle_core::Error) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}

pub enum Prepared {
    Count(usize),
    Sequence(Tokens),
}

/// Loads the tokenizer and the weights only when a request needs them.
pub struct Engine {
    pub description: Arc<Description>,
    threads: Arc<Threads>,
    tokenizer: OnceLock<Tokenizer>,
    network: OnceLock<Network>,
}

impl Engine {
    pub fn new(description: Arc<Description>, threads: Arc<Threads>) -> Self {
        Self { description, threads, tokenizer: OnceLock::new(), network: OnceLock::new() }
    }

    pub fn has_weights(&self) -> bool {
        self.network.get().is_some()
    }

    /// With a second step under way, no thread waits while the first ends, is stored, and the next is tokenized.
    pub fn steps_at_once(&self) -> usize {
        if self.description.kernels.is_some() { 2 } else { 1 }
    }

    pub fn step_tokens(&self) -> usize {
        if self.description.backend.gpu.is_some() { GPU_STEP_TOKENS } else { TOKENS_PER_THREAD * self.threads.count }
    }

    pub fn prepare(&self, request: &Request) -> Result<Prepared> {
        let is_count = matches!(request, Request::CountTokens { .. });
        self.load(!is_count)?;
        let tokenizer = self.tokenizer.get().expect("it has been loaded");
        let (first, second) = request.texts();
        let prepared = self.description.output.sentence_model().map(|model| model.prepare(first));
        let first = prepared.as_deref().unwrap_or(first);
        let tokenize = || match is_count {
            true => tokenizer.count(first, second).map(Prepared::Count),
            false => tokenizer.encode(first, second).map(Prepared::Sequence),
        };
        catch_unwind(AssertUnwindSafe(tokenize)).map_err(|_| Error::item("its tokenizer crashed on this text"))?
    }

    /// Both at once, because a large vocabulary takes as long to load as a small model.
    fn load(&self, with_weights: bool) -> Result<()> {
        let (needs_tokenizer, needs_network) = (self.tokenizer.get().is_none(), with_weights && !self.has_weights());
        if !needs_tokenizer && !needs_network {
            return Ok(());
        }
        let description = &*self.description;
        let tokenizer = || needs_tokenizer.then(|| Tokenizer::load(&description.tokenizer, description.max_tokens));
        let network = || needs_network.then(|| Network::load(description));
        let (tokenizer, network) = self.threads.run(|| Ok(rayon::join(tokenizer, network)))?;
        // Whichever loaded is kept, or each later call would load it again.
        let tokenizer = tokenizer.map(|loaded| loaded.map(|loaded| self.tokenizer.get_or_init(|| loaded)));
        let network = network.map(|loaded| loaded.map(|loaded| self.network.get_or_init(|| loaded)));
        tokenizer.transpose().map_err(|error| error.with_kind(Kind::Setup))?;
        network.transpose().map_err(|error| Error::setup(self.explain(&error)).within("its weights"))?;
        Ok(())
    }

    fn explain(&self, error: &candle_core::Error) -> String {
        const ON_GPU: &str = "; if the GPU is full, or it or its driver is too old for this build, use --device cpu";
        first_line(error) + if self.description.backend.gpu.is_some() { ON_GPU } else { "" }
    }

    /// The replies to sequences that `prepare` gave.
    pub fn run(&self, sequences: &[Tokens]) -> Result<Vec<Result<Vec<u8>>>> {
        let Some(network) = self.network.get().filter(|_| !sequences.is_empty()) else { return Ok(Vec::new()) };
        let lengths: Vec<usize> = sequences.iter().map(|tokens| tokens.ids.len()).collect();
        let run_batch = |batch: Vec<usize>| {
            let outputs = network.forward(&batch.iter().map(|index| &sequences[*index]).collect::<Vec<_>>())?;
            Ok(batch.into_iter().zip(outputs))
        };
        let outputs: Vec<_> = self.threads.run(|| match self.description.kernels {
            Some(_) => batching::even(&lengths, self.threads.count).into_par_iter().map(run_batch).collect(),
            None => batching::by_length(&lengths, PADDED_TOKENS).into_iter().map(run_batch).collect(),
        })?;
        let mut replies = vec![Ok(Vec::new()); sequences.len()];
        for (index, values) in outputs.into_iter().flatten() {
            replies[index] = match self.description.backend.precision {
                _ if values.iter().all(|value| value.is_finite()) => {
                    Ok(encode_reply(&values, sequences[index].truncated))
                }
                Precision::F16 => Err(Error::item("it overflows 16 bits on this text; use --precision f32")),
                _ => Err(Error::setup("its output is not a number")),
            };
        }
        Ok(replies)
    }
}

struct Network {
    encoder: Encoder,
    head: Head,
}

impl Network {
    fn load(Description { backend, kernels, weights, config, output, .. }: &Description) -> candle_core::Result<Self> {
        let form = Form {
            device: backend.open_device()?,
            float_type: backend.float_type(),
            kernels: *kernels,
            is_integer: backend.precision == Precision::Int8,
        };
        let weights = Weights::open(weights, form)?;
        Ok(Self {
            encoder: Encoder::load(config, &weights, output.reads_first_token_only())?,
            head: Head::load(output, config, &weights)?,
        })
    }

    fn forward(&self, sequences: &[&Tokens]) -> candle_core::Result<Vec<Vec<f32>>> {
        self.head.forward(&self.encoder.forward(sequences)?, sequences)
    }
}
