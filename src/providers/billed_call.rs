//! Buying a reply once: no other task or process is at it, the budget has room, and it reaches the
//! cache even if its caller has gone.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use super::budget::Estimate;
use super::provider::Backend;
use super::{Budget, Draw, Price, Provider, Vendor};
use crate::cache::Entry;
use crate::cache::in_flight::Served;
use crate::chat::{Call, Request, TextDelta, Usage};
use crate::digest::{self, Hash};
use crate::error::{Error, Kind, Result};

const CLAIM_INTERVAL: Duration = Duration::from_millis(40);

#[derive(Clone)]
pub enum Question {
    Chat(Arc<Request>),
    Score(Arc<Request>),
    Embed(String),
}

impl Question {
    pub fn only_local() -> Error {
        Error::setup("score needs a local model")
    }

    pub fn check_fits(&self, vendor: Vendor) -> Result<()> {
        match (self, vendor) {
            (Self::Score(_), Vendor::Anthropic | Vendor::OpenAi | Vendor::Tinker) => Err(Self::only_local()),
            (Self::Embed(_), Vendor::Anthropic | Vendor::Local | Vendor::Tinker) => {
                Err(Error::setup("embed needs an openai endpoint; models.embedder opens a local model"))
            }
            (Self::Embed(text), _) if text.trim().is_empty() => Err(Error::item("an empty text has no embedding")),
            _ => Ok(()),
        }
    }

    /// It is hashed into the cache key.
    pub fn summary(&self) -> Value {
        let (call, mut summary) = match self {
            Self::Chat(request) => ("chat", request.summary().into()),
            Self::Score(request) => ("force", request.summary().into()),
            Self::Embed(text) => ("embed", json!({ "text": text })),
        };
        summary["call"] = call.into();
        summary
    }

    pub fn estimate(&self, price: Option<Price>) -> Estimate {
        match self {
            Self::Chat(request) => Estimate::of_chat(request, price),
            Self::Score(request) => Estimate { most_output_tokens: 0, ..Estimate::of_chat(request, price) },
            Self::Embed(text) => Estimate { most_input_tokens: text.len() as u64 + 4, most_output_tokens: 0, price },
        }
    }
}

pub struct Purchase {
    pub provider: Arc<Provider>,
    pub budget: Arc<Budget>,
    pub key: Hash,
    /// The key is the request's own, and not that of a draw or of a further try.
    pub is_plain: bool,
    pub draw: Option<String>,
    /// The digest of its identity.
    pub model: String,
    pub question: Question,
    pub summary: Value,
    pub estimate: Estimate,
}

impl Purchase {
    pub async fn reply(self, listener: Option<UnboundedSender<TextDelta>>) -> Result<(Vec<u8>, Served)> {
        let (shared, key, was_bought) = (self.provider.shared.clone(), self.key, Arc::new(AtomicBool::new(false)));
        let start = || drop(tokio::spawn(self.run(listener, was_bought.clone())));
        let (reply, served) = shared.in_flight.reply(&shared.models.cache, key, start).await?;
        let is_another_processes = served == Served::Computed && !was_bought.load(Ordering::Relaxed);
        Ok((reply, if is_another_processes { Served::Shared } else { served }))
    }

    async fn run(self, listener: Option<UnboundedSender<TextDelta>>, was_bought: Arc<AtomicBool>) {
        let (shared, key) = (&self.provider.shared, self.key);
        let watched = shared.clone();
        let call = Call::new(move || watched.in_flight.drop_if_abandoned(&key), listener, shared.sent.clone());
        let (budget, estimate) = (self.budget.clone(), self.estimate);
        let call = Arc::new(call.on_broken_attempt(move || budget.count_broken_attempt(estimate)));
        // A panic must not leave callers waiting forever.
        let outcome = AssertUnwindSafe(self.find_or_buy(&call, &was_bought)).catch_unwind().await;
        let outcome = outcome.unwrap_or_else(|_| Err(Error::item("warrant crashed on this call")));
        // Whoever has asked since then has a purchase of their own.
        if !call.was_given_up() {
            shared.in_flight.finish(&key, &outcome);
        }
    }

    async fn find_or_buy(&self, call: &Arc<Call>, was_bought: &AtomicBool) -> Result<Vec<u8>> {
        let cache = &self.provider.shared.models.cache;
        let _claim = match &cache.call_locks {
            None => None,
            Some(call_locks) => loop {
                if let claim @ Some(_) = call_locks.try_lock(&self.key)? {
                    break claim;
                }
                call.go_on()?;
                tokio::time::sleep(CLAIM_INTERVAL).await;
            },
        };
        if let Some(reply) = cache.get(&self.key)? {
            return Ok(reply);
        }
        if self.provider.shared.terms.buys_nothing && self.provider.spec.vendor != Vendor::Local {
            let refusal = format!(
                "the cache lacks a reply of {}, and a replay buys none unless given --no-cache",
                self.provider.spec
            );
            return Err(cache.failure(&self.key)?.unwrap_or_else(|| Error::fatal(refusal)));
        }
        if self.budget.caps_cost() && self.estimate.price.is_none() {
            let spec = &self.provider.spec;
            return Err(Error::fatal(format!(
                "--max-cost cannot be kept, because the price of {spec} is unknown; state it in warrant.lua, in dollars \
                 for a million tokens: prices = {{ [\"{spec}\"] = {{ input = 1, output = 5 }} }}"
            )));
        }
        let reservation = self.budget.reserve(&self.model, self.estimate, call).await?;
        tracing::debug!(model = %self.provider.spec, key = %hex::encode(&self.key[..8]), "calling a language model");
        let raw = match self.ask(call).await {
            Err(error) if error.kind == Kind::Item && !call.was_given_up() => {
                return cache.put_failure(&self.key, &error.message).and(Err(error));
            }
            outcome => outcome?,
        };
        was_bought.store(true, Ordering::Relaxed);
        let (charge, reply) = (reservation.settle(self.key, &Usage::of(&raw)), raw.to_string().into_bytes());
        let entry = Entry { key: self.key, model: &self.model, request: &self.summary, reply: &reply };
        cache.put_conversation(&entry, self.provider.spec.vendor != Vendor::Local, charge, self.owner().as_deref())?;
        Ok(reply)
    }

    /// Keeps any other place from taking a new reply under a plain key as its first draw.
    fn owner(&self) -> Option<String> {
        let may_be_drawn = matches!(&self.question, Question::Chat(request) if request.is_sampled());
        (self.is_plain && may_be_drawn).then(|| self.draw.clone().unwrap_or(Draw::first_of_script().name))
    }

    /// With a seed for each key, for the backends that sample by one.
    fn seeded(&self, request: &Arc<Request>) -> Arc<Request> {
        let mut request = request.clone();
        if let Some(seed) = request.seed.filter(|_| !self.is_plain) {
            // Not by the key itself, which also depends on the device and the engine's version.
            let hash = digest::of_json(json!([seed, self.draw, request.ask_again.then(|| hex::encode(self.key))]));
            Arc::make_mut(&mut request).seed = hash.first_chunk().copied().map(u64::from_le_bytes);
        }
        request
    }

    async fn ask(&self, call: &Arc<Call>) -> Result<Value> {
        let named = |error: Error| error.within(&self.provider.spec);
        match (&self.provider.backend, &self.question) {
            (Backend::Remote(remote), Question::Chat(request)) => remote.chat(request, call).await.map_err(named),
            (Backend::Remote(remote), Question::Embed(text)) => remote.embed(text, call).await.map_err(named),
            (Backend::Tinker(sampler), Question::Chat(request)) => {
                sampler.chat(&self.seeded(request), call).await.map_err(named)
            }
            (Backend::Local(generator), Question::Chat(request)) => {
                generator.chat(self.seeded(request), call.clone()).await
            }
            (Backend::Local(generator), Question::Score(request)) => {
                generator.score(request.clone(), None, call.clone()).await
            }
            _ => unreachable!("the question was checked to fit"),
        }
    }
}
