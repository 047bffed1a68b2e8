use crate::providers::tinker::wire::{read_logprobs, read_sample};

/// What is read is no larger than what was sent, and a sample's arrays fit each other.
pub fn tensors(bytes: &[u8]) {
    if let Ok(rows) = read_logprobs(bytes) {
        assert!(8 * rows.len() + 2 * rows.iter().map(Vec::len).sum::<usize>() <= bytes.len());
    }
    if let Ok(sample) = read_sample(bytes) {
        assert!(4 * (sample.tokens.len() + sample.logprobs.len()) <= bytes.len());
        assert!(sample.logprobs.is_empty() || sample.logprobs.len() == sample.tokens.len());
    }
}
