//! Finding and reading the runs under `artifacts/`. The folders are the only record.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::Value;
use walkdir::WalkDir;

use crate::error::{Error, OnFile, Result};
use crate::{suggest, terminal};

pub const FORMAT: u64 = 1;
pub const ROOT: &str = "artifacts";
pub const MANIFEST: &str = "manifest.json";
pub const ROWS: &str = "rows.jsonl";
/// Locked by the process that writes the run, and removed when it is done.
pub const LOCK: &str = "running.lock";

pub struct StoredRun {
    pub dir: PathBuf,
    pub manifest: Value,
}

impl StoredRun {
    fn open(dir: &Path) -> Result<Self> {
        // Asked first, or a run that ended just after its manifest was read would seem killed.
        let is_live = is_being_written(dir);
        let path = dir.join(MANIFEST);
        let unusable = |why: String| Error::item(why).within(path.display());
        let mut manifest: Value = serde_json::from_slice(&fs::read(&path).cannot("read", &path)?)
            .map_err(|error| unusable(format!("not valid JSON: {error}")))?;
        if !manifest["run_id"].is_string() || !manifest["stage"].is_string() {
            return Err(unusable("a manifest needs a run_id and a stage".into()));
        }
        if let Some(newer) = manifest["format"].as_u64().filter(|format| *format > FORMAT) {
            return Err(unusable(format!("format {newer} is newer than this version of warrant reads")));
        }
        if manifest["status"].is_null() {
            // Thinker has no status: it writes a manifest only when a stage has finished.
            manifest["status"] = "complete".into();
        } else if manifest["status"] == "running" && !is_live {
            manifest["status"] = "killed".into();
        }
        Ok(Self { dir: dir.into(), manifest })
    }

    pub fn field(&self, name: &str) -> &str {
        self.manifest[name].as_str().unwrap_or_default()
    }

    pub fn id(&self) -> &str {
        self.field("run_id")
    }

    /// A time with no offset, as Python writes them, counts as UTC.
    pub fn started(&self) -> Option<Timestamp> {
        let text = self.field("timestamp");
        text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
    }

    pub fn rows_path(&self) -> Option<PathBuf> {
        Some(self.dir.join(ROWS)).filter(|path| path.exists())
    }

    fn is_whole(&self) -> bool {
        let provenance = &self.manifest["provenance"];
        self.field("status") == "complete" && provenance["limit"].is_null() && provenance["shard"].is_null()
    }
}

fn is_being_written(dir: &Path) -> bool {
    File::open(dir.join(LOCK)).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Runs, newest first. One that cannot be read gets a warning and hides no other.
pub fn list(stage: Option<&str>) -> Vec<StoredRun> {
    let folders = WalkDir::new(ROOT).follow_links(true).min_depth(2).max_depth(2).into_iter().flatten();
    let mut runs: Vec<StoredRun> = folders
        .filter(|folder| folder.path().join(MANIFEST).exists())
        .filter_map(|folder| StoredRun::open(folder.path()).inspect_err(|error| terminal::warn(&error.message)).ok())
        .filter(|run| stage.is_none_or(|stage| run.field("stage") == stage.replace(' ', "-")))
        .collect();
    runs.sort_by_cached_key(|run| std::cmp::Reverse((run.started(), run.id().to_owned())));
    runs
}

/// The newest complete run with no limit or shard, else the newest complete one, else the newest.
pub fn latest(stage: Option<&str>) -> Option<StoredRun> {
    let run = list(stage).into_iter().min_by_key(|run| (!run.is_whole(), run.field("status") != "complete"))?;
    let caveat = if run.is_whole() { "" } else { ", which does not cover all its items" };
    terminal::note(&format!("latest is {} of {}{caveat}", run.id(), run.field("stage")));
    Some(run)
}

/// The run with this id, or the only one whose id starts or ends so.
pub fn find(id: &str) -> Result<StoredRun> {
    let (mut matching, others): (Vec<_>, Vec<_>) =
        list(None).into_iter().partition(|run| run.id().starts_with(id) || run.id().ends_with(id));
    if let Some(exact) = matching.iter().position(|run| run.id() == id) {
        return Ok(matching.swap_remove(exact));
    }
    match matching.len() {
        1 => Ok(matching.remove(0)),
        0 => {
            let hint = suggest::near_miss(id, others.iter().map(StoredRun::id));
            Err(Error::item(format!("no run '{id}' under {ROOT}/{}", hint.unwrap_or_default())))
        }
        count => Err(Error::item(format!("'{id}' fits {count} runs; give more of the id"))),
    }
}
