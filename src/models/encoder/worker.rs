//! The threads behind a model. Each takes what is queued, runs it as one step, and answers each singly.

use std::sync::{Arc, Mutex, mpsc};

use serde_json::{Value, json};

use super::engine::{Engine, Tokenized};
use super::info::ModelInfo;
use super::model::{Request, encode_reply};
use super::tokenizer::Tokens;
use crate::cache::in_flight::InFlight;
use crate::cache::{Cache, Entry};
use crate::digest::Hash;
use crate::error::Result;
use crate::models::threads::Threads;

pub struct Job {
    pub key: Hash,
    pub request: Request,
}

pub struct Worker {
    queue: mpsc::Sender<Job>,
    server: Arc<Server>,
}

impl Worker {
    pub fn spawn(info: Arc<ModelInfo>, cache: Arc<Cache>, in_flight: Arc<InFlight>, threads: Arc<Threads>) -> Self {
        let (queue, jobs) = mpsc::channel();
        let server = Arc::new(Server { engine: Engine::new(info, threads), jobs: jobs.into(), cache, in_flight });
        for server in std::iter::repeat_n(server.clone(), server.engine.steps_at_once()) {
            std::thread::spawn(move || server.serve());
        }
        Self { queue, server }
    }

    pub fn submit(&self, job: Job) {
        self.queue.send(job).expect("the worker lives as long as its queue");
    }

    pub fn has_weights(&self) -> bool {
        self.server.engine.has_weights()
    }
}

struct Server {
    engine: Engine,
    jobs: Mutex<mpsc::Receiver<Job>>,
    cache: Arc<Cache>,
    in_flight: Arc<InFlight>,
}

impl Server {
    fn serve(&self) {
        while let Some((waiting, sequences)) = self.next_step() {
            let replies = self.engine.run(&sequences).unwrap_or_else(|error| vec![Err(error); waiting.len()]);
            self.answer(waiting.into_iter().zip(replies).collect());
        }
    }

    /// Jobs that need no weights are answered on the way. `None` once the queue is gone.
    fn next_step(&self) -> Option<(Vec<Job>, Vec<Tokens>)> {
        let jobs = self.jobs.lock().ok()?;
        let (mut finished, mut waiting, mut sequences, mut tokens) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for job in std::iter::once(jobs.recv().ok()?).chain(jobs.try_iter()) {
            if self.in_flight.drop_if_abandoned(&job.key) {
                continue;
            }
            match self.engine.prepare(&job.request) {
                Err(error) => finished.push((job, Err(error))),
                Ok(Tokenized::Count(count)) => finished.push((job, Ok(encode_reply(&[count as f32], false)))),
                Ok(Tokenized::Sequence(sequence)) => {
                    tokens += sequence.ids.len();
                    waiting.push(job);
                    sequences.push(sequence);
                }
            }
            if tokens >= self.engine.step_tokens() {
                break;
            }
        }
        self.answer(finished);
        Some((waiting, sequences))
    }

    /// Replies are in the cache before anyone sees them, so a kill loses only the steps under way.
    fn answer(&self, replies: Vec<(Job, Result<Vec<u8>>)>) {
        if replies.is_empty() {
            return;
        }
        let source = &self.engine.info.source;
        if let Err(error) = source.check_unchanged() {
            return replies.iter().for_each(|(job, _)| self.in_flight.finish(&job.key, &Err(error.clone())));
        }
        let requests: Vec<Value> = replies.iter().map(|(job, _)| json!(job.request)).collect();
        let entries = replies.iter().zip(&requests).filter_map(|((job, reply), request)| {
            Some(Entry { key: job.key, model: &source.digest, request, reply: reply.as_ref().ok()? })
        });
        let mut entries = entries.peekable();
        let stored = if entries.peek().is_some() { self.cache.put(entries) } else { Ok(()) };
        for (job, reply) in replies {
            self.in_flight.finish(&job.key, &stored.clone().and(reply));
        }
    }
}
