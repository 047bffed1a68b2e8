//! The models of an exported run, known by their identities alone. That is enough to find their cached replies.

use serde_json::json;

use super::layers::WeightFormat;
use super::spec::ModelSpec;
use crate::digest;
use crate::runs::manifest::{self, ModelEntry};

/// Entries of a manifest's `provenance.models`.
#[derive(Clone, Default)]
pub struct Recorded(pub Vec<ModelEntry>);

/// The digest of a model's identity, and its entry in a manifest.
pub type ModelIdentity = (String, ModelEntry);

impl Recorded {
    pub fn of(run: &manifest::Provenance) -> Self {
        Self(run.models.iter().map(|entry| ModelEntry::clone(entry)).collect())
    }

    /// This machine may have another device and precision, so those only choose among several.
    pub fn local(&self, spec: &ModelSpec, adapter: Option<&str>) -> Option<ModelIdentity> {
        let template = json!(spec.template.as_ref().map(|template| digest::of_bytes(template.as_bytes())));
        let fits = |entry: &&ModelEntry| {
            let identity = &entry.identity;
            // An adapter's folder may stand for its base too.
            let is_named = *entry.name == *spec.name && entry.adapter.as_deref() == adapter
                || adapter.is_none() && entry.adapter.as_deref() == Some(&spec.name);
            is_named
                && identity["role"] == json!(spec.role)
                && identity["labels"] == json!(spec.labels)
                && identity["template"] == template
                && identity["date"] == json!(spec.date.map(|date| date.to_string()))
                && (identity["quantized"] == true) == (spec.rounded_to == Some(WeightFormat::FOUR_BITS))
        };
        let differs = |entry: &&ModelEntry| entry.identity["precision"] != json!(spec.backend.precision);
        let mut entry = self.0.iter().filter(fits).min_by_key(differs)?.clone();
        entry.weights_loaded = false.into();
        Some((entry.digest(), entry))
    }

    /// This machine's environment may name another endpoint.
    pub fn remote(&self, name: &str, endpoint: &str) -> Option<ModelIdentity> {
        let named = self.0.iter().filter(|entry| *entry.name == name);
        named.min_by_key(|entry| entry.identity["endpoint"] != endpoint).map(|entry| (entry.digest(), entry.clone()))
    }
}
