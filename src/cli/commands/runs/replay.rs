//! `warrant runs replay`

use std::collections::BTreeMap;
use std::path::Path;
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
use crate::cli::stored_lua::analysis;
use crate::error::{Error, OnFile, Result};
use crate::json::changes;
use crate::json::{fields, items};
use crate::models::Recorded;
use crate::runs::diff::{Diff, Likeness};
use crate::runs::export::Bundle;
use crate::runs::replica::Replica;
use crate::runs::stored::StoredRun;
use crate::system::interrupt;
use crate::terminal::counted;
use crate::workspace::redirect;
use crate::{secrets, workspace};

pub fn run(options: &SharedOptions, parent: &ParentCommand, matches: &ArgMatches) -> Result<Report> {
    interrupt::catch_ctrl_c()?;
    let file = text(matches, "id")
        .map(Path::new)
        .filter(|path| path.is_file() || path.extension().is_some_and(|ending| ending == "zip"));
    let bundle = file.map(Bundle::unpack).transpose()?;
    let original = bundle.as_ref().map_or_else(|| super::chosen(matches), |bundle| Ok(bundle.run.clone()))?;
    if items(&original.provenance()["lua"]).next().is_none() {
        return Err(Error::item(format!("{} has kept no Lua to run again", original.id())));
    }
    let again = rerun(options, parent, &original, bundle.as_ref())?;
    bundle.iter().try_for_each(Bundle::keep_run)?;

    let likeness = diff::likeness(matches).with_volatile_of([&original, &again]);
    let diff = analysis::diff([&original, &again], &likeness)?;
    let records = if diff.rows.paired == 0 { other_records([&original, &again], &likeness) } else { String::new() };
    let is_same = records.is_empty()
        && has_same_rows(&diff, &likeness)
        && has_same_metrics([&original, &again], &diff, &likeness);
    let restated = diff.metrics.iter().filter(|(_, moved)| moved.is_restated).count();
    let text = match is_same {
        true => format!(
            "{}the same: {} and {} of {}",
            diff.notes.iter().filter(|_| restated > 0).map(|note| format!("note: {note}\n")).collect::<String>(),
            counted(diff.rows.paired, "row"),
            counted(diff.metrics.len() - restated, "metric"),
            original.id()
        ),
        false => format!("{}not the same as {}{records}", diff_text::of(&diff, diff::detail(matches)), original.id()),
    };
    let summary = json!({
        "same": is_same,
        "run_id": again.id(),
        "replay_of": original.id(),
        "output": again.table_path(),
        "metrics": again.metrics(),
        "calls": again.provenance()["calls"],
        "diff": diff,
    });
    let note = summary::calls(&again.provenance()["calls"]).map(|calls| format!(": {calls}")).unwrap_or_default();
    Ok(Report { failed: !is_same, note: format!("replayed as {}{note}", again.id()), ..Report::new(text, summary) })
}

/// How what else they recorded differs, for runs that have no rows to tell by.
fn other_records(runs: [&StoredRun; 2], likeness: &Likeness) -> String {
    let [recorded, now] = runs.map(|run| {
        let own = fields(run.payload()).filter(|(name, _)| {
            !["metrics", "estimates", "output", "refused", "cut_off"].contains(&name.as_str())
                && !likeness.ignored.contains(name)
        });
        let text = json!(own.collect::<BTreeMap<_, _>>()).to_string().replace(run.id(), "RUN");
        serde_json::from_str(&text).unwrap_or_default()
    });
    changes::describe(&recorded, &now)
}

/// A share that was stored without its lost rows is held to what the stored rows give with them.
fn has_same_metrics([original, again]: [&StoredRun; 2], diff: &Diff, likeness: &Likeness) -> bool {
    original.metrics().iter().filter(|(name, _)| !likeness.ignored.contains(name)).all(|(name, stored)| {
        let restated = diff.metrics.iter().find(|(own, moved)| own == name && moved.is_restated);
        let (then, now) =
            (restated.map_or(stored.as_f64(), |(_, moved)| moved.a), again.payload()["metrics"][name].as_f64());
        then.zip(now).map_or(then == now, |(a, b)| likeness.are_close(a, b))
    })
}

fn has_same_rows(diff: &Diff, likeness: &Likeness) -> bool {
    let rows = &diff.rows;
    let mut fields = rows.added_fields.iter().chain(&rows.removed_fields);
    rows.only_a + rows.only_b + rows.flipped + rows.changed == 0 && fields.all(|name| likeness.ignored.contains(name))
}

fn rerun(
    options: &SharedOptions,
    parent: &ParentCommand,
    original: &StoredRun,
    bundle: Option<&Bundle>,
) -> Result<StoredRun> {
    let StoredCommandLine { mut shared, mut own } = StoredCommandLine::of(original)?;
    // The host writes it, and only what a script writes is diverted.
    if let Some(output) = command_line::take_option(&mut own, "output").filter(|output| Path::new(output).is_relative())
    {
        command_line::add_option(&mut own, format!("--output={output}"));
    }
    let mut replaying = Replaying {
        run_id: original.id().into(),
        workspace: std::env::current_dir().cannot("read", ".")?,
        allows_billed_calls: options.no_cache,
        keys: Arc::new(original.cache_keys().into_iter().collect()),
        packed_cache: None,
        recorded: Recorded::default(),
    };
    if let Some(bundle) = bundle.filter(|_| !options.no_cache) {
        shared.retain(|word| word != "--no-cache");
        shared.extend(["--offline".into(), "--device=auto".into()]);
        replaying.packed_cache = Some(bundle.cache());
        replaying.recorded = Recorded(items(&original.provenance()["models"]).cloned().collect());
    }
    let (replica, home) = (Replica::of(original, bundle)?, replaying.workspace.clone());
    let mut parent = parent.for_repeated_runs();
    parent.replaying = Some(Arc::new(replaying));

    std::env::set_current_dir(&replica.folder).cannot("enter", &replica.folder)?;
    redirect::set(Some(replica.redirection.clone()));
    let words = [shared, options.as_typed.clone(), own].concat();
    let outcome = parent.run_child(words.iter().map(|word| secrets::restored(word)).collect());
    redirect::set(None);
    std::env::set_current_dir(&home).cannot("enter", &home)?;

    let place = outcome?.into_run_folder()?;
    workspace::copy_folder(&replica.folder.join(&place), &place)?;
    StoredRun::open(&place)
}
