//! All that is known of a language model short of loading it.

use std::sync::Arc;

use super::wording::Wording;
use crate::cache::Cache;
use crate::error::Result;
use crate::models::files::Files;
use crate::models::source::Source;
use crate::models::{Spec, decoder};

pub struct Description {
    pub config: decoder::Config,
    pub wording: Arc<Wording>,
    pub source: Source,
}

impl Description {
    pub async fn read(spec: Spec, cache: Arc<Cache>) -> Result<Self> {
        let mut files = Files::locate(&spec.location)?;
        let config = decoder::Config::parse(&files.json("config.json").await?)?;
        let wording = Wording::read(&mut files, spec.template.as_deref(), &config.eos_token_id).await?.into();
        Ok(Self { config, wording, source: Source::read(&spec, files, cache).await? })
    }
}
