//! What the hub's cache on this machine holds of one model, in the layout of the hub's Python client.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::settings::trimmed;
use crate::error::{OnFile, Result};
use crate::workspace;

/// In order of preference.
pub const WEIGHTS: [&str; 3] = ["model.safetensors", "pytorch_model.bin", SHARD_INDEX];
pub const SHARD_INDEX: &str = "model.safetensors.index.json";
const ADAPTER_WEIGHTS: &str = "adapter_model.safetensors";
/// Python moves `refs/REVISION` whenever it asks the hub, so warrant keeps the commit that it has used under this name.
const OWN_REFS: &str = "refs/warrant";
/// A 404 that does not say what is missing may be a proxy's. Two of them are believed for this long.
const UNEXPLAINED_404_HOLDS: Duration = Duration::from_secs(24 * 3600);

/// The files of one commit.
#[derive(Clone)]
pub struct Snapshot {
    repo: PathBuf,
    pub commit: String,
}

/// Commits and ETags name files on disk.
pub fn is_hexadecimal(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Those in a folder and in its own folders, by their names within it.
pub fn files_under(folder: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(folder).max_depth(2).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.path().is_file());
    files.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.into())).collect()
}

impl Snapshot {
    pub fn new(repo: &Path, commit: &str) -> Self {
        Self { repo: repo.into(), commit: commit.into() }
    }

    /// The one that warrant has used for this revision, else the one that Python has.
    pub fn of_revision(repo: &Path, revision: &str) -> Option<Self> {
        let named = |refs: &str| trimmed(&repo.join(refs).join(revision)).filter(|commit| is_hexadecimal(commit));
        let own = named(OWN_REFS).map(|commit| Self::new(repo, &commit)).filter(|own| own.folder().is_dir());
        let is_commit = revision.len() == 40 && is_hexadecimal(revision);
        own.or_else(|| Some(Self::new(repo, &named("refs").or(is_commit.then(|| revision.to_lowercase()))?)))
    }

    /// The newest with weights that no revision names, as one is after Python has moved on from it.
    pub fn left_behind(repo: &Path) -> Option<Self> {
        let refs = walkdir::WalkDir::new(repo.join("refs")).into_iter().flatten();
        let named: Vec<String> = refs.filter_map(|entry| trimmed(entry.path())).collect();
        let commits = fs::read_dir(repo.join("snapshots"))
            .ok()?
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let unnamed = commits.filter(|commit| !named.contains(commit)).map(|commit| Self::new(repo, &commit));
        unnamed.filter(Self::has_weights).max_by_key(|one| one.folder().metadata().and_then(|own| own.modified()).ok())
    }

    /// Keeps the revision at this commit. A cache that can only be read stays as it is.
    pub fn pin(&self, revision: &str) {
        let (own, pythons) = (self.repo.join(OWN_REFS).join(revision), self.repo.join("refs").join(revision));
        if trimmed(&own).as_ref() != Some(&self.commit) {
            let _ = workspace::write_whole(own, self.commit.as_bytes());
        }
        if revision != self.commit && trimmed(&pythons).is_none() {
            let _ = workspace::write_whole(pythons, self.commit.as_bytes());
        }
    }

    fn folder(&self) -> PathBuf {
        self.repo.join("snapshots").join(&self.commit)
    }

    pub fn stored(&self, file: &str) -> Option<PathBuf> {
        Some(self.folder().join(file)).filter(|path| path.exists())
    }

    pub fn has_weights(&self) -> bool {
        WEIGHTS.iter().chain([&ADAPTER_WEIGHTS]).any(|file| self.stored(file).is_some())
            || self.files().iter().any(|file| file.ends_with(".gguf"))
    }

    pub fn files(&self) -> Vec<String> {
        files_under(&self.folder())
    }

    /// Whether the commit has the file, if the list that `hf download` leaves or an earlier answer tells.
    pub fn has(&self, file: &str) -> Option<bool> {
        let tree = fs::read(self.repo.join("trees").join(format!("{}.json", self.commit))).unwrap_or_default();
        let tree: Value = serde_json::from_slice(&tree).unwrap_or_default();
        let is_recent = |mark: &fs::Metadata| {
            mark.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age < UNEXPLAINED_404_HOLDS))
        };
        let is_marked = self.mark(".no_exist", file).exists()
            || self.mark(".not_found", file).metadata().is_ok_and(|mark| mark.len() >= 2 && is_recent(&mark));
        tree["files"].as_object().map(|files| files.contains_key(file)).or(is_marked.then_some(false))
    }

    pub fn was_missing(&self, file: &str) -> bool {
        self.mark(".not_found", file).exists()
    }

    fn mark(&self, folder: &str, file: &str) -> PathBuf {
        self.repo.join(folder).join(&self.commit).join(file)
    }

    /// Python believes its marks for good, so it gets one only if the hub has said that just this file is missing.
    pub fn note_absent(&self, file: &str, is_certain: bool) {
        let mark = self.mark(if is_certain { ".no_exist" } else { ".not_found" }, file);
        let opened = workspace::create_parent(&mark)
            .ok()
            .and_then(|_| fs::File::options().append(true).create(true).open(&mark).ok());
        opened.filter(|_| !is_certain).into_iter().for_each(|mut mark| drop(mark.write_all(b".")));
    }

    pub fn link(&self, file: &str, blob: &Path) -> Result<PathBuf> {
        let path = self.folder().join(file);
        workspace::create_parent(&path)?;
        // Relative, so that the cache can be moved.
        let depth = path.ancestors().skip(1).take_while(|folder| !blob.starts_with(folder)).count();
        let target = Path::new(&"../".repeat(depth)).join("blobs").join(blob.file_name().unwrap_or_default());
        match std::os::unix::fs::symlink(target, &path) {
            Err(_) if path.exists() => Ok(path),
            linked => linked.cannot("write", &path).map(|()| path),
        }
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
        let blob = folder.path().join("blobs").join(&name);
        workspace::write_whole(&blob, &b"weights"[..]).unwrap();
        let path = Snapshot::new(folder.path(), "1").link("weights", &blob).unwrap();
        assert_eq!(verified_digest(&path), Some(name));
        assert_eq!(verified_digest(&blob), None);
        let later = std::time::SystemTime::now() + Duration::from_secs(1);
        fs::File::options().write(true).open(&blob).unwrap().set_modified(later).unwrap();
        assert_eq!(verified_digest(&path), None);
    }
}
