//! A model's large files, and the identity that keys its cached replies.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio::task::JoinSet;
use warrant_kernels::Kernels;

use super::backend::{Backend, Precision};
use super::gguf::{self, Gguf};
use super::hub;
use super::hub::files::ModelFiles;
use super::layers::{ComputeConfig, WeightFormat, Weights};
use super::peft::Peft;
use super::spec::ModelSpec;
use crate::cache::Cache;
use crate::digest;
use crate::error::{Error, Result};
use crate::runs::manifest::ModelEntry;

/// Raise this when a change to the engine changes a model's numbers, to retire cached ones.
const ENGINE_VERSION: u32 = 3;

pub struct Source {
    pub backend: Backend,
    pub kernels: Option<Kernels>,
    rounded_to: Option<WeightFormat>,
    pub tokenizer: PathBuf,
    weights: Vec<PathBuf>,
    /// All that the model's replies depend on. The name is not part of it.
    identity: Value,
    pub digest: String,
    revision: Option<String>,
    /// The size and mtime of the tokenizer and the weights, which are read after their digests were taken.
    stamps: Vec<Option<Stamp>>,
}

type Stamp = (u64, SystemTime);

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok()
}

impl Source {
    /// Callers fetch the `weights` last, so that an unfit model is refused before they are downloaded.
    pub async fn read(
        spec: &ModelSpec,
        files: ModelFiles,
        tokenizer: PathBuf,
        weights: Vec<PathBuf>,
        cache: Arc<Cache>,
    ) -> Result<Self> {
        let kernels = spec.backend.kernels()?;
        let stamps = weights.iter().chain([&tokenizer]).map(|path| stamp(path)).collect();
        let (revision, used) = (files.revision(), files.used);
        let digest_of = move |path: &Path| hub::verified_digest(path).map_or_else(|| cache.file_digest(path), Ok);
        let hash_all = move || -> Result<BTreeMap<String, String>> {
            used.into_iter().map(|(name, path)| Ok((name, digest_of(&path)?))).collect()
        };
        let mut identity = json!({
            "role": spec.role,
            "engine": ENGINE_VERSION,
            "precision": spec.backend.precision,
            "device": spec.backend.device_kind(),
            "arithmetic": kernels.map_or("plain", Kernels::arithmetic),
            "files": tokio::task::spawn_blocking(hash_all).await.map_err(Error::fatal)??,
        });
        if let Some(template) = &spec.template {
            identity["template"] = digest::of_bytes(template.as_bytes()).into();
        }
        if let Some(labels) = &spec.labels {
            identity["labels"] = json!(labels);
        }
        if let Some(date) = spec.date {
            identity["date"] = date.to_string().into();
        }
        if spec.rounded_to == Some(WeightFormat::FOUR_BITS) {
            identity["quantized"] = true.into();
            identity["products"] = if kernels.is_some() { "integer" } else { "float" }.into();
        }
        let digest = hex::encode(digest::of_json(identity.clone()));
        tracing::info!(model = %spec.name, identity = %digest, "found a model's files");
        Ok(Self {
            backend: spec.backend,
            kernels,
            rounded_to: spec.rounded_to,
            tokenizer,
            weights,
            identity,
            digest,
            revision,
            stamps,
        })
    }

    /// For an encoder, whose adapter is merged into its weights.
    pub fn with_adapter(mut self, adapter: Option<&Peft>) -> Self {
        if let Some(adapter) = adapter {
            self.identity["adapter"] = adapter.identity();
            self.digest = hex::encode(digest::of_json(self.identity.clone()));
        }
        self
    }

    pub fn open_weights(&self) -> candle_core::Result<Weights> {
        let Self { backend, kernels, rounded_to, .. } = *self;
        tracing::info!(files = ?self.weights, device = %backend, precision = ?backend.precision, "loading weights");
        let compute =
            ComputeConfig { device: backend.open_device()?, float_type: backend.float_type(), kernels, rounded_to };
        match gguf::is_gguf(&self.weights[0]) {
            true => {
                Ok(Weights::in_files(Gguf::open(&self.weights).map_err(candle_core::Error::msg)?.checkpoints, compute))
            }
            false => Weights::open(&self.weights, compute),
        }
    }

    pub fn weight_bytes(&self) -> u64 {
        self.stamps[..self.weights.len()].iter().flatten().map(|(bytes, _)| bytes).sum()
    }

    /// Why the weights did not load.
    pub fn load_error(&self, error: &candle_core::Error) -> Error {
        const ON_GPU: &str = "; if the GPU is full, or it or its driver is too old for this build, use --device cpu";
        let advice = if self.backend.gpu.is_some() { ON_GPU } else { "" };
        Error::setup(super::threads::first_line(error) + advice).within("its weights")
    }

    /// For an output that is not finite.
    pub fn overflow_error(&self) -> Error {
        match self.backend.precision {
            Precision::F16 => Error::item("it overflows 16 bits on this text; use --precision f32"),
            _ => Error::setup("its output is not a number"),
        }
    }

    /// The digest of the identity, and the model's entry in a manifest.
    pub fn provenance(&self, name: &str, weights_loaded: bool) -> (String, ModelEntry) {
        let entry = ModelEntry {
            name: name.to_owned().into(),
            revision: self.revision.clone().into(),
            identity: self.identity.clone().into(),
            weights_loaded: weights_loaded.into(),
            ..ModelEntry::default()
        };
        (self.digest.clone(), entry)
    }

    /// What was computed from a changed file must not be stored under the old one's digest.
    pub fn check_unchanged(&self) -> Result<()> {
        for (path, known) in self.weights.iter().chain([&self.tokenizer]).zip(&self.stamps) {
            if stamp(path).is_some_and(|now| Some(now) != *known) {
                return Err(Error::setup(format!("{} changed while in use; start warrant again", path.display())));
            }
        }
        Ok(())
    }
}

/// Fills `cell` in a task of its own, or a caller that is suspended midway would hold up all the others.
pub async fn read_once<T: Send + Sync + 'static, F: Future<Output = Result<T>> + Send + 'static>(
    cell: &Arc<OnceCell<Arc<T>>>,
    read: impl FnOnce() -> F,
) -> Result<&Arc<T>> {
    if cell.get().is_none() {
        let (shared, read) = (cell.clone(), read());
        let fill = async move { shared.get_or_try_init(async || read.await.map(Arc::new)).await.map(drop) };
        // Dropping the set cancels it.
        let outcome = JoinSet::from_iter([fill]).join_all().await.remove(0);
        outcome.map_err(Error::for_all_items)?;
    }
    Ok(cell.get().expect("it has been read"))
}
