//! Which local model is meant, and how it is to run.

use jiff::civil::Date;
use serde::Serialize;

use super::backend::Backend;
use super::layers::WeightFormat;
use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Nli,
    Classifier,
    Reranker,
    Tagger,
    Embedder,
    Generator,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ModelSpec {
    pub role: Role,
    /// A hub name, a folder or a GGUF file.
    pub name: String,
    /// The same, as `Models::locate` gives it.
    pub location: String,
    pub backend: Backend,
    /// An encoder's: its name, and the same as `Models::locate` gives it.
    pub adapter: Option<[String; 2]>,
    /// The names of an NLI model's outputs in place of its own, or those of a classifier's new head.
    pub labels: Option<Vec<String>>,
    /// A chat template in place of the model's own.
    pub template: Option<String>,
    /// What the chat template is told of today.
    pub date: Option<Date>,
    /// What weights that are stored as floats are rounded to.
    pub rounded_to: Option<WeightFormat>,
}

impl ModelSpec {
    pub(super) fn add_context(&self, error: Error) -> Error {
        if error.is_fatal() { error } else { error.within(format!("cannot use the model {}", self.name)) }
    }
}
