//! An experiment's `--output`: a copy of its rows.

use std::path::Path;

use crate::error::{Error, Result};
use crate::formats::records::writing;
use crate::host::Host;
use crate::runs::overwriting::{self, OutputRecord, Writer};
use crate::runs::recorder::Invocation;
use crate::runs::stored::{self, StoredRun};
use crate::{digest, terminal, workspace};

const FLAG: &str = "--output";

/// `columns` are those of a sheet.
pub fn declare(host: &Host, path: &Path, columns: &[String]) -> Result<()> {
    writing::check_name(path)?;
    let (writer, files) = (host.context.writer(), &host.context.files);
    if overwriting::has_content(files, path)
        && OutputRecord::of(files, path).is_none()
        && let Some(run) = run_that_wrote(path, &host.context.recorder().invocation, columns)
    {
        Writer { failed_share: run.payload().failed_share(), ..writer }.remember(path);
    }
    host.context.declare_output(FLAG, path, &[])
}

/// The run whose rows a file still holds. The runs can tell where `.warrant` has no record.
fn run_that_wrote(path: &Path, invocation: &Invocation, columns: &[String]) -> Option<StoredRun> {
    let real = path.canonicalize().ok();
    let names_it =
        |run: &StoredRun| run.payload().output.as_deref().is_some_and(|own| Path::new(own).canonicalize().ok() == real);
    let run = stored::list(Some(&invocation.stage)).into_iter().find(names_it)?;
    if *run.provenance().script != invocation.script || run.rows_path()?.canonicalize().ok() == real {
        return None;
    }
    let scratch = workspace::scratch_folder().ok()?;
    let again = scratch.path().join(path.file_name()?);
    writing::copy(&run.rows_path()?, &again, columns).ok()?;
    (digest::of_file(&again).ok()? == digest::of_file(path).ok()?).then_some(run)
}

/// Called once every item has its row, so that a part of the rows never passes for the whole. `has_ended_well` says
/// that `finish` and the metrics have passed too.
pub fn write(host: &Host, rows: &Path, path: &Path, columns: &[String], has_ended_well: bool) -> Result<()> {
    // The script may have read or written it since it was declared.
    overwriting::refuse_input(&host.context.files, FLAG, path, &host.context.recorder(), &[])?;
    if host.context.has_written(path) {
        let path = path.display();
        return Err(Error::usage(format!(
            "{FLAG} would overwrite {path}, which this run has written; name another file"
        )));
    }
    let (writer, files) = (host.context.writer(), &host.context.files);
    let earlier =
        OutputRecord::of(files, path).filter(|_| !writer.may_overwrite && overwriting::has_content(files, path));
    if earlier.is_some_and(|earlier| !has_ended_well || earlier.failed_share < writer.failed_share) {
        let path = path.display();
        terminal::warn(&format!(
            "{path} keeps the earlier result, since this run is less complete; --overwrite replaces it"
        ));
        return Ok(());
    }
    host.context.replace(path, |place| writing::copy(&files.for_reading(rows), place, columns))?;
    let payload = &mut host.context.recorder().payload;
    if payload.output.as_deref() == rows.to_str() {
        payload.set_output(path);
    }
    Ok(())
}
