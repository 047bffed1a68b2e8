//! A model as callers see it: one request in, one answer out, through the cache.

use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::OnceCell;

use super::info::ModelInfo;
use super::spans::Unit;
use super::worker::{Job, Worker};
use crate::cache::in_flight::{InFlight, Served};
use crate::cache::{self, Cache};
use crate::digest::Hash;
use crate::error::{Error, Result};
use crate::models::recorded::ModelIdentity;
use crate::models::source::read_once;
use crate::models::spec::ModelSpec;
use crate::models::threads::Threads;

pub const MAX_TEXT_BYTES: usize = 1 << 20;

/// Its JSON form is hashed into the cache key, so renaming anything here retires cached replies.
#[derive(Serialize)]
#[serde(tag = "call", rename_all = "snake_case")]
pub enum Request {
    /// Returns the probabilities of entailment, neutral and contradiction, or only the first.
    Score { premise: String, hypothesis: String },
    Embed {
        text: String,
        /// The name of one of the model's prompts.
        #[serde(skip_serializing_if = "Option::is_none")]
        prompt: Option<String>,
    },
    /// Returns one number.
    Rank { query: String, text: String },
    /// Returns JSON: each label with its score.
    Classify { text: String, pair: Option<String> },
    /// Returns JSON: the spans of the last text.
    Tag { text: String, pair: Option<String>, by: Unit },
    /// Returns one number. It needs no weights.
    CountTokens {
        first: String,
        second: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        prompt: Option<String>,
    },
}

impl Request {
    pub(super) fn texts(&self) -> (&str, Option<&str>) {
        match self {
            Self::Score { premise, hypothesis } => (premise, Some(hypothesis)),
            Self::Embed { text, .. } => (text, None),
            Self::Rank { query, text } => (query, Some(text)),
            Self::Classify { text, pair } | Self::Tag { text, pair, .. } => (text, pair.as_deref()),
            Self::CountTokens { first, second, .. } => (first, second.as_deref()),
        }
    }
}

pub struct Answer {
    body: Vec<u8>,
    pub truncated: bool,
    pub key: Hash,
    pub served: Served,
}

impl Answer {
    pub fn values(&self) -> Result<Vec<f32>> {
        let (values @ [_, ..], []) = self.body.as_chunks() else { return Err(damaged()) };
        Ok(values.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect())
    }

    pub fn array<const N: usize>(&self) -> Result<[f32; N]> {
        self.values()?.try_into().map_err(|_| damaged())
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|_| damaged())
    }
}

fn damaged() -> Error {
    Error::fatal("the cache holds a damaged reply; --no-cache runs without it")
}

/// A reply as the cache holds it: one byte that says whether the text was cut, then little-endian f32s.
pub(super) fn encode_reply(values: &[f32], truncated: bool) -> Vec<u8> {
    std::iter::once(u8::from(truncated)).chain(values.iter().flat_map(|value| value.to_le_bytes())).collect()
}

/// The same with JSON after the byte. It holds the labels, which a replay cannot look up in the model's files.
pub(super) fn encode_json_reply(value: &impl Serialize, truncated: bool) -> Vec<u8> {
    [vec![u8::from(truncated)], serde_json::to_vec(value).expect("it has only strings and numbers")].concat()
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
        let (truncated, body) = reply.split_first().ok_or_else(damaged)?;
        Ok(Answer { body: body.to_vec(), truncated: *truncated == 1, key, served })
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
        entry.adapter = info.adapter.as_ref().map(|adapter| adapter.name.clone()).into();
        Some((digest, entry))
    }

    pub(crate) async fn info(&self) -> Result<&Arc<ModelInfo>> {
        let read = || ModelInfo::read(self.spec.clone(), self.cache.clone());
        read_once(&self.info, read).await.map_err(|error| self.spec.add_context(error))
    }
}
