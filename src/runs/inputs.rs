//! The files that a run has read, with their digests.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use jiff::Timestamp;

use serde_json::{Value, json};

use super::manifest::InputFile;
use crate::json::lenient::Field;
use crate::workspace::{self, Origin};
use crate::workspace::{redirect, watched_files};
use crate::{digest, secrets};

struct Input {
    path: String,
    origin: Origin,
    /// Null for a pipe, and for a file that changed before the run could hash it.
    sha256: Option<String>,
    /// It is work that the command saves and takes up again.
    resumed: bool,
    read_at: Option<(u64, SystemTime)>,
}

impl Input {
    fn hash(&mut self) {
        if self.read_at.is_some() && self.read_at == stamp(&self.path) {
            self.sha256 = digest::of_file(&redirect::for_reading(&self.path)).ok();
        }
    }
}

pub struct Inputs {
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
    pub fn new(run_started: Timestamp) -> Self {
        Self { by_path: BTreeMap::new(), run_started, hashes: false, last_change: None, first_sample: None }
    }

    /// Notes a file that is about to be read. Says whether that is news.
    pub fn note(&mut self, path: &str, resumed: bool) -> bool {
        watched_files::read(path);
        let path = workspace::relative(path);
        // Work that this run has itself saved is none of its inputs.
        let is_own = resumed
            && stamp(&path)
                .is_some_and(|(_, modified)| Timestamp::try_from(modified).is_ok_and(|at| at >= self.run_started));
        if is_own || self.by_path.contains_key(&path) {
            return false;
        }
        secrets::learn_from_file(&redirect::for_reading(&path));
        let change = fs::metadata(redirect::for_reading(&path)).ok().filter(|_| !resumed);
        self.last_change = self.last_change.max(change.map(|file| (file.ctime(), file.ctime_nsec())));
        let mut input = match workspace::stand_in(&path) {
            Some(bytes) => {
                self.first_sample.get_or_insert_with(|| path.clone());
                Input { path, origin: Origin::Shipped, sha256: Some(digest::of_bytes(&bytes)), resumed, read_at: None }
            }
            None => Input { read_at: stamp(&path), path, origin: Origin::Workspace, sha256: None, resumed },
        };
        if self.hashes {
            input.hash();
        }
        self.by_path.insert(input.path.clone(), input);
        true
    }

    /// Those noted so far, and from now on each as it comes.
    pub fn start_hashing(&mut self) {
        self.hashes = true;
        self.by_path.values_mut().for_each(Input::hash);
    }

    /// Whether none of them has changed since this file was last written.
    pub fn are_older_than(&self, path: &str) -> bool {
        fs::metadata(path).is_ok_and(|file| self.last_change <= Some((file.mtime(), file.mtime_nsec())))
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.by_path.keys()
    }

    /// By path, but for saved work.
    pub fn digests(&self) -> Value {
        let given = self.by_path.values().filter(|input| !input.resumed);
        given.map(|input| (input.path.clone(), json!(input.sha256))).collect()
    }

    /// As the manifest has them.
    pub fn listed(&self) -> impl Iterator<Item = InputFile> {
        self.by_path.values().map(|input| InputFile {
            path: input.path.clone().into(),
            origin: Some(input.origin).into(),
            sha256: input.sha256.clone().into(),
            resumed: Field::omitting_default(input.resumed),
            ..InputFile::default()
        })
    }
}

/// Size and mtime of a regular file.
fn stamp(path: &str) -> Option<(u64, SystemTime)> {
    let metadata = fs::metadata(redirect::for_reading(path)).ok().filter(fs::Metadata::is_file)?;
    Some((metadata.len(), metadata.modified().ok()?))
}
