//! `warrant runs replay`

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use clap::ArgMatches;
use serde_json::json;

use super::diff;
use crate::cli::args::command_line::{self, StoredCommandLine};
use crate::cli::args::shared_options::SharedOptions;
use crate::cli::args::text;
use crate::cli::output::report::Report;
use crate::cli::output::{diff_text, summary};
use crate::cli::parent::{ParentCommand, Replaying};
use crate::cli::stored_lua::recompute;
use crate::error::{Error, Kind, OnFile, Result};
use crate::models::Recorded;
use crate::runs::diff::replay_check::ReplayCheck;
use crate::runs::export::Export;
use crate::runs::replay_files;
use crate::runs::stored::StoredRun;
use crate::system::interrupt;
use crate::terminal::counted;
use crate::{secrets, workspace};

pub fn run(options: &SharedOptions, parent: &ParentCommand, matches: &ArgMatches) -> Result<Report> {
    interrupt::catch_ctrl_c()?;
    let file = text(matches, "id")
        .map(Path::new)
        .filter(|path| path.is_file() || path.extension().is_some_and(|ending| ending == "zip"));
    let export = file.map(Export::unpack).transpose()?;
    let original = export.as_ref().map_or_else(|| super::chosen(matches), |export| Ok(export.run.clone()))?;
    if original.provenance().lua.is_empty() {
        return Err(Error::item(format!("{} has kept no Lua to run again", original.id())));
    }
    let again = rerun(options, parent, &original, export.as_ref())?;
    export.iter().try_for_each(Export::keep_run)?;

    let tolerance = diff::tolerance(matches).with_volatile_of([&original, &again]);
    let diff = recompute::diff([&original, &again], &tolerance)?;
    let ReplayCheck { is_same, other_differences } = ReplayCheck::of([&original, &again], &diff, &tolerance);
    let restated = diff.metrics.iter().filter(|(_, moved)| moved.is_restated).count();
    let text = match is_same {
        true => format!(
            "{}the same: {} and {} of {}",
            diff.notes.iter().filter(|_| restated > 0).map(|note| format!("note: {note}\n")).collect::<String>(),
            counted(diff.rows.paired, "row"),
            counted(diff.metrics.len() - restated, "metric"),
            original.id()
        ),
        false => format!(
            "{}not the same as {}{other_differences}",
            diff_text::of(&diff, diff::detail(matches)),
            original.id()
        ),
    };
    let summary = json!({
        "same": is_same,
        "run_id": again.id(),
        "replay_of": original.id(),
        "output": again.table_path(),
        "metrics": again.metrics(),
        "calls": again.provenance().calls,
        "diff": diff,
    });
    let note = summary::calls(&again.provenance().calls).map(|calls| format!(": {calls}")).unwrap_or_default();
    Ok(Report { failed: !is_same, note: format!("replayed as {}{note}", again.id()), ..Report::new(text, summary) })
}

fn rerun(
    options: &SharedOptions,
    parent: &ParentCommand,
    original: &StoredRun,
    export: Option<&Export>,
) -> Result<StoredRun> {
    let StoredCommandLine { mut shared, mut own } = StoredCommandLine::of(original)?;
    // An absolute one may be a device such as /dev/stdout, which no sandbox holds.
    if let Some(output) = command_line::take_option(&mut own, "output").filter(|output| Path::new(output).is_relative())
    {
        command_line::add_option(&mut own, format!("--output={output}"));
    }
    let mut replaying = Replaying {
        run_id: original.id().into(),
        allows_billed_calls: options.no_cache,
        keys: Arc::new(original.cache_keys().into_iter().collect()),
        packed_cache: None,
        recorded: Recorded::default(),
    };
    if let Some(export) = export.filter(|_| !options.no_cache) {
        shared.retain(|word| word != "--no-cache");
        shared.extend(["--offline".into(), "--device=auto".into()]);
        replaying.packed_cache = Some(export.cache());
        replaying.recorded = Recorded::of(original.provenance());
    }
    let mut parent = parent.for_repeated_runs();
    (parent.replaying, parent.files) = (Some(Arc::new(replaying)), replay_files::of(original, export)?);

    let words = [shared, options.as_typed.clone(), own].concat();
    let outcome = parent.run_child(words.iter().map(|word| secrets::restored(word)).collect());
    let folder =
        outcome.and_then(Report::into_run_folder).map_err(|error| parent.files.error_with_script_paths(error))?;
    workspace::copy_folder(&parent.files.for_reading(&folder), &folder)?;
    StoredRun::open(&folder)
}

/// A built-in command works on its process's folder. So one that a replayed script starts gets a process of its own,
/// in the replay's folder, and gives only its summary.
pub fn run_built_in(folder: &Path, arguments: &[String]) -> Result<Report> {
    let mut command = Command::new(std::env::current_exe().cannot("find", "warrant")?);
    let ended = command.arg("--json").args(arguments).current_dir(folder).stderr(Stdio::inherit()).output();
    let ended = ended.cannot("run", "warrant")?;
    let exit = Kind::Exit(ended.status.code().and_then(|code| code.try_into().ok()).unwrap_or(1));
    let error = (!ended.status.success()).then(|| Error::new(exit, "the command failed"));
    Ok(Report { json: serde_json::from_slice(&ended.stdout).ok(), error, ..Report::default() })
}
