//! A model as callers see it: one request in, one answer out, through the cache.

use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde_json::json;
use tokio::sync::OnceCell;

use super::description::Description;
use super::source::read_once;
use super::threads::Threads;
use super::worker::{Job, Worker};
use super::{Provenance, Spec};
use crate::cache::in_flight::{InFlight, Served};
use crate::cache::{self, Cache};
use crate::digest::Hash;
use crate::error::{Error, Result};

const MAX_TEXT_BYTES: usize = 1 << 20;

/// Its JSON form is hashed into the cache key, so renaming anything here retires cached replies.
#[derive(Serialize)]
#[serde(tag = "call", rename_all = "snake_case")]
pub enum Request {
    /// Gives the probabilities of entailment, neutral and contradiction.
    Score {
        premise: String,
        hypothesis: String,
    },
    Embed {
        text: String,
    },
    /// Gives one number. It needs no weights.
    CountTokens {
        first: String,
        second: Option<String>,
    },
}

impl Request {
    pub(super) fn texts(&self) -> (&str, Option<&str>) {
        match self {
            Self::Score { premise, hypothesis } => (premise, Some(hypothesis)),
            Self::Embed { text } => (text, None),
            Self::CountTokens { first, second } => (first, second.as_deref()),
        }
    }
}

pub struct Answer {
    pub values: Vec<f32>,
    pub truncated: bool,
    pub key: Hash,
    pub served: Served,
}

/// A reply as the cache holds it: one byte that says whether the text was cut, then little-endian f32s.
pub(super) fn encode_reply(values: &[f32], truncated: bool) -> Vec<u8> {
    std::iter::once(u8::from(truncated)).chain(values.iter().flat_map(|value| value.to_le_bytes())).collect()
}

fn decode_reply(reply: &[u8]) -> Option<(Vec<f32>, bool)> {
    let (truncated, values) = reply.split_first()?;
    let (values @ [_, ..], []) = values.as_chunks() else { return None };
    Some((values.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect(), *truncated == 1))
}

pub struct Model {
    pub spec: Spec,
    cache: Arc<Cache>,
    threads: Arc<Threads>,
    /// It stands in for the files, and then only cached replies can be had.
    recorded: Option<Provenance>,
    in_flight: Arc<InFlight>,
    description: Arc<OnceCell<Arc<Description>>>,
    worker: OnceLock<Worker>,
}

impl Model {
    pub(super) fn new(spec: Spec, cache: Arc<Cache>, threads: Arc<Threads>, recorded: Option<Provenance>) -> Self {
        Self {
            spec,
            cache,
            threads,
            recorded,
            in_flight: Arc::default(),
            description: Arc::default(),
            worker: OnceLock::new(),
        }
    }

    pub async fn max_tokens(&self) -> Result<usize> {
        let Some((_, entry)) = &self.recorded else { return Ok(self.description().await?.max_tokens) };
        let unknown = || Error::item(format!("the stored run has not used {}", self.spec.name));
        entry.max_tokens.ok_or_else(unknown)
    }

    pub async fn call(&self, request: Request) -> Result<Answer> {
        let (first, second) = request.texts();
        if first.len().max(second.map_or(0, str::len)) > MAX_TEXT_BYTES {
            return Err(Error::item(format!("a text for a model is limited to {} MiB", MAX_TEXT_BYTES >> 20)));
        }
        let (key, reply, served) = match &self.recorded {
            Some((digest, _)) => self.recall(digest, &request)?,
            None => self.obtain(request).await?,
        };
        let (values, truncated) = decode_reply(&reply)
            .ok_or_else(|| Error::fatal("the cache holds a damaged reply; --no-cache runs without it"))?;
        Ok(Answer { values, truncated, key, served })
    }

    fn recall(&self, digest: &str, request: &Request) -> Result<(Hash, Vec<u8>, Served)> {
        let key = cache::key(digest, &json!(request));
        let miss = || {
            Error::fatal(format!(
                "the stored run lacks a call to {}; a replay with --no-cache uses the model itself",
                self.spec.name
            ))
        };
        Ok((key, self.cache.get(&key)?.ok_or_else(miss)?, Served::Cached))
    }

    async fn obtain(&self, request: Request) -> Result<(Hash, Vec<u8>, Served)> {
        let description = self.description().await?;
        let key = cache::key(&description.source.digest, &json!(request));
        let start = || {
            let spawn =
                || Worker::spawn(description.clone(), self.cache.clone(), self.in_flight.clone(), self.threads.clone());
            self.worker.get_or_init(spawn).submit(Job { key, request });
        };
        let (reply, served) =
            self.in_flight.reply(&self.cache, key, start).await.map_err(|error| self.spec.blame(error))?;
        Ok((key, reply, served))
    }

    /// `None` before its first use.
    pub fn provenance(&self) -> Option<Provenance> {
        let Some(description) = self.description.get() else { return self.recorded.clone() };
        let (digest, mut entry) =
            description.source.provenance(&self.spec.name, self.worker.get().is_some_and(Worker::has_weights));
        entry.max_tokens = Some(description.max_tokens).into();
        Some((digest, entry))
    }

    async fn description(&self) -> Result<&Arc<Description>> {
        let read = || Description::read(self.spec.clone(), self.cache.clone());
        read_once(&self.description, read).await.map_err(|error| self.spec.blame(error))
    }
}
