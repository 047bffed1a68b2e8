//! Local models: finding their files, running them in batches, and caching what they say.

mod backend;
mod batching;
mod description;
mod encoder;
mod engine;
mod files;
mod head;
pub mod hub;
pub mod kernels;
mod layers;
mod model;
mod pooling;
mod tokenizer;
mod worker;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use serde::Serialize;

pub use self::backend::{Backend, Device, Precision, Preference};
use self::engine::Threads;
pub use self::model::{Answer, Model, Request};
use crate::store::cache::Cache;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Nli,
    Embedder,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spec {
    pub role: Role,
    /// A hub name or a folder.
    pub name: String,
    pub backend: Backend,
}

/// The process's models. They outlive any one run or Lua state.
pub struct Models {
    /// For models that state none of their own.
    pub preference: Preference,
    cache: Arc<Cache>,
    threads: Arc<Threads>,
    open: Mutex<HashMap<Spec, Arc<Model>>>,
}

impl Models {
    pub fn new(cache: Cache, threads: NonZeroUsize, preference: Preference) -> Self {
        Self { preference, cache: cache.into(), threads: Threads::new(threads).into(), open: Mutex::default() }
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
