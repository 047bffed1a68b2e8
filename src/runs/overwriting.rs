//! The one rule for overwriting: a command replaces only a file that it wrote, and that nobody has changed since.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::manifest::Provenance;
use super::recorder::Recorder;
use super::stored::StoredRun;
use crate::error::{Error, OnFile, Result};
use crate::workspace::{Files, is_regular_or_absent};
use crate::{digest, workspace};

/// What the workspace remembers of a file that a command wrote.
#[derive(Deserialize, Serialize)]
pub struct OutputRecord {
    path: String,
    command: String,
    sha256: String,
    pub failed_share: f64,
    /// It was made from none of the user's data.
    pub from_samples: bool,
}

impl OutputRecord {
    pub fn of(files: &Files, path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(record_path(files, &name_of(files, path)?)).ok()?).ok()
    }
}

/// One spelling for a file that exists, which stays when the workspace is moved.
fn name_of(files: &Files, path: &Path) -> Option<String> {
    Some(files.relative(files.canonical(path)?))
}

fn records_folder(files: &Files) -> PathBuf {
    files.for_reading(workspace::STATE_DIR).join("outputs")
}

fn record_path(files: &Files, name: &str) -> PathBuf {
    records_folder(files).join(format!("{}.json", &digest::of_bytes(name.as_bytes())[..32]))
}

/// A device, a pipe and an empty file have nothing to lose, and a replay writes only to copies.
pub fn has_content(files: &Files, path: &Path) -> bool {
    files.replay_folder().is_none() && is_regular_or_absent(path) && path.metadata().is_ok_and(|file| file.len() > 0)
}

/// A command that writes results to files. `what` is always the flag that names the file, or the command.
#[derive(Default)]
pub struct Writer {
    pub files: Files,
    /// The path of its script, or the name of a built-in one.
    pub command: String,
    /// `--overwrite` was given.
    pub may_overwrite: bool,
    pub failed_share: f64,
    pub from_samples: bool,
}

impl Writer {
    /// Called before any work is done.
    pub fn check(&self, what: &str, path: &Path) -> Result<()> {
        let place = self.files.for_writing(path)?;
        if place.is_dir() {
            return Err(Error::usage(format!("{what} needs a file, and {} is a folder", path.display())));
        }
        if !place.exists() {
            tempfile::tempfile_in(workspace::create_parent(&place)?).cannot("write", path)?;
        }
        let _lock = has_content(&self.files, path).then(|| self.lock_records()).flatten();
        self.may_replace(what, path)
    }

    fn may_replace(&self, what: &str, path: &Path) -> Result<()> {
        if self.may_overwrite || !has_content(&self.files, path) {
            return Ok(());
        }
        let why = match OutputRecord::of(&self.files, path) {
            None => "this command did not write".into(),
            Some(written) if written.sha256 != digest::of_file(path)? => "has changed since it was written".into(),
            Some(written) if written.command != self.command => format!("{} wrote", written.command),
            Some(_) => return Ok(()),
        };
        let path = path.display();
        Err(Error::usage(format!("{what} would overwrite {path}, which {why}; move it away, or give --overwrite")))
    }

    /// Checks again, since the file may have been edited during the work.
    pub fn replace<T>(&self, what: &str, path: &Path, write: impl FnOnce() -> Result<T>) -> Result<T> {
        let _lock = is_regular_or_absent(path).then(|| self.lock_records()).flatten();
        self.may_replace(what, path)?;
        write().inspect(|_| self.remember(path))
    }

    /// If this fails, as in a read-only workspace, the next run asks for `--overwrite`.
    pub fn remember(&self, path: &Path) {
        let Some(name) = name_of(&self.files, path).filter(|_| is_regular_or_absent(path)) else { return };
        let Ok(sha256) = digest::of_file(&self.files.for_reading(path)) else { return };
        let (record, command) = (record_path(&self.files, &name), self.command.clone());
        let written = OutputRecord {
            path: name,
            command,
            sha256,
            failed_share: self.failed_share,
            from_samples: self.from_samples,
        };
        let _ = workspace::write_whole(record, serde_json::json!(written).to_string().as_bytes());
    }

    /// Another run of the command must not find a file that is written and not yet remembered.
    fn lock_records(&self) -> Option<File> {
        let folder = records_folder(&self.files);
        fs::create_dir_all(&folder).ok()?;
        File::create(folder.join("lock")).ok().filter(|lock| lock.lock().is_ok())
    }
}

/// Not even `--overwrite` lets a run replace its script or its data. `unread` are inputs that it has yet to open.
pub fn refuse_input(files: &Files, what: &str, output: &Path, recorder: &Recorder, unread: &[PathBuf]) -> Result<()> {
    // A command may write a module that it also loads, such as fitted thresholds.
    let is_module = |path: &&str| *path != recorder.invocation.script && workspace::module_name(path).is_some();
    let read = recorder.paths_read().filter(|path| !is_module(path)).map(Path::new);
    refuse_any_of(files, what, output, read.chain(unread.iter().map(PathBuf::as_path)))
}

/// The same for a command that reads a stored run. It may replace neither what the run read nor what the run stored.
pub fn refuse_file_of_run(files: &Files, what: &str, output: &Path, run: &StoredRun) -> Result<()> {
    let Provenance { lua, inputs, .. } = run.provenance();
    let lua = lua.iter().map(|file| Path::new(file.path.as_str()));
    let own: Vec<_> =
        WalkDir::new(&run.dir).into_iter().flatten().filter(|entry| entry.file_type().is_file()).collect();
    let all = lua.chain(inputs.iter().map(|input| input.path())).chain(own.iter().map(|entry| entry.path()));
    refuse_any_of(files, what, output, all)
}

fn refuse_any_of<'a>(
    files: &Files,
    what: &str,
    output: &Path,
    mut inputs: impl Iterator<Item = &'a Path>,
) -> Result<()> {
    let real = files.canonical(output);
    match real.and_then(|real| inputs.find(|input| files.canonical(input).is_some_and(|own| own == real))) {
        Some(input) => Err(Error::usage(format!(
            "{what} would overwrite {}, which this run reads; name another file",
            input.display()
        ))),
        None => Ok(()),
    }
}
