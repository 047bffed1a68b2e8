//! A model as callers see it: one request in, one answer out, through the cache.

use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde_json::json;
use tokio::sync::OnceCell;

use super::info::ModelInfo;
use super::worker::{Job, Worker};
use crate::cache::in_flight::{InFlight, Served};
use crate::cache::{self, Cache};
use crate::digest::Hash;
use crate::error::{Error, Result};
use crate::models::recorded::ModelIdentity;
use crate::models::source::read_once;
use crate::models::spec::ModelSpec;
use crate::models::threads::Threads;

const MAX_TEXT_BYTES: usize = 1 << 20;

/// Its JSON form is hashed into the cache key, so renaming anything here retires cached replies.
#[derive(Serialize)]
#[serde(tag = "call", rename_all = "snake_case")]
pub enum Request {
    /// Returns the probabilities of entailment, neutral and contradiction.
    Score {
        premise: String,
        hypothesis: String,
    },
    Embed {
        text: String,
    },
    /// Returns one number. It needs no weights.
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
    pub spec: ModelSpec,
    cache: Arc<Cache>,
    threads: Arc<Threads>,
    /// An export's record of the model, used in place of its files. Then only cached replies are available.
    recorded: Option<ModelIdentity>,
    in_flight: Arc<InFlight>,
    info: Arc<OnceCell<Arc<ModelInfo>>>,
    worker: OnceLock<Worker>,
}

impl Model {
    pub fn new(spec: ModelSpec, cache: Arc<Cache>, threads: Arc<Threads>, recorded: Option<ModelIdentity>) -> Self {
        Self {
            spec,
            cache,
            threads,
            recorded,
            in_flight: Arc::default(),
            info: Arc::default(),
            worker: OnceLock::new(),
        }
    }

    pub async fn max_tokens(&self) -> Result<usize> {
        let Some((_, entry)) = &self.recorded else { return Ok(self.info().await?.max_tokens) };
        let unknown = || Error::item(format!("the stored run has not used {}", self.spec.name));
        entry.max_tokens.ok_or_else(unknown)
    }

    pub async fn call(&self, request: Request) -> Result<Answer> {
        let (first, second) = request.texts();
        if first.len().max(second.map_or(0, str::len)) > MAX_TEXT_BYTES {
            return Err(Error::item(format!("a text for a model is limited to {} MiB", MAX_TEXT_BYTES >> 20)));
        }
        let (key, reply, served) = self.get_reply(request).await?;
        let (values, truncated) = decode_reply(&reply)
            .ok_or_else(|| Error::fatal("the cache holds a damaged reply; --no-cache runs without it"))?;
        Ok(Answer { values, truncated, key, served })
    }

    async fn get_reply(&self, request: Request) -> Result<(Hash, Vec<u8>, Served)> {
        if let Some((digest, _)) = &self.recorded {
            let (key, name) = (cache::key(digest, &json!(request)), &self.spec.name);
            let miss =
                || format!("the stored run lacks a call to {name}; a replay with --no-cache uses the model itself");
            return Ok((key, self.cache.get(&key)?.ok_or_else(|| Error::fatal(miss()))?, Served::Cached));
        }
        let info = self.info().await?;
        let key = cache::key(&info.source.digest, &json!(request));
        let start = || {
            let spawn =
                || Worker::spawn(info.clone(), self.cache.clone(), self.in_flight.clone(), self.threads.clone());
            self.worker.get_or_init(spawn).submit(Job { key, request });
        };
        let (reply, served) =
            self.in_flight.reply(&self.cache, key, start).await.map_err(|error| self.spec.add_context(error))?;
        Ok((key, reply, served))
    }

    /// `None` before its first use.
    pub fn provenance(&self) -> Option<ModelIdentity> {
        let Some(info) = self.info.get() else { return self.recorded.clone() };
        let (digest, mut entry) =
            info.source.provenance(&self.spec.name, self.worker.get().is_some_and(Worker::has_weights));
        entry.max_tokens = Some(info.max_tokens).into();
        Some((digest, entry))
    }

    async fn info(&self) -> Result<&Arc<ModelInfo>> {
        let read = || ModelInfo::read(self.spec.clone(), self.cache.clone());
        read_once(&self.info, read).await.map_err(|error| self.spec.add_context(error))
    }
}
