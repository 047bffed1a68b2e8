//! A language model's chat template, sampling defaults and end tokens, as its files state them.

use jiff::civil::Date;
use serde_json::Value;

use super::sampling::Sampling;
use super::t5;
use super::template::Template;
use crate::error::{OnFile, Result};
use crate::json::items;
use crate::models::hub::files::ModelFiles;

const TEMPLATE_FILE: &str = "chat_template.jinja";
/// For a model with no template. An assistant's text goes straight on from the message before it, as a reply would.
const PLAIN_TEXT: &str = "{% for message in messages %}\
    {{ '' if loop.first or message.role == 'assistant' else '\\n\\n' }}{{ message.content }}\
    {% endfor %}";

pub struct ChatConfig {
    pub template: Template,
    /// It has no template, so a prompt gets the tokens that the tokenizer puts around any text.
    pub is_plain: bool,
    /// It is a base model, whose reply goes on from the last character of the prompt.
    pub continues_text: bool,
    /// For requests that state none.
    pub sampling: Sampling,
    /// The tokens that end a reply, as the configs give them. The template's own end token joins them.
    pub end_ids: Vec<u32>,
}

impl ChatConfig {
    /// `template` takes the place of the model's own.
    pub async fn read(
        files: &mut ModelFiles,
        template: Option<&str>,
        date: Option<Date>,
        config: &Value,
    ) -> Result<Self> {
        let generation: Value = files.optional_json("generation_config.json").await?.unwrap_or_default();
        let tokenizer: Value = files.optional_json("tokenizer_config.json").await?.unwrap_or_default();
        let path = if template.is_some() { None } else { files.find(TEMPLATE_FILE).await? };
        let own = path.map(|path| std::fs::read_to_string(&path).cannot("read", path)).transpose()?;
        let chat_config = Self::new(template.or(own.as_deref()), date, [config, &generation, &tokenizer])?;
        // A template that could not be asked for must not make a chat model pass for a base model.
        let doubt = [TEMPLATE_FILE, "tokenizer_config.json"]
            .iter()
            .find_map(|file| files.doubt(file).filter(|_| !files.was_missing(file)));
        doubt.filter(|_| chat_config.continues_text).map_or(Ok(chat_config), Err)
    }

    /// From `config.json`, `generation_config.json` and `tokenizer_config.json`.
    pub fn new(
        template: Option<&str>,
        date: Option<Date>,
        [config, generation, tokenizer]: [&Value; 3],
    ) -> Result<Self> {
        let stated = &tokenizer["chat_template"];
        let named = items(stated).find(|one| one["name"] == "default");
        let text = template.or(named.map_or(stated, |one| &one["template"]).as_str());
        let listed = |ids: &Value| ids.as_array().cloned().unwrap_or_else(|| vec![ids.clone()]);
        let end_ids = [&generation["eos_token_id"], &config["eos_token_id"]].into_iter().flat_map(listed);
        Ok(Self {
            end_ids: end_ids.filter_map(|id| u32::try_from(id.as_u64()?).ok()).collect(),
            template: Template::new(text.unwrap_or(PLAIN_TEXT), tokenizer, date)?,
            is_plain: text.is_none(),
            continues_text: text.is_none() && !t5::Config::describes(config),
            sampling: Sampling::of_model(generation),
        })
    }
}
