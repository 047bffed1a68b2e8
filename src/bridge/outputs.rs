//! The files that a run has declared as its results. Writes to them keep the rule for overwriting.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::context::Context;
use crate::error::Result;
use crate::store::output::{self, Writer};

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
}

fn key(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

impl Context {
    pub fn writer(&self) -> Writer {
        let recorder = self.recorder();
        Writer {
            command: recorder.invocation.stage.clone(),
            may_overwrite: self.outputs.may_overwrite.get(),
            failed: recorder.payload.get("failed").and_then(|count| count.as_u64()).unwrap_or(0) as usize,
            from_samples: !recorder.has_own_data && recorder.inputs.paths().next().is_some(),
        }
    }

    /// `unread` are inputs that the run has yet to open.
    pub fn declare_output(&self, what: &str, path: &Path, unread: &[PathBuf]) -> Result<()> {
        // A script that is only read writes elsewhere.
        if self.recorder().is_idle {
            return Ok(());
        }
        output::refuse_input(what, path, &self.recorder(), unread)?;
        self.writer().check(what, path)?;
        let declared = Declared { what: what.into(), is_written_in_place: false };
        self.outputs.declared.borrow_mut().entry(key(path)).or_insert(declared);
        Ok(())
    }

    /// Every write of a whole file passes here. One that was not declared is the script's own affair.
    pub fn replace<T>(&self, path: &Path, write: impl FnOnce() -> Result<T>) -> Result<T> {
        match self.outputs.declared.borrow().get(&key(path)) {
            Some(declared) if !declared.is_written_in_place => self.writer().replace(&declared.what, path, write),
            _ => write(),
        }
    }

    pub fn writes_in_place(&self, path: &Path) {
        if let Some(declared) = self.outputs.declared.borrow_mut().get_mut(&key(path)) {
            declared.is_written_in_place = true;
        }
    }

    pub fn close_outputs(&self) {
        for (path, _) in self.outputs.declared.borrow().iter().filter(|(_, declared)| declared.is_written_in_place) {
            self.writer().remember(path);
        }
    }
}
