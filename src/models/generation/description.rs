//! All that is known of a language model short of loading it.

use std::sync::Arc;

use serde_json::Value;

use super::sampling::Sampling;
use super::template::Template;
use crate::error::{Error, OnFile, Result};
use crate::models::files::Files;
use crate::models::source::Source;
use crate::models::{Spec, decoder};
use crate::store::cache::Cache;

pub struct Description {
    pub config: decoder::Config,
    pub template: Template,
    /// For requests that state none.
    pub sampling: Sampling,
    /// The tokens that end a reply, as the configs give them. The template's own end token joins them.
    pub end_ids: Vec<u32>,
    pub source: Source,
}

impl Description {
    pub async fn read(spec: Spec, cache: Arc<Cache>) -> Result<Self> {
        let mut files = Files::locate(&spec.name)?;
        let config = decoder::Config::parse(&files.json("config.json").await?)?;
        let generation: Value = files.optional_json("generation_config.json").await?.unwrap_or_default();
        let tokenizer: Value = files.optional_json("tokenizer_config.json").await?.unwrap_or_default();
        let text = match &spec.template {
            Some(text) => text.clone(),
            None => own_template(&mut files, &tokenizer).await?,
        };
        let listed = |ids: &Value| ids.as_array().cloned().unwrap_or_else(|| vec![ids.clone()]);
        let end_ids = [&generation["eos_token_id"], &config.eos_token_id].into_iter().flat_map(listed);
        Ok(Self {
            end_ids: end_ids.filter_map(|id| u32::try_from(id.as_u64()?).ok()).collect(),
            template: Template::new(&text, &tokenizer)?,
            sampling: Sampling::of_model(&generation),
            config,
            source: Source::read(&spec, files, cache).await?,
        })
    }
}

async fn own_template(files: &mut Files, tokenizer: &Value) -> Result<String> {
    if let Some(path) = files.find("chat_template.jinja").await? {
        return std::fs::read_to_string(&path).cannot("read", path);
    }
    let stated = &tokenizer["chat_template"];
    let named = stated.as_array().into_iter().flatten().find(|one| one["name"] == "default");
    let text = named.map_or(stated, |one| &one["template"]).as_str().map(String::from);
    text.ok_or_else(|| Error::item("it has no chat template; use its Instruct version, or give llm.open a `template`"))
}
