//! Conversations with a hosted model that takes and returns only tokens, as Tinker's do.

use serde_json::{Value, json};

use super::chat_config::ChatConfig;
use super::output;
use super::vocabulary::{Prompt, Vocabulary};
use crate::chat::Request;
use crate::error::{Error, Result};
use crate::models::hub::files::ModelFiles;

/// For a tokenizer that comes with no config. The server enforces the real limit.
const MAX_CONTEXT: u64 = 1 << 20;

impl Vocabulary {
    /// From a folder or the hub, with no weights, and for any architecture.
    pub async fn fetch(name: &str) -> Result<Self> {
        let read = async {
            let mut files = ModelFiles::locate(name)?;
            let config: Value = files.optional_json("config.json").await?.unwrap_or_default();
            let tokenizer = files.require(&["tokenizer.json"]).await?;
            let chat_config = ChatConfig::read(&mut files, None, None, &config).await?.into();
            let context = config["max_position_embeddings"].as_u64().unwrap_or(MAX_CONTEXT) as usize;
            let load = move || Self::load(chat_config, &tokenizer, None, context);
            tokio::task::spawn_blocking(load).await.map_err(Error::fatal)?
        };
        read.await.map_err(|error: Error| match error.is_fatal() {
            true => error,
            false => Error::setup(error.within(format!("cannot use the tokenizer of {name}"))),
        })
    }

    /// In OpenAI's form. `logprobs` has one for each token, or none.
    pub fn reply(&self, request: &Request, prompt: &Prompt, ids: &[u32], logprobs: &[f32], has_ended: bool) -> Value {
        let bytes: Vec<u8> =
            ids.iter().take_while(|id| !self.is_end(**id)).flat_map(|id| self.bytes(*id)).copied().collect();
        let written = String::from_utf8_lossy(&bytes);
        let written = self.reply_text(&written);
        let stop = request.stop.iter().flatten().filter_map(|stop| written.find(stop)).min();
        let has_ended = has_ended || stop.is_some() || ids.iter().any(|id| self.is_end(*id));
        let entry = |(id, logprob): (&u32, &f32)| json!({ "token": self.name(*id), "id": id, "logprob": logprob });
        let entries: Option<Vec<Value>> = request.logprobs.map(|_| ids.iter().zip(logprobs).map(entry).collect());
        let message = prompt.format.message(&written[..stop.unwrap_or(written.len())]);
        output::reply(&message, entries.as_deref(), has_ended, prompt.ids.len(), ids)
    }
}
