//! A local model that writes text, or scores a given one.

mod batch;
mod description;
mod elsewhere;
mod forcing;
mod grammar;
mod network;
mod output;
pub(super) mod peft;
mod sampling;
mod template;
mod turns;
mod vocabulary;
mod wording;
mod worker;
mod writing;

use std::sync::{Arc, Once, OnceLock, mpsc};

use serde_json::Value;
use tokio::sync::{OnceCell, oneshot};

use self::description::Description;
pub use self::forcing::Export;
use self::network::LazyNetwork;
pub use self::network::Network;
use self::peft::Peft;
pub use self::peft::base_of_adapter;
pub(super) use self::sampling::log_total;
pub use self::vocabulary::{Example, Vocabulary};
use self::worker::{Job, Kind};
use super::Spec;
use super::source::read_once;
use super::threads::Threads;
use crate::cache::Cache;
use crate::chat::{Call, Request};
use crate::error::{Error, Result};
use crate::runs::manifest::ModelEntry;
use crate::terminal;

pub struct Generator {
    pub spec: Spec,
    pub(super) cache: Arc<Cache>,
    pub(super) threads: Arc<Threads>,
    description: Arc<OnceCell<Arc<Description>>>,
    queue: Arc<OnceLock<mpsc::Sender<Job>>>,
    network: Arc<LazyNetwork>,
    /// A folder or a hub name.
    pub adapter_name: Option<String>,
    adapter_location: String,
    adapter: Arc<OnceCell<Arc<Peft>>>,
    warn_of_equal_samples: Once,
}

impl Generator {
    pub(super) fn new(spec: Spec, cache: Arc<Cache>, threads: Arc<Threads>) -> Self {
        let (description, queue, network, adapter_name, adapter) = Default::default();
        Self {
            spec,
            cache,
            threads,
            description,
            queue,
            network,
            adapter_name,
            adapter_location: String::new(),
            adapter,
            warn_of_equal_samples: Once::new(),
        }
    }

    /// It shares this one's weights and worker, so their requests go into the same steps.
    pub fn with_adapter(&self, name: String, location: String) -> Self {
        Self {
            description: self.description.clone(),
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
        let (description, network, threads) =
            (self.description().await?.clone(), self.network.clone(), self.threads.clone());
        let loaded = tokio::task::spawn_blocking(move || network.get(&description, &threads)).await;
        loaded.map_err(Error::fatal)?.map_err(|error| self.spec.blame(error))
    }

    /// Fetches its files and takes their digests.
    pub async fn describe(&self) -> Result<()> {
        self.description().await.map(drop)
    }

    async fn description(&self) -> Result<&Arc<Description>> {
        let read = || Description::read(self.spec.clone(), self.cache.clone());
        if let Some(name) = &self.adapter_name {
            read_once(&self.adapter, || Peft::read(name.clone(), self.adapter_location.clone(), self.cache.clone()))
                .await?;
        }
        read_once(&self.description, read).await.map_err(|error| self.spec.blame(error))
    }

    /// The digest of its identity, and its entry in a manifest. `None` until it has been described.
    pub fn provenance(&self) -> Option<(String, ModelEntry)> {
        let (digest, mut entry) = self.description.get()?.source.provenance(&self.spec.name, self.network.is_loaded());
        let Some(name) = &self.adapter_name else { return Some((digest, entry)) };
        entry.adapter = Some(name.clone()).into();
        entry.identity["adapter"] = self.adapter.get()?.identity();
        Some((entry.digest(), entry))
    }

    pub async fn is_greedy(&self, request: &Request) -> Result<bool> {
        Ok(self.description().await?.wording.sampling.for_request(request).is_greedy())
    }

    /// A reply in the form of OpenAI's.
    pub async fn chat(&self, request: Arc<Request>, call: Arc<Call>) -> Result<Value> {
        if self.is_greedy(&request).await? && request.sample.is_some_and(|sample| sample.get() > 1) {
            let warning =
                format!("{} decodes greedily, so all samples are the same; set a temperature", self.spec.name);
            self.warn_of_equal_samples.call_once(|| terminal::warn(&warning));
        }
        self.submit(Kind::Write, request, call).await
    }

    pub async fn score(&self, request: Arc<Request>, export: Option<Export>, call: Arc<Call>) -> Result<Value> {
        self.submit(Kind::Force(export), request, call).await
    }

    async fn submit(&self, kind: Kind, request: Arc<Request>, call: Arc<Call>) -> Result<Value> {
        let (description, (answer, answered)) = (self.description().await?, oneshot::channel());
        let start = || worker::spawn(description.clone(), self.threads.clone(), self.network.clone());
        let _ = self.queue.get_or_init(start).send(Job {
            kind,
            request,
            adapter: self.adapter.get().cloned(),
            call,
            answer,
        });
        let reply = answered.await.map_err(|_| Error::fatal("a model stopped without replying"))?;
        description.source.check_unchanged().and(reply).map_err(|error| self.spec.blame(error))
    }
}
