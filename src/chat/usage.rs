//! The tokens of a call.

use serde::Serialize;
use serde_json::Value;

/// A count that the server did not give is `None`.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Usage {
    /// Including both counts of cached tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    /// Including reasoning tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
}

impl Usage {
    /// From a reply in either vendor's form.
    pub fn of(raw: &Value) -> Self {
        let count = |path: &str| raw["usage"].pointer(path)?.as_u64().filter(|count| *count <= u32::MAX.into());
        let (cache_reads, cache_write_tokens) =
            (count("/cache_read_input_tokens"), count("/cache_creation_input_tokens"));
        // Anthropic's input tokens are only those that were not cached.
        let with_cached = |rest| rest + cache_reads.unwrap_or(0) + cache_write_tokens.unwrap_or(0);
        let input_tokens = count("/prompt_tokens").or(count("/input_tokens").map(with_cached));
        // Some servers have reasoning only in the total.
        let rest_of_total =
            count("/total_tokens").zip(input_tokens).and_then(|(total, input)| total.checked_sub(input));
        let output_tokens = count("/completion_tokens").or(count("/output_tokens")).max(rest_of_total);
        // Others fill in zeros where they do not count.
        if input_tokens == Some(0) && raw.get("embedding").is_none() {
            return Self::default();
        }
        Self {
            input_tokens,
            output_tokens,
            cache_read_tokens: cache_reads.or(count("/prompt_tokens_details/cached_tokens")),
            cache_write_tokens,
            reasoning_tokens: count("/completion_tokens_details/reasoning_tokens")
                .or(count("/output_tokens_details/thinking_tokens")),
        }
    }

    pub fn total(&self) -> Option<u64> {
        Some(self.input_tokens? + self.output_tokens?)
    }
}
