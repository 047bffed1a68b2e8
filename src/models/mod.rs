//! Local models: finding their files, running them in batches, and caching what they say.

mod description;
mod encoder;
mod files;
mod head;
pub mod hub;
mod layers;
mod model;
mod pooling;
mod tokenizer;
mod worker;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

pub use self::model::{Answer, Model, Request};
use self::worker::Threads;
use crate::store::cache::Cache;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Nli,
    Embedder,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    #[default]
    F32,
}

/// Where a model runs. This build has only the CPU, which is also what `auto` picks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "String")]
pub enum Device {
    #[default]
    Cpu,
}

impl FromStr for Device {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_cuda = name == "cuda" || name.strip_prefix("cuda:").is_some_and(|n| n.parse::<u32>().is_ok());
        match name {
            "auto" | "cpu" => Ok(Self::Cpu),
            _ if is_cuda => Err("this build of warrant has no CUDA support; use cpu or auto".into()),
            _ => Err(crate::suggest::unknown("device", name, ["auto", "cpu", "cuda"])),
        }
    }
}

impl TryFrom<String> for Device {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spec {
    pub role: Role,
    /// A hub name or a folder.
    pub name: String,
    pub precision: Precision,
    pub device: Device,
}

/// The process's models. They outlive any one run or Lua state.
pub struct Models {
    cache: Arc<Cache>,
    threads: Arc<Threads>,
    open: Mutex<HashMap<Spec, Arc<Model>>>,
}

impl Models {
    pub fn new(cache: Cache, threads: NonZeroUsize) -> Self {
        Self { cache: cache.into(), threads: Threads::new(threads).into(), open: Mutex::default() }
    }

    /// Touches neither disk nor network: that waits for the first call.
    pub fn get(&self, spec: &Spec) -> Arc<Model> {
        let mut open = self.open.lock().expect("no holder of the models panics");
        let create = || Arc::new(Model::new(spec.clone(), self.cache.clone(), self.threads.clone()));
        open.entry(spec.clone()).or_insert_with(create).clone()
    }
}

impl Drop for Models {
    fn drop(&mut self) {
        // A worker may be in the middle of a step, so the cache itself is never closed.
        self.cache.settle();
    }
}
