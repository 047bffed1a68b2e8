//! The files that a command has looked at, as they were then. Nothing is kept unless `--watch` asks.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use crate::workspace;

#[derive(Clone, PartialEq)]
pub enum Stamp {
    /// Or a pipe or a device.
    Absent,
    /// Inode, size and the time of the last change.
    File(u64, u64, (i64, i64)),
    Folder(Vec<OsString>),
}

impl Stamp {
    pub fn of(path: &Path) -> Self {
        // The workspace itself has the empty path.
        let path = &Path::new(".").join(path);
        match fs::metadata(path) {
            Ok(file) if file.is_file() => Self::File(file.ino(), file.len(), (file.mtime(), file.mtime_nsec())),
            Ok(folder) if folder.is_dir() => {
                let names = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.file_name());
                let is_editors = |name: &str| name.starts_with(['.', '#']) || name.ends_with('~');
                let mut names: Vec<_> = names.filter(|name| !is_editors(&name.to_string_lossy())).collect();
                names.sort();
                Self::Folder(names)
            }
            _ => Self::Absent,
        }
    }
}

/// No stamp for a file that the command has written since.
type Files = BTreeMap<PathBuf, Option<Stamp>>;

fn files() -> MutexGuard<'static, Option<Files>> {
    static FILES: Mutex<Option<Files>> = Mutex::new(None);
    FILES.lock().expect("no holder of the files panics")
}

fn key(path: &Path) -> PathBuf {
    workspace::relative(&path.to_string_lossy()).into()
}

pub fn start() {
    *files() = Some(Files::new());
}

pub fn is_on() -> bool {
    files().is_some()
}

/// Also for a file that was sought in vain, and a folder that was listed.
pub fn read(path: impl AsRef<Path>) {
    if let Some(files) = files().as_mut() {
        files.entry(key(path.as_ref())).or_insert_with(|| Some(Stamp::of(path.as_ref())));
    }
}

/// That changes the folders above it too.
pub fn wrote(path: &Path) {
    if let Some(files) = files().as_mut() {
        for changed in key(path).ancestors() {
            files.entry(changed.into()).and_modify(|stamp| *stamp = None);
        }
    }
}

/// What the command itself has changed is stamped now, so that it does not set itself off.
pub fn finish() -> BTreeMap<PathBuf, Stamp> {
    let files = files().take().unwrap_or_default();
    files.into_iter().map(|(path, then)| (path.clone(), then.unwrap_or_else(|| Stamp::of(&path)))).collect()
}
