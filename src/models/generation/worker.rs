//! The thread behind a language model. Between steps it takes in waiting requests, and each step
//! advances all of them together.

use std::sync::{Arc, mpsc};

use candle_core::Tensor;
use rayon::prelude::*;
use serde_json::Value;
use tokio::sync::oneshot;

use super::decoding::Decoding;
use super::info::ModelInfo;
use super::network::{LazyNetwork, Network};
use super::scheduler::{Scheduler, SequenceTokens};
use super::scoring::{Export, Scoring};
use crate::chat::{Call, Request};
use crate::error::Result;
use crate::models::decoder::Input;
use crate::models::layers::{on_cpu, with_values};
use crate::models::peft::Peft;
use crate::models::threads::Threads;

const MAX_SEQUENCES: usize = 64;
/// For the keys and values of sequences under way, unless half the size of the weights is more.
const CACHE_BYTES: u64 = 2 << 30;
/// Logits are a vocabulary wide, so only this many rows are held at a time.
const LOGIT_ROWS: usize = 96;

pub enum Kind {
    Generate,
    Score(Option<Export>),
}

pub struct Job {
    pub kind: Kind,
    pub request: Arc<Request>,
    pub adapter: Option<Arc<Peft>>,
    pub call: Arc<Call>,
    pub answer: oneshot::Sender<Result<Value>>,
}

enum Task {
    Decoding(Box<Decoding>),
    Scoring(Scoring),
}

struct Sequence {
    tokens: SequenceTokens,
    task: Task,
    call: Arc<Call>,
    answer: oneshot::Sender<Result<Value>>,
    outcome: Option<Result<Value>>,
}

pub fn spawn(info: Arc<ModelInfo>, threads: Arc<Threads>, network: Arc<LazyNetwork>) -> mpsc::Sender<Job> {
    let (queue, jobs) = mpsc::channel::<Job>();
    std::thread::spawn(move || match network.get(&info, &threads) {
        Ok(network) => network.serve(&jobs, &threads),
        Err(error) => jobs.iter().for_each(|job| drop(job.answer.send(Err(error.clone())))),
    });
    queue
}

impl Network {
    fn serve(&self, jobs: &mpsc::Receiver<Job>, threads: &Threads) {
        let weight_bytes = self.info.source.weight_bytes();
        let capacity = CACHE_BYTES.max(weight_bytes / 2);
        // Whoever takes a quantized model is short of memory.
        let is_quantized = self.as_causal().is_some_and(|model| model.decoder.is_quantized());
        let kept = if is_quantized { weight_bytes / 16 } else { capacity };
        let [capacity, kept] = [capacity, kept].map(|bytes| bytes as usize / self.model.token_bytes().max(1));
        let mut scheduler = Scheduler::new(capacity, kept);
        let mut sequences: Vec<Sequence> = Vec::new();
        loop {
            while sequences.len() < MAX_SEQUENCES {
                match if sequences.is_empty() { jobs.recv().ok() } else { jobs.try_recv().ok() } {
                    Some(job) => sequences.extend(self.start(job)),
                    None if sequences.is_empty() => return,
                    None => break,
                }
            }
            let counts =
                scheduler.plan(&mut sequences.iter_mut().map(|sequence| &mut sequence.tokens).collect::<Vec<_>>());
            let mut busy: Vec<_> = sequences.iter_mut().zip(counts).filter(|(_, count)| *count > 0).collect();
            if let Err(error) = threads.run(|| self.step(&mut busy)) {
                busy.into_iter().for_each(|(sequence, _)| sequence.outcome = Some(Err(error.clone())));
            }
            for sequence in sequences.iter_mut().filter(|sequence| sequence.outcome.is_none()) {
                sequence.outcome = sequence.call.check_cancelled().err().map(Err);
            }
            for Sequence { tokens, answer, outcome, .. } in
                sequences.extract_if(.., |sequence| sequence.outcome.is_some())
            {
                let mut outcome = outcome.expect("it has ended");
                tracing::debug!(
                    tokens = tokens.ids.len(),
                    reused = tokens.reused,
                    ok = outcome.is_ok(),
                    "a sequence has ended"
                );
                if let Ok(reply) = &mut outcome {
                    let reused = (tokens.reused as u64).min(reply["usage"]["prompt_tokens"].as_u64().unwrap_or(0));
                    reply["usage"]["prompt_tokens_details"]["cached_tokens"] = reused.into();
                    scheduler.keep(tokens);
                }
                let _ = answer.send(outcome);
            }
        }
    }

    fn start(&self, Job { kind, request, adapter, call, answer }: Job) -> Option<Sequence> {
        let started = call.check_cancelled().and_then(|()| match kind {
            Kind::Generate => Decoding::start(request, &self.info, &self.vocabulary)
                .map(|(task, ids)| (Task::Decoding(task.into()), ids)),
            Kind::Score(export) => {
                let layers = self.causal("score a conversation")?.decoder.config.num_hidden_layers;
                Scoring::start(&request, export, layers, &self.vocabulary).map(|(task, ids)| (Task::Scoring(task), ids))
            }
        });
        let shares_nothing = self.as_causal().is_none();
        let is_transient = shares_nothing || adapter.as_ref().is_some_and(|peft| peft.is_in_memory());
        let load = || adapter.map(|files| files.load(&self.causal("take an adapter")?.decoder)).transpose();
        match started.and_then(|started| Ok((started, load()?))) {
            Ok(((task, ids), adapter)) => {
                tracing::debug!(tokens = ids.len(), "a sequence joins the batch");
                let needs_all_states = matches!(task, Task::Scoring(_));
                let tokens = SequenceTokens {
                    prompt_tokens: ids.len(),
                    ids,
                    adapter,
                    is_transient,
                    shares_nothing,
                    needs_all_states,
                    ..Default::default()
                };
                Some(Sequence { tokens, task, call, answer, outcome: None })
            }
            Err(error) => answer.send(Err(error)).ok().and(None),
        }
    }

    /// Computes the given count of tokens of each sequence, and hands each the logits that it waits for.
    fn step(&self, busy: &mut [(&mut Sequence, usize)]) -> candle_core::Result<()> {
        let (mut inputs, mut scoring_sequences, mut row) = (Vec::new(), Vec::new(), 0);
        for (Sequence { tokens, task, .. }, count) in busy.iter_mut() {
            let SequenceTokens { ids, cache, adapter, needs_all_states, prompt_tokens, .. } = tokens;
            let wanted = if *needs_all_states { *count } else { usize::from(cache.tokens + *count == ids.len()) };
            inputs.push(Input {
                ids: &ids[cache.tokens..][..*count],
                cache,
                adapter: adapter.as_deref(),
                wanted,
                prompt_tokens: *prompt_tokens,
            });
            if let Task::Scoring(scoring) = task {
                scoring_sequences.push((scoring, row, *count));
            }
            row += *count;
        }
        let last = self.model.forward(&mut inputs, &mut |layer, states| {
            scoring_sequences
                .iter_mut()
                .try_for_each(|(scoring, row, count)| scoring.keep_states(layer, states, *row, *count))
        })?;
        let wanted: Vec<usize> = inputs.iter().map(|input| input.wanted).collect();
        let Some(last) = last else { return Ok(()) };
        let (mut decoding_sequences, mut rows, mut row) = (Vec::new(), Vec::new(), 0);
        for ((sequence, _), wanted) in busy.iter_mut().zip(wanted).filter(|(_, wanted)| *wanted > 0) {
            if sequence.tokens.needs_all_states {
                self.advance_scoring(sequence, &last.narrow(0, row, wanted)?)?;
            } else {
                decoding_sequences.push(sequence);
                rows.push(last.narrow(0, row, 1)?);
            }
            row += wanted;
        }
        if decoding_sequences.is_empty() {
            return Ok(());
        }
        self.with_logits(&Tensor::cat(&rows, 0)?, |logits| {
            decoding_sequences
                .par_iter_mut()
                .zip(logits)
                .for_each(|(sequence, logits)| self.advance_decoding(sequence, logits));
        })
    }

    fn advance_decoding(&self, Sequence { tokens, task, call, outcome, .. }: &mut Sequence, logits: Result<&[f32]>) {
        if let Task::Decoding(decoding) = task {
            *outcome =
                logits.and_then(|logits| decoding.advance(logits, &mut tokens.ids, &self.vocabulary, call)).transpose();
        }
    }

    fn advance_scoring(
        &self,
        Sequence { tokens, task, outcome, .. }: &mut Sequence,
        states: &Tensor,
    ) -> candle_core::Result<()> {
        let (Task::Scoring(scoring), count) = (task, states.dim(0)?) else { return Ok(()) };
        scoring.keep_states(scoring.layers, states, 0, count)?;
        for first in (0..count).step_by(LOGIT_ROWS) {
            let advance = |rows: Vec<Result<&[f32]>>| {
                rows.into_iter().try_for_each(|row| row.map(|row| scoring.advance(row, &tokens.ids)))
            };
            if let Err(error) = self.with_logits(&states.narrow(0, first, LOGIT_ROWS.min(count - first))?, advance)? {
                *outcome = Some(Err(error));
                return Ok(());
            }
        }
        *outcome = (tokens.cache.tokens == tokens.ids.len()).then(|| scoring.finish(&tokens.ids, &self.vocabulary));
        Ok(())
    }

    /// Calls `act` with each row's logits, or an error where they are not finite.
    fn with_logits<T>(&self, states: &Tensor, act: impl FnOnce(Vec<Result<&[f32]>>) -> T) -> candle_core::Result<T> {
        let ModelInfo { architecture, source, .. } = &*self.info;
        with_values(&on_cpu(&self.model.logits(states)?)?, |all| {
            let is_finite = |row: &[f32]| row.iter().fold(true, |is_so, logit| is_so & logit.is_finite());
            let rows = all.chunks_exact(architecture.vocab_size());
            act(rows.map(|row| if is_finite(row) { Ok(row) } else { Err(source.overflow_error()) }).collect())
        })
    }
}
