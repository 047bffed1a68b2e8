//! `warrant runs merge`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::ArgMatches;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cache::Cache;
use crate::cli::args::common::Common;
use crate::cli::args::grammar::{text, texts};
use crate::cli::args::words::{self, Typed};
use crate::cli::commands::script;
use crate::cli::confined::{self, Job};
use crate::cli::output::summary;
use crate::cli::{Report, analysis};
use crate::error::{Error, Result};
use crate::host::experiment::Plan;
use crate::host::script::check_stage;
use crate::host::stored_experiment::Revived;
use crate::json::{items, plain};
use crate::runs::export::is_as_it_was;
use crate::runs::merge::{Shards, shard_of};
use crate::runs::recorder::Invocation;
use crate::runs::stored::{self, StoredRun};
use crate::system::interrupt;
use crate::terminal;

#[derive(Deserialize, Serialize)]
pub struct Options {
    output: Option<PathBuf>,
    may_overwrite: bool,
}

pub fn run(common: &Common, matches: &ArgMatches) -> Result<Report> {
    interrupt::catch_ctrl_c()?;
    interrupt::catch_termination()?;
    let all = stored::list(None);
    let shards = Shards::check(match text(matches, "job") {
        Some(job) => of_job(&all, job)?,
        None => texts(matches, "ids").iter().map(|id| stored::find_among(&all, id).cloned()).collect::<Result<_>>()?,
    })?;
    // Each shard that is requeued late sends the merge again.
    let ids: Value = shards.0.iter().map(StoredRun::id).collect();
    let is_their_merge = |run: &&StoredRun| run.provenance()["merged_from"] == ids && run.field("status") == "complete";
    if let Some(merged) = all.iter().find(is_their_merge).filter(|_| matches.contains_id("job")) {
        terminal::note("the job has been merged already");
        let mut report = Report::default();
        summary::add_run(&mut report, &merged.manifest);
        return Ok(report);
    }
    Cache::settle_workspace()?;

    let may_overwrite = matches.get_flag("overwrite") || common.outer.may_overwrite;
    let options = Options { output: matches.get_one("output").cloned(), may_overwrite };
    confined::run(Job::Merge(options), &shards.0.iter().collect::<Vec<_>>())?.map_err(|why| why.within("cannot merge"))
}

/// Each shard's newest complete run, else its newest.
fn of_job(all: &[StoredRun], job: &str) -> Result<Vec<StoredRun>> {
    let mut attempts: Vec<StoredRun> = all.iter().rev().filter(|run| run.provenance()["job"] == job).cloned().collect();
    attempts.sort_by_key(|run| run.field("status") == "complete");
    let best: BTreeMap<_, _> = attempts.into_iter().filter_map(|run| Some((shard_of(&run)?.index, run))).collect();
    if best.is_empty() {
        return Err(Error::item(format!("no shard of the job {job} has left a run; see its logs in .warrant/jobs/")));
    }
    Ok(best.into_values().collect())
}

/// For the confined process. Nothing of the shards' command line is acted on, not even its `--config`.
pub fn join(runs: Vec<StoredRun>, options: &Options) -> Result<Report> {
    let (shards, output) = (&Shards(runs), options.output.as_deref());
    let first = &shards.0[0];
    let Typed { shared, mut own } = Typed::of(first)?;
    words::take_option(&mut own, "shard");
    let had_output = words::take_option(&mut own, "output").is_some();
    output.iter().for_each(|output| words::add_option(&mut own, format!("--output={}", output.display())));
    check_stage(first.field("stage"))?;
    let invocation = || Invocation {
        stage: first.field("stage").into(),
        script: plain(&first.provenance()["script"]),
        arguments: [&own[..], &shared].concat(),
        seed: first.provenance()["seed"].as_u64().unwrap_or(0),
        ..Invocation::default()
    };
    let mut revived = Revived::of_shards(shards, invocation, words::after_script(&own))?;
    revived.host.context.outputs.may_overwrite.set(options.may_overwrite);
    let limit = first.provenance()["limit"].as_u64().map(|limit| limit as usize);
    let mut plan = Plan { limit: limit.filter(|_| !revived.declares("limit")), ..Plan::default() };
    if !revived.declares("output") {
        plan.output = output.map(Path::to_owned);
    } else if output.is_some() || had_output {
        output.iter().try_for_each(|path| revived.allow_output(path))?;
        revived.set_flag("output", output.map(|output| json!(output)))?;
    }

    // A metric that the rows alone do not give may lean on `finish`.
    let needs_items = metrics_need_items(shards)
        .or_else(|error| if revived.experiment.has_finish() { Ok(true) } else { Err(error) })?;
    if needs_items || revived.experiment.has_finish() {
        check_inputs(&revived.host.context.recorder().inherited["inputs"])?;
    }
    let Revived { host, experiment, flags, values, .. } = &revived;
    {
        let mut recorder = host.context.recorder();
        (recorder.invocation.flags, recorder.invocation.limit) = (values.clone(), limit);
        recorder.cache_keys.extend(shards.0.iter().flat_map(StoredRun::cache_keys));
        recorder.payload.extend(shards.common_payload());
        recorder.payload.insert("items".into(), shards.rows().into());
    }
    terminal::note(&format!("merging {}", terminal::counted(shards.0.len(), "shard")));
    let outcome = shards.interleaved().and_then(|rows| experiment.adopt(host, flags, &plan, needs_items, rows));
    Ok(script::close(host, outcome.map(script::report_of_experiment)))
}

/// A metric that a shard's own rows do not reproduce would come out wrong from all the rows too.
fn metrics_need_items(shards: &Shards) -> Result<bool> {
    let mut needs_items = false;
    for run in &shards.0 {
        let readings = analysis::readings(run, |_| true)?;
        if let Some((name, Err(why))) = readings.each.iter().find(|(_, reading)| reading.is_err()) {
            return Err(Error::item(format!("the metric {name} cannot be merged: {why}")));
        }
        needs_items |= readings.needs_items;
    }
    Ok(needs_items)
}

fn check_inputs(inputs: &Value) -> Result<()> {
    let is_users = |input: &&Value| input["origin"] == "workspace" && input["resumed"] != true;
    match items(inputs).filter(is_users).find(|input| !is_as_it_was(input, Path::new(&plain(&input["path"])))) {
        Some(input) => Err(Error::item(format!(
            "the script's summary needs {}, which is no longer as the shards read it",
            plain(&input["path"])
        ))),
        None => Ok(()),
    }
}
