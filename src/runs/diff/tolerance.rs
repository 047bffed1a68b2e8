//! Which differences between two runs do not count.

use serde::{Deserialize, Serialize};

use crate::json::compare::Difference;
use crate::runs::stored::StoredRun;

#[derive(Clone, Deserialize, Serialize)]
pub struct Tolerance {
    /// Two decimals may differ by this fraction of the larger one, or of 0.1 if both are smaller.
    pub relative: f64,
    /// Fields, by their names or dotted paths.
    pub ignored: Vec<String>,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { relative: 1e-5, ignored: Vec::new() }
    }
}

impl Tolerance {
    pub fn with_volatile_of(&self, runs: [&StoredRun; 2]) -> Self {
        let volatile = runs.into_iter().flat_map(|run| run.payload().volatile.iter());
        Self { ignored: self.ignored.iter().chain(volatile).cloned().collect(), ..*self }
    }

    pub fn are_close(&self, a: f64, b: f64) -> bool {
        (a - b).abs() <= self.relative * a.abs().max(b.abs()).max(0.1)
    }

    pub(super) fn allows(&self, Difference { path, sides: [a, b] }: &Difference) -> bool {
        let lies_in = |field: &String| {
            path[1..].strip_prefix(field.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let decimals = a.as_f64().zip(b.as_f64()).filter(|_| a.is_f64() || b.is_f64());
        self.ignored.iter().any(lies_in) || decimals.is_some_and(|(a, b)| self.are_close(a, b))
    }
}
