//! All that is known of a classifier, a tagger or an embedder without loading its weights: enough to key the cache.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::Family;
use super::head::Output;
use super::labels::Labels;
use super::sentence_model::SentenceModel;
use super::tokenizer::Tokenizer;
use super::word_pieces::{VOCABULARY, WordPieces};
use crate::cache::Cache;
use crate::error::{Error, Result};
use crate::models::hub::files::ModelFiles;
use crate::models::peft::Peft;
use crate::models::source::Source;
use crate::models::spec::{ModelSpec, Role};
use crate::models::{decoder, encoder};

pub enum Architecture {
    Encoder(Box<encoder::Config>, Output),
    /// An embedder such as Qwen3-Embedding.
    Decoder(Arc<decoder::Config>, SentenceModel),
}

pub struct ModelInfo {
    pub role: Role,
    pub architecture: Architecture,
    pub max_tokens: usize,
    /// For a model with no `tokenizer.json`.
    pub word_pieces: Option<WordPieces>,
    pub source: Source,
    pub adapter: Option<Peft>,
}

#[derive(Deserialize)]
struct TokenizerConfig {
    /// A float, because "no limit" is written as 1e30.
    model_max_length: Option<f64>,
}

impl Architecture {
    async fn read(spec: &ModelSpec, files: &mut ModelFiles, adapter: Option<&Peft>) -> Result<Self> {
        let (role, raw): (_, Value) = (spec.role, files.json("config.json").await?);
        if role == Role::Embedder && decoder::Config::describes(&raw) {
            return Ok(Self::Decoder(decoder::Config::parse(&raw)?.into(), SentenceModel::read(files).await?));
        }
        let config = encoder::Config::parse(raw)?;
        let asked = spec.labels.clone().filter(|_| role == Role::Classifier);
        let output = match (role, adapter.and_then(|adapter| adapter.labels.clone()).or(asked)) {
            (Role::Embedder, _) => Output::Embedding(SentenceModel::read(files).await?),
            (Role::Tagger, _) => Output::Tags(Labels::read(spec, &config, files).await?),
            (_, Some(names)) => Output::Classes(Labels::of_new_head(names, spec)?),
            _ => Output::Classes(Labels::read(spec, &config, files).await?),
        };
        Ok(Self::Encoder(config.into(), output))
    }

    pub fn sentence_model(&self) -> Option<&SentenceModel> {
        match self {
            Self::Encoder(_, Output::Classes(_) | Output::Tags(_)) => None,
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
        let adapter = match spec.adapter.clone() {
            Some([name, location]) => Some(Peft::read(name, location, cache.clone()).await?),
            None => None,
        };
        let architecture = Architecture::read(&spec, &mut files, adapter.as_ref()).await?;
        let tokenizer_config: Option<TokenizerConfig> = files.optional_json("tokenizer_config.json").await?;
        let max_tokens = (architecture.sentence_model().and_then(|model| model.max_tokens))
            .or(tokenizer_config.and_then(|config| config.model_max_length).map(|length| length as usize))
            .map_or(architecture.max_tokens(), |stated| stated.min(architecture.max_tokens()));
        let word_pieces = match &architecture {
            Architecture::Encoder(config, _) => WordPieces::read(config.family, &mut files).await?,
            Architecture::Decoder(..) => None,
        };
        let names: &[&str] = if word_pieces.is_some() { &[VOCABULARY, "tokenizer.json"] } else { &["tokenizer.json"] };
        let (tokenizer, weights) = (files.require(names).await?, files.weights().await?);
        Ok(Self {
            role: spec.role,
            architecture,
            max_tokens,
            word_pieces,
            source: Source::read(&spec, files, tokenizer, weights, cache).await?.with_adapter(adapter.as_ref()),
            adapter,
        })
    }

    pub fn tokenizer(&self) -> Result<Tokenizer> {
        Tokenizer::load(&self.source.tokenizer, self.word_pieces.as_ref(), self.max_tokens)
    }

    /// Fails unless it can be trained.
    pub fn classifier(&self) -> Result<(&encoder::Config, &Labels)> {
        match &self.architecture {
            Architecture::Encoder(config, _) if matches!(config.family, Family::Mpnet | Family::ModernBert) => {
                Err(Error::setup("the encoders that can be trained are BERT, RoBERTa, DeBERTa-v3 and DistilBERT"))
            }
            Architecture::Encoder(config, Output::Classes(labels)) if labels.has_one_right_label() => {
                Ok((config, labels))
            }
            _ => Err(Error::setup("its head does not choose one of several labels; give `labels` to train a new one")),
        }
    }
}
