//! Writing files, so that a crash or a full disk loses nothing.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use walkdir::WalkDir;

use super::{STATE_DIR, watched_files};
use crate::error::{OnFile, Result};

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn is_writable(path: impl AsRef<Path>) -> bool {
    access(path.as_ref(), AccessFlags::W_OK).is_ok()
}

/// Makes the folder that holds `path`, which is about to be written, and returns it.
pub fn create_parent(path: &Path) -> Result<&Path> {
    watched_files::wrote(path);
    let parent = folder_of(path);
    fs::create_dir_all(parent).cannot("create", parent)?;
    Ok(parent)
}

/// An empty folder that goes when this is dropped. Its path is absolute.
pub fn scratch_folder() -> Result<tempfile::TempDir> {
    let parent = Path::new(STATE_DIR).join("scratch");
    fs::create_dir_all(&parent).and_then(|()| tempfile::tempdir_in(&parent)).cannot("create", &parent)
}

/// Copies a folder's files into another.
pub fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from).follow_links(true) {
        let entry = entry.map_err(io::Error::from).cannot("read", from)?;
        if entry.file_type().is_file() {
            copy_file(entry.path(), &to.join(entry.path().strip_prefix(from).expect("it lies in the folder")))?;
        }
    }
    Ok(())
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

pub fn copy_file(from: &Path, to: &Path) -> Result<()> {
    // Copying a file onto itself, as through a link, would empty it.
    if is_same_file(from, to) {
        return Ok(());
    }
    create_parent(to)?;
    fs::copy(from, to).map(drop).cannot("copy", from)
}

/// Where a link to a regular file leads. `/dev/stdout` and its like stand for open files, and are not followed.
fn link_target(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    while path.is_file()
        && !["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|special| path.starts_with(special))
        && let Ok(target) = fs::read_link(&path)
    {
        path.pop();
        path.push(target);
    }
    path
}

/// Such a file is replaced when it is written whole. A device or a pipe is written to.
pub fn is_regular_or_absent(path: &Path) -> bool {
    !fs::symlink_metadata(link_target(path)).is_ok_and(|found| !found.is_file())
}

/// In one step, also to another file system.
pub fn move_file(from: &Path, to: &Path) -> Result<()> {
    watched_files::wrote(from);
    create_parent(to)?;
    if is_regular_or_absent(to) && from.is_file() && fs::rename(from, link_target(to)).is_ok() {
        return Ok(());
    }
    write_whole(to, File::open(from).cannot("read", from)?)?;
    fs::remove_file(from).cannot("remove", from)
}

/// Replaces a file in one step, so that a crash or a full disk leaves the old content or the new.
pub fn write_whole(path: impl AsRef<Path>, mut content: impl Read) -> Result<()> {
    let path = &link_target(path.as_ref());
    // Renaming over a link, a device or a pipe would replace it rather than write to it.
    if !is_regular_or_absent(path) {
        return File::create(path)
            .and_then(|mut file| io::copy(&mut content, &mut file))
            .map(drop)
            .cannot("write", path);
    }
    let parent = create_parent(path)?;
    let mut write = || {
        let mut draft = tempfile::Builder::new().make_in(parent, |name| File::create_new(name))?;
        if let Ok(old) = fs::metadata(path) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        io::copy(&mut content, draft.as_file_mut())?;
        draft.flush()?;
        draft.persist(path).map(drop).map_err(|failed| failed.error)
    };
    write().cannot("write", path)
}
