//! The current folder laid over the files that are compiled into the binary.

pub mod appending;
pub mod copies;
mod files;
pub mod shipped;
pub mod text;
pub mod unused_files;
pub mod watched_files;
mod write_sandbox;
mod writing;

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::files::Files;
pub use self::write_sandbox::WriteSandbox;
pub use self::writing::{
    copy_file, copy_folder, create_parent, folder_of, is_regular_or_absent, is_same_file, is_writable, move_file,
    scratch_folder, write_whole,
};

/// Holds the cache and the editor's types.
pub const STATE_DIR: &str = ".warrant";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Shipped,
    /// The user's file, with no shipped one of that name.
    Workspace,
    /// The workspace's unchanged copy of a shipped file.
    Copied,
    /// The workspace's changed copy of a shipped file.
    Edited,
}

/// A Lua file as it was when it was read.
#[derive(Clone)]
pub struct Source {
    pub path: String,
    pub text: String,
    pub origin: Origin,
}

impl Source {
    pub fn shipped(path: &str) -> Option<Self> {
        let text = String::from_utf8_lossy(&shipped::get(path)?).into_owned();
        Some(Self { path: path.into(), text, origin: Origin::Shipped })
    }
}

/// `lib/claims/verdict.lua` is the module `claims.verdict`.
pub fn module_name(path: &str) -> Option<String> {
    let stem = path.strip_prefix("lib/")?.strip_suffix(".lua")?;
    Some(stem.trim_end_matches("/init").replace('/', "."))
}

/// One spelling for a file of the workspace, so that records do not depend on where it lies.
pub fn relative(path: &str) -> String {
    relative_to(&std::env::current_dir().unwrap_or_default(), Path::new(path))
}

fn relative_to(folder: &Path, path: &Path) -> String {
    let path = path.strip_prefix(folder).unwrap_or(path);
    let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    path.to_string_lossy().into_owned()
}

/// True for a path that cannot lead out of the folder that it is joined to.
pub fn stays_inside(path: impl AsRef<Path>) -> bool {
    path.as_ref().components().all(|part| matches!(part, Component::Normal(_)))
}
