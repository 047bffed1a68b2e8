//! A replay works in a folder of its own, which an absolute path would lead out of. This leads it back.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{RwLock, RwLockReadGuard};

#[derive(Clone, Default)]
pub struct Redirection {
    /// All that the replay may write to.
    pub root: PathBuf,
    /// The path that each file had in the run, and where its copy is.
    pub copies: HashMap<PathBuf, PathBuf>,
    /// The shipped Lua files as the run had them, by path.
    pub shipped: HashMap<String, String>,
}

static CURRENT: RwLock<Option<Redirection>> = RwLock::new(None);

fn current() -> RwLockReadGuard<'static, Option<Redirection>> {
    CURRENT.read().expect("no holder of the redirection panics")
}

pub fn set(redirection: Option<Redirection>) {
    *CURRENT.write().expect("no holder of the redirection panics") = redirection;
}

pub fn is_on() -> bool {
    current().is_some()
}

pub fn shipped_file(path: &str) -> Option<Vec<u8>> {
    Some(current().as_ref()?.shipped.get(path)?.clone().into_bytes())
}

pub fn shipped_paths() -> Vec<String> {
    current().iter().flat_map(|current| current.shipped.keys().cloned()).collect()
}

/// What stands for an absolute path under `root`.
pub fn mirrored(root: &Path, path: &Path) -> PathBuf {
    let names = path.components().filter(|part| matches!(part, std::path::Component::Normal(_)));
    root.join("absolute").join(names.collect::<PathBuf>())
}

pub fn for_writing(path: &Path) -> PathBuf {
    match &*current() {
        Some(Redirection { root, .. })
            if path.is_absolute() && !path.starts_with(root) && !path.starts_with("/dev") =>
        {
            mirrored(root, path)
        }
        _ => path.into(),
    }
}

/// What the replay wrote there, else the copy of the input. A run records an input of its workspace by a relative path.
pub fn for_reading(path: impl AsRef<Path>) -> PathBuf {
    let (path, written) = (path.as_ref(), for_writing(path.as_ref()));
    if written == path || written.is_file() {
        return written;
    }
    let current = current();
    let mut endings = (0..path.iter().count()).map(|skipped| path.iter().skip(skipped).collect::<PathBuf>());
    endings.find_map(|ending| current.as_ref()?.copies.get(&ending).cloned()).unwrap_or_else(|| path.into())
}
