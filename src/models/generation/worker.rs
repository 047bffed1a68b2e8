//! The thread behind a language model. Between steps it takes in waiting requests, and each step
//! advances all of them together.

use std::sync::{Arc, mpsc};

use candle_core::Tensor;
use rayon::prelude::*;
use serde_json::Value;
use tokio::sync::oneshot;

use super::batch::{Planner, Tokens};
use super::description::Description;
use super::forcing::{Export, Forcing};
use super::network::{LazyNetwork, Network};
use super::peft::Peft;
use super::writing::Writing;
use crate::chat::{Call, Request};
use crate::error::Result;
use crate::models::decoder::Input;
use crate::models::layers::{on_cpu, with_values};
use crate::models::threads::Threads;

const MOST_SEQUENCES: usize = 64;
/// For the keys and values of sequences under way, unless half the size of the weights is more.
const CACHE_BYTES: u64 = 2 << 30;
/// Logits are a vocabulary wide, so only so many rows are held at a time.
const LOGIT_ROWS: usize = 96;

pub enum Kind {
    Write,
    Force(Option<Export>),
}

pub struct Job {
    pub kind: Kind,
    pub request: Arc<Request>,
    pub adapter: Option<Arc<Peft>>,
    pub call: Arc<Call>,
    pub answer: oneshot::Sender<Result<Value>>,
}

enum Task {
    Writing(Box<Writing>),
    Forcing(Forcing),
}

struct Sequence {
    tokens: Tokens,
    task: Task,
    call: Arc<Call>,
    answer: oneshot::Sender<Result<Value>>,
    outcome: Option<Result<Value>>,
}

pub fn spawn(description: Arc<Description>, threads: Arc<Threads>, network: Arc<LazyNetwork>) -> mpsc::Sender<Job> {
    let (queue, jobs) = mpsc::channel::<Job>();
    std::thread::spawn(move || match network.get(&description, &threads) {
        Ok(network) => network.serve(&jobs, &threads),
        Err(error) => jobs.iter().for_each(|job| drop(job.answer.send(Err(error.clone())))),
    });
    queue
}

impl Network {
    fn serve(&self, jobs: &mpsc::Receiver<Job>, threads: &Threads) {
        let Description { config, source, .. } = &*self.description;
        let token_bytes = 2
            * config.num_hidden_layers
            * config.key_heads()
            * config.head_size()
            * source.backend.float_type().size_in_bytes();
        let mut planner = Planner::new(CACHE_BYTES.max(source.weight_bytes() / 2) as usize / token_bytes);
        let mut sequences: Vec<Sequence> = Vec::new();
        loop {
            while sequences.len() < MOST_SEQUENCES {
                match if sequences.is_empty() { jobs.recv().ok() } else { jobs.try_recv().ok() } {
                    Some(job) => sequences.extend(self.start(job)),
                    None if sequences.is_empty() => return,
                    None => break,
                }
            }
            let counts =
                planner.plan(&mut sequences.iter_mut().map(|sequence| &mut sequence.tokens).collect::<Vec<_>>());
            let mut busy: Vec<_> = sequences.iter_mut().zip(counts).filter(|(_, count)| *count > 0).collect();
            if let Err(error) = threads.run(|| self.step(&mut busy)) {
                busy.into_iter().for_each(|(sequence, _)| sequence.outcome = Some(Err(error.clone())));
            }
            for sequence in sequences.iter_mut().filter(|sequence| sequence.outcome.is_none()) {
                sequence.outcome = sequence.call.go_on().err().map(Err);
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
                    planner.keep(tokens);
                }
                let _ = answer.send(outcome);
            }
        }
    }

    fn start(&self, Job { kind, request, adapter, call, answer }: Job) -> Option<Sequence> {
        let started = call.go_on().and_then(|()| match kind {
            Kind::Write => Writing::start(request, &self.description, &self.vocabulary)
                .map(|(task, ids)| (Task::Writing(task.into()), ids)),
            Kind::Force(export) => {
                Forcing::start(&request, export, self.description.config.num_hidden_layers, &self.vocabulary)
                    .map(|(task, ids)| (Task::Forcing(task), ids))
            }
        });
        let is_passing = adapter.as_ref().is_some_and(|peft| peft.is_in_memory());
        let load = || adapter.map(|files| files.load(&self.description.config, &self.decoder)).transpose();
        match started.and_then(|started| Ok((started, load()?))) {
            Ok(((task, ids), adapter)) => {
                tracing::debug!(tokens = ids.len(), "a sequence joins the batch");
                let tokens = Tokens {
                    ids,
                    adapter,
                    is_passing,
                    needs_all: matches!(task, Task::Forcing(_)),
                    ..Tokens::default()
                };
                Some(Sequence { tokens, task, call, answer, outcome: None })
            }
            Err(error) => answer.send(Err(error)).ok().and(None),
        }
    }

    /// Computes so many tokens of each sequence, and hands each the logits that it waits for.
    fn step(&self, busy: &mut [(&mut Sequence, usize)]) -> candle_core::Result<()> {
        let (mut inputs, mut watchers, mut row) = (Vec::new(), Vec::new(), 0);
        for (Sequence { tokens: Tokens { ids, cache, adapter, needs_all, .. }, task, .. }, count) in busy.iter_mut() {
            let wanted = if *needs_all { *count } else { usize::from(cache.tokens + *count == ids.len()) };
            inputs.push(Input { ids: &ids[cache.tokens..][..*count], cache, adapter: adapter.as_deref(), wanted });
            if let Task::Forcing(forcing) = task {
                watchers.push((forcing, row, *count));
            }
            row += *count;
        }
        let last = self.decoder.forward(&mut inputs, |layer, states| {
            watchers.iter_mut().try_for_each(|(forcing, row, count)| keep_states(forcing, layer, states, *row, *count))
        })?;
        let wanted: Vec<usize> = inputs.iter().map(|input| input.wanted).collect();
        let Some(last) = last else { return Ok(()) };
        let (mut writers, mut rows, mut row) = (Vec::new(), Vec::new(), 0);
        for ((sequence, _), wanted) in busy.iter_mut().zip(wanted).filter(|(_, wanted)| *wanted > 0) {
            if sequence.tokens.needs_all {
                self.force(sequence, &last.narrow(0, row, wanted)?)?;
            } else {
                writers.push(sequence);
                rows.push(last.narrow(0, row, 1)?);
            }
            row += wanted;
        }
        if writers.is_empty() {
            return Ok(());
        }
        self.with_logits(&Tensor::cat(&rows, 0)?, |logits| {
            writers.par_iter_mut().zip(logits).for_each(|(sequence, logits)| self.write(sequence, logits));
        })
    }

    fn write(&self, Sequence { tokens, task, call, outcome, .. }: &mut Sequence, logits: Result<&[f32]>) {
        if let Task::Writing(writing) = task {
            *outcome =
                logits.and_then(|logits| writing.advance(logits, &mut tokens.ids, &self.vocabulary, call)).transpose();
        }
    }

    fn force(&self, Sequence { tokens, task, outcome, .. }: &mut Sequence, states: &Tensor) -> candle_core::Result<()> {
        let (Task::Forcing(forcing), count) = (task, states.dim(0)?) else { return Ok(()) };
        keep_states(forcing, self.description.config.num_hidden_layers, states, 0, count)?;
        for first in (0..count).step_by(LOGIT_ROWS) {
            let advance = |rows: Vec<Result<&[f32]>>| {
                rows.into_iter().try_for_each(|row| row.map(|row| forcing.advance(row, &tokens.ids)))
            };
            if let Err(error) = self.with_logits(&states.narrow(0, first, LOGIT_ROWS.min(count - first))?, advance)? {
                *outcome = Some(Err(error));
                return Ok(());
            }
        }
        *outcome = (tokens.cache.tokens == tokens.ids.len()).then(|| forcing.finish(&tokens.ids, &self.vocabulary));
        Ok(())
    }

    /// Lends each row's logits, if they are numbers.
    fn with_logits<T>(&self, states: &Tensor, act: impl FnOnce(Vec<Result<&[f32]>>) -> T) -> candle_core::Result<T> {
        let Description { config, source, .. } = &*self.description;
        with_values(&on_cpu(&self.head.forward(states)?)?, |all| {
            let is_finite = |row: &[f32]| row.iter().fold(true, |is_so, logit| is_so & logit.is_finite());
            act(all
                .chunks_exact(config.vocab_size)
                .map(|row| if is_finite(row) { Ok(row) } else { Err(source.overflow()) })
                .collect())
        })
    }
}

/// A copy, so that the rest of the step's states can go.
fn keep_states(
    forcing: &mut Forcing,
    layer: usize,
    states: &Tensor,
    row: usize,
    count: usize,
) -> candle_core::Result<()> {
    if let Some(pieces) = forcing.states.get_mut(&layer) {
        pieces.push(on_cpu(&states.narrow(0, row, count)?)?.force_contiguous()?);
    }
    Ok(())
}
