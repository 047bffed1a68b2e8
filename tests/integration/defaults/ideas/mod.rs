//! The ideas pipeline under its default settings.

mod counting;
mod ingesting;
mod overwriting;

use serde_json::{Value, json};

use crate::ideas::METHOD;

/// A row as althist writes it. A model's was steered to `evidence_gap`.
fn labelled(paper: &str, source: &str, motivation: &str, pattern: &str) -> Value {
    let annotation = json!({ "opportunity_pattern": { "primary": pattern }, "method_paradigm": { "primary": "robustification" },
        "diagnostics": { "boilerplate_score": motivation.len() % 4 } });
    json!({ "paper_id": paper, "source": source, "condition": (source != "human").then(|| json!({ "pattern": "evidence_gap" })),
        "idea": { "motivation": motivation, "method": METHOD }, "annotation": annotation })
}

/// The first row of a table that has these fields.
fn entry(table: &Value, fields: Value) -> &Value {
    let has_them = |row: &&Value| fields.as_object().unwrap().iter().all(|(name, value)| row[name] == *value);
    table.as_array().unwrap().iter().find(has_them).unwrap()
}
