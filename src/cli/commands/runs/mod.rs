//! `warrant runs …`

pub mod diff;
mod export;
mod merge;
mod remove;
pub mod replay;
mod show;

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};

use crate::cli::args::shared_options::SharedOptions;
use crate::cli::args::{option, overwrite_switch, switch, text, texts};
use crate::cli::output::report::Report;
use crate::cli::parent::ParentCommand;
use crate::error::{Error, Result};
use crate::runs::manifest::MANIFEST;
use crate::runs::stored::{self, ROOT, StoredRun};
use crate::workspace::watched_files;

pub fn command() -> Command {
    let stage =
        || option("stage", "NAME", "Consider only runs of this stage: a folder under artifacts/, such as claims-check");
    let id =
        || Arg::new("id").value_name("ID").help("A run's id, or just the start or end of it [default: the latest run]");
    let ids = |help| Arg::new("ids").value_name("ID").num_args(1..).help(help);
    let output = |help| option("output", "FILE", help).value_parser(value_parser!(PathBuf));
    Command::new("runs").about("List, show, compare, replay, export, merge and remove stored runs").subcommands([
        Command::new("list")
            .about("List runs, newest first")
            .args([stage(), option("limit", "N", "List only the newest N runs").value_parser(value_parser!(usize))]),
        Command::new("show")
            .about("Show a run's metrics, and the scripts, data and models behind them")
            .args([id(), stage()]),
        Command::new("diff")
            .about("Compare two runs: what changed, whether it is more than noise, and why")
            .args([
                Arg::new("a")
                    .value_name("A")
                    .help("The earlier run [default: the newest run before B, preferably one on the same data]"),
                Arg::new("b")
                    .value_name("B")
                    .help("The later run [default: the newest run of A's stage, preferably one on the same data]"),
                option("stage", "NAME", "Choose the runs from this stage [default: the stage of the newest run]"),
            ])
            .args(diff::arguments()),
        Command::new("replay")
            .about("Repeat a run with its stored scripts and arguments, and check that the results are the same")
            .args([id().help("A run's id, or a file from `runs export` [default: the latest run]"), stage()])
            .args(diff::tolerance_arguments()),
        Command::new("export")
            .about("Pack a run, its input files and its cached calls into a zip that replays offline")
            .args([
                id(),
                stage(),
                output("The file to write [default: ID.zip]"),
                overwrite_switch(),
                switch("no-inputs", "Leave out the input files. A replay then needs its own copies of them"),
            ]),
        Command::new("merge").about("Join the runs of a command's shards (see --shard) into one run").args([
            ids("The run id of each shard").required_unless_present("job"),
            option("job", "JOB", "Merge the shards of this job from `warrant submit`").conflicts_with("ids"),
            output("Also write the rows to this file"),
            overwrite_switch(),
        ]),
        Command::new("rm")
            .about("Remove runs. Their model calls stay in the cache")
            .arg(ids("A run's id, or just the start or end of it").required(true)),
    ])
}

pub fn run(options: &SharedOptions, parent: &ParentCommand, matches: &ArgMatches) -> Result<Report> {
    match matches.subcommand() {
        Some(("show", matches)) => watched(|| Ok(show::show(&chosen(matches)?))),
        Some(("diff", matches)) => watched(|| diff::run(matches)),
        Some(("replay", matches)) => replay::run(options, parent, matches),
        Some(("export", matches)) => export::run(options, parent, matches),
        Some(("merge", matches)) => merge::run(parent, matches),
        Some(("rm", matches)) => remove::run(&texts(matches, "ids")),
        Some((_, matches)) => watched(|| Ok(show::list(text(matches, "stage"), matches.get_one("limit").copied()))),
        None => watched(|| Ok(show::list(None, None))),
    }
}

/// Under `--watch`, the command is repeated whenever a run starts or ends.
fn watched(command: impl FnOnce() -> Result<Report>) -> Result<Report> {
    watched_files::read(ROOT);
    for folder in watched_files::is_on().then(stored::folders).unwrap_or_default() {
        folder.parent().into_iter().for_each(watched_files::read);
        watched_files::read(folder.join(MANIFEST));
    }
    command()
}

fn chosen(matches: &ArgMatches) -> Result<StoredRun> {
    named(text(matches, "id"), text(matches, "stage"))
}

fn named(id: Option<&str>, stage: Option<&str>) -> Result<StoredRun> {
    match id.filter(|id| *id != "latest") {
        Some(id) => stored::find(ROOT.as_ref(), id),
        None => stored::latest(ROOT.as_ref(), stage)
            .ok_or_else(|| Error::item(format!("there are no matching runs under {ROOT}/"))),
    }
}
