//! Finding and reading the runs under `artifacts/`. The folders are the only record.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use hex::FromHex;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::digest::{self, Hash};
use crate::error::{Error, OnFile, Result};
use crate::json::{fields, items, plain};
use crate::text::suggest;
use crate::workspace::{self, Origin, Source};
use crate::{models, secrets, terminal};

pub const FORMAT: u64 = 1;
pub const ROOT: &str = "artifacts";
pub const MANIFEST: &str = "manifest.json";
pub const ROWS: &str = "rows.jsonl";
pub const CACHE_KEYS: &str = "cache_keys.txt";
/// Locked by the process that writes the run, and removed when it is done.
pub const LOCK: &str = "running.lock";

#[derive(Clone)]
pub struct StoredRun {
    pub dir: PathBuf,
    pub manifest: Value,
}

impl StoredRun {
    pub fn open(dir: &Path) -> Result<Self> {
        // Asked first, or a run that ended just after its manifest was read would seem killed.
        let is_live = is_being_written(dir);
        let unusable = |why: String| Error::item(why).within(dir.join(MANIFEST).display());
        let mut manifest = read_manifest(dir)?;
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
        // Earlier versions stored keys. The arguments keep theirs for a replay, and lose them when they are shown.
        learn_keys_of(&manifest);
        let arguments = manifest.pointer("/provenance/arguments").cloned();
        hide_keys(&mut manifest);
        arguments.into_iter().for_each(|arguments| manifest["provenance"]["arguments"] = arguments);
        Ok(Self { dir: dir.into(), manifest })
    }

    /// Its manifest, with no key among the arguments either.
    pub fn shown_manifest(&self) -> Value {
        let mut manifest = self.manifest.clone();
        hide_keys(&mut manifest);
        manifest
    }

    /// Those in its Lua and in the files of keys that it read, which its rows may hold if an earlier version wrote them.
    pub fn learn_keys(&self) {
        let own = |key: &str| items(&self.provenance()[key]).filter(|file| file["origin"] != "shipped");
        own("inputs").for_each(|input| secrets::learn_from_file(Path::new(&plain(&input["path"]))));
        own("lua").for_each(|file| drop(self.lua_file(&plain(&file["path"]))));
    }

    pub fn field(&self, name: &str) -> &str {
        self.manifest[name].as_str().unwrap_or_default()
    }

    pub fn payload(&self) -> &Value {
        &self.manifest["payload"]
    }

    pub fn provenance(&self) -> &Value {
        &self.manifest["provenance"]
    }

    /// Those that are a number or null. Thinker keeps lists among them, and its rate of flags elsewhere.
    pub fn metrics(&self) -> Map<String, Value> {
        let flag_rate =
            fields(&self.payload()["summary"]).filter(|(name, _)| *name == "flag_rate" && self.provenance().is_null());
        let all = fields(&self.payload()["metrics"]).chain(flag_rate);
        all.filter(|(_, value)| value.is_number() || value.is_null())
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }

    /// A Lua file as the run loaded it.
    pub fn lua_file(&self, path: &str) -> Result<Source> {
        let entry = items(&self.provenance()["lua"]).find(|file| file["path"] == path);
        let copy = entry.and_then(|file| file["copy"].as_str()).filter(|copy| workspace::stays_inside(copy));
        let (entry, copy) =
            entry.zip(copy).ok_or_else(|| Error::item(format!("{} has kept no Lua file {path}", self.id())))?;
        let copy = self.dir.join(copy);
        let text = fs::read_to_string(&copy).cannot("read", &copy)?;
        if entry["sha256"] != digest::of_bytes(text.as_bytes()) {
            return Err(Error::item(format!("{} has changed since the run stored it", copy.display())));
        }
        let origin = Origin::deserialize(&entry["origin"]).map_err(Error::item)?;
        let source = Source { path: path.into(), text, origin };
        secrets::learn_from_lua(&source);
        Ok(source)
    }

    pub fn lua_files(&self) -> Result<BTreeMap<String, Source>> {
        let paths = items(&self.provenance()["lua"]).map(|file| plain(&file["path"]));
        paths.map(|path| Ok((path.clone(), self.lua_file(&path)?))).collect()
    }

    pub fn cache_keys(&self) -> Vec<Hash> {
        cache_keys(&self.dir)
    }

    pub fn is_replay(&self) -> bool {
        !self.provenance()["replay_of"].is_null()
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
        Some(self.dir.join(ROWS)).filter(|path| path.is_file())
    }

    /// Complete, and neither a shard nor a replay.
    pub fn is_result(&self) -> bool {
        self.field("status") == "complete" && self.provenance()["shard"].is_null() && !self.is_replay()
    }

    fn is_whole(&self) -> bool {
        self.is_result() && self.provenance()["limit"].is_null()
    }
}

/// As it is stored.
pub fn read_manifest(dir: &Path) -> Result<Value> {
    let path = dir.join(MANIFEST);
    serde_json::from_slice(&fs::read(&path).cannot("read", &path)?)
        .map_err(|error| Error::item(format!("not valid JSON: {error}")).within(path.display()))
}

fn learn_keys_of(manifest: &Value) {
    let provenance = &manifest["provenance"];
    fields(&provenance["flags"]).for_each(|(name, value)| secrets::learn_from_setting(name, value));
    secrets::learn_from_words(&items(&provenance["arguments"]).map(plain).collect::<Vec<_>>());
    secrets::learn_from_urls(&plain(&manifest["payload"]["error"]));
}

pub fn hide_keys(manifest: &mut Value) {
    manifest.get_mut("provenance").into_iter().for_each(hide_keys_in_provenance);
    if let Some(Value::String(message)) = manifest.pointer_mut("/payload/error") {
        *message = secrets::hidden_message(message);
    }
    secrets::hide_in(manifest);
}

/// A model whose address holds a key keeps the digest of its identity, by which its calls are found.
pub fn hide_keys_in_provenance(provenance: &mut Value) {
    for model in provenance.get_mut("models").and_then(Value::as_array_mut).into_iter().flatten() {
        if matches!(secrets::hidden_json(&model["identity"]), Cow::Owned(_)) {
            model["identity_sha256"] = models::digest_of(model).into();
        }
    }
    let flags = provenance["flags"].as_object().cloned().unwrap_or_default();
    for name in ["arguments", "words"] {
        if let Some(words) = provenance.get_mut(name).filter(|words| words.is_array()) {
            *words = secrets::hidden_words(&items(words).map(plain).collect::<Vec<_>>(), &flags).into();
        }
    }
    provenance.get_mut("flags").into_iter().for_each(|flags| secrets::hide_in_setting("", flags));
    secrets::hide_in(provenance);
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
    let children = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    children(ROOT.into()).flat_map(children).filter(|folder| folder.join(MANIFEST).exists()).collect()
}

/// Runs, newest first. One that cannot be read gets a warning and hides no other.
pub fn list(stage: Option<&str>) -> Vec<StoredRun> {
    let mut runs: Vec<StoredRun> = (folders().iter())
        .filter_map(|folder| StoredRun::open(folder).inspect_err(|error| terminal::warn(&error.message)).ok())
        .filter(|run| stage.is_none_or(|stage| run.field("stage") == stage.replace(' ', "-")))
        .collect();
    runs.sort_by_cached_key(|run| std::cmp::Reverse((run.started(), run.id().to_owned())));
    runs
}

/// The newest complete run with no limit or shard, else the newest complete one, else the newest.
/// A replay is of older work, so it comes last.
pub fn latest(stage: Option<&str>) -> Option<StoredRun> {
    let run = list(stage)
        .into_iter()
        .min_by_key(|run| (run.is_replay(), !run.is_whole(), run.field("status") != "complete"))?;
    let caveat = if run.is_whole() { "" } else { ", which does not cover all its items" };
    terminal::note(&format!("latest is {} of {}{caveat}", run.id(), run.field("stage")));
    Some(run)
}

/// The run with this id, or the only one whose id starts or ends so.
pub fn find(id: &str) -> Result<StoredRun> {
    in_folder_named(id).map_or_else(|| find_among(&list(None), id).cloned(), Ok)
}

/// A run's folder mostly has its id as a name, and then no other manifest need be read.
pub fn in_folder_named(id: &str) -> Option<StoredRun> {
    let is_one_name = workspace::stays_inside(id) && !id.contains('/');
    let stages = is_one_name.then(|| fs::read_dir(ROOT))?.ok()?.flatten();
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
        count => Err(Error::item(format!("'{id}' fits {count} runs; give more of the id"))),
    }
}
