//! The thread behind a model. It takes what is queued, runs it as one step, and answers each singly.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};

use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::description::Description;
use super::encoder::Encoder;
use super::head::Head;
use super::model::{Request, encode_reply};
use super::tokenizer::{Tokenizer, Tokens};
use crate::digest::Hash;
use crate::error::{Error, Kind, Result};
use crate::store::cache::{Cache, Entry};
use crate::store::in_flight::InFlight;

/// A step takes about this many tokens for each thread. More would lose more to a kill, and gain little.
const TOKENS_PER_THREAD: usize = 512;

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

pub struct Job {
    pub key: Hash,
    pub request: Request,
}

pub struct Worker {
    queue: mpsc::Sender<Job>,
    has_weights: Arc<AtomicBool>,
}

impl Worker {
    pub fn spawn(
        description: Arc<Description>,
        cache: Arc<Cache>,
        in_flight: Arc<InFlight>,
        threads: Arc<Threads>,
    ) -> Self {
        let (queue, jobs) = mpsc::channel();
        let has_weights = Arc::<AtomicBool>::default();
        let engine = Engine { description, threads, tokenizer: None, network: None, has_weights: has_weights.clone() };
        std::thread::spawn(move || Server { engine, cache, in_flight }.serve(&jobs));
        Self { queue, has_weights }
    }

    pub fn submit(&self, job: Job) {
        self.queue.send(job).expect("the worker lives as long as its queue");
    }

    pub fn has_weights(&self) -> bool {
        self.has_weights.load(Ordering::Relaxed)
    }
}

struct Server {
    engine: Engine,
    cache: Arc<Cache>,
    in_flight: Arc<InFlight>,
}

impl Server {
    fn serve(mut self, jobs: &mpsc::Receiver<Job>) {
        while let Ok(first) = jobs.recv() {
            let (mut counted, mut waiting, mut sequences, mut tokens) = (Vec::new(), Vec::new(), Vec::new(), 0);
            for job in std::iter::once(first).chain(jobs.try_iter()) {
                if self.in_flight.drop_if_abandoned(&job.key) {
                    continue;
                }
                match self.engine.prepare(&job.request) {
                    Err(error) => self.in_flight.finish(&job.key, &Err(error)),
                    Ok(Prepared::Count(count)) => counted.push((job, encode_reply(&[count as f32], false))),
                    Ok(Prepared::Sequence(sequence)) => {
                        tokens += sequence.ids.len();
                        waiting.push(job);
                        sequences.push(sequence);
                    }
                }
                if tokens >= TOKENS_PER_THREAD * self.engine.threads.count {
                    break;
                }
            }
            self.answer(counted);
            match self.engine.run(&sequences) {
                Ok(replies) => self.answer(waiting.into_iter().zip(replies).collect()),
                Err(error) => waiting.iter().for_each(|job| self.in_flight.finish(&job.key, &Err(error.clone()))),
            }
        }
    }

    /// Replies are in the cache before anyone sees them, so a kill loses only the step under way.
    fn answer(&self, replies: Vec<(Job, Vec<u8>)>) {
        if replies.is_empty() {
            return;
        }
        let requests: Vec<Value> = replies.iter().map(|(job, _)| json!(job.request)).collect();
        let model = &self.engine.description.digest;
        let entries = replies.iter().zip(&requests);
        let stored =
            self.cache.put(entries.map(|((job, reply), request)| Entry { key: job.key, model, request, reply }));
        for (job, reply) in replies {
            self.in_flight.finish(&job.key, &stored.clone().map(|()| reply));
        }
    }
}

enum Prepared {
    Count(usize),
    Sequence(Tokens),
}

/// Loads the tokenizer and the weights only when a request needs them.
struct Engine {
    description: Arc<Description>,
    threads: Arc<Threads>,
    tokenizer: Option<Tokenizer>,
    network: Option<(Encoder, Head)>,
    has_weights: Arc<AtomicBool>,
}

impl Engine {
    fn prepare(&mut self, request: &Request) -> Result<Prepared> {
        let Description { tokenizer: path, max_tokens, output, .. } = &*self.description;
        let tokenizer = match &mut self.tokenizer {
            Some(loaded) => loaded,
            none => none.insert(Tokenizer::load(path, *max_tokens).map_err(|error| error.with_kind(Kind::Setup))?),
        };
        let (first, second) = request.texts();
        let prepared = output.sentence_model().map(|model| model.prepare(first));
        let first = prepared.as_deref().unwrap_or(first);
        let tokenize = || match request {
            Request::CountTokens { .. } => tokenizer.count(first, second).map(Prepared::Count),
            _ => tokenizer.encode(first, second).map(Prepared::Sequence),
        };
        catch_unwind(AssertUnwindSafe(tokenize)).map_err(|_| Error::item("its tokenizer crashed on this text"))?
    }

    fn run(&mut self, sequences: &[Tokens]) -> Result<Vec<Vec<u8>>> {
        if sequences.is_empty() {
            return Ok(Vec::new());
        }
        let (encoder, head) = match &mut self.network {
            Some(loaded) => &*loaded,
            none => {
                let loaded = self.threads.run(|| load(&self.description));
                &*none.insert(loaded.map_err(|error| error.within("its weights").with_kind(Kind::Setup))?)
            }
        };
        self.has_weights.store(true, Ordering::Relaxed);
        // Most candle operations use one thread, so each thread gets sequences of its own.
        let run_lane = |lane: Vec<usize>| {
            let states = encoder.forward(&lane.iter().map(|index| &sequences[*index]).collect::<Vec<_>>())?;
            lane.into_iter().zip(states).map(|(index, states)| Ok((index, head.forward(&states)?))).collect()
        };
        let lanes = deal(sequences, self.threads.count);
        let outputs: Vec<Vec<_>> = self.threads.run(|| lanes.into_par_iter().map(run_lane).collect())?;
        let mut replies = vec![Vec::new(); sequences.len()];
        for (index, values) in outputs.into_iter().flatten() {
            if !values.iter().all(|value| value.is_finite()) {
                return Err(Error::setup("its output is not a number"));
            }
            replies[index] = encode_reply(&values, sequences[index].truncated);
        }
        Ok(replies)
    }
}

/// Deals sequences, longest first, to the lane with the fewest tokens.
fn deal(sequences: &[Tokens], lanes: usize) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..sequences.len()).collect();
    order.sort_by_key(|index| std::cmp::Reverse(sequences[*index].ids.len()));
    let mut lanes = vec![(0, Vec::new()); lanes.min(sequences.len())];
    for index in order {
        let (tokens, lane) = lanes.iter_mut().min_by_key(|(tokens, _)| *tokens).expect("there is a lane");
        *tokens += sequences[index].ids.len();
        lane.push(index);
    }
    lanes.into_iter().map(|(_, lane)| lane).collect()
}

fn load(description: &Description) -> candle_core::Result<(Encoder, Head)> {
    let weights = open_weights(&description.weights)?;
    let config = &description.config;
    Ok((Encoder::load(config, &weights)?, Head::load(&description.output, config, &weights)?))
}

#[allow(unsafe_code)]
fn open_weights(path: &Path) -> candle_core::Result<VarBuilder<'static>> {
    if path.extension().is_some_and(|extension| extension == "bin") {
        return VarBuilder::from_pth(path, DType::F32, &Device::Cpu);
    }
    // SAFETY: a memory map is sound while its file does not change. Tensors are copied out, and
    // the map is dropped, as soon as the model is built.
    unsafe { VarBuilder::from_mmaped_safetensors(&[path], DType::F32, &Device::Cpu) }
}
