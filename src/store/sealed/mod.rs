//! A folder of records that are written once, with a hash-chained ledger of their digests.
//!
//! A record is drafted, entered in the ledger, and then given its name. So a kill leaves either no
//! trace, or an entry whose draft is whole, which the next writer names.

mod ledger;
mod verify;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::TempPath;
use walkdir::{DirEntry, WalkDir};

use self::ledger::{Entry, Ledger};
use crate::error::{Error, OnFile, Result};
use crate::workspace::Files;
use crate::{digest, terminal, workspace};

const LEDGER: &str = "ledger.jsonl";
const DRAFT: &str = ".draft";
const LOCK: &str = ".lock";
const MAX_RECORD_BYTES: u64 = 64 << 20;
const MAX_NAME_BYTES: usize = 255;

#[derive(Clone)]
pub struct Store {
    pub folder: PathBuf,
}

#[derive(Serialize)]
pub struct Receipt {
    pub path: PathBuf,
    pub sha256: String,
    pub head: String,
}

impl Store {
    /// When this returns, the record and its entry are on disk.
    pub fn write(&self, name: &str, content: &[u8]) -> Result<Receipt> {
        check_name(name)?;
        if content.len() as u64 > MAX_RECORD_BYTES {
            return Err(Error::item(format!("a record is limited to {} MiB", MAX_RECORD_BYTES >> 20)));
        }
        let (path, draft, lock_path) = (self.folder.join(name), self.folder.join(DRAFT), self.folder.join(LOCK));
        workspace::create_parent(&path)?;
        self.start_ledger(true)?;
        let lock = File::options().append(true).create(true).open(&lock_path).cannot("write", &lock_path)?;
        lock.lock().cannot("lock", &lock_path)?;

        let mut ledger = Ledger::open(&self.folder.join(LEDGER))?;
        if let Some(last) = ledger.last.as_ref().filter(|last| self.is_drafted(last)) {
            self.name_draft(&last.path)?;
        }
        if fs::symlink_metadata(&path).is_ok() {
            return Err(Error::item(format!("{} exists, and a sealed record is never replaced", path.display())));
        }
        // Not truncated in place, since a kill may have left it as a second link to a record.
        let _ = fs::remove_file(&draft);
        File::create_new(&draft)
            .and_then(|mut file| file.write_all(content).and_then(|()| file.sync_all()))
            .cannot("write", &path)?;
        sync_folder(&self.folder)?;
        let sha256 = digest::of_bytes(content);
        let head = ledger.append(name, &sha256)?;
        self.name_draft(name)?;
        Ok(Receipt { path, sha256, head })
    }

    /// Starts the ledger if there is none. It may adopt what an older store holds, so that later changes show too.
    /// But the lock file is made after the ledger, so where that is found the ledger was removed, and the files may
    /// have been edited since.
    pub fn start_ledger(&self, may_adopt: bool) -> Result<()> {
        let (path, was_written) = (self.folder.join(LEDGER), self.folder.join(LOCK).exists());
        if path.exists() {
            return Ok(());
        }
        let (adopts, mut names) = (may_adopt && !was_written, self.names().collect::<Result<Vec<_>>>()?);
        names.sort();
        let (folder, files) = (self.folder.display(), terminal::counted(names.len(), "file"));
        let with_digest = |name: &String| Some((self.digest(name).ok()?, name.clone()));
        let adopted: Vec<_> = names.iter().filter(|_| adopts).filter_map(with_digest).collect();
        if ledger::create(&path, &adopted)? && !names.is_empty() {
            terminal::warn(&match adopts {
                true => format!("{folder} had no ledger; a new one adopts its {files} as found"),
                false => format!("the ledger of {folder} is gone; a new one leaves its {files} unsealed"),
            });
        }
        Ok(())
    }

    /// Whether its writer was killed between entering it and naming it.
    fn is_drafted(&self, entry: &Entry) -> bool {
        fs::symlink_metadata(self.folder.join(&entry.path)).is_err()
            && self.digest(DRAFT).is_ok_and(|digest| digest == entry.sha256)
    }

    fn name_draft(&self, name: &str) -> Result<()> {
        let (path, draft) = (self.folder.join(name), self.folder.join(DRAFT));
        let mut draft = TempPath::try_from_path(draft).cannot("write", &path)?;
        draft.disable_cleanup(true);
        let parent = workspace::create_parent(&path)?;
        draft.persist_noclobber(&path).map_err(|failed| failed.error).cannot("write", &path)?;
        sync_folder(parent)
    }

    /// Of all that is not a folder, the ledger or hidden, in no order. A store that was never written has none.
    pub fn names(&self) -> impl Iterator<Item = Result<String>> + use<> {
        let folder = self.folder.clone();
        let is_shown = |entry: &DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        let walk = folder.exists().then(|| WalkDir::new(&folder).min_depth(1).into_iter().filter_entry(is_shown));
        walk.into_iter().flatten().filter_map(move |entry| match entry {
            Ok(entry) => {
                let name = entry.path().strip_prefix(&folder).expect("it lies in the folder").to_string_lossy();
                (!entry.file_type().is_dir() && name != LEDGER).then(|| Ok(name.into_owned()))
            }
            Err(error) => Some(Err(std::io::Error::from(error)).cannot("list", &folder)),
        })
    }

    /// The path of a file that can be read without waiting, as a pipe cannot.
    fn file(&self, name: &str) -> Result<(PathBuf, u64)> {
        let path = self.folder.join(name);
        match fs::metadata(&path).cannot("read", &path)? {
            found if found.is_file() => Ok((path, found.len())),
            _ => Err(Error::item("it is not a plain file")),
        }
    }

    fn digest(&self, name: &str) -> Result<String> {
        digest::of_file(&self.file(name)?.0)
    }

    pub fn read(&self, name: &str) -> Result<String> {
        match self.file(name)? {
            (_, size) if size > MAX_RECORD_BYTES => {
                Err(Error::item(format!("it is larger than the limit of {} MiB", MAX_RECORD_BYTES >> 20)))
            }
            (path, _) => Files::default().read_text(&path.to_string_lossy()),
        }
    }
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = |part: &str| !part.is_empty() && !part.starts_with('.');
    if name.split('/').all(is_plain) && name != LEDGER && name.len() <= MAX_NAME_BYTES {
        return Ok(());
    }
    Err(Error::item(format!(
        "'{name}' cannot name a record: give a path inside the store of up to {MAX_NAME_BYTES} bytes, with no hidden part"
    )))
}

fn sync_folder(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|folder| folder.sync_all()).cannot("write", folder)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn store_with(names: &[&str]) -> (tempfile::TempDir, Store) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store { folder: folder.path().join("store") };
        names.iter().for_each(|name| drop(store.write(name, name.as_bytes()).unwrap()));
        (folder, store)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded_cases() })]

        #[test]
        fn a_write_that_stops_at_any_byte_of_its_entry_leaves_a_store_that_verifies(cut in 0..300usize) {
            let (_folder, store) = store_with(&["a.json", "deep/b.json"]);
            fs::rename(store.folder.join("deep/b.json"), store.folder.join(DRAFT)).unwrap();
            let ledger = fs::read(store.folder.join(LEDGER)).unwrap();
            let first = ledger.iter().position(|byte| *byte == b'\n').unwrap() + 1;
            fs::write(store.folder.join(LEDGER), &ledger[..ledger.len().min(first + cut)]).unwrap();

            prop_assert!(store.verify(None).unwrap().problems.is_empty());
            store.write("c.json", b"c").unwrap();
            prop_assert!(store.verify(None).unwrap().problems.is_empty());
            prop_assert_eq!(store.folder.join("deep/b.json").exists(), first + cut >= ledger.len() - 1);
        }

        #[test]
        fn any_changed_byte_of_the_ledger_shows_to_someone_who_kept_the_head(place: prop::sample::Index, change in 1..=255u8) {
            let (_folder, store) = store_with(&["a.json", "b.json"]);
            let (head, mut ledger) = (store.verify(None).unwrap().head, fs::read(store.folder.join(LEDGER)).unwrap());
            let place = place.index(ledger.len() - 1);
            ledger[place] ^= change;
            fs::write(store.folder.join(LEDGER), ledger).unwrap();
            prop_assert!(!store.verify(head.as_deref()).unwrap().problems.is_empty());
        }
    }
}
