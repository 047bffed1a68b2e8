//! Model files from the Hugging Face hub, kept in the folder that its Python client uses.

pub mod files;
pub mod gguf;
mod lookup;
mod settings;
mod snapshot;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use indicatif::HumanBytes;
use reqwest::Url;
use serde_json::Value;

use self::lookup::{Lookup, RemoteFile};
pub use self::settings::cache_dir;
use self::settings::{credentials, idle_timeout, is_on};
use self::snapshot::Snapshot;
pub use self::snapshot::verified_digest;
use crate::error::{Error, Result};
use crate::json::items;
use crate::net::MAX_REPLY_BYTES;
use crate::net::download::Download;
use crate::system::environment::variable;
use crate::{terminal, workspace};

/// Smaller downloads are over before a note about them could be read.
const ANNOUNCED_BYTES: u64 = 20 << 20;
const MAIN: &str = "main";

/// The hub models whose weights are on this machine.
pub fn downloaded() -> Vec<String> {
    let mut names: Vec<String> = (fs::read_dir(cache_dir()).into_iter().flatten().flatten())
        .filter_map(|entry| Some(entry.file_name().to_str()?.strip_prefix("models--")?.replace("--", "/")))
        .filter(|name| Repo::named(name).is_some_and(|repo| repo.with_weights().is_some()))
        .collect();
    names.sort();
    names
}

fn not_downloaded(file: &str, error: Error) -> Error {
    if is_on("HF_HUB_OFFLINE") { Error::item(format!("{file} has not been downloaded, and {error}")) } else { error }
}

pub struct Repo {
    name: String,
    revision: String,
    dir: PathBuf,
    /// Known from the first file on, so that all come from one commit.
    snapshot: Option<Snapshot>,
    /// Why the hub cannot be asked.
    outage: Option<Error>,
    has_used_files: bool,
    /// The snapshot stands in for the revision's own, for this run only.
    is_fallback: bool,
    /// The files that are not here, and that the hub could not be asked for.
    unknown: BTreeSet<String>,
}

impl Repo {
    /// `None` unless `name` has the form `model` or `owner/model`, perhaps with `@revision`.
    pub fn named(name: &str) -> Option<Self> {
        let (name, revision) = name.split_once('@').unwrap_or((name, MAIN));
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let is_valid = name.split('/').count() <= 2 && name.split('/').all(is_part) && !revision.is_empty();
        let dir = cache_dir().join(format!("models--{}", name.replace('/', "--")));
        (is_valid && workspace::stays_inside(revision)).then(|| Self {
            name: name.into(),
            revision: revision.into(),
            snapshot: Snapshot::of_revision(&dir, revision),
            dir,
            outage: is_on("HF_HUB_OFFLINE").then(|| Error::item("HF_HUB_OFFLINE is set")),
            has_used_files: false,
            is_fallback: false,
            unknown: BTreeSet::new(),
        })
    }

    pub fn commit(&self) -> Option<String> {
        self.snapshot.as_ref().map(|snapshot| snapshot.commit.clone())
    }

    fn with_weights(&self) -> Option<Snapshot> {
        let left_behind =
            || Snapshot::left_behind(&self.dir).filter(|_| self.revision == MAIN && self.snapshot.is_some());
        self.snapshot.clone().filter(Snapshot::has_weights).or_else(left_behind)
    }

    /// The file's path on this machine, or `None` if the model has no such file.
    pub async fn fetch(&mut self, file: &str) -> Result<Option<PathBuf>> {
        if !std::mem::replace(&mut self.has_used_files, true) {
            self.choose_snapshot(file).await;
        }
        let path = match &self.snapshot {
            Some(snapshot) if let Some(path) = snapshot.stored(file) => Some(path),
            Some(snapshot) if snapshot.has(file) == Some(false) => None,
            _ => self.ask_hub(file).await?,
        };
        self.snapshot
            .iter()
            .filter(|_| path.is_some() && !self.is_fallback)
            .for_each(|snapshot| snapshot.pin(&self.revision));
        Ok(path)
    }

    pub fn stored(&self) -> Vec<String> {
        self.with_weights().map(|snapshot| snapshot.files()).unwrap_or_default()
    }

    pub async fn list(&mut self) -> Result<Vec<String>> {
        self.outage.clone().map_or(Ok(()), |error| Err(not_downloaded("it", error)))?;
        let url = self.url_of(&["api", "models"], "revision", [])?;
        let described = lookup::read_start(&url, &credentials()?, MAX_REPLY_BYTES).await?;
        let described: Value = serde_json::from_slice(&described)
            .map_err(|error| Error::item(error).within("the hub's list of its files"))?;
        Ok(items(&described["siblings"]).filter_map(|file| Some(file["rfilename"].as_str()?.into())).collect())
    }

    /// `None` if the file is here already, or if `fetch` will say why it cannot be had.
    pub async fn peek(&mut self, file: &str, bytes: usize) -> Result<Option<Vec<u8>>> {
        if self.stored().iter().any(|stored| stored == file) {
            return Ok(None);
        }
        let Ok(Lookup::Found(remote)) = self.look_up(file).await else { return Ok(None) };
        lookup::read_start(&remote.url, &remote.headers, bytes).await.map(Some)
    }

    /// With no hub, a commit that has only its config here is of no use, and an older one may be whole.
    async fn choose_snapshot(&mut self, file: &str) {
        let Some(whole) = self.with_weights().filter(|whole| Some(&whole.commit) != self.commit().as_ref()) else {
            return;
        };
        if self.look_up(file).await.is_err() {
            terminal::warn(&format!("the hub cannot be asked, so {} is used as it was at {}", self.name, whole.commit));
            (self.snapshot, self.is_fallback) = (Some(whole), true);
        }
    }

    async fn look_up(&mut self, file: &str) -> Result<Lookup> {
        self.outage.clone().map_or(Ok(()), Err)?;
        let outcome = lookup::look_up(&self.url(file)?, self.with_weights().is_some()).await;
        outcome.map_err(|error| self.outage.insert(error).clone())
    }

    async fn ask_hub(&mut self, file: &str) -> Result<Option<PathBuf>> {
        let (lookup, snapshot) = (self.look_up(file).await, self.snapshot.clone());
        match (lookup, snapshot) {
            (Ok(Lookup::Found(remote)), _) => self.download(file, remote).await.map(Some),
            (Ok(Lookup::Absent { is_certain, .. }), Some(snapshot)) => {
                snapshot.note_absent(file, is_certain);
                Ok(None)
            }
            (Ok(Lookup::Absent { is_certain: true, commit }), None) => {
                self.snapshot = commit.map(|commit| Snapshot::new(&self.dir, &commit));
                Ok(None)
            }
            (Ok(Lookup::Absent { .. }), None) => Err(lookup::no_such_model("404 Not Found")),
            // Python leaves no marks for the files that a model lacks, unless it has asked for them.
            (Err(error), Some(snapshot)) if snapshot.has(file).is_none() && self.is_usable_without(&snapshot) => {
                if self.unknown.is_empty() && !is_on("HF_HUB_OFFLINE") {
                    terminal::warn(&format!(
                        "{} is taken to have only the files that are on this machine: {error}",
                        self.name
                    ));
                }
                self.unknown.insert(file.into());
                Ok(None)
            }
            (Err(error), _) => Err(not_downloaded(file, error)),
        }
    }

    /// Why it is not known whether the model has a file that `fetch` did not give.
    pub fn doubt(&self, file: &str) -> Option<Error> {
        self.outage.clone().filter(|_| self.unknown.contains(file)).map(|error| not_downloaded(file, error))
    }

    /// While it is being downloaded, a file that could not be asked for must not pass for one that it lacks.
    fn is_usable_without(&self, snapshot: &Snapshot) -> bool {
        snapshot.has_weights() || is_on("HF_HUB_OFFLINE") && snapshot.stored("tokenizer.json").is_some()
    }

    fn url(&self, file: &str) -> Result<Url> {
        self.url_of(&[], "resolve", file.split('/'))
    }

    /// `/BEFORE/NAME/VERB/REVISION/AFTER`
    fn url_of<'a>(&self, before: &[&str], verb: &str, after: impl IntoIterator<Item = &'a str>) -> Result<Url> {
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let revision = self.commit().unwrap_or_else(|| self.revision.clone());
        let invalid = || Error::item(format!("HF_ENDPOINT is not a URL: {endpoint}"));
        let mut url = Url::parse(&endpoint).map_err(|_| invalid())?;
        let parts = before.iter().copied().chain(self.name.split('/')).chain([verb, &revision]);
        url.path_segments_mut().map_err(|()| invalid())?.pop_if_empty().extend(parts).extend(after);
        Ok(url)
    }

    async fn download(&mut self, file: &str, remote: RemoteFile) -> Result<PathBuf> {
        let RemoteFile { url, headers, commit, etag, size } = remote;
        let blob = self.dir.join("blobs").join(&etag);
        if !blob.exists() {
            if let Some(size) = size.filter(|size| *size >= ANNOUNCED_BYTES) {
                terminal::note(&format!("downloading {} ({})", self.name, HumanBytes(size)));
            }
            // The ETag of a large file is its SHA-256.
            let (sha256, idle_timeout) =
                (Some(&*etag).filter(|etag| etag.len() == 64), idle_timeout("HF_HUB_DOWNLOAD_TIMEOUT"));
            Download {
                url,
                headers,
                destination: &blob,
                sha256,
                size,
                is_named_by_content: true,
                idle_timeout,
                label: file,
            }
            .run()
            .await?;
        }
        self.snapshot.insert(Snapshot::new(&self.dir, &commit)).link(file, &blob)
    }
}
