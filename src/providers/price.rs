//! What tokens cost.

use serde::{Deserialize, Serialize};

use crate::chat::Usage;

/// US dollars for a million tokens.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

impl Price {
    pub fn is_valid(self) -> bool {
        [self.input, self.output].into_iter().chain(self.cache_read).chain(self.cache_write).all(|price| price >= 0.0)
    }

    pub fn of(self, usage: &Usage) -> Option<f64> {
        let (read, written) = (usage.cache_read_tokens.unwrap_or(0), usage.cache_write_tokens.unwrap_or(0));
        let parts = [
            (usage.input_tokens?.saturating_sub(read + written), self.input),
            (read, self.cache_read.unwrap_or(self.input)),
            (written, self.cache_write.unwrap_or(self.input)),
            (usage.output_tokens?, self.output),
        ];
        Some(parts.into_iter().map(|(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6)
    }

    pub fn at_most(self, input_tokens: u64, output_tokens: u64) -> f64 {
        (input_tokens as f64 * self.input.max(self.cache_write.unwrap_or(0.0)) + output_tokens as f64 * self.output)
            / 1e6
    }
}

/// Cents are too coarse for single calls.
pub fn dollars(cost: f64) -> String {
    if cost >= 1.0 || cost == 0.0 {
        format!("${cost:.2}")
    } else {
        format!("${cost:.*}", (2.0 - cost.log10().floor()) as usize)
    }
}
