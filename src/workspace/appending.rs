//! Adding to the end of a file, so that neither a full disk nor another process tears what is added.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::time::{Duration, Instant};

/// The holder may be this process itself, with a transcript, so the wait must end.
const MAX_WAIT: Duration = Duration::from_secs(30);

/// The lock lasts until the file is closed. On a file system with no locks, this does not wait.
pub fn wait_for_lock(file: &File) -> io::Result<()> {
    let start = Instant::now();
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        if start.elapsed() > MAX_WAIT {
            return Err(io::Error::other("another writer keeps it locked"));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// All of the bytes or none.
pub fn append_whole(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    let length = file.metadata()?.len();
    file.write_all(bytes).inspect_err(|_| drop(file.set_len(length)))
}
