//! Makes a call that missed the cache, once: no other task or process makes it too, the budget has room, and the reply reaches the
//! cache even if its caller has gone.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use super::budget::Estimate;
use super::operation::Operation;
use super::provider::Backend;
use super::remote::embed;
use super::{Budget, Draw, Provider, Vendor};
use crate::cache::Entry;
use crate::cache::in_flight::Served;
use crate::chat::{Call, Request, TextDelta, Usage};
use crate::digest::{self, Hash};
use crate::error::{Error, Kind, Result};

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(40);

pub struct BilledCall {
    pub provider: Arc<Provider>,
    pub budget: Arc<Budget>,
    pub key: Hash,
    /// The key is the request's base key, and not that of a draw or of a repeated try.
    pub is_base_key: bool,
    pub draw: Option<String>,
    /// The digest of the model's identity.
    pub model: String,
    pub operation: Operation,
    pub summary: Value,
    pub estimate: Estimate,
}

impl BilledCall {
    pub async fn reply(self, listener: Option<UnboundedSender<TextDelta>>) -> Result<(Vec<u8>, Served)> {
        let (shared, key, was_billed) = (self.provider.shared.clone(), self.key, Arc::new(AtomicBool::new(false)));
        let start = || drop(tokio::spawn(self.run(listener, was_billed.clone())));
        let (reply, served) = shared.in_flight.reply(&shared.models.cache, key, start).await?;
        let was_made_elsewhere = served == Served::Computed && !was_billed.load(Ordering::Relaxed);
        Ok((reply, if was_made_elsewhere { Served::Shared } else { served }))
    }

    async fn run(self, listener: Option<UnboundedSender<TextDelta>>, was_billed: Arc<AtomicBool>) {
        let (shared, key) = (&self.provider.shared, self.key);
        let watched = shared.clone();
        let call = Call::new(move || watched.in_flight.drop_if_abandoned(&key), listener, shared.sent.clone());
        let (budget, estimate) = (self.budget.clone(), self.estimate);
        let call = Arc::new(call.on_failed_attempt(move || budget.count_failed_attempt(estimate)));
        // A panic must not leave callers waiting forever.
        let outcome = AssertUnwindSafe(self.find_or_call(&call, &was_billed)).catch_unwind().await;
        let outcome = outcome.unwrap_or_else(|_| Err(Error::item("warrant crashed on this call")));
        // Whoever has asked since then has started a call of their own.
        if !call.is_cancelled() {
            shared.in_flight.finish(&key, &outcome);
        }
    }

    async fn find_or_call(&self, call: &Arc<Call>, was_billed: &AtomicBool) -> Result<Vec<u8>> {
        let cache = &self.provider.shared.models.cache;
        let _lock = loop {
            match cache.call_locks.as_ref().map(|locks| locks.try_lock(&self.key)).transpose()? {
                // Another process is making this call.
                Some(None) => call.check_cancelled()?,
                lock => break lock,
            }
            tokio::time::sleep(LOCK_POLL_INTERVAL).await;
        };
        if let Some(reply) = cache.get(&self.key)? {
            return Ok(reply);
        }
        if self.provider.shared.terms.refuses_billed_calls && self.provider.spec.vendor != Vendor::Local {
            let refusal = format!(
                "the cache lacks a reply from {}, and a replay makes no paid calls unless you pass --no-cache",
                self.provider.spec
            );
            return Err(cache.failure(&self.key)?.unwrap_or_else(|| Error::fatal(refusal)));
        }
        if self.budget.caps_cost() && self.estimate.price.is_none() {
            let spec = &self.provider.spec;
            return Err(Error::fatal(format!(
                "--max-cost cannot be enforced, because the price of {spec} is unknown; state it in warrant.lua, in dollars \
                 for a million tokens: prices = {{ [\"{spec}\"] = {{ input = 1, output = 5 }} }}"
            )));
        }
        let reservation = self.budget.reserve(&self.model, self.estimate, call).await?;
        tracing::debug!(model = %self.provider.spec, key = %hex::encode(&self.key[..8]), "calling a language model");
        let raw = match self.ask(call).await {
            Err(error) if error.kind == Kind::Item && !call.is_cancelled() => {
                return cache.put_failure(&self.key, &error.message).and(Err(error));
            }
            outcome => outcome?,
        };
        was_billed.store(true, Ordering::Relaxed);
        let (charge, reply) = (reservation.commit(self.key, &Usage::of(&raw)), raw.to_string().into_bytes());
        let entry = Entry { key: self.key, model: &self.model, request: &self.summary, reply: &reply };
        cache.put_conversation(&entry, self.provider.spec.vendor != Vendor::Local, charge, self.owner().as_deref())?;
        Ok(reply)
    }

    /// Keeps any other item from taking a new reply under a base key as its own first draw.
    fn owner(&self) -> Option<String> {
        let may_be_drawn = matches!(&self.operation, Operation::Chat(request) if request.is_sampled());
        (self.is_base_key && may_be_drawn).then(|| self.draw.clone().unwrap_or(Draw::first_of_script().name))
    }

    /// Gives each draw its own seed, for the backends that take one.
    fn seeded(&self, request: &Arc<Request>) -> Arc<Request> {
        let mut request = request.clone();
        if let Some(seed) = request.seed.filter(|_| !self.is_base_key) {
            // Not by the key itself, which also depends on the device and the engine's version.
            let hash = digest::of_json(json!([seed, self.draw, request.ask_again.then(|| hex::encode(self.key))]));
            Arc::make_mut(&mut request).seed = hash.first_chunk().copied().map(u64::from_le_bytes);
        }
        request
    }

    async fn ask(&self, call: &Arc<Call>) -> Result<Value> {
        let named = |error: Error| error.within(&self.provider.spec);
        match (&self.provider.backend, &self.operation) {
            (Backend::Remote(remote), Operation::Chat(request)) => remote.chat(request, call).await.map_err(named),
            (Backend::Remote(remote), Operation::Embed(text)) => embed(remote, text, call).await.map_err(named),
            (Backend::Tinker(sampler), Operation::Chat(request)) => {
                sampler.chat(&self.seeded(request), call).await.map_err(named)
            }
            (Backend::Local(generator), Operation::Chat(request)) => {
                generator.chat(self.seeded(request), call.clone()).await
            }
            (Backend::Local(generator), Operation::Score(request)) => {
                generator.score(request.clone(), None, call.clone()).await
            }
            _ => unreachable!("the question was checked to fit"),
        }
    }
}
