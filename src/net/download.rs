//! Downloads that show progress, go on where they broke off, and appear only when whole.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::TryFutureExt;
use reqwest::header::{HeaderMap, RANGE};
use reqwest::{StatusCode, Url};

use super::{Redirects, Setback, client, follow, status_error, transport_error, url_without_keys};
use crate::error::{Error, OnFile, Result};
use crate::terminal::Progress;
use crate::{digest, workspace};

const ATTEMPTS: u32 = 4;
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
        let Some(mut part) = self.claim(&part_path).await? else { return Ok(()) };
        for attempt in 1.. {
            match self.fetch_rest(&mut part).await {
                Ok(()) => break,
                Err(Setback::Passing(_)) if attempt < ATTEMPTS => {
                    tokio::time::sleep(Duration::from_millis(100) * 3u32.pow(attempt)).await;
                }
                Err(Setback::Passing(error)) => return Err(error),
                Err(Setback::Lasting(error)) => return discard(&part_path, error),
            }
        }
        if let Err(error) = self.verify(part_path.clone()).await {
            return discard(&part_path, error);
        }
        fs::rename(&part_path, self.destination).cannot("write", self.destination)
    }

    /// Locks the unfinished file. `None` if another process finished the download meanwhile.
    async fn claim(&self, part_path: &Path) -> Result<Option<File>> {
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

    async fn fetch_rest(&self, part: &mut File) -> Result<(), Setback> {
        let on_disk = |result: std::io::Result<()>| result.cannot("write", self.destination).map_err(Setback::Lasting);
        // Only a checksum can show that two halves belong to the same file.
        let mut have = if self.sha256.is_some() { part.metadata().map_or(0, |found| found.len()) } else { 0 };
        let mut request = client().map_err(Setback::Lasting)?.get(self.url.clone()).headers(self.headers.clone());
        if have > 0 {
            request = request.header(RANGE, format!("bytes={have}-"));
        }
        let mut response = self.patiently(follow(request, Redirects::Anywhere)).await?;
        match response.status() {
            StatusCode::PARTIAL_CONTENT => {}
            StatusCode::RANGE_NOT_SATISFIABLE if have > 0 => return Ok(()),
            status if status.is_success() => have = 0,
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                return Err(Setback::Passing(status_error(&response)));
            }
            _ => return Err(Setback::Lasting(status_error(&response))),
        }
        on_disk(part.set_len(have))?;
        let announced = response.content_length().map(|rest| have.saturating_add(rest));
        self.check_limit(announced.unwrap_or(have))?;
        let mut progress = Progress::bytes(self.label, announced);
        progress.advance(have);
        let broken = |error: reqwest::Error| transport_error(error.with_url(self.url.clone()));
        while let Some(chunk) = self.patiently(response.chunk().map_err(broken)).await? {
            have += chunk.len() as u64;
            self.check_limit(have)?;
            on_disk(part.write_all(&chunk))?;
            progress.advance(chunk.len() as u64);
        }
        match self.size {
            Some(size) if have < size => Err(Setback::Passing(Error::item(format!(
                "{} stopped after {have} of {size} bytes",
                url_without_keys(&self.url)
            )))),
            _ => Ok(()),
        }
    }

    fn check_limit(&self, bytes: u64) -> Result<(), Setback> {
        if bytes <= MAX_BYTES {
            return Ok(());
        }
        let (url, limit) = (url_without_keys(&self.url), MAX_BYTES >> 30);
        Err(Setback::Lasting(Error::item(format!("{url} is larger than the limit of {limit} GiB for a download"))))
    }

    async fn patiently<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T, Setback> {
        match tokio::time::timeout(self.idle_timeout, step).await {
            Ok(result) => result.map_err(Setback::Passing),
            Err(_) => Err(Setback::Passing(Error::item(format!("{} stopped sending", url_without_keys(&self.url))))),
        }
    }

    async fn verify(&self, path: PathBuf) -> Result<()> {
        let Some(expected) = self.sha256 else { return Ok(()) };
        let actual = tokio::task::spawn_blocking(move || digest::of_file(&path)).await.map_err(Error::fatal)??;
        if actual.eq_ignore_ascii_case(expected) {
            return Ok(());
        }
        Err(Error::item(format!("{} arrived with SHA-256 {actual}, not {expected}", url_without_keys(&self.url))))
    }
}

fn discard(part_path: &Path, error: Error) -> Result<()> {
    let _ = fs::remove_file(part_path);
    Err(error)
}
