//! The current folder laid over the files that are compiled into the binary.

pub mod appending;
pub mod redirect;
pub mod shipped;
pub mod watched_files;
mod writing;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::{Component, Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

pub use self::writing::{
    copy_file, copy_folder, create_parent, folder_of, is_replaced, is_writable, move_file, scratch_folder, write_whole,
};
use crate::error::{Error, OnFile, Result};

/// Holds the cache and the editor's types.
pub const STATE_DIR: &str = ".warrant";

const MAX_WHOLE_FILE_BYTES: u64 = 1 << 30;

pub fn shipped(path: &str) -> Option<Cow<'static, [u8]>> {
    let path = path.trim_start_matches("./");
    redirect::shipped_file(path).map(Cow::Owned).or_else(|| shipped::get(path))
}

pub fn shipped_paths() -> BTreeSet<String> {
    shipped::paths().chain(redirect::shipped_paths()).collect()
}

/// The Lua files under `folder`, shipped or the workspace's.
pub fn lua_paths(folder: &str) -> BTreeSet<String> {
    let own: Vec<_> = WalkDir::new(folder).follow_links(true).into_iter().flatten().collect();
    watched_files::read(folder);
    own.iter().filter(|entry| entry.file_type().is_dir()).for_each(|folder| watched_files::read(folder.path()));
    let own = own.iter().filter_map(|entry| entry.path().to_str().map(|path| path.replace('\\', "/")));
    own.chain(shipped_paths()).filter(|path| Path::new(path).starts_with(folder) && path.ends_with(".lua")).collect()
}

/// `lib/claims/verdict.lua` is the module `claims.verdict`.
pub fn module_name(path: &str) -> Option<String> {
    let stem = path.strip_prefix("lib/")?.strip_suffix(".lua")?;
    Some(stem.trim_end_matches("/init").replace('/', "."))
}

/// The last parts of the names of the modules directly in `parent`. Hidden files, which editors leave, are none.
/// `stored` are the files of a run that is evaluated again.
pub fn modules_in(parent: &str, stored: Option<BTreeSet<String>>) -> Vec<String> {
    let folder = format!("lib/{}/", parent.replace('.', "/"));
    let name = |path: String| Some(path.strip_prefix(&folder)?.strip_suffix(".lua")?.to_owned());
    stored
        .unwrap_or_else(|| lua_paths(&folder))
        .into_iter()
        .filter_map(name)
        .filter(|name| !name.contains('/') && !name.starts_with('.'))
        .collect()
}

pub fn exists(path: &str) -> bool {
    watched_files::read(path);
    redirect::for_reading(path).exists() || shipped(path).is_some()
}

/// The shipped file that is read for `path` because the workspace has none.
pub fn stand_in(path: &str) -> Option<Cow<'static, [u8]>> {
    if Path::new(path).exists() { None } else { shipped(path) }
}

/// Opens a file as UTF-8, whichever byte-order mark it was saved with.
pub fn open_text(path: &str) -> Result<Box<dyn BufRead>> {
    watched_files::read(path);
    let bytes: Box<dyn Read> = match stand_in(path) {
        Some(bytes) => Box::new(Cursor::new(bytes)),
        None => Box::new(File::open(redirect::for_reading(path)).cannot("read", path)?),
    };
    Ok(as_text(bytes))
}

pub fn as_text(bytes: impl Read + 'static) -> Box<dyn BufRead> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Box::new(BufReader::with_capacity(1 << 16, text))
}

pub fn read_text(path: &str) -> Result<String> {
    let not_text = |_| Error::item(format!("{path} is not UTF-8 text; save it as UTF-8"));
    String::from_utf8(read_whole(path)?).map_err(not_text)
}

/// All that `open_text` gives, which may yet be no valid UTF-8.
pub fn read_whole(path: &str) -> Result<Vec<u8>> {
    read_within(open_text(path)?, path, MAX_WHOLE_FILE_BYTES)?.ok_or_else(|| {
        let limit = MAX_WHOLE_FILE_BYTES >> 30;
        Error::item(format!("{path} is larger than the limit of {limit} GiB for a file that is read whole"))
    })
}

/// All of `input`, which comes from `path`. `None` if that is larger than `limit` bytes.
pub fn read_within(input: impl Read, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
    if fs::metadata(redirect::for_reading(path)).is_ok_and(|file| file.len() > limit) {
        return Ok(None);
    }
    // A pipe tells no size, so the count decides too.
    let (mut input, mut bytes) = (input.take(limit + 1), Vec::new());
    input.read_to_end(&mut bytes).cannot("read", path)?;
    Ok((input.limit() > 0).then_some(bytes))
}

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
    pub fn read(path: &str) -> Result<Self> {
        let text = read_text(path)?;
        let path = relative(path);
        let origin = match shipped(&path) {
            None => Origin::Workspace,
            Some(_) if !Path::new(&path).exists() => Origin::Shipped,
            Some(bytes) if *bytes == *text.as_bytes() => Origin::Copied,
            Some(_) => Origin::Edited,
        };
        Ok(Self { path, text, origin })
    }

    pub fn shipped(path: &str, bytes: &[u8]) -> Self {
        Self { path: path.into(), text: String::from_utf8_lossy(bytes).into_owned(), origin: Origin::Shipped }
    }
}

/// One spelling for a file of the workspace, so that records do not depend on where it lies.
pub fn relative(path: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = Path::new(path).strip_prefix(here).unwrap_or(Path::new(path));
    let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    path.to_string_lossy().into_owned()
}

/// True for a path that cannot lead out of the folder that it is joined to.
pub fn stays_inside(path: impl AsRef<Path>) -> bool {
    path.as_ref().components().all(|part| matches!(part, Component::Normal(_)))
}
