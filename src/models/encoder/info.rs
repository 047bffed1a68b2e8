//! All that is known of an NLI model or an embedder without loading its weights: enough to key the cache.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::head::Output;
use super::pooling::SentenceModel;
use crate::cache::Cache;
use crate::error::Result;
use crate::models::hub::files::ModelFiles;
use crate::models::source::Source;
use crate::models::spec::{ModelSpec, Role};
use crate::models::{decoder, encoder};

pub enum Architecture {
    Encoder(encoder::Config, Output),
    /// An embedder such as Qwen3-Embedding.
    Decoder(decoder::Config, SentenceModel),
}

pub struct ModelInfo {
    pub architecture: Architecture,
    pub max_tokens: usize,
    pub source: Source,
}

#[derive(Deserialize)]
struct TokenizerConfig {
    /// A float, because "no limit" is written as 1e30.
    model_max_length: Option<f64>,
}

impl Architecture {
    async fn read(role: Role, files: &mut ModelFiles) -> Result<Self> {
        let raw: Value = files.json("config.json").await?;
        if role == Role::Embedder && decoder::Config::describes(&raw) {
            return Ok(Self::Decoder(decoder::Config::parse(&raw)?, SentenceModel::read(files).await?));
        }
        let config = encoder::Config::parse(raw)?;
        let output = match role {
            Role::Nli => Output::nli(&config)?,
            _ => Output::Embedding(SentenceModel::read(files).await?),
        };
        Ok(Self::Encoder(config, output))
    }

    pub fn sentence_model(&self) -> Option<&SentenceModel> {
        match self {
            Self::Encoder(_, Output::Nli(_)) => None,
            Self::Encoder(_, Output::Embedding(model)) | Self::Decoder(_, model) => Some(model),
        }
    }

    fn max_tokens(&self) -> usize {
        match self {
            Self::Encoder(config, _) => config.max_tokens(),
            Self::Decoder(config, _) => config.max_tokens(),
        }
    }
}

impl ModelInfo {
    pub async fn read(spec: ModelSpec, cache: Arc<Cache>) -> Result<Self> {
        let mut files = ModelFiles::locate(&spec.location)?;
        let architecture = Architecture::read(spec.role, &mut files).await?;
        let tokenizer_config: Option<TokenizerConfig> = files.optional_json("tokenizer_config.json").await?;
        let max_tokens = (architecture.sentence_model().and_then(|model| model.max_tokens))
            .or(tokenizer_config.and_then(|config| config.model_max_length).map(|length| length as usize))
            .map_or(architecture.max_tokens(), |stated| stated.min(architecture.max_tokens()));
        Ok(Self { architecture, max_tokens, source: Source::read(&spec, files, cache).await? })
    }
}
