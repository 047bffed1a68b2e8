//! `warrant runs merge`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::ArgMatches;
use serde_json::{Value, json};

use crate::cli::common::{Common, Session};
use crate::cli::grammar::{text, texts};
use crate::cli::words::{self, Typed};
use crate::cli::{Report, analysis, script, summary};
use crate::error::{Error, Result};
use crate::host::experiment::Plan;
use crate::host::revived::Revived;
use crate::json::{items, plain};
use crate::store::bundle::is_as_it_was;
use crate::store::cache::Cache;
use crate::store::merge::{Shards, shard_of};
use crate::store::runs::{self, StoredRun};
use crate::{interrupt, terminal};

pub fn run(common: &Common, matches: &ArgMatches) -> Result<Report> {
    interrupt::catch_ctrl_c()?;
    interrupt::catch_termination()?;
    let all = runs::list(None);
    let shards = Shards::check(match text(matches, "job") {
        Some(job) => of_job(&all, job)?,
        None => texts(matches, "ids").iter().map(|id| runs::find_among(&all, id).cloned()).collect::<Result<_>>()?,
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

    let Typed { shared, mut own } = Typed::of(&shards.0[0])?;
    ["shard", "output"].iter().for_each(|name| drop(words::take_option(&mut own, name)));
    let output = matches.get_one::<PathBuf>("output");
    output.iter().for_each(|output| words::add_option(&mut own, format!("--output={}", output.display())));
    let seed = format!("--seed={}", shards.0[0].provenance()["seed"]);
    let (mut inner, _) = Common::take_from(&[shared.clone(), common.words.clone(), vec![seed]].concat())?;
    inner.outer = common.outer.clone();
    Session::start(&inner)?.serve(|session| join(session, &shards, Typed { shared, own }, output.map(PathBuf::as_path)))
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

fn join(session: &Session, shards: &Shards, typed: Typed, output: Option<&Path>) -> Result<Report> {
    let first = &shards.0[0];
    let host = session.host(
        first.field("stage"),
        &plain(&first.provenance()["script"]),
        [typed.own.clone(), typed.shared].concat(),
    )?;
    let sources = shards.lua_files()?;
    host.context.recorder().set_lua(sources.clone());
    let mut revived = Revived::within(host, first, sources, words::after_script(&typed.own))?;
    let limit = first.provenance()["limit"].as_u64().map(|limit| limit as usize);
    let mut plan = Plan { limit: limit.filter(|_| !revived.declares("limit")), ..Plan::default() };
    if !revived.declares("output") {
        plan.output = output.map(Path::to_owned);
    } else if output.is_some() || words::take_option(&mut Typed::of(first)?.own, "output").is_some() {
        revived.set_flag("output", output.map(|output| json!(output)))?;
    }

    let needs_items = revived.experiment.has_finish() || metrics_need_items(shards)?;
    let inherited = shards.provenance();
    if needs_items {
        check_inputs(&inherited["inputs"])?;
    }
    let Revived { host, experiment, flags, values, .. } = &revived;
    {
        let mut recorder = host.context.recorder();
        (recorder.invocation.flags, recorder.invocation.limit) = (values.clone(), limit);
        recorder.inherited = inherited;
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
