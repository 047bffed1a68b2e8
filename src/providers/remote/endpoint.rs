//! One server's address, and how requests to it are paced and retried.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::Url;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use super::credentials::{Credentials, Key};
use super::errors;
use super::pacing::{Pacing, Slot};
use super::stream::{self, StreamAssembler};
use crate::chat::Call;
use crate::error::{Error, Kind, Result};
use crate::net::retry::{self, Policy, Retryable};
use crate::net::{Cause, RequestFailure};
use crate::providers::spec::Options;
use crate::{net, secrets, terminal};

pub const DEFAULT_CONCURRENCY: usize = 64;
const RETRIES: Policy = Policy {
    retries: 10,
    time_limit: Duration::MAX,
    first_delay: Duration::from_millis(500),
    growth: 2.0,
    max_delay: Duration::from_secs(8),
    jitter: 0.25,
    max_retry_after: Duration::MAX,
};
const MAX_DELAY_IF_OVERLOADED: Duration = Duration::from_secs(60);
/// An address that has never answered is more likely wrong than busy.
const RETRIES_BEFORE_CONTACT: usize = 3;
/// Each such reply is billed, and the next is likely to be no better.
const RETRIES_IF_MALFORMED: usize = 2;
/// Without streaming, and with it.
const DEFAULT_IDLE: [Duration; 2] = [Duration::from_secs(600), Duration::from_secs(300)];
const NOTE_INTERVAL: Duration = Duration::from_secs(30);

/// Models at one address share its concurrency limit.
#[derive(Default)]
pub struct Endpoints(Mutex<HashMap<Url, Arc<Pacing>>>);

impl Endpoints {
    pub fn open(&self, base: Url, credentials: Credentials, options: &Options) -> Result<Endpoint> {
        let idle = options.timeout.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default());
        if idle.is_some_and(|idle| idle.is_zero()) {
            return Err(Error::setup("timeout must be more than 0 seconds"));
        }
        let start = || Pacing::new(options.concurrency.map_or(DEFAULT_CONCURRENCY, usize::from)).into();
        let pacing = self.0.lock().expect("no holder panics").entry(base.clone()).or_insert_with(start).clone();
        let retries = options.retries.unwrap_or(RETRIES.retries);
        Ok(Endpoint { base, credentials, pacing, idle, retries, last_note: Mutex::default() })
    }
}

/// Errors leave the text out, since it may hold a key.
pub fn parse_base(text: &str) -> Result<Url> {
    secrets::learn_from_base(text);
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| Error::setup("its base URL must start with http:// or https://"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Error::setup("its base URL holds a name or password; keys come from the environment"));
    }
    let path = url.path().trim_end_matches('/');
    let base = ["/chat/completions", "/v1/messages"].iter().find_map(|route| path.strip_suffix(route)).unwrap_or(path);
    url.set_path(&format!("{base}/"));
    Ok(url)
}

pub struct ApiRequest {
    pub path: &'static str,
    pub body: Value,
    pub assembler: fn() -> Box<dyn StreamAssembler>,
    pub check: fn(&Value) -> Result<(), RequestFailure>,
}

pub struct Endpoint {
    base: Url,
    credentials: Credentials,
    pacing: Arc<Pacing>,
    idle: Option<Duration>,
    retries: usize,
    last_note: Mutex<Option<Instant>>,
}

impl Endpoint {
    pub fn public_base(&self) -> String {
        // A query may choose the deployment, and may hold a key.
        let query = self.base.query().map(|query| format!("?{}", secrets::query_digest(query)));
        format!("{}{}", net::url_without_keys(&self.base).trim_end_matches('/'), query.unwrap_or_default())
    }

    pub fn is_official(&self) -> bool {
        matches!(self.base.host_str(), Some("api.openai.com" | "api.anthropic.com"))
    }

    pub async fn send(&self, post: &ApiRequest, call: &Call) -> Result<Value> {
        let mut request =
            Attempts { endpoint: self, post, call, count: 0, slot: None, successes_before: 0, refused_key: None };
        let RequestFailure { error, cause, .. } = match retry::run(&mut request).await {
            Ok(reply) => return Ok(reply),
            Err(failure) => failure,
        };
        let message = match cause {
            Cause::Local => return Err(error),
            Cause::Permanent => error.message,
            Cause::Unauthorized => format!("{error}; {}", self.credentials.origin()),
            _ => format!("{error} (after {})", terminal::counted(request.count, "attempt")),
        };
        // With the server gone, every other item would fail alike.
        let error = Error::new(if cause == Cause::Unreachable { Kind::Setup } else { error.kind }, message);
        if error.is_fatal() {
            self.pacing.close(&error);
        }
        self.pacing.note_response();
        Err(error)
    }

    async fn send_once(
        &self,
        post: &ApiRequest,
        key: &Key,
        call: &Call,
        may_be_billed: &mut bool,
    ) -> Result<Value, RequestFailure> {
        let idle = self.idle.unwrap_or(DEFAULT_IDLE[usize::from(post.body["stream"] == true)]);
        let mut url = self.base.clone();
        url.set_path(&format!("{}{}", self.base.path(), post.path));
        let request = net::client()?.post(url).headers(key.headers.clone());
        let request = request.header(CONTENT_TYPE, "application/json").body(post.body.to_string());
        call.mark_sent();
        // A redirect would take the prompt to an address that the user did not name.
        let response = tokio::time::timeout(idle, net::send(request)).await;
        *may_be_billed =
            response.as_ref().map_or(true, |sent| sent.as_ref().is_ok_and(|reply| reply.status().is_success()));
        let response = response.map_err(|_| errors::idle_timeout(idle))?.map_err(errors::from_transport)?;
        if !response.status().is_success() {
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let body = stream::read_body(response, idle).await.unwrap_or_default();
            // Before the message is cut to length, which could leave half a key.
            let body = secrets::hidden(&key.hidden(&String::from_utf8_lossy(&body))).into_owned();
            let mut failure = errors::from_status(status, &headers, &body);
            if status == 403 && failure.error.is_fatal() && self.credentials.is_withheld() {
                failure.cause = Cause::Unauthorized;
            }
            return Err(failure);
        }
        self.pacing.note_response();
        let mut reply = stream::read(response, (post.assembler)(), idle, call).await?;
        secrets::hide_credentials_in(&mut reply);
        (post.check)(&reply).map(|()| reply)
    }
}

/// The attempts at one request.
struct Attempts<'a> {
    endpoint: &'a Endpoint,
    post: &'a ApiRequest,
    call: &'a Call,
    count: usize,
    /// Kept during a wait, so that when all requests are told to wait, no new one takes their place.
    slot: Option<Slot<'a>>,
    /// The endpoint's count of replies when the last attempt began.
    successes_before: u64,
    refused_key: Option<Key>,
}

impl Retryable for Attempts<'_> {
    type Reply = Value;

    async fn attempt(&mut self) -> Result<Value, RequestFailure> {
        let Self { endpoint, call, .. } = *self;
        let Endpoint { base, credentials, pacing, .. } = endpoint;
        self.slot = None;
        self.slot = Some(pacing.slot().await?);
        call.check_cancelled()?;
        (self.count, self.successes_before) = (self.count + 1, pacing.successes());
        let key = credentials.key(base, endpoint.is_official(), self.refused_key.as_ref()).await;
        let (key, mut may_be_billed) = (key.inspect_err(|failure| pacing.note_failure(failure.cause))?, false);
        let mut failure = match endpoint.send_once(self.post, &key, call, &mut may_be_billed).await {
            Ok(reply) => {
                pacing.note_success();
                return Ok(reply);
            }
            Err(failure) => failure,
        };
        failure.error.message = key.hidden(&failure.error.message);
        call.mark_unsent();
        if may_be_billed {
            call.note_failed_attempt()?;
        }
        pacing.note_failure(failure.cause);
        // A refused token is renewed once, at once, and that uses up no retry.
        if failure.cause == Cause::Unauthorized && credentials.can_renew() && self.refused_key.is_none() {
            self.refused_key = Some(key);
            return Box::pin(self.attempt()).await;
        }
        Err(failure)
    }

    fn policy(&self, cause: Cause) -> Policy {
        let Endpoint { retries, pacing, .. } = self.endpoint;
        let policy = Policy { retries: *retries, ..RETRIES };
        match cause {
            Cause::Unreachable if pacing.successes() == 0 => {
                Policy { retries: RETRIES_BEFORE_CONTACT.min(*retries), ..policy }
            }
            Cause::Malformed => Policy { retries: RETRIES_IF_MALFORMED.min(*retries), ..policy },
            Cause::Overloaded => Policy { max_delay: MAX_DELAY_IF_OVERLOADED, ..policy },
            _ => policy,
        }
    }

    fn before_wait(&self, failure: &RequestFailure, delay: Duration, _: usize) {
        self.endpoint.pacing.note_response();
        let mut last_note = self.endpoint.last_note.lock().expect("no holder panics");
        if delay > Duration::from_secs(2) && last_note.is_none_or(|last| last.elapsed() > NOTE_INTERVAL) {
            *last_note = Some(Instant::now());
            let (base, summary) = (self.endpoint.public_base(), errors::summary(&failure.error));
            terminal::note(&format!("{base}: {summary}; trying again in {} s", delay.as_secs()));
        }
    }

    fn is_cancelled(&self) -> bool {
        self.call.check_cancelled().is_err()
    }

    /// While other requests get through, four refusals for load count as one retry.
    fn weight(&self, cause: Cause) -> f64 {
        if cause == Cause::Overloaded && self.endpoint.pacing.successes() > self.successes_before { 0.25 } else { 1.0 }
    }
}
