//! The files that a run has read, with their digests.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use jiff::Timestamp;
use serde_json::Value;

use super::manifest::InputFile;
use crate::json::lenient::Field;
use crate::workspace::{Files, Origin, watched_files};
use crate::{digest, secrets};

struct Input {
    listed: InputFile,
    read_at: Option<(u64, SystemTime)>,
}

impl Input {
    fn hash(&mut self, files: &Files) {
        if self.read_at.is_some() && self.read_at == stamp(files, &self.listed.path) {
            self.listed.sha256 = digest::of_file(&files.for_reading(self.listed.path())).ok().into();
        }
    }
}

pub struct Inputs {
    files: Files,
    by_path: BTreeMap<String, Input>,
    run_started: Timestamp,
    /// A script that leaves no run does not pay for hashing.
    hashes: bool,
    /// The latest time at which one was changed or moved, but for saved work.
    last_change: Option<(i64, i64)>,
    /// The first that is a shipped file.
    pub first_sample: Option<String>,
}

impl Inputs {
    pub fn new(files: Files, run_started: Timestamp) -> Self {
        Self { files, by_path: BTreeMap::new(), run_started, hashes: false, last_change: None, first_sample: None }
    }

    /// Notes a file that is about to be read. Says whether it is the first time.
    pub fn note(&mut self, path: &str, resumed: bool) -> bool {
        watched_files::read(path);
        let (files, path) = (&self.files, self.files.relative(path));
        // Work that this run has itself saved is none of its inputs.
        let is_own = resumed
            && stamp(files, &path)
                .is_some_and(|(_, modified)| Timestamp::try_from(modified).is_ok_and(|at| at >= self.run_started));
        if is_own || self.by_path.contains_key(&path) {
            return false;
        }
        secrets::learn_from_file(&files.for_reading(&path));
        self.last_change = self.last_change.max(change_time(files, &path).filter(|_| !resumed));
        let sample = files.shipped_fallback(&path);
        if sample.is_some() {
            self.first_sample.get_or_insert_with(|| path.clone());
        }
        let listed = InputFile {
            path: path.clone().into(),
            origin: Some(if sample.is_some() { Origin::Shipped } else { Origin::Workspace }).into(),
            sha256: sample.map(|bytes| digest::of_bytes(&bytes)).into(),
            resumed: Field::omitting_default(resumed),
            ..InputFile::default()
        };
        let mut input = Input { listed, read_at: stamp(files, &path) };
        if self.hashes {
            input.hash(files);
        }
        self.by_path.insert(path, input);
        true
    }

    /// Those noted so far, and from now on each as it comes.
    pub fn start_hashing(&mut self) {
        self.hashes = true;
        self.by_path.values_mut().for_each(|input| input.hash(&self.files));
    }

    /// Whether none of them, nor any of `others`, has changed since the file `path` was last written.
    pub fn are_older_than(&self, path: &str, others: &BTreeSet<String>) -> bool {
        let Ok(written) = self.files.metadata(path).map(|file| Some((file.mtime(), file.mtime_nsec()))) else {
            return false;
        };
        let is_older = |other: &String| match change_time(&self.files, other) {
            // A shipped sample has no time, and does not change.
            None => self.files.shipped(other).is_some(),
            changed => changed <= written,
        };
        self.last_change <= written && others.iter().all(is_older)
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.by_path.keys()
    }

    /// By path, but for saved work.
    pub fn digests(&self) -> Value {
        self.listed()
            .filter(|input| !*input.resumed)
            .map(|input| (input.path.to_string(), input.sha256.json()))
            .collect()
    }

    /// As the manifest has them.
    pub fn listed(&self) -> impl Iterator<Item = InputFile> {
        self.by_path.values().map(|input| input.listed.clone())
    }
}

/// When a file was last changed or moved.
fn change_time(files: &Files, path: &str) -> Option<(i64, i64)> {
    files.metadata(path).ok().map(|file| (file.ctime(), file.ctime_nsec()))
}

/// Size and mtime of a regular file.
fn stamp(files: &Files, path: &str) -> Option<(u64, SystemTime)> {
    let metadata = files.metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some((metadata.len(), metadata.modified().ok()?))
}
