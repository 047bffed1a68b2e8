//! One language model as scripts see it: how it is opened, and what identifies it.

use std::sync::{Arc, Once};

use serde_json::json;

use super::remote::Remote;
use super::tinker::Sampler;
use super::{Options, Providers, Spec, Vendor};
use crate::digest;
use crate::error::{Error, Kind, Result};
use crate::models::generation::{self, Generator};
use crate::models::{ModelIdentity, Models, Preference};
use crate::runs::manifest::ModelEntry;

pub(super) enum Backend {
    Remote(Arc<Remote>),
    Local(Arc<Generator>),
    Tinker(Sampler),
}

pub struct Provider {
    pub spec: Spec,
    pub(super) backend: Backend,
    pub(super) shared: Arc<Providers>,
    /// Tells apart the states of an adapter in training, which have one name.
    pub(super) trained_weights: Option<String>,
    pub(super) truncation_warning: Once,
}

impl Provider {
    /// Needs no key and no network.
    pub fn open(shared: Arc<Providers>, spec: Spec, options: Options) -> Result<Self> {
        let backend = if spec.vendor == Vendor::Local {
            open_local(&shared.models, &spec.model, options).map(Backend::Local)
        } else if options.adapter.is_some() {
            Err(Error::setup("only a local model takes an adapter; a server offers its own as models"))
        } else if options.quantize {
            Err(Error::setup("only a local model can be quantized"))
        } else if spec.vendor == Vendor::Tinker {
            let service = shared.tinker.open(spec.base_url.as_deref(), options.key_variable.clone());
            let concurrency = options.or(shared.terms.defaults).concurrency.map(usize::from);
            service.map(|service| Backend::Tinker(Sampler::new(service, spec.model.clone(), concurrency)))
        } else {
            Remote::open(&spec, options.or(shared.terms.defaults), &shared.endpoints)
                .map(|remote| Backend::Remote(remote.into()))
        };
        let backend = backend.map_err(|error| error.with_kind(Kind::Setup).within(&spec))?;
        Ok(Self::new(shared, spec, backend))
    }

    pub(super) fn new(shared: Arc<Providers>, spec: Spec, backend: Backend) -> Self {
        Self { spec, backend, shared, trained_weights: None, truncation_warning: Once::new() }
    }

    fn base_url(&self) -> Option<String> {
        match &self.backend {
            Backend::Remote(remote) => Some(remote.base()),
            Backend::Tinker(sampler) => Some(sampler.service.base()),
            Backend::Local(_) => None,
        }
    }

    /// The adapter's folder or hub name.
    pub fn adapter(&self) -> Option<&str> {
        let Backend::Local(generator) = &self.backend else { return None };
        generator.adapter_name.as_deref()
    }

    /// The spec, with the base URL that is in force.
    pub fn address(&self) -> String {
        self.base_url().map_or_else(|| self.spec.to_string(), |base| format!("{}@{base}", self.spec))
    }

    /// Its identity in the export that is being replayed.
    pub(super) fn recorded(&self) -> Option<ModelIdentity> {
        let recorded = &self.shared.models.recorded;
        match &self.backend {
            _ if recorded.0.is_empty() => None,
            Backend::Local(generator) => recorded.local(&generator.spec, self.adapter()),
            _ => recorded.remote(&self.spec.to_string(), &self.base_url()?),
        }
    }

    pub fn provenance(&self) -> ModelIdentity {
        if let Some(recorded) = self.recorded() {
            return recorded;
        }
        let identity = match &self.backend {
            Backend::Local(generator) if let Some(known) = generator.provenance() => return known,
            Backend::Local(_) => json!({ "provider": "local", "model": self.spec.model }),
            _ => json!({ "provider": self.spec.vendor.name(), "endpoint": self.base_url(), "model": self.spec.model }),
        };
        let entry = ModelEntry {
            name: self.spec.to_string().into(),
            identity: identity.into(),
            replied_as: self.replied_as().map(Into::into).unwrap_or_default(),
            ..ModelEntry::default()
        };
        (entry.digest(), entry)
    }

    /// A digest of a local model's files and adapter, whatever they run on. Replays need no files, and have none.
    pub async fn weights(&self) -> Option<String> {
        let Backend::Local(generator) = &self.backend else { return None };
        if self.recorded().is_some() || !self.shared.terms.transcripts.is_empty() {
            return None;
        }
        // The first call reports the error.
        generator.describe().await.ok()?;
        let identity = &generator.provenance()?.1.identity;
        let parts = ["files", "template", "quantized", "adapter"].map(|part| &identity[part]);
        Some(hex::encode(&digest::of_json(json!(parts))[..8]))
    }
}

/// An adapter's folder stands for its base with it, so any command that takes a model takes an adapter.
fn open_local(models: &Models, name: &str, options: Options) -> Result<Arc<Generator>> {
    let (base, adapter) = match (generation::base_of_adapter(&models.locate(name))?, options.adapter) {
        (Some(_), Some(_)) => return Err(Error::setup("it is an adapter itself, and cannot take another")),
        (Some(base), None) => (base, Some(name.into())),
        (None, adapter) => (name.into(), adapter),
    };
    let preference = Preference { precision: options.precision, device: options.device };
    let base = models.generator(&base, preference, options.template, options.quantize)?;
    Ok(adapter.map_or(base.clone(), |name| base.with_adapter(name.clone(), models.locate(&name)).into()))
}
