//! Finding and reading the runs under `artifacts/`. The folders are the only record.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use hex::FromHex;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::{Map, Value};

use super::manifest::{FORMAT, MANIFEST, Manifest, Payload, Provenance, Status};
use crate::digest::{self, Hash};
use crate::error::{Error, OnFile, Result};
use crate::json::fields;
use crate::text::suggest;
use crate::workspace::{self, Origin, Source};
use crate::{secrets, terminal};

pub const ROOT: &str = "artifacts";
pub const ROWS: &str = "rows.jsonl";
pub const CACHE_KEYS: &str = "cache_keys.txt";
/// Locked by the process that writes the run, and removed when it is done.
pub const LOCK: &str = "running.lock";

#[derive(Clone)]
pub struct StoredRun {
    pub dir: PathBuf,
    pub manifest: Manifest,
}

impl StoredRun {
    pub fn open(dir: &Path) -> Result<Self> {
        // Asked first, or a run that ended just after its manifest was read would seem killed.
        let is_live = is_being_written(dir);
        let unusable = |why: String| Error::item(why).within(dir.join(MANIFEST).display());
        let mut manifest = Manifest::read(dir)?;
        if !manifest.run_id.json().is_string() || !manifest.stage.json().is_string() {
            return Err(unusable("a manifest needs a run_id and a stage".into()));
        }
        if *manifest.format > FORMAT {
            return Err(unusable(format!("format {} is newer than this version of warrant reads", manifest.format)));
        }
        if manifest.status.is_null() {
            // Thinker has no status: it writes a manifest only when a stage has finished.
            manifest.status = Some(Status::Complete).into();
        } else if *manifest.status == Some(Status::Running) && !is_live {
            manifest.status = Some(Status::Killed).into();
        }
        // Earlier versions stored keys. The arguments keep theirs for a replay, and lose them when they are shown.
        manifest.learn_keys();
        let arguments = manifest.provenance.arguments.clone();
        manifest.hide_keys();
        if let Some(provenance) = manifest.provenance.existing_mut() {
            provenance.arguments = arguments;
        }
        Ok(Self { dir: dir.into(), manifest })
    }

    /// Its manifest, with no key among the arguments either.
    pub fn shown_manifest(&self) -> Manifest {
        let mut manifest = self.manifest.clone();
        manifest.hide_keys();
        manifest
    }

    /// Those in its Lua and in the files of keys that it read, which its rows may hold if an earlier version wrote them.
    pub fn learn_keys(&self) {
        for input in self.provenance().inputs.iter().filter(|input| !input.is_shipped()) {
            secrets::learn_from_file(input.path());
        }
        for file in self.provenance().lua.iter().filter(|file| *file.origin != Some(Origin::Shipped)) {
            drop(self.lua_file(&file.path));
        }
    }

    pub fn stage(&self) -> &str {
        &self.manifest.stage
    }

    pub fn timestamp(&self) -> &str {
        &self.manifest.timestamp
    }

    pub fn has_status(&self, status: Status) -> bool {
        *self.manifest.status == Some(status)
    }

    pub fn is_complete(&self) -> bool {
        self.has_status(Status::Complete)
    }

    /// It may be one that this version does not know.
    pub fn status_name(&self) -> String {
        self.manifest.status.json().as_str().unwrap_or_default().into()
    }

    pub fn payload(&self) -> &Payload {
        &self.manifest.payload
    }

    pub fn provenance(&self) -> &Provenance {
        &self.manifest.provenance
    }

    /// Those that are a number or null. Thinker keeps lists among them, and its rate of flags elsewhere.
    pub fn metrics(&self) -> Map<String, Value> {
        let is_thinkers = self.manifest.provenance.is_null();
        let flag_rate = fields(&self.payload().summary)
            .filter(|(name, value)| is_thinkers && *name == "flag_rate" && (value.is_number() || value.is_null()));
        self.payload().numeric_metrics().chain(flag_rate).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// A Lua file as the run loaded it.
    pub fn lua_file(&self, path: &str) -> Result<Source> {
        let entry = self.provenance().lua.iter().find(|file| *file.path == path);
        let copy = entry.and_then(|file| file.copy.as_deref()).filter(|copy| workspace::stays_inside(copy));
        let (entry, copy) =
            entry.zip(copy).ok_or_else(|| Error::item(format!("{} has kept no Lua file {path}", self.id())))?;
        let copy = self.dir.join(copy);
        let text = fs::read_to_string(&copy).cannot("read", &copy)?;
        if *entry.sha256 != digest::of_bytes(text.as_bytes()) {
            return Err(Error::item(format!("{} has changed since the run stored it", copy.display())));
        }
        let origin =
            entry.origin.ok_or_else(|| Error::item(format!("the manifest gives no known origin for {path}")))?;
        let source = Source { path: path.into(), text, origin };
        secrets::learn_from_lua(&source);
        Ok(source)
    }

    pub fn lua_files(&self) -> Result<BTreeMap<String, Source>> {
        let paths = self.provenance().lua.iter().map(|file| file.path.to_string());
        paths.map(|path| Ok((path.clone(), self.lua_file(&path)?))).collect()
    }

    pub fn cache_keys(&self) -> Vec<Hash> {
        cache_keys(&self.dir)
    }

    pub fn is_replay(&self) -> bool {
        !self.provenance().replay_of.is_null()
    }

    pub fn id(&self) -> &str {
        &self.manifest.run_id
    }

    /// A time with no offset, as Python writes them, counts as UTC.
    pub fn started(&self) -> Option<Timestamp> {
        let text = self.timestamp();
        text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
    }

    pub fn rows_path(&self) -> Option<PathBuf> {
        Some(self.dir.join(ROWS)).filter(|path| path.is_file())
    }

    /// Complete, and neither a shard nor a replay.
    pub fn is_baseline_candidate(&self) -> bool {
        self.is_complete() && self.provenance().shard.is_null() && !self.is_replay()
    }

    fn covers_all_items(&self) -> bool {
        self.is_baseline_candidate() && self.provenance().limit.is_null()
    }
}

pub fn new_id(started: Timestamp) -> String {
    format!("{}-{}", started.strftime("%Y%m%d-%H%M%S"), hex::encode(rand::random::<[u8; 3]>()))
}

/// None for a run that was killed.
pub fn cache_keys(dir: &Path) -> Vec<Hash> {
    let lines = fs::read_to_string(dir.join(CACHE_KEYS)).unwrap_or_default();
    lines.lines().filter_map(|line| Hash::from_hex(line).ok()).collect()
}

pub fn is_being_written(dir: &Path) -> bool {
    File::open(dir.join(LOCK)).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Those that have a manifest, in no order.
pub fn folders() -> Vec<PathBuf> {
    folders_in(ROOT.as_ref())
}

fn folders_in(root: &Path) -> Vec<PathBuf> {
    let children = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    children(root.into()).flat_map(children).filter(|folder| folder.join(MANIFEST).exists()).collect()
}

/// Runs, newest first. One that cannot be read gets a warning and hides no other.
pub fn list(stage: Option<&str>) -> Vec<StoredRun> {
    list_in(ROOT.as_ref(), stage)
}

/// `root` is where the folder `artifacts` is on disk, which for a replay is in its sandbox.
pub fn list_in(root: &Path, stage: Option<&str>) -> Vec<StoredRun> {
    let mut runs: Vec<StoredRun> = (folders_in(root).iter())
        .filter_map(|folder| StoredRun::open(folder).inspect_err(|error| terminal::warn(&error.message)).ok())
        .filter(|run| stage.is_none_or(|stage| run.stage() == stage.replace(' ', "-")))
        .collect();
    runs.sort_by_cached_key(|run| std::cmp::Reverse((run.started(), run.id().to_owned())));
    runs
}

/// The newest complete run with no limit or shard, else the newest complete one, else the newest.
/// A replay is of older work, so it comes last.
pub fn latest(root: &Path, stage: Option<&str>) -> Option<StoredRun> {
    let run = list_in(root, stage)
        .into_iter()
        .min_by_key(|run| (run.is_replay(), !run.covers_all_items(), !run.is_complete()))?;
    let caveat = if run.covers_all_items() { "" } else { ", which does not cover all its items" };
    terminal::note(&format!("using the latest run of {}: {}{caveat}", run.stage(), run.id()));
    Some(run)
}

/// The run with this id, or the only one whose id starts or ends so.
pub fn find(root: &Path, id: &str) -> Result<StoredRun> {
    in_folder_named(root, id).map_or_else(|| find_among(&list_in(root, None), id).cloned(), Ok)
}

/// A run's folder mostly has its id as a name, and then no other manifest need be read.
pub fn in_folder_named(root: &Path, id: &str) -> Option<StoredRun> {
    let is_one_name = workspace::stays_inside(id) && !id.contains('/');
    let stages = is_one_name.then(|| fs::read_dir(root))?.ok()?.flatten();
    stages.filter_map(|stage| StoredRun::open(&stage.path().join(id)).ok()).find(|run| run.id() == id)
}

pub fn find_among<'a>(runs: &'a [StoredRun], id: &str) -> Result<&'a StoredRun> {
    let fits = |run: &&StoredRun| !id.is_empty() && (run.id().starts_with(id) || run.id().ends_with(id));
    let matching: Vec<&StoredRun> = runs.iter().filter(fits).collect();
    if let Some(exact) = matching.iter().find(|run| run.id() == id) {
        return Ok(exact);
    }
    match matching.len() {
        1 => Ok(matching[0]),
        0 => {
            let hint = suggest::near_miss(id, runs.iter().map(StoredRun::id));
            Err(Error::item(format!("no run '{id}' under {ROOT}/{}", hint.unwrap_or_default())))
        }
        count => Err(Error::item(format!("'{id}' matches {count} runs; give more of the id"))),
    }
}
