//! Joins shards into one run, with the metrics that their stored Lua gives for all the rows.

use std::path::Path;

use serde_json::json;

use super::recompute;
use crate::cli::args::command_line::{self, StoredCommandLine};
use crate::cli::finish;
use crate::cli::output::report::Report;
use crate::error::{Error, Result};
use crate::host::experiment::Plan;
use crate::host::script::check_stage;
use crate::host::stored_experiment::StoredExperiment;
use crate::runs::merge::Shards;
use crate::runs::recorder::Invocation;
use crate::runs::stored::StoredRun;
use crate::terminal;

/// Runs in the subprocess. Nothing of the shards' command line is acted on, not even its `--config`.
pub fn join(runs: Vec<StoredRun>, output: Option<&Path>, may_overwrite: bool) -> Result<Report> {
    let shards = &Shards(runs);
    let first = &shards.0[0];
    let StoredCommandLine { shared, mut own } = StoredCommandLine::of(first)?;
    command_line::take_option(&mut own, "shard");
    let had_output = command_line::take_option(&mut own, "output").is_some();
    output.iter().for_each(|output| command_line::add_option(&mut own, format!("--output={}", output.display())));
    check_stage(first.stage())?;
    let invocation = || Invocation {
        stage: first.stage().into(),
        script: first.provenance().script.to_string(),
        arguments: [&own[..], &shared].concat(),
        seed: *first.provenance().seed,
        ..Invocation::default()
    };
    let mut stored = StoredExperiment::of_shards(shards, invocation, command_line::after_script(&own))?;
    stored.host.context.outputs.may_overwrite.set(may_overwrite);
    let limit = *first.provenance().limit;
    let mut plan = Plan { limit: limit.filter(|_| !stored.declares("limit")), ..Plan::default() };
    if !stored.declares("output") {
        plan.output = output.map(Path::to_owned);
    } else if output.is_some() || had_output {
        output.iter().try_for_each(|path| stored.allow_output(path))?;
        stored.set_flag("output", output.map(|output| json!(output)))?;
    }

    // A metric that the rows alone do not give may depend on `finish`.
    let needs_items = metrics_need_items(shards)
        .or_else(|error| if stored.experiment.has_finish() { Ok(true) } else { Err(error) })?;
    if needs_items || stored.experiment.has_finish() {
        shards.check_inputs()?;
    }
    let StoredExperiment { host, experiment, flags, values, .. } = &stored;
    {
        let mut recorder = host.context.recorder();
        (recorder.invocation.flags, recorder.invocation.limit) = (values.clone(), limit);
        recorder.cache_keys.extend(shards.0.iter().flat_map(StoredRun::cache_keys));
        shards.add_common_payload(&mut recorder.payload);
    }
    terminal::note(&format!("merging {}", terminal::counted(shards.0.len(), "shard")));
    let outcome =
        shards.interleaved().and_then(|rows| experiment.run_on_shard_rows(host, flags, &plan, needs_items, rows));
    Ok(finish::close_run(host, outcome.map(finish::report_of_experiment)))
}

/// A metric that a shard's own rows do not reproduce would come out wrong from all the rows too.
fn metrics_need_items(shards: &Shards) -> Result<bool> {
    let mut needs_items = false;
    for run in &shards.0 {
        let recomputed = recompute::metrics(run, |_| true)?;
        if let Some((name, Err(why))) = recomputed.by_name.iter().find(|(_, outcomes)| outcomes.is_err()) {
            return Err(Error::item(format!("the metric {name} cannot be merged: {why}")));
        }
        needs_items |= recomputed.needs_items;
    }
    Ok(needs_items)
}
