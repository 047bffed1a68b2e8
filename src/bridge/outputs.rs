//! The files that a run has declared as its results. Writes to them keep the rule for overwriting.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::context::Context;
use crate::error::Result;
use crate::runs::overwriting::{self, Writer};

#[derive(Default)]
pub struct Outputs {
    /// `--overwrite` was given.
    pub may_overwrite: Cell<bool>,
    declared: RefCell<HashMap<PathBuf, Declared>>,
}

struct Declared {
    /// The flag that names it, or the command.
    what: String,
    /// The script writes to it bit by bit, so its content is known only when the run ends.
    is_written_in_place: bool,
    was_replaced: Cell<bool>,
}

fn key(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

impl Context {
    pub fn writer(&self) -> Writer {
        let recorder = self.recorder();
        Writer {
            files: self.files.clone(),
            command: recorder.invocation.script.clone(),
            may_overwrite: self.outputs.may_overwrite.get(),
            failed_share: recorder.payload.failed_share(),
            from_samples: !recorder.has_own_data && recorder.inputs.paths().next().is_some(),
        }
    }

    /// `unread` are inputs that the run has yet to open.
    pub fn declare_output(&self, what: &str, path: &Path, unread: &[PathBuf]) -> Result<()> {
        // A script that is only read writes elsewhere.
        if self.recorder().leaves_no_run {
            return Ok(());
        }
        overwriting::refuse_input(&self.files, what, path, &self.recorder(), unread)?;
        self.writer().check(what, path)?;
        let declared = Declared { what: what.into(), is_written_in_place: false, was_replaced: false.into() };
        self.outputs.declared.borrow_mut().entry(key(path)).or_insert(declared);
        Ok(())
    }

    /// Every write of a whole file passes here, and is given its place on disk. Only a declared one is checked.
    pub fn replace<T>(&self, path: &Path, write: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let write = || write(&self.files.for_writing(path)?);
        match self.outputs.declared.borrow().get(&key(path)) {
            Some(declared) if !declared.is_written_in_place => {
                self.writer().replace(&declared.what, path, write).inspect(|_| declared.was_replaced.set(true))
            }
            _ => write(),
        }
    }

    /// Gives the place on disk of a file that the script writes bit by bit.
    pub fn write_in_place(&self, path: &Path) -> Result<PathBuf> {
        if let Some(declared) = self.outputs.declared.borrow_mut().get_mut(&key(path)) {
            declared.is_written_in_place = true;
        }
        self.files.for_writing(path)
    }

    pub fn has_written(&self, path: &Path) -> bool {
        let declared = self.outputs.declared.borrow();
        let is_written = declared.get(&key(path)).is_some_and(|own| own.is_written_in_place || own.was_replaced.get());
        is_written && overwriting::has_content(&self.files, path)
    }

    pub fn close_outputs(&self) {
        for (path, _) in self.outputs.declared.borrow().iter().filter(|(_, declared)| declared.is_written_in_place) {
            self.writer().remember(path);
        }
    }
}
