//! Downloads that show progress, resume where they stopped, and appear only when complete.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::TryFutureExt;
use reqwest::header::{HeaderMap, RANGE};
use reqwest::{StatusCode, Url};

use super::retry::{self, Policy};
use super::{Redirects, RequestFailure, client, follow, status_error, transport_error, url_without_keys};
use crate::error::{Error, OnFile, Result};
use crate::terminal::Progress;
use crate::{digest, workspace};

const RETRIES: Policy =
    Policy { growth: 3.0, max_delay: Duration::MAX, ..Policy::fixed(3, Duration::from_millis(300)) };
pub const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_BYTES: u64 = 64 << 30;

pub struct Download<'a> {
    pub url: Url,
    pub headers: HeaderMap,
    pub destination: &'a Path,
    pub sha256: Option<&'a str>,
    /// If it is known. A server that states no length can stop early unnoticed.
    pub size: Option<u64>,
    /// How long the server may be silent.
    pub idle_timeout: Duration,
    pub label: &'a str,
}

impl Download<'_> {
    pub async fn run(&self) -> Result<()> {
        workspace::create_parent(self.destination)?;
        let part_path = self.destination.with_added_extension("part");
        let Some(part) = self.lock(&part_path).await? else { return Ok(()) };
        let fetched = match retry::run(&mut (RETRIES, || self.fetch_rest(&part))).await {
            Ok(()) => self.verify(part_path.clone()).await,
            // A later download can resume it.
            Err(failure) if failure.cause.is_retryable() => return Err(failure.error),
            Err(failure) => Err(failure.error),
        };
        fetched.inspect_err(|_| drop(fs::remove_file(&part_path)))?;
        fs::rename(&part_path, self.destination).cannot("write", self.destination)
    }

    /// Locks the unfinished file. `None` if another process finished the download meanwhile.
    async fn lock(&self, part_path: &Path) -> Result<Option<File>> {
        loop {
            let part = File::options().append(true).create(true).open(part_path).cannot("write", part_path)?;
            while let Err(refused) = part.try_lock() {
                match refused {
                    TryLockError::WouldBlock => tokio::time::sleep(Duration::from_millis(100)).await,
                    TryLockError::Error(error) => return Err(error).cannot("lock", part_path),
                }
            }
            if part_path.exists() {
                return Ok(Some(part));
            }
            if self.destination.exists() {
                return Ok(None);
            }
        }
    }

    async fn fetch_rest(&self, mut part: &File) -> Result<(), RequestFailure> {
        // Only a checksum can show that two halves belong to the same file.
        let mut received = if self.sha256.is_some() { part.metadata().map_or(0, |found| found.len()) } else { 0 };
        let mut request = client()?.get(self.url.clone()).headers(self.headers.clone());
        if received > 0 {
            request = request.header(RANGE, format!("bytes={received}-"));
        }
        let mut response = self.within_idle_timeout(follow(request, Redirects::Anywhere)).await?;
        match response.status() {
            StatusCode::PARTIAL_CONTENT => {}
            StatusCode::RANGE_NOT_SATISFIABLE if received > 0 => return Ok(()),
            status if status.is_success() => received = 0,
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                return Err(RequestFailure::transient(status_error(&response)));
            }
            _ => return Err(RequestFailure::permanent(status_error(&response))),
        }
        part.set_len(received).cannot("write", self.destination)?;
        let announced = response.content_length().map(|rest| received.saturating_add(rest));
        self.check_limit(announced.unwrap_or(received))?;
        let mut progress = Progress::bytes(self.label, announced);
        progress.advance(received);
        let broken = |error: reqwest::Error| transport_error(error.with_url(self.url.clone()));
        while let Some(chunk) = self.within_idle_timeout(response.chunk().map_err(broken)).await? {
            received += chunk.len() as u64;
            self.check_limit(received)?;
            part.write_all(&chunk).cannot("write", self.destination)?;
            progress.advance(chunk.len() as u64);
        }
        match self.size {
            Some(size) if received < size => {
                Err(RequestFailure::transient(self.error(&format!("stopped after {received} of {size} bytes"))))
            }
            _ => Ok(()),
        }
    }

    fn check_limit(&self, bytes: u64) -> Result<(), RequestFailure> {
        if bytes <= MAX_BYTES {
            return Ok(());
        }
        let why = format!("is larger than the limit of {} GiB for a download", MAX_BYTES >> 30);
        Err(RequestFailure::permanent(self.error(&why)))
    }

    async fn within_idle_timeout<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T, RequestFailure> {
        let outcome = tokio::time::timeout(self.idle_timeout, step).await;
        outcome.unwrap_or_else(|_| Err(self.error("stopped sending"))).map_err(RequestFailure::transient)
    }

    async fn verify(&self, path: PathBuf) -> Result<()> {
        let Some(expected) = self.sha256 else { return Ok(()) };
        let actual = tokio::task::spawn_blocking(move || digest::of_file(&path)).await.map_err(Error::fatal)??;
        if actual.eq_ignore_ascii_case(expected) {
            return Ok(());
        }
        Err(self.error(&format!("arrived with SHA-256 {actual}, not {expected}")))
    }

    /// `what_happened` follows the URL in the message.
    fn error(&self, what_happened: &str) -> Error {
        Error::item(format!("{} {what_happened}", url_without_keys(&self.url)))
    }
}
