//! A temporary folder that takes a script's writes, so that the user's files stay as they are.

use std::collections::HashMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

use super::{copy_file, create_parent, scratch_folder};
use crate::error::{Error, OnFile, Result};

/// How far above the workspace a relative path may lead.
const MAX_LEVELS_UP: usize = 32;
/// The folder under which absolute paths are mirrored.
const ABSOLUTE: &str = "absolute";

pub struct WriteSandbox {
    root: PathBuf,
    /// A replay's workspace, which holds what the run read and nothing newer. Without one, reads reach the user's.
    pub(super) workspace: Option<PathBuf>,
    /// By the path that each file had in the stored run.
    copies: HashMap<PathBuf, PathBuf>,
    _removed_on_drop: TempDir,
}

impl WriteSandbox {
    /// Reads reach the user's files, and what is written is gone when this is dropped.
    pub fn temporary() -> Result<Self> {
        Self::within(tempfile::tempdir().cannot("create", "a temporary folder")?)
    }

    /// With an empty workspace of its own, which `add` fills.
    pub fn for_replay() -> Result<Self> {
        let sandbox = Self::within(scratch_folder()?)?;
        let workspace = sandbox.root.join("w/".repeat(MAX_LEVELS_UP)).join("w");
        fs::create_dir_all(&workspace).cannot("create", &workspace)?;
        Ok(Self { workspace: Some(workspace), ..sandbox })
    }

    fn within(folder: TempDir) -> Result<Self> {
        let root = folder.path().canonicalize().cannot("read", folder.path())?;
        Ok(Self { root, workspace: None, copies: HashMap::new(), _removed_on_drop: folder })
    }

    /// Where to put the copy of a file or folder that the stored run read at `path`.
    pub fn add(&mut self, path: &str) -> Result<PathBuf> {
        if Path::new(path).components().filter(|part| *part == Component::ParentDir).count() > MAX_LEVELS_UP {
            return Err(Error::item(format!("{path} leads too far above the workspace")));
        }
        let place = if path.starts_with('/') { self.mirrored(path.as_ref()) } else { self.place_of(path.as_ref()) };
        self.copies.insert(path.into(), place.clone());
        Ok(place)
    }

    fn mirrored(&self, path: &Path) -> PathBuf {
        let path = std::path::absolute(path).unwrap_or_default();
        let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
        self.root.join(ABSOLUTE).join(names.collect::<PathBuf>())
    }

    fn place_of(&self, path: &Path) -> PathBuf {
        let is_device = path.starts_with("/dev") && !path.starts_with("/dev/shm");
        match &self.workspace {
            _ if path.as_os_str().is_empty() || path.starts_with(&self.root) || is_device => path.into(),
            Some(workspace) if path.is_relative() => workspace.join(path),
            _ => self.mirrored(path),
        }
    }

    /// What the script has written there, else the copy of the stored run's input, else the user's own file.
    pub(super) fn for_reading(&self, path: &Path) -> PathBuf {
        let written = self.place_of(path);
        if written.is_file() || path.is_relative() && self.workspace.is_some() {
            return written;
        }
        // A run records an input of its workspace by a relative path, even if it was given an absolute one.
        let mut endings = (0..path.iter().count()).map(|skipped| path.iter().skip(skipped).collect::<PathBuf>());
        let copy = endings.find_map(|ending| self.copies.get(&ending).filter(|copy| copy.is_file()).cloned());
        copy.unwrap_or_else(|| if written.exists() && !path.exists() { written } else { path.into() })
    }

    /// A script may count on a folder that was there, or add to a file, so the place gets both.
    pub(super) fn for_writing(&self, path: &Path) -> Result<PathBuf> {
        let (place, source) = (self.place_of(path), self.for_reading(path));
        create_parent(&place)?;
        // The user's own file is newer than what the stored run began with.
        if !place.exists() && source.is_file() && (self.workspace.is_none() || source != path) {
            copy_file(&source, &place)?;
        }
        Ok(place)
    }

    /// Writes each path of the sandbox in `text` as the script knows it.
    pub(super) fn with_script_paths(&self, text: &str) -> String {
        let text = text.replace(&*self.root.join(ABSOLUTE).to_string_lossy(), "");
        self.workspace.iter().fold(text, |text, workspace| text.replace(&format!("{}/", workspace.display()), ""))
    }
}
