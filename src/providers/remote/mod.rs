//! Models behind HTTP: Anthropic's Messages API, and OpenAI's with the servers that speak it.

pub mod anthropic;
pub(super) mod credentials;
mod embeddings;
pub(super) mod endpoint;
pub(super) mod errors;
pub mod openai;
mod pacing;
mod profile;
pub mod stream;
pub(super) mod trusted_hosts;

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use self::credentials::Credentials;
use self::embeddings::PendingTexts;
pub use self::embeddings::embed;
pub use self::endpoint::Endpoints;
use self::endpoint::{ApiRequest, Endpoint};
use super::spec::{Options, Spec, Vendor};
use crate::chat::{Call, Reply, Request};
use crate::error::{Error, Result};
use crate::net::{Cause, RequestFailure};
use crate::terminal;

/// A longer reply can outlast an idle connection, so it is streamed. Anthropic's SDK has the same limit.
const MAX_TOKENS_UNSTREAMED: u64 = 21_333;

pub struct Remote {
    spec: Spec,
    endpoint: Endpoint,
    /// OpenAI's own service wants `max_completion_tokens`, which Ollama would silently ignore.
    is_openai_itself: AtomicBool,
    sampling_warning: Once,
    pending: PendingTexts,
}

impl Remote {
    pub fn open(spec: &Spec, options: Options, endpoints: &Endpoints) -> Result<Self> {
        let (credentials, base) = Credentials::find(spec, options.key_variable.as_deref())?;
        let endpoint = endpoints.open(base, credentials, &options)?;
        let (spec, is_openai_itself) = (spec.clone(), endpoint.is_official().into());
        Ok(Self { spec, endpoint, is_openai_itself, sampling_warning: Once::new(), pending: PendingTexts::default() })
    }

    pub fn base(&self) -> String {
        self.endpoint.public_base()
    }

    /// The provider's own reply. A stream is put together into the same form.
    pub async fn chat(&self, request: &Request, call: &Call) -> Result<Value> {
        let streams = request.stream.unwrap_or(call.has_listener() || request.max_tokens() > MAX_TOKENS_UNSTREAMED);
        let send = async |path, mut body: Value, assembler: fn() -> Box<dyn stream::StreamAssembler>| {
            if let Some(extra) = &request.extra {
                merge(&mut body, extra);
            }
            self.endpoint.send(&ApiRequest { path, body, assembler, check: check_reply }, call).await
        };
        if self.spec.vendor == Vendor::Anthropic {
            self.check_for_anthropic(request)?;
            let body = anthropic::body(&self.spec.model, request, streams);
            return send("v1/messages", body, || Box::<anthropic::EventAssembler>::default()).await;
        }
        loop {
            let is_openai_itself = self.is_openai_itself.load(Ordering::Relaxed);
            let body = openai::body(&self.spec.model, request, streams, is_openai_itself);
            match send("chat/completions", body, || Box::<openai::ChunkAssembler>::default()).await {
                // It is OpenAI behind another address.
                Err(error) if !is_openai_itself && error.message.contains("Use 'max_completion_tokens'") => {
                    self.is_openai_itself.store(true, Ordering::Relaxed);
                }
                outcome => return outcome,
            }
        }
    }

    fn check_for_anthropic(&self, request: &Request) -> Result<()> {
        if request.logprobs.is_some() {
            return Err(Error::setup("Anthropic gives no log-probabilities"));
        }
        if request.schema.as_ref().is_some_and(anthropic::has_map) {
            return Err(Error::setup(
                "Anthropic needs each object of a schema to name its properties; use a list of pairs",
            ));
        }
        if request.temperature.is_some() || request.top_p.is_some() || request.top_k.is_some() {
            let warning =
                "Anthropic takes no temperature, top_p or top_k, so they are not sent, and replies are sampled";
            self.sampling_warning.call_once(|| terminal::warn(warning));
        }
        Ok(())
    }
}

fn check_reply(reply: &Value) -> Result<(), RequestFailure> {
    let reply = Reply::read(reply.clone()).map_err(|error| RequestFailure::new(Cause::Malformed, error))?;
    match reply.stop_reason.as_str() {
        reason @ ("error" | "abort") => {
            Err(RequestFailure::transient(Error::item(format!("the server broke off its reply ({reason})"))))
        }
        _ => Ok(()),
    }
}

/// A null in `extra` removes the field.
fn merge(body: &mut Value, extra: &Value) {
    let (Some(fields), Some(added)) = (body.as_object_mut(), extra.as_object()) else { return *body = extra.clone() };
    for (name, value) in added {
        if value.is_null() {
            fields.shift_remove(name);
        } else {
            merge(fields.entry(name).or_insert(Value::Null), value);
        }
    }
}

/// An object without its null fields, because only what the user set is sent.
fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}
