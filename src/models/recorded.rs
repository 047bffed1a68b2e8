//! The models of an exported run, known by their identities alone. That is enough to find their cached replies.

use serde_json::{Value, json};

use super::Spec;
use crate::digest;

/// Entries of a manifest's `provenance.models`.
#[derive(Clone, Default)]
pub struct Recorded(pub Vec<Value>);

/// The digest of a model's identity, and its entry in a manifest.
pub type Provenance = (String, Value);

pub fn digest_of(entry: &Value) -> String {
    // It is stated where a key was taken out of the identity.
    let of_identity = || hex::encode(digest::of_json(entry["identity"].clone()));
    entry["identity_sha256"].as_str().map_or_else(of_identity, String::from)
}

impl Recorded {
    /// This machine may have another device and precision, so those only choose among several.
    pub fn local(&self, spec: &Spec, adapter: Option<&str>) -> Option<Provenance> {
        let template = json!(spec.template.as_ref().map(|template| digest::of_bytes(template.as_bytes())));
        let fits = |entry: &&Value| {
            let identity = &entry["identity"];
            // An adapter's folder may stand for its base too.
            let is_named = entry["name"] == *spec.name && entry["adapter"].as_str() == adapter
                || adapter.is_none() && entry["adapter"] == *spec.name;
            is_named
                && identity["role"] == json!(spec.role)
                && identity["template"] == template
                && (identity["quantized"] == true) == spec.is_quantized
        };
        let differs = |entry: &&Value| entry["identity"]["precision"] != json!(spec.backend.precision);
        let mut entry = self.0.iter().filter(fits).min_by_key(differs)?.clone();
        entry["weights_loaded"] = false.into();
        Some((digest_of(&entry), entry))
    }

    /// This machine's environment may name another endpoint.
    pub fn remote(&self, name: &str, endpoint: &str) -> Option<Provenance> {
        let named = self.0.iter().filter(|entry| entry["name"] == name);
        named
            .min_by_key(|entry| entry["identity"]["endpoint"] != endpoint)
            .map(|entry| (digest_of(entry), entry.clone()))
    }
}
