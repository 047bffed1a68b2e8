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
    let stage = || option("stage", "NAME", "Only runs of this stage");
    let id = || Arg::new("id").value_name("ID").help("A run id, its start or its end [default: latest]");
    let ids = |help| Arg::new("ids").value_name("ID").num_args(1..).help(help);
    let output = |help| option("output", "FILE", help).value_parser(value_parser!(PathBuf));
    Command::new("runs").about("List, show, compare, replay, export, merge and remove stored runs").subcommands([
        Command::new("list")
            .about("List runs, newest first")
            .args([stage(), option("limit", "N", "Only the newest N").value_parser(value_parser!(usize))]),
        Command::new("show").about("Show a run's metrics and what they came from").args([id(), stage()]),
        Command::new("diff")
            .about("Say what changed from one run to another, whether it is more than noise, and why")
            .args([
                Arg::new("a").value_name("A").help("The earlier run [default: the last but one]"),
                Arg::new("b").value_name("B").help("The later run [default: the last of A's stage]"),
                option("stage", "NAME", "The stage whose last two runs to take [default: that of the newest run]"),
            ])
            .args(diff::arguments()),
        Command::new("replay")
            .about("Run a run's stored Lua and arguments again, and say whether the rows are the same")
            .args([id().help("A run id, or a file from `runs export` [default: latest]"), stage()])
            .args(diff::tolerance_arguments()),
        Command::new("export").about("Pack a run with its inputs and cached calls, to be replayed offline").args([
            id(),
            stage(),
            output("[default: ID.zip]"),
            overwrite_switch(),
            switch("no-inputs", "Leave out the files that it read; whoever replays it needs their own"),
        ]),
        Command::new("merge").about("Join shards into one whole run").args([
            ids("Each shard's run").required_unless_present("job"),
            option("job", "JOB", "Take the shards of this job of `warrant submit`").conflicts_with("ids"),
            output("Also write the rows to this file"),
            overwrite_switch(),
        ]),
        Command::new("rm")
            .about("Remove runs; their calls stay in the cache")
            .arg(ids("A run id, its start or its end").required(true)),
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

/// Under `--watch`, a run that starts or ends sets the command off.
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
            .ok_or_else(|| Error::item(format!("there are no such runs under {ROOT}/"))),
    }
}
