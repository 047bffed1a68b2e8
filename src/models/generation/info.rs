//! All that is known of a language model without loading its weights.

use std::sync::Arc;

use serde_json::Value;

use super::chat_config::ChatConfig;
use super::t5;
use crate::cache::Cache;
use crate::error::{Error, Result};
use crate::models::decoder;
use crate::models::gguf::{Gguf, Header, MAX_HEADER_BYTES, Settings};
use crate::models::hub::files::ModelFiles;
use crate::models::hub::gguf;
use crate::models::source::Source;
use crate::models::spec::ModelSpec;
use crate::terminal;

pub enum Architecture {
    Decoder(Arc<decoder::Config>),
    T5(Box<t5::Config>),
}

impl Architecture {
    fn parse(raw: &Value) -> Result<Self> {
        match t5::Config::describes(raw) {
            true => Ok(Self::T5(t5::Config::parse(raw)?.into())),
            false => Ok(Self::Decoder(decoder::Config::parse(raw)?.into())),
        }
    }

    pub fn vocab_size(&self) -> usize {
        match self {
            Self::Decoder(config) => config.vocab_size,
            Self::T5(config) => config.settings.vocab_size,
        }
    }

    pub fn max_tokens(&self) -> usize {
        match self {
            Self::Decoder(config) => config.max_tokens(),
            Self::T5(_) => t5::MAX_TOKENS,
        }
    }
}

pub struct ModelInfo {
    pub architecture: Architecture,
    pub chat_config: Arc<ChatConfig>,
    pub source: Source,
}

impl ModelInfo {
    pub async fn read(spec: ModelSpec, cache: Arc<Cache>) -> Result<Self> {
        let info = match gguf::locate(&spec.location).await? {
            Some((files, names)) => Self::of_gguf(&spec, files, &names, cache).await?,
            None => Self::of_checkpoint(&spec, cache).await?,
        };
        if info.chat_config.continues_text {
            terminal::note(&format!(
                "{} has no chat template, so it continues plain text; the option `template` gives it one",
                spec.name
            ));
        }
        Ok(info)
    }

    async fn of_checkpoint(spec: &ModelSpec, cache: Arc<Cache>) -> Result<Self> {
        let mut files = ModelFiles::locate(&spec.location)?;
        if matches!(files.find("config.json").await, Ok(None))
            && let Some(error) = gguf::suggestion(&mut files).await
        {
            return Err(error);
        }
        let raw: Value = files.json("config.json").await?;
        let architecture = Architecture::parse(&raw)?;
        let chat_config = ChatConfig::read(&mut files, spec.template.as_deref(), spec.date, &raw).await?.into();
        let (tokenizer, weights) = (files.require(&["tokenizer.json"]).await?, files.weights().await?);
        Ok(Self { architecture, chat_config, source: Source::read(spec, files, tokenizer, weights, cache).await? })
    }

    async fn of_gguf(spec: &ModelSpec, mut files: ModelFiles, names: &[String], cache: Arc<Cache>) -> Result<Self> {
        let parse = |Settings { config, generation_config, tokenizer_config }| -> Result<_> {
            let chat_config =
                ChatConfig::new(spec.template.as_deref(), spec.date, [&config, &generation_config, &tokenizer_config]);
            Ok((Architecture::parse(&config)?, chat_config?.into()))
        };
        if let Some(start) = files.peek(&names[0], MAX_HEADER_BYTES).await? {
            parse(Header::parse(&names[0], &start)?.preview()?)?;
        }
        let mut weights = Vec::new();
        for name in names {
            weights.push(files.require(&[name]).await?);
        }
        // What the files are called is no part of the model's identity.
        files.used = weights.iter().zip(1..).map(|(path, part)| (format!("{part}.gguf"), path.clone())).collect();
        let paths = weights.clone();
        let settings = tokio::task::spawn_blocking(move || Gguf::open(&paths)?.settings());
        let (architecture, chat_config) = parse(settings.await.map_err(Error::fatal)??)?;
        Ok(Self {
            architecture,
            chat_config,
            source: Source::read(spec, files, weights[0].clone(), weights, cache).await?,
        })
    }
}
