//! Noticing that a server has silently cut a prompt to fit its context.

use super::Provider;
use super::operation::Operation;
use super::provider::Backend;
use crate::chat::{Request, Usage};
use crate::digest::Hash;
use crate::error::{Error, Result};

/// In a shorter prompt, a low count of tokens shows nothing.
const LONG_PROMPT_TOKENS: u64 = 200;
/// Servers cut prompts to their context, and none has a smaller one. A lower count may only be a wrong count.
const SMALLEST_CONTEXT_TOKENS: u64 = 1024;

impl Provider {
    pub(super) fn shows_truncation(&self, request: &Request, usage: &Usage) -> bool {
        let (Backend::Remote(_), Some(counted @ 1..)) = (&self.backend, usage.input_tokens) else { return false };
        request.min_input_tokens() >= LONG_PROMPT_TOKENS.max(counted + 1)
    }

    /// Whether the reply must be refused, because the model saw only part of the prompt.
    pub fn refuses_as_truncated(&self, request: &Request, usage: &Usage) -> bool {
        !request.allow_truncation
            && usage.input_tokens >= Some(SMALLEST_CONTEXT_TOKENS)
            && self.shows_truncation(request, usage)
    }

    pub(super) fn truncation_message(&self, request: &Request, usage: &Usage) -> String {
        format!(
            "{} counted {} tokens in a prompt of at least {}, so the server has dropped part of it; \
             raise its context length (Ollama's is OLLAMA_CONTEXT_LENGTH)",
            self.spec,
            usage.input_tokens.unwrap_or(0),
            request.min_input_tokens()
        )
    }

    pub(super) fn refuse_truncated(&self, key: &Hash, operation: &Operation, usage: &Usage) -> Result<()> {
        match operation {
            Operation::Chat(request) if self.refuses_as_truncated(request, usage) && !self.is_replayed(key) => {
                let message = self.truncation_message(request, usage);
                self.shared.models.cache.put_failure(key, &message).and(Err(Error::item(message)))
            }
            _ => Ok(()),
        }
    }
}
