//! All that is known of a model short of loading it: enough to key the cache.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Value, json};

use super::encoder::Config;
use super::files::{Files, WEIGHTS};
use super::head::Output;
use super::hub;
use super::kernels::Kernels;
use super::pooling::SentenceModel;
use super::{Backend, Role, Spec};
use crate::digest;
use crate::error::{Error, Result};
use crate::store::cache::Cache;

/// Raise this when a change to the engine changes a model's numbers, to retire cached ones.
const ENGINE_VERSION: u32 = 2;

pub struct Description {
    pub config: Config,
    pub output: Output,
    pub backend: Backend,
    pub kernels: Option<Kernels>,
    pub max_tokens: usize,
    pub tokenizer: PathBuf,
    pub weights: PathBuf,
    /// All that the model's replies depend on. The name is not part of it.
    pub identity: Value,
    pub digest: String,
    pub revision: Option<String>,
    /// Of the tokenizer and the weights, which are read after their digests were taken.
    stamps: [Option<Stamp>; 2],
}

type Stamp = (u64, SystemTime);

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok()
}

#[derive(Deserialize)]
struct TokenizerConfig {
    /// A float, because "no limit" is written as 1e30.
    model_max_length: Option<f64>,
}

impl Description {
    /// Small files come first, so that an unfit model is refused before its weights are downloaded.
    pub async fn read(spec: Spec, cache: Arc<Cache>) -> Result<Arc<Self>> {
        let kernels = spec.backend.kernels()?;
        let mut files = Files::locate(&spec.name)?;
        let config = Config::parse(files.json("config.json").await?)?;
        let output = match spec.role {
            Role::Nli => Output::nli(&config)?,
            Role::Embedder => Output::Embedding(SentenceModel::read(&mut files).await?),
        };
        let tokenizer_config: Option<TokenizerConfig> = files.optional_json("tokenizer_config.json").await?;
        let max_tokens = (output.sentence_model().and_then(|model| model.max_tokens))
            .or(tokenizer_config.and_then(|config| config.model_max_length).map(|length| length as usize))
            .map_or(config.max_tokens(), |stated| stated.min(config.max_tokens()));
        let tokenizer = files.require(&["tokenizer.json"]).await?;
        let weights = files.require(&WEIGHTS).await?;

        let stamps = [stamp(&tokenizer), stamp(&weights)];
        let (revision, used) = (files.revision(), files.used);
        let hash_all = move || -> Result<BTreeMap<String, String>> {
            used.into_iter()
                .map(|(name, path)| {
                    Ok((name, hub::verified_digest(&path).map_or_else(|| cache.file_digest(&path), Ok)?))
                })
                .collect()
        };
        let identity = json!({
            "role": spec.role,
            "engine": ENGINE_VERSION,
            "precision": spec.backend.precision,
            "device": spec.backend.device_kind(),
            "arithmetic": kernels.map_or("plain", Kernels::arithmetic),
            "files": tokio::task::spawn_blocking(hash_all).await.map_err(Error::fatal)??,
        });
        let digest = hex::encode(digest::of_json(identity.clone()));
        let backend = spec.backend;
        Ok(Arc::new(Self {
            config,
            output,
            backend,
            kernels,
            max_tokens,
            tokenizer,
            weights,
            identity,
            digest,
            revision,
            stamps,
        }))
    }

    /// What was computed from a changed file must not be stored under the old one's digest.
    pub fn check_unchanged(&self) -> Result<()> {
        for (path, known) in [&self.tokenizer, &self.weights].into_iter().zip(self.stamps) {
            if stamp(path).is_some_and(|now| Some(now) != known) {
                return Err(Error::setup(format!("{} changed while in use; start warrant again", path.display())));
            }
        }
        Ok(())
    }
}
