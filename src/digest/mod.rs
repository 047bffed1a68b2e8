//! SHA-256 of bytes, files and JSON values.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::error::{OnFile, Result};

pub type Hash = [u8; 32];

pub fn of_bytes(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn of_file(path: &Path) -> Result<String> {
    let mut reader = BufReader::with_capacity(1 << 20, File::open(path).cannot("read", path)?);
    let mut hasher = Sha256::new();
    loop {
        let chunk = reader.fill_buf().cannot("read", path)?;
        if chunk.is_empty() {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}

/// The same for equal values, in whatever order their keys were inserted.
pub fn of_json(mut value: Value) -> Hash {
    value.sort_all_objects();
    Sha256::digest(value.to_string()).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn key_order_does_not_change_a_digest() {
        let digest = super::of_json(json!({"b": {"y": 1, "x": 2}, "a": 0}));
        assert_eq!(hex::encode(digest), super::of_bytes(br#"{"a":0,"b":{"x":2,"y":1}}"#));
    }
}
