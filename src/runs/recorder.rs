//! Gathers what a command read and called, and writes its run folder once it has one.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::inputs::Inputs;
use super::manifest::{Calls, FORMAT, LuaFile, MANIFEST, Manifest, ModelEntry, Payload, Provenance, Status, Usage};
use super::stored::{self, CACHE_KEYS, LOCK, ROOT, ROWS};
use crate::cache::in_flight::Served;
use crate::digest::{self, Hash};
use crate::error::{Error, Kind, OnFile, Result};
use crate::formats::jsonl::Appender;
use crate::json::lenient::{Field, FieldType};
use crate::workspace::{self, Files, Origin, Source};
use crate::{secrets, terminal};

/// How a command was started.
#[derive(Default)]
pub struct Invocation {
    pub stage: String,
    pub script: String,
    pub arguments: Vec<String>,
    /// The script's flags after defaults and config.
    pub flags: Map<String, Value>,
    pub seed: u64,
    pub limit: Option<usize>,
    pub shard: Option<String>,
    /// The arguments of a script that declares no flags.
    pub words: Vec<String>,
    /// The job of `submit` that this is a shard of.
    pub job: Option<String>,
    /// A shard's digest of all the items and of the files behind them, which other shards must share.
    pub items_sha256: Option<String>,
    pub replay_of: Option<String>,
}

/// The run's rows file, in which keys are hidden.
pub struct RowsFile {
    file: Appender,
    has_warned: bool,
}

impl RowsFile {
    pub fn append(&mut self, row: &Value) -> Result<()> {
        let mut row = secrets::hidden_json(row);
        if let Some(message) = row["error"].as_str().map(secrets::hidden_message) {
            if row["error"] != message {
                row.to_mut()["error"] = message.into();
            }
        } else if matches!(row, Cow::Owned(_)) && !std::mem::replace(&mut self.has_warned, true) {
            terminal::warn(&format!(
                "row {} holds a key; rows are stored and measured with [key] in its place",
                row["id"]
            ));
        }
        self.file.append(&row)
    }
}

struct Folder {
    id: String,
    /// As scripts and the manifest name it. A replay keeps it in its sandbox.
    dir: PathBuf,
    on_disk: PathBuf,
    rows: Option<RowsFile>,
    _lock: File,
}

pub struct Recorder {
    pub invocation: Invocation,
    pub payload: Payload,
    pub calls: Calls,
    /// The tokens and cost of language models' replies, if there were any.
    pub usage: Field<Usage>,
    /// What each model that was called says of itself, by the digest of its identity.
    pub models: BTreeMap<String, ModelEntry>,
    /// It has read a file that is neither a sample nor warrant's own work.
    pub has_own_data: bool,
    /// The script is only being inspected, and may not open a run.
    pub leaves_no_run: bool,
    /// For a merged run: what its shards read, called and spent.
    pub of_shards: Option<Provenance>,
    pub cache_keys: BTreeSet<Hash>,
    pub inputs: Inputs,
    /// By path. `note_lua` adds to them.
    pub lua: BTreeMap<String, Source>,
    files: Files,
    started: (Timestamp, Instant),
    folder: Option<Folder>,
}

impl Recorder {
    pub fn new(invocation: Invocation, files: Files) -> Self {
        secrets::learn_from_words(&invocation.arguments);
        let started = (Timestamp::now(), Instant::now());
        Self {
            invocation,
            payload: Payload { metrics: Map::new().into(), ..Payload::default() },
            calls: Calls::default(),
            usage: Usage::read(Value::Null),
            models: BTreeMap::new(),
            has_own_data: false,
            leaves_no_run: false,
            of_shards: None,
            lua: BTreeMap::new(),
            inputs: Inputs::new(files.clone(), started.0),
            files,
            cache_keys: BTreeSet::new(),
            started,
            folder: None,
        }
    }

    pub fn note_lua(&mut self, source: &Source) {
        secrets::learn_from_lua(source);
        self.lua.insert(source.path.clone(), source.clone());
    }

    /// A shipped sample that was read beside the user's files, which usually means a forgotten flag.
    pub fn sample_among_own_files(&self) -> Option<&str> {
        self.inputs.first_sample.as_deref().filter(|_| self.has_own_data)
    }

    /// Data and Lua, and what the shards of a merged run read.
    pub fn paths_read(&self) -> impl Iterator<Item = &str> {
        let of_shards = self.of_shards.iter().flat_map(|shards| shards.inputs.iter()).map(|input| input.path.as_str());
        self.inputs.paths().chain(self.lua.keys()).map(String::as_str).chain(of_shards)
    }

    pub fn note_call(&mut self, key: Hash, served: Served) {
        self.cache_keys.insert(key);
        *match served {
            Served::Cached => &mut self.calls.cached,
            Served::Computed => &mut self.calls.computed,
            Served::Shared => &mut self.calls.shared,
        } += 1;
    }

    /// The run's id and folder, if it has been opened.
    pub fn id_and_dir(&self) -> Option<(&str, &Path)> {
        self.folder.as_ref().map(|folder| (folder.id.as_str(), folder.dir.as_path()))
    }

    /// Makes the run's folder, unless it has one, and gives its id and path.
    pub fn open(&mut self) -> Result<(&str, &Path)> {
        if self.leaves_no_run {
            return Err(Error::item("a stored run's Lua cannot start a new run"));
        }
        if self.folder.is_none() {
            self.folder = Some(self.create_folder().map_err(fatal)?);
            self.inputs.start_hashing();
            self.save_progress()?;
        }
        Ok(self.id_and_dir().expect("the folder was just made"))
    }

    fn create_folder(&self) -> Result<Folder> {
        let id = stored::new_id(self.started.0);
        let dir = Path::new(ROOT).join(&self.invocation.stage).join(&id);
        let on_disk = self.files.for_writing(&dir)?;
        workspace::create_parent(&on_disk)?;
        fs::create_dir(&on_disk).cannot("create", &dir)?;
        let lock = File::create(on_disk.join(LOCK)).cannot("write", &dir)?;
        lock.lock().cannot("lock", &dir)?;
        Ok(Folder { id, dir, on_disk, rows: None, _lock: lock })
    }

    /// The run's rows file, made at first use.
    pub fn rows(&mut self) -> Result<&mut RowsFile> {
        self.open()?;
        let folder = self.folder.as_mut().expect("the folder is open");
        match &mut folder.rows {
            Some(rows) => Ok(rows),
            none => {
                let file = Appender::open(&folder.on_disk.join(ROWS)).map_err(fatal)?;
                Ok(none.insert(RowsFile { file, has_warned: false }))
            }
        }
    }

    pub fn has_rows(&self) -> bool {
        self.folder.as_ref().is_some_and(|folder| folder.rows.is_some())
    }

    pub fn save_progress(&mut self) -> Result<()> {
        self.save(Status::Running).map_err(fatal)
    }

    /// Writes the last manifest, if the run has a folder, and returns it.
    pub fn finish(&mut self, error: Option<&Error>) -> Result<Option<Manifest>> {
        let Some(Folder { on_disk: dir, .. }) = &self.folder else { return Ok(None) };
        let (keys_path, lock_path) = (dir.join(CACHE_KEYS), dir.join(LOCK));
        let status = match error.map(|error| error.kind) {
            None => Status::Complete,
            Some(Kind::Interrupted) => Status::Interrupted,
            Some(_) => Status::Failed,
        };
        if let Some(error) = error {
            self.payload.error = Some(secrets::hidden_message(&error.message)).into();
        }
        let keys: String = self.cache_keys.iter().map(|key| hex::encode(key) + "\n").collect();
        workspace::write_whole(keys_path, keys.as_bytes())?;
        self.save(status)?;
        fs::remove_file(&lock_path).cannot("remove", &lock_path)?;
        Ok(Some(self.manifest(status)))
    }

    fn save(&self, status: Status) -> Result<()> {
        let Some(Folder { on_disk: dir, .. }) = &self.folder else { return Ok(()) };
        for source in self.lua.values() {
            let (copy, text) = (dir.join(copy_path(source)), stored_text(source));
            // A key in it may have become known since it was first stored.
            if !copy.exists() || matches!(text, Cow::Owned(_)) && fs::read_to_string(&copy).is_ok_and(|old| old != text)
            {
                workspace::write_whole(copy, text.as_bytes())?;
            }
        }
        workspace::write_whole(dir.join(MANIFEST), self.manifest(status).to_text().as_bytes())
    }

    /// The part of the provenance that says how the run was started and what decides in it.
    pub fn provenance_so_far(&self) -> Provenance {
        let lua_file = |source: &Source| LuaFile {
            path: source.path.clone().into(),
            origin: Some(source.origin).into(),
            sha256: digest::of_bytes(stored_text(source).as_bytes()).into(),
            copy: Some(copy_path(source).to_string_lossy().into_owned()).into(),
            ..LuaFile::default()
        };
        let invocation = &self.invocation;
        let mut provenance = Provenance {
            script: invocation.script.clone().into(),
            arguments: invocation.arguments.clone().into(),
            flags: Value::Object(invocation.flags.clone()).into(),
            seed: invocation.seed.into(),
            limit: invocation.limit.into(),
            shard: invocation.shard.clone().into(),
            words: Field::omitting_default(invocation.words.clone()),
            job: Field::omitting_default(invocation.job.clone()),
            items_sha256: Field::omitting_default(invocation.items_sha256.clone()),
            replay_of: Field::omitting_default(invocation.replay_of.clone()),
            version: crate::VERSION.to_owned().into(),
            lua: self.lua.values().map(lua_file).collect(),
            models: self.models.values().cloned().collect(),
            ..Provenance::default()
        };
        provenance.hide_keys();
        provenance
    }

    fn manifest(&self, status: Status) -> Manifest {
        let mut provenance = Provenance {
            seconds: Some(self.started.1.elapsed().as_millis() as f64 / 1000.0).into(),
            inputs: self.inputs.listed().collect(),
            calls: self.calls.into(),
            usage: self.usage.clone(),
            cache_keys: CACHE_KEYS.to_owned().into(),
            ..self.provenance_so_far()
        };
        if let Some(Provenance { seconds, calls, usage, inputs, models, merged_from, .. }) = self.of_shards.clone() {
            provenance = Provenance { seconds, calls, usage, inputs, models, merged_from, ..provenance };
        }
        let mut manifest = Manifest {
            format: FORMAT.into(),
            stage: self.invocation.stage.clone().into(),
            run_id: self.id_and_dir().map(|(id, _)| id.to_owned()).unwrap_or_default().into(),
            timestamp: format!("{:.6}", self.started.0).into(),
            status: Some(status).into(),
            payload: self.payload.clone().into(),
            provenance: provenance.into(),
            ..Manifest::default()
        };
        manifest.hide_keys();
        manifest
    }
}

/// Shipped files are public.
pub fn stored_text(source: &Source) -> Cow<'_, str> {
    match source.origin {
        Origin::Shipped | Origin::Copied => source.text.as_str().into(),
        _ => secrets::hidden_lua(&source.text),
    }
}

/// Where in the run's folder a Lua file is kept.
fn copy_path(source: &Source) -> PathBuf {
    if workspace::stays_inside(&source.path) {
        return Path::new("lua").join(&source.path);
    }
    let name = Path::new(&source.path).file_name().unwrap_or_default();
    Path::new("lua/outside").join(&digest::of_bytes(source.path.as_bytes())[..8]).join(name)
}

fn fatal(error: Error) -> Error {
    error.with_kind(Kind::Fatal)
}
