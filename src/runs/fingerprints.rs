//! What a run keeps of the item behind each row, so that a diff can tell which rows are of the same item.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::stored::StoredRun;
use crate::error::Result;
use crate::formats::jsonl::Reader;

/// It has a line for each row.
pub const FILE: &str = "items.jsonl";

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Fingerprint {
    /// A digest of the item without its id, or of what the experiment's `pair_by` takes from it.
    pub item: String,
    /// One for each of its texts that are prose.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub texts: Vec<String>,
    /// Otherwise its row's id is its position.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_id: bool,
    /// `item` is from `pair_by`, so nothing else counts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_stated: bool,
}

/// Several words, and so no label or path. Some languages are written without spaces.
/// Stored fingerprints depend on this test, so a change to it would keep old runs from pairing with new ones.
pub fn is_prose(text: impl AsRef<[u8]>) -> bool {
    let text = text.as_ref();
    text.trim_ascii().contains(&b' ') || text.iter().filter(|byte| !byte.is_ascii()).count() > 12
}

impl StoredRun {
    /// In the order of the rows. None for a run that kept none.
    pub fn fingerprints(&self) -> Result<Vec<Fingerprint>> {
        let path = self.dir.join(FILE);
        if !path.is_file() {
            return Ok(Vec::new());
        }
        let mut reader = Reader::open(&path.to_string_lossy(), true)?;
        std::iter::from_fn(|| reader.next(PhantomData).transpose()).collect()
    }
}
