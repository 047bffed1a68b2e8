//! One language model as scripts see it: a request in, a checked reply out.

use std::sync::{Arc, Once};

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use super::billed_call::{Purchase, Question};
use super::budget::Estimate;
use super::remote::Remote;
use super::tinker::Sampler;
use super::{Budget, Draw, Options, Price, Providers, Spec, Vendor};
use crate::cache;
use crate::cache::in_flight::Served;
use crate::chat::{Call, Reply, Request, TextDelta, Usage};
use crate::digest::{self, Hash};
use crate::error::{Error, Kind, Result};
use crate::json::compare;
use crate::models::generation::{self, Export, Generator};
use crate::models::{Models, Preference, Provenance};
use crate::runs::manifest::ModelEntry;
use crate::{secrets, terminal};

/// In a shorter prompt, a low count of tokens shows nothing.
const LONG_PROMPT_TOKENS: u64 = 200;
/// Servers cut prompts to their context, and none has a smaller one. A lower count may only be a wrong count.
const SMALLEST_CONTEXT_TOKENS: u64 = 1024;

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
    pub(super) warn_of_truncation: Once,
}

/// Who pays for a call, and at what price.
pub struct Billing<'a> {
    pub budget: &'a Arc<Budget>,
    pub price: Option<Price>,
}

pub struct ReplyOrigin {
    pub key: Hash,
    pub served: Served,
    /// The one that the reply was read from.
    pub transcript: Option<String>,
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
            let service = shared.tinker.open_with_key(spec.base_url.as_deref(), options.key_variable.clone());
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
        Self { spec, backend, shared, trained_weights: None, warn_of_truncation: Once::new() }
    }

    fn base_url(&self) -> Option<String> {
        match &self.backend {
            Backend::Remote(remote) => Some(remote.base()),
            Backend::Tinker(sampler) => Some(sampler.service.base()),
            Backend::Local(_) => None,
        }
    }

    /// Its folder or hub name.
    pub fn adapter(&self) -> Option<&str> {
        let Backend::Local(generator) = &self.backend else { return None };
        generator.adapter_name.as_deref()
    }

    /// The spec, with the base URL that is in force.
    pub fn address(&self) -> String {
        self.base_url().map_or_else(|| self.spec.to_string(), |base| format!("{}@{base}", self.spec))
    }

    /// Its identity in the export that is being replayed.
    fn recorded(&self) -> Option<Provenance> {
        let recorded = &self.shared.models.recorded;
        match &self.backend {
            _ if recorded.0.is_empty() => None,
            Backend::Local(generator) => recorded.local(&generator.spec, self.adapter()),
            _ => recorded.remote(&self.spec.to_string(), &self.base_url()?),
        }
    }

    pub fn provenance(&self) -> Provenance {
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
        // The first call tells what is wrong.
        generator.describe().await.ok()?;
        let identity = &generator.provenance()?.1.identity;
        let parts = ["files", "template", "quantized", "adapter"].map(|part| &identity[part]);
        Some(hex::encode(&digest::of_json(json!(parts))[..8]))
    }

    /// The reply is not yet checked against the request, so that one which fails still has its receipt.
    pub async fn chat(
        self: &Arc<Self>,
        request: &Arc<Request>,
        draw: Option<Draw>,
        billing: Billing<'_>,
        listener: Option<UnboundedSender<TextDelta>>,
    ) -> Result<(Reply, ReplyOrigin)> {
        let (mut reply, origin) = match self.shared.replay.reply(self, request, draw.as_ref())? {
            Some((mut reply, path)) => {
                let key = self.count_recorded(&mut reply, path, request, &billing)?;
                (reply, ReplyOrigin { key, served: Served::Cached, transcript: Some(path.into()) })
            }
            None => {
                let (raw, origin) =
                    self.obtain(Question::Chat(request.clone()), draw.as_ref(), &billing, listener).await?;
                (Reply::read(raw)?, origin)
            }
        };
        reply.key = Some(hex::encode(origin.key));
        reply.draw = draw.map(|draw| draw.name);
        reply.cost = billing.price.and_then(|price| price.of(&reply.usage));
        reply.truncated = self.shows_truncation(request, &reply.usage);
        if reply.truncated && !request.allow_truncation {
            self.warn_of_truncation.call_once(|| terminal::warn(&self.truncation(request, &reply.usage)));
        }
        Ok((reply, origin))
    }

    /// Puts a reply from a transcript on the budget, and gives its key.
    pub fn count_recorded(&self, reply: &mut Reply, path: &str, request: &Request, billing: &Billing) -> Result<Hash> {
        self.note_replier(&reply.raw, Some(path))?;
        let own_key = reply.key.as_ref().and_then(|key| hex::FromHex::from_hex(key).ok());
        let key = own_key.unwrap_or_else(|| digest::of_json(reply.raw.clone()));
        let estimate = Estimate::of_chat(request, billing.price);
        billing.budget.count(key, &reply.usage, estimate);
        reply.cost = estimate.cost(&reply.usage);
        reply.truncated = self.shows_truncation(request, &reply.usage);
        Ok(key)
    }

    pub(super) fn shows_truncation(&self, request: &Request, usage: &Usage) -> bool {
        let (Backend::Remote(_), Some(counted @ 1..)) = (&self.backend, usage.input_tokens) else { return false };
        request.least_input_tokens() >= LONG_PROMPT_TOKENS.max(counted + 1)
    }

    /// The reply is to a part of the prompt, and so no answer to it.
    pub fn refuses_as_truncated(&self, request: &Request, usage: &Usage) -> bool {
        !request.allow_truncation
            && usage.input_tokens >= Some(SMALLEST_CONTEXT_TOKENS)
            && self.shows_truncation(request, usage)
    }

    fn truncation(&self, request: &Request, usage: &Usage) -> String {
        format!(
            "{} counted {} tokens in a prompt of at least {}, so the server has dropped part of it; \
             raise its context length (Ollama's is OLLAMA_CONTEXT_LENGTH)",
            self.spec,
            usage.input_tokens.unwrap_or(0),
            request.least_input_tokens()
        )
    }

    pub async fn embed(self: &Arc<Self>, text: String, billing: Billing<'_>) -> Result<(Vec<f64>, ReplyOrigin)> {
        let (mut raw, origin) = self.obtain(Question::Embed(text), None, &billing, None).await?;
        let values = serde_json::from_value(raw["embedding"].take());
        Ok((values.map_err(|_| Error::fatal("the cache holds a damaged reply"))?, origin))
    }

    pub async fn score(self: &Arc<Self>, request: Request, billing: Billing<'_>) -> Result<(Value, ReplyOrigin)> {
        self.obtain(Question::Score(request.into()), None, &billing, None).await
    }

    /// Like `score`, and writes hidden states. They are too large to cache.
    pub async fn export(&self, request: Request, export: Export) -> Result<Value> {
        let Backend::Local(generator) = &self.backend else { return Err(Question::only_local()) };
        let is_wanted = Arc::new(());
        let watched = Arc::downgrade(&is_wanted);
        let call = Call::new(move || watched.strong_count() == 0, None, Arc::default());
        generator.score(request.into(), Some(export), call.into()).await
    }

    async fn obtain(
        self: &Arc<Self>,
        question: Question,
        mut draw: Option<&Draw>,
        billing: &Billing<'_>,
        listener: Option<UnboundedSender<TextDelta>>,
    ) -> Result<(Value, ReplyOrigin)> {
        question.check_fits(self.spec.vendor).map_err(|error| error.within(&self.spec))?;
        if let (Backend::Local(generator), None) = (&self.backend, self.recorded()) {
            generator.describe().await?;
            if let Question::Chat(request) = &question
                && generator.is_greedy(request).await?
            {
                draw = None;
            }
        }
        let (model, mut summary) = (self.provenance().0, question.summary());
        let (plain, estimate) = (self.plain_key(&model, &question, &mut summary), question.estimate(billing.price));
        let key = self.key_of(plain, &question, draw)?;
        summary["to"] = self.address().into();
        let (cache, budget) = (&self.shared.models.cache, billing.budget.clone());
        let outcome = if self.shared.terms.is_offline {
            let miss = || Err(self.miss(&key, &question, &summary, draw)?);
            cache.get(&key)?.map_or_else(miss, |reply| Ok((reply, Served::Cached)))
        } else {
            let (provider, question, is_plain) = (self.clone(), question.clone(), key == plain);
            let draw = draw.map(|draw| draw.name.clone());
            Purchase { provider, budget, key, is_plain, draw, model, question, summary, estimate }.reply(listener).await
        };
        let (reply, served) = outcome.inspect_err(|error| billing.budget.note_failure(&key, error))?;
        let raw: Value = serde_json::from_slice(&reply).map_err(|_| Error::fatal("the cache holds a damaged reply"))?;
        billing.budget.count(key, &Usage::of(&raw), estimate);
        self.refuse_retired(&raw)?;
        self.note_replier(&raw, None)?;
        self.refuse_truncated(&key, &question, &Usage::of(&raw))
            .inspect_err(|error| billing.budget.note_failure(&key, error))?;
        Ok((raw, ReplyOrigin { key, served, transcript: None }))
    }

    /// Scores have been computed in two ways, and only a replay takes those of the first.
    fn plain_key(&self, model: &str, question: &Question, summary: &mut Value) -> Hash {
        let key = cache::key(model, summary);
        if !matches!(question, Question::Score(_)) || self.is_replayed(&key) {
            return key;
        }
        summary["spans"] = 2.into();
        cache::key(model, summary)
    }

    fn is_replayed(&self, key: &Hash) -> bool {
        self.shared.replayed_keys.as_ref().is_some_and(|keys| keys.contains(key))
    }

    fn refuse_truncated(&self, key: &Hash, question: &Question, usage: &Usage) -> Result<()> {
        match question {
            Question::Chat(request) if self.refuses_as_truncated(request, usage) && !self.is_replayed(key) => {
                let message = self.truncation(request, usage);
                self.shared.models.cache.put_failure(key, &message).and(Err(Error::item(message)))
            }
            _ => Ok(()),
        }
    }

    /// A call that failed its item does so again. Any other miss ends the run.
    fn miss(&self, key: &Hash, question: &Question, summary: &Value, draw: Option<&Draw>) -> Result<Error> {
        if let Some(failure) = self.shared.models.cache.failure(key)? {
            return Ok(failure);
        }
        let summary = &*secrets::hidden_json(summary);
        let in_cache = self.shared.models.cache.nearest_conversation(summary)?.map(|nearest| {
            let how = match compare::describe(&nearest, summary) {
                none if none.is_empty() => self.why_equal_request_misses(draw),
                places => format!("it differs from the nearest cached request in{places}"),
            };
            (compare::distance(&nearest, summary), how)
        });
        let in_transcripts = match question {
            Question::Chat(request) => self.shared.replay.explain_miss(self, request)?,
            _ => None,
        };
        let nearest = in_transcripts.into_iter().chain(in_cache).min_by(|a, b| a.0.total_cmp(&b.0));
        let how = nearest.map_or("nothing like it has been recorded".into(), |(_, how)| how);
        Ok(Error::fatal(format!("--offline has no reply to a request to {}: {how}", self.spec)))
    }

    fn why_equal_request_misses(&self, draw: Option<&Draw>) -> String {
        let other = match self.backend {
            Backend::Local(_) => "other model files, precision or device",
            _ => "a model that has been retired",
        };
        let other_draw = draw.map(|draw| format!("as another draw than {}, or ", draw.name));
        format!("it was cached {}for {other}", other_draw.unwrap_or_default())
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
