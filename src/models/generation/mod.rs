//! A local model that generates text, or scores a given one.

pub mod chat_config;
pub mod decoding;
mod grammar;
pub mod hosted;
mod info;
mod language_model;
mod network;
mod output;
mod sampling;
pub mod scheduler;
pub mod scoring;
mod t5;
mod template;
mod tokenizer_file;
mod turns;
mod vocabulary;
mod worker;

use std::sync::{Arc, Once, OnceLock, mpsc};

use serde_json::Value;
use tokio::sync::{OnceCell, oneshot};

use self::info::ModelInfo;
pub use self::language_model::CausalModel;
use self::network::LazyNetwork;
pub use self::network::Network;
pub(super) use self::sampling::log_sum_exp;
pub use self::scoring::Export;
pub use self::vocabulary::{Example, Vocabulary};
use self::worker::{Job, Kind};
use super::peft::Peft;
use super::source::read_once;
use super::spec::ModelSpec;
use super::threads::Threads;
use crate::cache::Cache;
use crate::chat::{Call, Request};
use crate::error::{Error, Result};
use crate::runs::manifest::ModelEntry;
use crate::terminal;

pub struct Generator {
    pub spec: ModelSpec,
    pub(super) cache: Arc<Cache>,
    pub(super) threads: Arc<Threads>,
    info: Arc<OnceCell<Arc<ModelInfo>>>,
    queue: Arc<OnceLock<mpsc::Sender<Job>>>,
    network: Arc<LazyNetwork>,
    /// A folder or a hub name.
    pub adapter_name: Option<String>,
    adapter_location: String,
    adapter: Arc<OnceCell<Arc<Peft>>>,
    greedy_warning: Once,
}

impl Generator {
    pub(super) fn new(spec: ModelSpec, cache: Arc<Cache>, threads: Arc<Threads>) -> Self {
        let (info, queue, network, adapter_name, adapter) = Default::default();
        Self {
            spec,
            cache,
            threads,
            info,
            queue,
            network,
            adapter_name,
            adapter_location: String::new(),
            adapter,
            greedy_warning: Once::new(),
        }
    }

    /// It shares this one's weights and worker, so their requests go into the same steps.
    pub fn with_adapter(&self, name: String, location: String) -> Self {
        Self {
            info: self.info.clone(),
            queue: self.queue.clone(),
            network: self.network.clone(),
            adapter_name: Some(name),
            adapter_location: location,
            ..Self::new(self.spec.clone(), self.cache.clone(), self.threads.clone())
        }
    }

    pub(super) fn with_loaded_adapter(&self, adapter: Peft) -> Self {
        let own = self.with_adapter(adapter.name.clone(), String::new());
        Self { adapter: OnceCell::from(Arc::new(adapter)).into(), ..own }
    }

    pub async fn network(&self) -> Result<Arc<Network>> {
        let (info, network, threads) = (self.info().await?.clone(), self.network.clone(), self.threads.clone());
        let loaded = tokio::task::spawn_blocking(move || network.get(&info, &threads)).await;
        loaded.map_err(Error::fatal)?.map_err(|error| self.spec.add_context(error))
    }

    /// Fetches its files and takes their digests.
    pub async fn describe(&self) -> Result<()> {
        self.info().await.map(drop)
    }

    async fn info(&self) -> Result<&Arc<ModelInfo>> {
        let read = || ModelInfo::read(self.spec.clone(), self.cache.clone());
        if let Some(name) = &self.adapter_name {
            read_once(&self.adapter, || Peft::read(name.clone(), self.adapter_location.clone(), self.cache.clone()))
                .await?;
        }
        read_once(&self.info, read).await.map_err(|error| self.spec.add_context(error))
    }

    /// The digest of its identity, and its entry in a manifest. `None` until it has been described.
    pub fn provenance(&self) -> Option<(String, ModelEntry)> {
        let (digest, mut entry) = self.info.get()?.source.provenance(&self.spec.name, self.network.is_loaded());
        let Some(name) = &self.adapter_name else { return Some((digest, entry)) };
        entry.adapter = Some(name.clone()).into();
        entry.identity["adapter"] = self.adapter.get()?.identity();
        Some((entry.digest(), entry))
    }

    pub async fn is_greedy(&self, request: &Request) -> Result<bool> {
        Ok(self.info().await?.chat_config.sampling.for_request(request).is_greedy())
    }

    /// A reply in the form of OpenAI's.
    pub async fn chat(&self, request: Arc<Request>, call: Arc<Call>) -> Result<Value> {
        if self.is_greedy(&request).await? && request.sample.is_some_and(|sample| sample.get() > 1) {
            let warning =
                format!("{} decodes greedily, so all samples are the same; set a temperature", self.spec.name);
            self.greedy_warning.call_once(|| terminal::warn(&warning));
        }
        self.submit(Kind::Generate, request, call).await
    }

    pub async fn score(&self, request: Arc<Request>, export: Option<Export>, call: Arc<Call>) -> Result<Value> {
        self.submit(Kind::Score(export), request, call).await
    }

    async fn submit(&self, kind: Kind, request: Arc<Request>, call: Arc<Call>) -> Result<Value> {
        let (info, (answer, answered)) = (self.info().await?, oneshot::channel());
        let start = || worker::spawn(info.clone(), self.threads.clone(), self.network.clone());
        let job = Job { kind, request, adapter: self.adapter.get().cloned(), call, answer };
        let _ = self.queue.get_or_init(start).send(job);
        let reply = answered.await.map_err(|_| Error::fatal("a model stopped without replying"))?;
        info.source.check_unchanged().and(reply).map_err(|error| self.spec.add_context(error))
    }
}
