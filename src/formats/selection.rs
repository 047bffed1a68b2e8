//! Reads only some fields of a record. The others are checked as JSON, and never built.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Deserialize)]
#[serde(untagged, expecting = "true, or a table of the fields to keep")]
pub enum Selection {
    Whole(bool),
    Fields(BTreeMap<String, Selection>),
}

impl Selection {
    /// A value that is no object is kept whole.
    pub fn of(&self, json: &str) -> serde_json::Result<Value> {
        match self {
            Self::Fields(wanted) if json.trim_start().starts_with('{') => {
                let fields: HashMap<Cow<str>, &RawValue> = serde_json::from_str(json)?;
                let kept = wanted.iter().filter(|(_, inner)| !matches!(inner, Self::Whole(false)));
                kept.filter_map(|(name, inner)| Some((name, inner, fields.get(name.as_str())?)))
                    .map(|(name, inner, field)| Ok((name.clone(), inner.of(field.get())?)))
                    .collect()
            }
            _ => serde_json::from_str(json),
        }
    }
}
