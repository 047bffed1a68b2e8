//! Which cached calls the stored runs have used, so that pruning the cache can spare them.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::json;

use super::manifest::{Provenance, Status};
use super::stored::{self, StoredRun};
use crate::digest::Hash;

pub struct UsedCalls {
    keys: HashSet<Hash>,
    /// A run lists its calls only when it ends. This is the start of the oldest run that is still running, or that
    /// was killed and has not been run again.
    unfinished_since: Option<i64>,
}

impl UsedCalls {
    /// `runs` are newest first.
    pub fn of(runs: &[StoredRun]) -> Self {
        let mut commands = HashSet::new();
        let is_unfinished = |run: &&StoredRun| {
            let Provenance { script, flags, limit, shard, .. } = run.provenance();
            let is_last_attempt = commands.insert(json!([script, flags, limit, shard]).to_string());
            run.has_status(Status::Running) || run.has_status(Status::Killed) && is_last_attempt
        };
        let starts = runs.iter().filter(is_unfinished).filter_map(StoredRun::started);
        Self {
            // From the folders, so that a run with a broken manifest keeps its calls.
            keys: stored::folders().iter().flat_map(|folder| stored::cache_keys(folder)).collect(),
            unfinished_since: starts.map(Timestamp::as_second).min(),
        }
    }

    /// `created` is in Unix seconds.
    pub fn may_include(&self, key: &Hash, created: i64) -> bool {
        self.keys.contains(key) || self.unfinished_since.is_some_and(|since| created >= since)
    }
}
