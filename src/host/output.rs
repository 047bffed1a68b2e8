//! An experiment's `--output`: a copy of its rows.

use std::path::Path;

use serde_json::json;

use super::Host;
use crate::error::Result;
use crate::store::output::{self, Writer, Written};
use crate::store::records::writing;
use crate::store::runs::{self, StoredRun};
use crate::terminal::{self, counted};
use crate::{digest, workspace};

const FLAG: &str = "--output";

/// `columns` are those of a sheet.
pub fn declare(host: &Host, path: &Path, columns: &[String]) -> Result<()> {
    writing::check_name(path)?;
    let writer = host.context.writer();
    if output::holds_something(path)
        && Written::of(path).is_none()
        && let Some(run) = run_behind(path, &writer.command, columns)
    {
        Writer { failed: run.payload()["failed"].as_u64().unwrap_or(0) as usize, ..writer }.remember(path);
    }
    host.context.declare_output(FLAG, path, &[])
}

/// The run whose rows a file still holds. The runs can tell where `.warrant` has no record.
fn run_behind(path: &Path, stage: &str, columns: &[String]) -> Option<StoredRun> {
    let real = path.canonicalize().ok();
    let names_it = |run: &StoredRun| {
        run.payload()["output"].as_str().is_some_and(|own| Path::new(own).canonicalize().ok() == real)
    };
    let run = runs::list(Some(stage)).into_iter().find(names_it)?;
    let scratch = workspace::scratch_folder().ok()?;
    let again = scratch.path().join(path.file_name()?);
    writing::copy(&run.rows_path()?, &again, columns).ok()?;
    (digest::of_file(&again).ok()? == digest::of_file(path).ok()?).then_some(run)
}

/// Called once every item has its row, so that a part of the rows never passes for the whole.
pub fn write(host: &Host, rows: &Path, path: &Path, columns: &[String]) -> Result<()> {
    // `row` may have read it since it was declared.
    output::refuse_input(FLAG, path, &host.context.recorder(), &[])?;
    let writer = host.context.writer();
    let earlier = Written::of(path).filter(|_| !writer.may_overwrite && output::holds_something(path));
    if earlier.is_some_and(|earlier| earlier.failed < writer.failed) {
        let (path, failed) = (path.display(), counted(writer.failed, "item"));
        terminal::warn(&format!("{path} keeps the earlier result, since {failed} failed; --overwrite replaces it"));
        return Ok(());
    }
    host.context.replace(path, || writing::copy(rows, path, columns))?;
    host.context.recorder().payload.insert("output".into(), json!(path));
    Ok(())
}
