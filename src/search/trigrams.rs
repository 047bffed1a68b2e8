//! A vector for a text that needs no model.

use sha2::{Digest, Sha256};

use crate::metrics::geometry;
use crate::text;

const DIMENSIONS: usize = 512;

/// Each run of three characters adds 1 or -1 to one dimension. Gives a unit vector, or zeros.
pub fn hashed(content: &str) -> Vec<f64> {
    let characters: Vec<char> = format!(" {} ", text::normalize(content)).chars().collect();
    let mut sums = vec![0.0; DIMENSIONS];
    for trigram in characters.windows(3) {
        let hash = Sha256::digest(String::from_iter(trigram));
        sums[usize::from(u16::from_le_bytes([hash[0], hash[1]])) % DIMENSIONS] += f64::from(hash[2] & 1) * 2.0 - 1.0;
    }
    geometry::unit(&sums).unwrap_or(sums)
}
