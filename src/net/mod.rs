//! HTTP for scripts and for the model hub.

pub mod download;

use std::sync::LazyLock;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, Response, Url};

use crate::error::{Error, Result};

const MAX_REPLY_BYTES: usize = 64 << 20;

pub fn client() -> Result<&'static Client> {
    static CLIENT: LazyLock<Result<Client>> = LazyLock::new(|| build_client(Policy::default()));
    CLIENT.as_ref().map_err(Error::clone)
}

pub fn build_client(redirects: Policy) -> Result<Client> {
    Client::builder()
        .user_agent(format!("warrant/{}", crate::VERSION))
        .connect_timeout(Duration::from_secs(30))
        .redirect(redirects)
        .build()
        .map_err(failure)
}

/// A URL without the parts that may hold a key, for messages.
pub fn public(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub fn failure(error: reqwest::Error) -> Error {
    let url = error.url().map(public);
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let cause = if error.is_timeout() { "timed out".into() } else { causes.last().unwrap_or(&error).to_string() };
    Error::item(match url {
        Some(url) => format!("the request to {url} failed: {cause}"),
        None => format!("the request failed: {cause}"),
    })
}

pub fn refusal(response: &Response) -> Error {
    Error::item(format!("{} answered {}", public(response.url()), response.status()))
}

pub async fn read_body(mut response: Response) -> Result<Vec<u8>> {
    let announced = response.content_length().unwrap_or(0) as usize;
    let mut body = Vec::new();
    while announced.max(body.len()) <= MAX_REPLY_BYTES {
        match response.chunk().await.map_err(failure)? {
            Some(chunk) => body.extend_from_slice(&chunk),
            None => return Ok(body),
        }
    }
    Err(Error::item(format!(
        "the reply from {} is larger than the limit of {} MiB; http.download writes one to a file",
        public(response.url()),
        MAX_REPLY_BYTES >> 20
    )))
}
