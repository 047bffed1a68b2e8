//! Model files from the Hugging Face hub, kept in the folder layout that its Python client uses.
//!
//! The `hf-hub` crate wants a file's commit and ETag on a ranged GET, and mirrors send them only
//! on HEAD, so this asks as the Python client does.

pub mod files;
mod settings;

use std::fs;
use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use reqwest::{Response, StatusCode, Url};

pub use self::settings::cache_dir;
use self::settings::{credentials, idle_timeout, is_on, trimmed};
use crate::error::{Error, OnFile, Result};
use crate::net::download::Download;
use crate::system::environment::variable;
use crate::{net, terminal, workspace};

/// Smaller downloads are over before a note about them could be read.
const ANNOUNCED_BYTES: u64 = 20 << 20;

/// The hub models whose weights are on this machine.
pub fn downloaded() -> Vec<String> {
    let mut names: Vec<String> = (fs::read_dir(cache_dir()).into_iter().flatten().flatten())
        .filter_map(|entry| Some(entry.file_name().to_str()?.strip_prefix("models--")?.replace("--", "/")))
        .filter(|name| Repo::named(name).is_some_and(|repo| repo.has_weights()))
        .collect();
    names.sort();
    names
}

pub struct Repo {
    name: String,
    dir: PathBuf,
}

impl Repo {
    /// `None` unless `name` has the form `model` or `owner/model`.
    pub fn named(name: &str) -> Option<Self> {
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        (name.split('/').count() <= 2 && name.split('/').all(is_part))
            .then(|| Self { name: name.into(), dir: cache_dir().join(format!("models--{}", name.replace('/', "--"))) })
    }

    /// The commit of the first download. Later files come from it too, so a model never shifts.
    pub fn commit(&self) -> Option<String> {
        trimmed(&self.dir.join("refs/main"))
    }

    fn stored(&self, file: &str) -> Option<PathBuf> {
        Some(self.dir.join("snapshots").join(self.commit()?).join(file)).filter(|path| path.exists())
    }

    fn has_weights(&self) -> bool {
        self::files::WEIGHTS.iter().any(|file| self.stored(file).is_some())
    }

    fn missing_marker(&self, file: &str) -> Option<PathBuf> {
        Some(self.dir.join(".no_exist").join(self.commit()?).join(file))
    }

    /// The file's path on this machine, or `None` if the model has no such file.
    pub async fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        if let Some(path) = self.stored(file) {
            return Ok(Some(path));
        }
        if self.missing_marker(file).is_some_and(|mark| mark.exists()) {
            return Ok(None);
        }
        if is_on("HF_HUB_OFFLINE") {
            // A snapshot that Python's client downloaded whole has no marks for the files that the model lacks.
            let lacking = || Error::item(format!("{file} has not been downloaded, and HF_HUB_OFFLINE is set"));
            return if self.has_weights() { Ok(None) } else { Err(lacking()) };
        }
        let url = self.url(file)?;
        let head = head(&url).await?;
        match (head.status(), self.missing_marker(file)) {
            (StatusCode::NOT_FOUND, Some(mark)) => workspace::write_whole(mark, &[][..]).map(|()| None),
            (StatusCode::NOT_FOUND | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => Err(Error::item(format!(
                "there is no such folder, and the hub has no such model (it answered {}); \
                 check the name, or set HF_TOKEN if the model is private or gated",
                head.status()
            ))),
            (status, _) if status.is_client_error() || status.is_server_error() => Err(net::status_error(&head)),
            _ => self.download(file, url, &head).await.map(Some),
        }
    }

    fn url(&self, file: &str) -> Result<Url> {
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let revision = self.commit().unwrap_or_else(|| "main".into());
        let invalid = || Error::item(format!("HF_ENDPOINT is not a URL: {endpoint}"));
        let mut url = Url::parse(&endpoint).map_err(|_| invalid())?;
        let parts = self.name.split('/').chain(["resolve", &revision]).chain(file.split('/'));
        url.path_segments_mut().map_err(|()| invalid())?.pop_if_empty().extend(parts);
        Ok(url)
    }

    async fn download(&self, file: &str, url: Url, head: &Response) -> Result<PathBuf> {
        let about = head.headers();
        let header = |names: &[&str]| names.iter().find_map(|name| about.get(*name)?.to_str().ok());
        // These two name files on disk, so they must be nothing but hexadecimal digits.
        let hexadecimal = |names: &[&str]| {
            let value = header(names).map(|value| value.trim_start_matches("W/").trim_matches('"'));
            value.filter(|value| !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_hexdigit())).ok_or_else(
                || Error::item(format!("{} came without a usable {}", net::url_without_keys(&url), names[0])),
            )
        };
        let (commit, etag) = (hexadecimal(&["x-repo-commit"])?, hexadecimal(&["x-linked-etag", "etag"])?);
        let blob = self.dir.join("blobs").join(etag);
        if !blob.exists() {
            // The length of a redirect is not that of the file.
            let length = header(&["content-length"]).filter(|_| head.status().is_success());
            let size = header(&["x-linked-size"]).or(length).and_then(|size| size.parse().ok());
            if let Some(size) = size.filter(|size| *size >= ANNOUNCED_BYTES) {
                terminal::note(&format!("downloading {} ({})", self.name, HumanBytes(size)));
            }
            // The ETag of a large file is its SHA-256.
            let sha256 = Some(etag).filter(|etag| etag.len() == 64);
            let (headers, idle_timeout) = (credentials()?, idle_timeout("HF_HUB_DOWNLOAD_TIMEOUT"));
            Download { url, headers, destination: &blob, sha256, size, idle_timeout, label: file }.run().await?;
        }
        let path = self.dir.join("snapshots").join(commit).join(file);
        link(&blob, &path)?;
        if self.commit().as_deref() != Some(commit) {
            workspace::write_whole(self.dir.join("refs/main"), commit.as_bytes())?;
        }
        Ok(path)
    }
}

/// Stops at the redirect to a storage host, since only the hub's own reply names the commit.
async fn head(url: &Url) -> Result<Response> {
    let request = net::client()?.head(url.clone()).headers(credentials()?);
    net::follow(request.timeout(idle_timeout("HF_HUB_ETAG_TIMEOUT")), net::Redirects::WithinOrigin).await
}

fn link(blob: &Path, path: &Path) -> Result<()> {
    workspace::create_parent(path)?;
    // Relative, so that the cache can be moved.
    let depth = path.ancestors().skip(1).take_while(|folder| !blob.starts_with(folder)).count();
    let target = Path::new(&"../".repeat(depth)).join("blobs").join(blob.file_name().unwrap_or_default());
    match std::os::unix::fs::symlink(target, path) {
        Err(_) if path.exists() => Ok(()),
        linked => linked.cannot("write", path),
    }
}

/// A large download is stored under its SHA-256, which holds unless it was changed after it was linked.
pub fn verified_digest(path: &Path) -> Option<String> {
    let blob = fs::canonicalize(path).ok()?;
    let name = blob.file_name()?.to_str()?;
    let (link, file) = (path.symlink_metadata().ok()?, blob.metadata().ok()?);
    let is_download = link.is_symlink() && blob.parent()?.ends_with("blobs") && name.len() == 64;
    (is_download && file.modified().ok()? <= link.modified().ok()?).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blob_is_trusted_to_have_the_digest_in_its_name_until_it_is_changed() {
        let (folder, name) = (tempfile::tempdir().unwrap(), "ab".repeat(32));
        let (blob, path) = (folder.path().join("blobs").join(&name), folder.path().join("snapshots/1/weights"));
        workspace::write_whole(&blob, &b"weights"[..]).unwrap();
        link(&blob, &path).unwrap();
        assert_eq!(verified_digest(&path), Some(name));
        assert_eq!(verified_digest(&blob), None);
        let later = std::time::SystemTime::now() + std::time::Duration::from_secs(1);
        fs::File::options().write(true).open(&blob).unwrap().set_modified(later).unwrap();
        assert_eq!(verified_digest(&path), None);
    }
}
