//! Asking the hub about one file.
//!
//! The `hf-hub` crate wants a file's commit and ETag on a ranged GET, and mirrors send them only on HEAD, so this
//! asks as the Python client does.

use std::time::Duration;

use reqwest::header::{HeaderMap, LOCATION, RANGE};
use reqwest::{Response, Url};

use super::settings::{credentials, idle_timeout};
use super::snapshot::is_hexadecimal;
use crate::error::{Error, Result};
use crate::net::retry::{self, Policy, Retryable};
use crate::net::{self, Cause, RequestFailure, download};

const MAX_REDIRECTS: usize = 10;
/// A mirror may send a request on to these, and they may have the token.
const HUB_ORIGINS: [&str; 2] = ["https://huggingface.co", "https://hf.co"];

pub struct RemoteFile {
    /// The one that described it, and the headers that it may have.
    pub url: Url,
    pub headers: HeaderMap,
    pub commit: String,
    pub etag: String,
    pub size: Option<u64>,
}

pub enum Lookup {
    Found(RemoteFile),
    /// A 404. `is_certain` if the hub says that the model and the revision exist.
    Absent {
        is_certain: bool,
        commit: Option<String>,
    },
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn hexadecimal(response: &Response, names: &[&str]) -> Option<String> {
    let value = names.iter().find_map(|name| header(response, name))?.trim_start_matches("W/").trim_matches('"');
    is_hexadecimal(value).then(|| value.into())
}

struct Attempts<'a> {
    url: &'a Url,
    can_do_without: bool,
}

impl Retryable for Attempts<'_> {
    type Reply = Lookup;

    async fn attempt(&mut self) -> Result<Lookup, RequestFailure> {
        ask(self.url).await
    }

    /// A model that is on this machine is not held up by a missing network.
    fn policy(&self, cause: Cause) -> Policy {
        let gives_up = self.can_do_without && cause == Cause::Unreachable;
        Policy { retries: if gives_up { 0 } else { download::RETRIES.retries }, ..download::RETRIES }
    }

    fn before_wait(&self, failure: &RequestFailure, delay: Duration, _: usize) {
        download::note_wait(failure, delay);
    }
}

pub async fn look_up(url: &Url, can_do_without: bool) -> Result<Lookup> {
    Ok(retry::run(&mut Attempts { url, can_do_without }).await?)
}

struct Start<'a> {
    url: &'a Url,
    headers: &'a HeaderMap,
    bytes: usize,
    /// What has come so far.
    start: Vec<u8>,
}

impl Retryable for Start<'_> {
    type Reply = Vec<u8>;

    async fn attempt(&mut self) -> Result<Vec<u8>, RequestFailure> {
        let request = net::client()?.get(self.url.clone()).headers(self.headers.clone());
        let request = request.header(RANGE, format!("bytes={}-{}", self.start.len(), self.bytes - 1));
        let mut response = net::follow(request.timeout(idle_timeout("HF_HUB_DOWNLOAD_TIMEOUT")))
            .await
            .map_err(RequestFailure::transient)?;
        match response.status().as_u16() {
            206 => {}
            200 => self.start.clear(),
            401 | 403 | 404 => return Err(RequestFailure::permanent(refusal(&response, !self.headers.is_empty()))),
            _ => return Err(download::failure_of(&response)),
        }
        let broken = |error| RequestFailure::transient(net::transport_error(error));
        while self.start.len() < self.bytes
            && let Some(chunk) = response.chunk().await.map_err(broken)?
        {
            self.start.extend_from_slice(&chunk);
        }
        Ok(std::mem::take(&mut self.start))
    }

    fn policy(&self, _: Cause) -> Policy {
        download::RETRIES
    }

    fn before_wait(&self, failure: &RequestFailure, delay: Duration, _: usize) {
        download::note_wait(failure, delay);
    }
}

/// About the first `bytes` of what is there, which are kept nowhere.
pub async fn read_start(url: &Url, headers: &HeaderMap, bytes: usize) -> Result<Vec<u8>> {
    Ok(retry::run(&mut Start { url, headers, bytes, start: Vec::new() }).await?)
}

async fn ask(first: &Url) -> Result<Lookup, RequestFailure> {
    let mut url = first.clone();
    for _ in 0..=MAX_REDIRECTS {
        let is_hub = url.origin() == first.origin() || HUB_ORIGINS.contains(&&*url.origin().ascii_serialization());
        let headers = if is_hub { credentials()? } else { HeaderMap::new() };
        let request =
            net::client()?.head(url.clone()).headers(headers.clone()).timeout(idle_timeout("HF_HUB_ETAG_TIMEOUT"));
        let unreachable = |error| RequestFailure::new(Cause::Unreachable, net::transport_error(error));
        let response = net::send(request).await.map_err(unreachable)?;
        let (commit, etag) =
            (hexadecimal(&response, &["x-repo-commit"]), hexadecimal(&response, &["x-linked-etag", "etag"]));
        let target = header(&response, LOCATION.as_str()).and_then(|location| url.join(location).ok());
        // What such a redirect leads to serves the content, and knows no commit.
        let describes_file = |target: &Url| {
            commit.is_some()
                && (header(&response, "x-linked-etag").is_some() || etag.is_some() && target.origin() != url.origin())
        };
        match (response.status().as_u16(), target) {
            (300..=399, Some(target)) if !describes_file(&target) => url = target,
            (..=399, _) => {
                let lacking =
                    |what| Error::item(format!("{} came without a usable {what}", net::url_without_keys(&url)));
                let (commit, etag) =
                    (commit.ok_or_else(|| lacking("x-repo-commit"))?, etag.ok_or_else(|| lacking("etag"))?);
                // The length of a redirect is not that of the file.
                let length = header(&response, "content-length").filter(|_| response.status().is_success());
                let size = header(&response, "x-linked-size").or(length).and_then(|size| size.parse().ok());
                return Ok(Lookup::Found(RemoteFile { url, headers, commit, etag, size }));
            }
            (404, _) if let code @ (None | Some("EntryNotFound")) = header(&response, "x-error-code") => {
                return Ok(Lookup::Absent { is_certain: code.is_some(), commit });
            }
            (401 | 403 | 404, _) => return Err(RequestFailure::permanent(refusal(&response, !headers.is_empty()))),
            _ => return Err(download::failure_of(&response)),
        }
    }
    Err(RequestFailure::permanent(Error::item(format!("{} redirects too often", net::url_without_keys(first)))))
}

pub fn no_such_model(status: impl std::fmt::Display) -> Error {
    Error::item(format!(
        "there is no such folder, and the hub has no such model (it answered {status}); check the name, or set HF_TOKEN \
         if the model is private"
    ))
}

fn refusal(response: &Response, has_token: bool) -> Error {
    let (status, said) = (response.status(), header(response, "x-error-message").unwrap_or_default());
    let is_about_token = ["invalid credentials", "expired", "invalid user token"]
        .iter()
        .any(|words| said.to_lowercase().contains(words));
    match header(response, "x-error-code").unwrap_or_default() {
        _ if has_token && is_about_token => Error::item(format!(
            "the hub has refused your token ({said}); set HF_TOKEN to a new one, or run `hf auth login`"
        )),
        "GatedRepo" if has_token => Error::item(
            "it is gated, and your token has no access to it; ask for access on the model's page at the hub",
        ),
        "GatedRepo" => Error::item("it is gated; ask for access on the model's page at the hub, and set HF_TOKEN"),
        "RevisionNotFound" => Error::item("the hub has the model, but no such revision of it"),
        _ if status == 403 && !said.is_empty() => Error::item(format!("the hub refuses it: {said}")),
        _ => no_such_model(status),
    }
}
