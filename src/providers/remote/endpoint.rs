//! Sending a request until it succeeds, or cannot.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::Url;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use super::credentials::{Credentials, Key};
use super::pacing::Pacing;
use super::setback::{Cause, Setback};
use super::stream::{self, StreamAssembler};
use crate::chat::Call;
use crate::error::{Error, Kind, Result};
use crate::providers::Options;
use crate::{net, secrets, terminal};

pub const DEFAULT_CONCURRENCY: usize = 64;
const DEFAULT_RETRIES: usize = 10;
/// An address that has never answered is more likely wrong than busy.
const RETRIES_BEFORE_CONTACT: usize = 3;
/// Each such reply is billed, and the next is likely to be no better.
const RETRIES_IF_GARBLED: usize = 2;
/// Without a stream, and in one.
const DEFAULT_IDLE: [Duration; 2] = [Duration::from_secs(600), Duration::from_secs(300)];
/// While other requests get through, this many refusals for load count as one.
const REFUSALS_PER_RETRY: usize = 4;
const NOTE_INTERVAL: Duration = Duration::from_secs(30);

/// Models at one address share its pace.
#[derive(Default)]
pub struct Endpoints(Mutex<HashMap<Url, Arc<Pacing>>>);

impl Endpoints {
    pub fn open(&self, base: Url, credentials: Credentials, options: &Options) -> Result<Endpoint> {
        let idle =
            options.timeout.map(|seconds| Duration::try_from_secs_f64(seconds).ok().filter(|idle| !idle.is_zero()));
        let idle =
            idle.map(|idle| idle.ok_or_else(|| Error::setup("timeout must be more than 0 seconds"))).transpose()?;
        let start = || Pacing::new(options.concurrency.map_or(DEFAULT_CONCURRENCY, usize::from)).into();
        let pacing = self.0.lock().expect("no holder panics").entry(base.clone()).or_insert_with(start).clone();
        let retries = options.retries.unwrap_or(DEFAULT_RETRIES);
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

pub struct Post {
    pub path: &'static str,
    pub body: Value,
    pub assembler: fn() -> Box<dyn StreamAssembler>,
    pub check: fn(&Value) -> Result<(), Setback>,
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

    pub fn is_vendors_own(&self) -> bool {
        matches!(self.base.host_str(), Some("api.openai.com" | "api.anthropic.com"))
    }

    pub async fn send(&self, post: &Post, call: &Call) -> Result<Value> {
        let (mut strain, mut refused_key) = (0, None::<Key>);
        for attempt in 1.. {
            let _slot = self.pacing.slot().await?;
            call.go_on()?;
            let (replies, mut may_be_billed) = (self.pacing.replies(), false);
            let outcome = match self.credentials.key(&self.base, self.is_vendors_own(), refused_key.as_ref()).await {
                Ok(key) => self
                    .attempt(post, &key, call, &mut may_be_billed)
                    .await
                    .map_err(|setback| (key.hide_in(setback), Some(key))),
                Err(setback) => Err((setback, None)),
            };
            let (setback, key) = match outcome {
                Ok(reply) => {
                    self.pacing.note_reply();
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            call.mark_unsent();
            if may_be_billed {
                call.note_broken_attempt()?;
            }
            if setback.cause == Cause::Unauthorized && self.credentials.can_renew() && refused_key.is_none() {
                refused_key = key;
                continue;
            }
            if setback.cause == Cause::Load {
                self.pacing.note_load();
            }
            let last_word = self.last_word(&setback, strain / REFUSALS_PER_RETRY, attempt);
            if let Some(error) = last_word.as_ref().filter(|error| error.is_fatal()) {
                self.pacing.close(error);
            }
            self.pacing.note_answer();
            last_word.map_or(Ok(()), Err)?;
            // The slot is kept meanwhile, so when all are told to wait, no new request takes their place.
            let (pause, start) = (self.pause(&setback, strain / REFUSALS_PER_RETRY), Instant::now());
            while start.elapsed() < pause && call.go_on().is_ok() {
                tokio::time::sleep(pause.saturating_sub(start.elapsed()).min(Duration::from_millis(250))).await;
            }
            let is_only_crowded = setback.cause == Cause::Load && self.pacing.replies() > replies;
            strain += if is_only_crowded { 1 } else { REFUSALS_PER_RETRY };
        }
        unreachable!("attempts are not counted to an end")
    }

    async fn attempt(&self, post: &Post, key: &Key, call: &Call, may_be_billed: &mut bool) -> Result<Value, Setback> {
        let idle = self.idle.unwrap_or(DEFAULT_IDLE[usize::from(post.body["stream"] == true)]);
        let mut url = self.base.clone();
        url.set_path(&format!("{}{}", self.base.path(), post.path));
        let request = net::client().map_err(Setback::lasting)?.post(url).headers(key.headers.clone());
        let request = request.header(CONTENT_TYPE, "application/json").body(post.body.to_string());
        call.mark_sent();
        // A redirect would take the prompt to an address that the user did not name.
        let response = tokio::time::timeout(idle, net::send(request)).await;
        *may_be_billed =
            response.as_ref().map_or(true, |sent| sent.as_ref().is_ok_and(|reply| reply.status().is_success()));
        let response = response.map_err(|_| Setback::silence(idle))?.map_err(Setback::of_transport)?;
        if !response.status().is_success() {
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let body = stream::read_body(response, idle).await.unwrap_or_default();
            // Before the message is cut to length, which could leave half a key.
            let body = secrets::hidden(&key.hidden(&String::from_utf8_lossy(&body))).into_owned();
            let mut setback = Setback::of_status(status, &headers, &body);
            if status == 403 && setback.error.is_fatal() && self.credentials.is_withheld() {
                setback.cause = Cause::Unauthorized;
            }
            return Err(setback);
        }
        self.pacing.note_answer();
        let mut reply = stream::read(response, (post.assembler)(), idle, call).await?;
        secrets::hide_credentials_in(&mut reply);
        (post.check)(&reply).map(|()| reply)
    }

    /// The error to end with, unless there is to be another attempt.
    fn last_word(&self, Setback { error, cause, .. }: &Setback, retried: usize, attempts: usize) -> Option<Error> {
        let retries = match cause {
            Cause::Unreachable if self.pacing.replies() == 0 => self.retries.min(RETRIES_BEFORE_CONTACT),
            Cause::Garbled => self.retries.min(RETRIES_IF_GARBLED),
            _ => self.retries,
        };
        let message = match cause {
            Cause::Lasting => return Some(error.clone()),
            Cause::Unauthorized => format!("{error}; {}", self.credentials.origin()),
            _ if retried < retries => return None,
            _ => format!("{error} (after {})", terminal::counted(attempts, "attempt")),
        };
        // With the server gone, every other item would fail alike.
        Some(Error::new(if *cause == Cause::Unreachable { Kind::Setup } else { error.kind }, message))
    }

    fn pause(&self, setback: &Setback, retried: usize) -> Duration {
        let longest = if setback.cause == Cause::Load { 60.0 } else { 8.0 };
        let backoff = (0.5 * (retried as f64).exp2()).min(longest) * rand::random_range(0.75..1.0);
        let pause = setback.wait.unwrap_or(Duration::from_secs_f64(backoff));
        let mut last_note = self.last_note.lock().expect("no holder panics");
        if pause > Duration::from_secs(2) && last_note.is_none_or(|last| last.elapsed() > NOTE_INTERVAL) {
            *last_note = Some(Instant::now());
            terminal::note(&format!(
                "{}: {}; trying again in {} s",
                self.public_base(),
                setback.gist(),
                pause.as_secs()
            ));
        }
        pause
    }
}
