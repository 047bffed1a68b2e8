//! What a language model can be asked to do.

use std::sync::Arc;

use serde_json::{Value, json};

use super::budget::Estimate;
use super::{Price, Vendor};
use crate::chat::Request;
use crate::error::{Error, Result};

#[derive(Clone)]
pub enum Operation {
    Chat(Arc<Request>),
    Score(Arc<Request>),
    Embed(String),
}

impl Operation {
    pub fn only_local() -> Error {
        Error::setup("score needs a local model")
    }

    pub fn check_supported(&self, vendor: Vendor) -> Result<()> {
        match (self, vendor) {
            (Self::Score(_), Vendor::Anthropic | Vendor::OpenAi | Vendor::Tinker) => Err(Self::only_local()),
            (Self::Embed(_), Vendor::Anthropic | Vendor::Local | Vendor::Tinker) => {
                Err(Error::setup("embed needs an openai endpoint; models.embedder opens a local model"))
            }
            (Self::Embed(text), _) if text.trim().is_empty() => Err(Error::item("an empty text has no embedding")),
            _ => Ok(()),
        }
    }

    /// It is hashed into the cache key.
    pub fn summary(&self) -> Value {
        let (call, mut summary) = match self {
            Self::Chat(request) => ("chat", request.summary().into()),
            Self::Score(request) => ("force", request.summary().into()),
            Self::Embed(text) => ("embed", json!({ "text": text })),
        };
        summary["call"] = call.into();
        summary
    }

    pub fn estimate(&self, price: Option<Price>) -> Estimate {
        match self {
            Self::Chat(request) => Estimate::of_chat(request, price),
            Self::Score(request) => Estimate { max_output_tokens: 0, ..Estimate::of_chat(request, price) },
            Self::Embed(text) => Estimate { max_input_tokens: text.len() as u64 + 4, max_output_tokens: 0, price },
        }
    }
}
