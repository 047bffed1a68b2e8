//! One adapter in training as scripts see it, on this machine or on Tinker.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Mutex;

use super::provider::Backend;
use super::{Options, Provider, Providers, Spec, tinker};
use crate::chat::Request;
use crate::digest;
use crate::error::{Error, Result};
use crate::models::generation::{Example, Vocabulary};
use crate::models::training;
use crate::models::training::types::{Datum, Outcome, Settings, Step};

enum Place {
    Local(training::Trainer),
    Tinker(tinker::Trainer),
}

pub struct Trainer {
    pub base: Arc<Provider>,
    place: Place,
    /// Of the adapter as it is now. It is held while the adapter changes.
    sampler: Mutex<Option<Arc<Provider>>>,
}

impl Trainer {
    /// Needs no key and no network.
    pub fn open(shared: Arc<Providers>, spec: Spec, settings: Settings) -> Result<Self> {
        let Settings { precision, device, quantize, .. } = settings;
        let options =
            Options { precision, device, quantize, template: settings.template.clone(), ..Options::default() };
        let (base, terms) = (Provider::open(shared.clone(), spec.clone(), options)?, &shared.terms);
        let place = match &base.backend {
            Backend::Local(_) if base.adapter().is_some() => {
                Err(Error::setup("this is an adapter; training starts from its base, and then loads it"))
            }
            Backend::Local(generator) => Ok(Place::Local(training::Trainer::new(generator.clone(), settings))),
            Backend::Tinker(_) if terms.is_offline => Err(Error::setup("it cannot train under --offline")),
            Backend::Tinker(_) if terms.caps.cost.is_some() || terms.caps.tokens.is_some() => {
                Err(Error::setup("--max-cost and --max-tokens-total do not count training, so they cannot be kept"))
            }
            Backend::Tinker(sampler) => {
                tinker::Trainer::new(sampler.service.clone(), spec.model.clone(), &settings).map(Place::Tinker)
            }
            Backend::Remote(_) => Err(Error::setup("only local and tinker models can be trained")),
        };
        Ok(Self { place: place.map_err(|error| error.within(&spec))?, base: base.into(), sampler: Mutex::default() })
    }

    /// A failure of the service would be the same for whatever came next.
    fn blame(&self, error: Error) -> Error {
        error.for_all_items().within(&self.base.spec)
    }

    async fn with_vocabulary<T>(&self, work: impl FnOnce(&Vocabulary) -> Result<T>) -> Result<T> {
        match &self.place {
            Place::Local(local) => work(&local.base.network().await?.vocabulary),
            Place::Tinker(tinker) => work(&*tinker.vocabulary().await.map_err(|error| self.blame(error))?),
        }
    }

    pub async fn encode(&self, request: &Request, reply: Option<&str>) -> Result<Example> {
        self.with_vocabulary(|vocabulary| vocabulary.example(request, reply)).await
    }

    /// With `with_gradients`, adds to the gradients.
    pub async fn forward(&self, data: Vec<Datum>, with_gradients: bool) -> Result<Outcome> {
        let check = |vocabulary: &Vocabulary| {
            let own = |(datum, number): (&Datum, usize)| {
                datum
                    .check(vocabulary.size(), vocabulary.context)
                    .map_err(|error| error.within(format!("data[{number}]")))
            };
            data.iter().zip(1..).try_for_each(own)
        };
        self.with_vocabulary(check).await?;
        match &self.place {
            Place::Local(local) => local.forward(data, with_gradients).await,
            Place::Tinker(tinker) => tinker.forward(&data, with_gradients).await.map_err(|error| self.blame(error)),
        }
    }

    /// Gives the norm of the gradients, if it is known.
    pub async fn step(&self, step: Step) -> Result<Option<f64>> {
        step.check()?;
        let mut sampler = self.sampler.lock().await;
        *sampler = None;
        match &self.place {
            Place::Local(local) => local.step(step).await.map(Some),
            Place::Tinker(tinker) => tinker.step(step).await.map_err(|error| self.blame(error)),
        }
    }

    /// Gives what `load` takes.
    pub async fn save(&self, place: String, with_optimizer: bool) -> Result<String> {
        match &self.place {
            Place::Local(local) => {
                let folder = self.base.shared.models.files.for_writing(&place)?;
                local.save(folder.clone(), with_optimizer).await?;
                // In a replay, an absolute path would lead to the user's own adapter.
                Ok(if place.starts_with('/') { folder.to_string_lossy().into_owned() } else { place })
            }
            Place::Tinker(tinker) => tinker.save(&place, with_optimizer).await.map_err(|error| self.blame(error)),
        }
    }

    pub async fn load(&self, path: String, with_optimizer: bool) -> Result<()> {
        let mut sampler = self.sampler.lock().await;
        *sampler = None;
        match &self.place {
            Place::Local(local) => {
                local.load(path.clone(), self.base.shared.models.locate(&path), with_optimizer).await
            }
            Place::Tinker(tinker) => tinker.load(&path, with_optimizer).await.map_err(|error| self.blame(error)),
        }
    }

    pub async fn sampler(&self) -> Result<Arc<Provider>> {
        let mut sampler = self.sampler.lock().await;
        if let Some(current) = &*sampler {
            return Ok(current.clone());
        }
        let (shared, spec) = (self.base.shared.clone(), self.base.spec.clone());
        let provider = match &self.place {
            Place::Local(local) => {
                let snapshot = local.snapshot().await?;
                let trained_weights = snapshot.provenance().map(|(digest, _)| digest);
                Provider { trained_weights, ..Provider::new(shared, spec, Backend::Local(snapshot.into())) }
            }
            Place::Tinker(tinker) => {
                let model = tinker.snapshot().await.map_err(|error| self.blame(error))?;
                Provider::open(shared, Spec { model, ..spec }, Options::default())?
            }
        };
        Ok(sampler.insert(provider.into()).clone())
    }

    pub async fn fingerprint(&self) -> Result<String> {
        let identity: Value = match &self.place {
            Place::Local(local) => local.identity().await?,
            Place::Tinker(tinker) => tinker.identity().await,
        };
        Ok(hex::encode(digest::of_json(identity)))
    }
}
