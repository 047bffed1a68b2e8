//! Keeps processes that share a cache from paying for the same call twice.
//!
//! Each lock covers one byte of an empty file, at an offset taken from the key. The system
//! releases it when its process dies. Within a process, `InFlight` does this job.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

use crate::digest::Hash;
use crate::error::{Error, Kind, OnFile, Result};
use crate::workspace;

pub struct KeyLocks {
    path: PathBuf,
    /// Never closed, since closing any handle of a file ends all of a process's locks on it.
    file: OnceLock<Result<Arc<File>>>,
}

pub struct KeyLock {
    file: Arc<File>,
    offset: libc::off_t,
}

impl KeyLocks {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: OnceLock::new() }
    }

    /// `None` while another process holds the lock.
    pub fn try_lock(&self, key: &Hash) -> Result<Option<KeyLock>> {
        let open = || {
            workspace::create_parent(&self.path)?;
            File::create(&self.path).cannot("write", &self.path).map(Arc::new)
        };
        let file = self.file.get_or_init(open).clone().map_err(|error| error.with_kind(Kind::Fatal))?;
        let offset =
            libc::off_t::from_le_bytes(*key.first_chunk().expect("a hash is longer")) & (libc::off_t::MAX >> 1);
        match set_lock(&file, offset, libc::F_WRLCK as _) {
            Ok(()) => Ok(Some(KeyLock { file, offset })),
            Err(Errno::EAGAIN | Errno::EACCES) => Ok(None),
            Err(error) => Err(Error::fatal(format!("cannot lock {}: {}", self.path.display(), error.desc()))),
        }
    }
}

impl Drop for KeyLock {
    fn drop(&mut self) {
        let _ = set_lock(&self.file, self.offset, libc::F_UNLCK as _);
    }
}

fn set_lock(file: &File, offset: libc::off_t, l_type: libc::c_short) -> nix::Result<()> {
    let byte = libc::flock { l_type, l_whence: libc::SEEK_SET as _, l_start: offset, l_len: 1, l_pid: 0 };
    fcntl(file, FcntlArg::F_SETLK(&byte)).map(drop)
}
