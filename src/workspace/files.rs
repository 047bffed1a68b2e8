//! The object through which a run's scripts read and write. It says which file on disk a script's path means.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, Cursor};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::{Origin, Source, WriteSandbox, shipped, text, watched_files};
use crate::error::{Error, OnFile, Result};

const MAX_WHOLE_FILE_BYTES: u64 = 1 << 30;

/// The default is an ordinary run's: the current folder, laid over the shipped files.
#[derive(Clone, Default)]
pub struct Files {
    /// A path passes through each in turn. There are two when a replay reads another script for its flags.
    sandboxes: Vec<Arc<WriteSandbox>>,
    /// The Lua files of the stored run that is being replayed or evaluated again, by path.
    stored_lua: Option<Arc<BTreeMap<String, Source>>>,
    /// They belong to a command that a script has started, whose Lua the stored run does not hold.
    is_nested: bool,
}

impl Files {
    /// Lua comes from a stored run, else from the shipped files, and never from the workspace.
    pub fn with_stored_lua(self, sources: BTreeMap<String, Source>) -> Self {
        Self { stored_lua: Some(sources.into()), ..self }
    }

    pub fn with_sandbox(mut self, sandbox: WriteSandbox) -> Self {
        self.sandboxes.push(sandbox.into());
        self
    }

    pub fn for_nested_command(&self) -> Self {
        Self { is_nested: true, ..self.clone() }
    }

    /// The workspace of a replay, in which its relative paths and the programs that it runs start.
    pub fn replay_folder(&self) -> Option<&Path> {
        self.sandboxes.first()?.workspace.as_deref()
    }

    /// The file or folder on disk that is read for `path`.
    pub fn for_reading(&self, path: impl AsRef<Path>) -> PathBuf {
        self.sandboxes.iter().fold(path.as_ref().into(), |path, sandbox| sandbox.for_reading(&path))
    }

    /// The file or folder on disk that is written, moved or removed for `path`.
    pub fn for_writing(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        self.sandboxes.iter().try_fold(path.as_ref().into(), |path: PathBuf, sandbox| sandbox.for_writing(&path))
    }

    /// Undoes those two, for a path or a message that a script gets to see. A replay's rows would else differ.
    pub fn with_script_paths(&self, text: &str) -> String {
        self.sandboxes.iter().rfold(text.into(), |text, sandbox| sandbox.with_script_paths(&text))
    }

    pub fn error_with_script_paths(&self, error: Error) -> Error {
        Error { message: self.with_script_paths(&error.message), ..error }
    }

    /// One spelling for a file of the workspace, so that records do not depend on where it lies.
    pub fn relative(&self, path: impl AsRef<Path>) -> String {
        match self.replay_folder() {
            Some(folder) => super::relative_to(folder, path.as_ref()),
            None => super::relative(&path.as_ref().to_string_lossy()),
        }
    }

    /// `None` if there is no such file.
    pub fn canonical(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        self.for_reading(path).canonicalize().ok()
    }

    pub fn metadata(&self, path: impl AsRef<Path>) -> Result<fs::Metadata> {
        fs::metadata(self.for_reading(&path)).cannot("read", path)
    }

    /// A shipped file, as the stored run had it if there is one.
    pub fn shipped(&self, path: &str) -> Option<Cow<'static, [u8]>> {
        let stored = self.stored(path).filter(|source| matches!(source.origin, Origin::Shipped | Origin::Copied));
        stored.map(|source| source.text.clone().into_bytes().into()).or_else(|| shipped::get(path))
    }

    /// The shipped file that is read for `path` because the workspace has none.
    pub fn shipped_fallback(&self, path: &str) -> Option<Cow<'static, [u8]>> {
        if self.for_reading(path).exists() { None } else { self.shipped(path) }
    }

    /// In the workspace or among the shipped files.
    pub fn exists(&self, path: &str) -> bool {
        watched_files::read(path);
        self.for_reading(path).exists() || self.shipped(path).is_some()
    }

    pub fn open_text(&self, path: &str) -> Result<Box<dyn BufRead>> {
        watched_files::read(path);
        Ok(match self.shipped_fallback(path) {
            Some(bytes) => text::decode(Cursor::new(bytes)),
            None => text::decode(File::open(self.for_reading(path)).cannot("read", path)?),
        })
    }

    /// All that `open_text` gives, which may not be valid UTF-8.
    pub fn read_decoded(&self, path: &str) -> Result<Vec<u8>> {
        // A pipe tells no size, so the count decides too.
        let bytes = match self.metadata(path) {
            Ok(file) if file.len() > MAX_WHOLE_FILE_BYTES => None,
            _ => text::read_within(self.open_text(path)?, path, MAX_WHOLE_FILE_BYTES)?,
        };
        bytes.ok_or_else(|| {
            let limit = MAX_WHOLE_FILE_BYTES >> 30;
            Error::item(format!("{path} is larger than the limit of {limit} GiB for a file that is read whole"))
        })
    }

    pub fn read_text(&self, path: &str) -> Result<String> {
        text::validate_file(&self.read_decoded(path)?, path).map(String::from)
    }

    /// The stored run's copy of a Lua file.
    pub fn stored(&self, path: &str) -> Option<&Source> {
        self.stored_lua.as_ref()?.get(&self.relative(path))
    }

    /// Reads a Lua file.
    pub fn source(&self, path: &str) -> Result<Source> {
        if self.stored_lua.is_some() && self.replay_folder().is_none() {
            let source = self.stored(path).cloned().or_else(|| Source::shipped(path));
            return source.ok_or_else(|| Error::item(format!("the run has kept no file {path}")));
        }
        let (text, path) = (self.read_text(path)?, self.relative(path));
        let origin = match (self.stored(&path), self.shipped(&path)) {
            (Some(stored), _) if stored.text == text => stored.origin,
            (_, None) => Origin::Workspace,
            (_, Some(_)) if !self.for_reading(&path).exists() => Origin::Shipped,
            (_, Some(bytes)) if *bytes == *text.as_bytes() => Origin::Copied,
            (_, Some(_)) => Origin::Edited,
        };
        Ok(Source { path, text, origin })
    }

    /// The Lua files under `folder`: the workspace's, the shipped ones and the stored run's.
    pub fn lua_paths(&self, folder: &str) -> BTreeSet<String> {
        let own: Vec<_> = WalkDir::new(self.for_reading(folder)).follow_links(true).into_iter().flatten().collect();
        watched_files::read(folder);
        own.iter().filter(|entry| entry.file_type().is_dir()).for_each(|folder| watched_files::read(folder.path()));
        let own = own.iter().filter_map(|entry| Some(self.with_script_paths(entry.path().to_str()?)));
        let stored = self.stored_lua.iter().flat_map(|sources| sources.keys().cloned());
        let all = own.chain(shipped::paths()).chain(stored);
        all.filter(|path| Path::new(path).starts_with(folder) && path.ends_with(".lua")).collect()
    }

    /// Those under `lib/`, in the order of their paths.
    pub fn module_names(&self) -> Vec<String> {
        self.lua_paths("lib").iter().filter_map(|path| super::module_name(path)).collect()
    }

    /// The files of the modules directly in `parent`, by the last part of their names. A stored run has just those
    /// that it stored. Hidden files, which editors leave, are no modules.
    pub fn modules_in(&self, parent: &str) -> Vec<(String, String)> {
        let folder = format!("lib/{}/", parent.replace('.', "/"));
        let paths = match &self.stored_lua {
            Some(sources) if !self.is_nested => sources.keys().cloned().collect(),
            _ => self.lua_paths(&folder),
        };
        let named = |path: String| Some((path.strip_prefix(&folder)?.strip_suffix(".lua")?.to_owned(), path));
        paths.into_iter().filter_map(named).filter(|(name, _)| !name.contains('/') && !name.starts_with('.')).collect()
    }
}
