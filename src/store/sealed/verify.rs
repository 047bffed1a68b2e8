//! Holds a store's files against its ledger, and the ledger against itself. It changes nothing.

use std::collections::HashSet;
use std::fs::File;

use serde::Serialize;

use super::ledger::{self, Entry};
use super::{LEDGER, LOCK, Store};
use crate::error::{Error, OnFile, Result};

const MIN_HEAD_DIGITS: usize = 16;

#[derive(Default, Serialize)]
pub struct Verification {
    pub head: Option<String>,
    entries: usize,
    adopted: usize,
    /// Of the entry that has the given head.
    head_seq: Option<u64>,
    /// A record whose writer was killed before naming it.
    drafted: Option<String>,
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
pub struct Problem {
    kind: Kind,
    path: String,
    message: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Edited,
    Removed,
    Unreadable,
    SlippedIn,
    BrokenLedger,
    NoLedger,
    UnknownHead,
}

impl Verification {
    fn note(&mut self, kind: Kind, path: &str, message: impl Into<String>) {
        self.problems.push(Problem { kind, path: path.into(), message: message.into() });
    }
}

impl Store {
    /// `kept_head` is a head that the ledger once had, or its start.
    pub fn verify(&self, kept_head: Option<&str>) -> Result<Verification> {
        self.verify_part(kept_head, None)
    }

    /// With `only`, it reads the whole ledger and no file but that one.
    pub fn verify_part(&self, kept_head: Option<&str>, only: Option<&str>) -> Result<Verification> {
        let kept_head = kept_head.map(checked_head).transpose()?;
        // Writers wait meanwhile. A store without the file has had none.
        let lock = File::open(self.folder.join(LOCK)).ok();
        lock.iter().try_for_each(File::lock_shared).cannot("lock", &self.folder)?;

        let mut verification = Verification::default();
        if self.folder.join(LEDGER).exists() {
            let sealed = self.check_entries(kept_head.as_deref(), only, &mut verification)?;
            if verification.entries == 0 && verification.problems.is_empty() {
                verification.note(Kind::NoLedger, LEDGER, "it is empty, so whatever was sealed here cannot be checked");
            }
            let mut unsealed = match only {
                Some(name) => Vec::from_iter(self.folder.join(name).exists().then(|| name.to_owned())),
                None => self.names().collect::<Result<_>>()?,
            };
            unsealed.retain(|name| !sealed.contains(name));
            unsealed.sort();
            unsealed.iter().for_each(|name| verification.note(Kind::SlippedIn, name, "the ledger has no entry for it"));
        } else {
            let count = self.names().count();
            let message = format!("it was removed, or the store never had one; files left unchecked: {count}");
            verification.note(Kind::NoLedger, LEDGER, message);
        }
        if let Some(head) = kept_head.filter(|_| verification.head_seq.is_none()) {
            let message = format!("no entry has the head {head}: the ledger was shortened or rewritten");
            verification.note(Kind::UnknownHead, LEDGER, message);
        }
        Ok(verification)
    }

    /// Gives the names that it has checked.
    fn check_entries(
        &self,
        kept_head: Option<&str>,
        only: Option<&str>,
        verification: &mut Verification,
    ) -> Result<HashSet<String>> {
        let (mut sealed, mut follows_damage) = (HashSet::new(), false);
        ledger::read(&self.folder.join(LEDGER), |line, entry| {
            let is_after_damage = std::mem::replace(&mut follows_damage, entry.is_err());
            let entry = match entry {
                Ok(entry) => entry,
                Err(why) => {
                    return verification.note(Kind::BrokenLedger, LEDGER, format!("line {line} is no entry: {why}"));
                }
            };
            if entry.previous != verification.head && !is_after_damage {
                let message =
                    format!("before line {line}, which seals {}, a line was changed or taken out", entry.path);
                verification.note(Kind::BrokenLedger, LEDGER, message);
            }
            // Only the last entry can be waiting for its name.
            if let Some(earlier) = verification.drafted.take() {
                verification.note(Kind::Removed, &earlier, "its file is gone");
            }
            if only.is_none_or(|name| name == entry.path) {
                self.check_file(&entry, verification);
                sealed.insert(entry.path);
            }
            verification.head_seq =
                kept_head.filter(|head| entry.hash.starts_with(head)).map(|_| entry.seq).or(verification.head_seq);
            verification.entries += 1;
            verification.adopted += usize::from(entry.adopted);
            verification.head = Some(entry.hash);
        })?;
        Ok(sealed)
    }

    fn check_file(&self, entry: &Entry, verification: &mut Verification) {
        match self.digest(&entry.path) {
            Ok(digest) if digest == entry.sha256 => {}
            Ok(_) => {
                verification.note(Kind::Edited, &entry.path, format!("it differs from what entry {} sealed", entry.seq))
            }
            Err(_) if self.is_drafted(entry) => verification.drafted = Some(entry.path.clone()),
            Err(_) if self.folder.join(&entry.path).try_exists().is_ok_and(|exists| !exists) => {
                verification.note(Kind::Removed, &entry.path, "its file is gone");
            }
            Err(error) => verification.note(Kind::Unreadable, &entry.path, error.message),
        }
    }
}

fn checked_head(head: &str) -> Result<String> {
    let head = head.trim().to_ascii_lowercase();
    if (MIN_HEAD_DIGITS..=64).contains(&head.len()) && head.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(head);
    }
    Err(Error::usage(format!("a head is 64 hexadecimal digits, or at least the first {MIN_HEAD_DIGITS}, not '{head}'")))
}
