//! Checks, before any work is done, a file that a flag names for results.

use std::path::{Path, PathBuf};

use super::recorder::Recorder;
use crate::error::{Error, OnFile, Result};
use crate::{redirect, workspace};

/// `unread` are inputs that the run has yet to open.
pub fn check(flag: &str, output: &Path, recorder: &Recorder, unread: &[PathBuf]) -> Result<()> {
    let mut inputs = recorder.paths_read().map(Path::new).chain(unread.iter().map(PathBuf::as_path));
    let real = output.canonicalize().ok();
    if let Some(input) = real.and_then(|real| inputs.find(|input| input.canonicalize().is_ok_and(|own| own == real))) {
        let input = input.display();
        return Err(Error::usage(format!("{flag} would overwrite {input}, which this run reads; name another file")));
    }
    if output.is_dir() {
        return Err(Error::usage(format!("{flag} needs a file, and {} is a folder", output.display())));
    }
    // A stored run that is evaluated again or replayed writes elsewhere.
    if !output.exists() && !recorder.is_idle && redirect::for_writing(output) == output {
        tempfile::tempfile_in(workspace::create_parent(output)?).cannot("write", output)?;
    }
    Ok(())
}
