//! The command line: finds the command, runs it, and turns its outcome into output and an exit code.

mod analysis;
pub mod args;
pub mod commands;
mod confined;
pub mod output;
pub mod parent;
mod repl;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::ArgMatches;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use self::args::common::{Common, Session};
use self::args::grammar::{parse, text};
use self::commands::script::Target;
use self::parent::Outer;
use crate::api::run::Ending;
use crate::bridge::errors;
use crate::error::{Error, Kind, Result};
use crate::system::interrupt;
use crate::terminal;

/// The message of the error with which `--help` ends a command.
const HELP: &str = "help";
const MOST_NESTED: usize = 8;
/// As much as the main thread has.
const STACK_BYTES: usize = 8 << 20;

/// What a command has to say, for people and for `--json`.
#[derive(Default, Deserialize, Serialize)]
pub struct Report {
    text: String,
    /// The text stands in for the table of metrics.
    shows_metrics: bool,
    json: Option<Json>,
    /// A closing note for standard error.
    note: String,
    /// Some of its items or tests failed.
    failed: bool,
    /// What ended it early, after it had something to report.
    error: Option<Error>,
}

impl Report {
    fn new(text: impl Into<String>, json: Json) -> Self {
        Self { text: text.into(), json: Some(json), ..Self::default() }
    }

    fn run_folder(&self) -> Option<PathBuf> {
        Some(Path::new(self.json.as_ref()?["manifest"].as_str()?).parent()?.into())
    }

    /// Of a command that was run for its run.
    fn into_run_folder(self) -> Result<PathBuf> {
        let folder = self.run_folder().ok_or_else(|| Error::item("the command has left no run"));
        self.error.filter(|error| error.kind != Kind::Exit(0)).map_or(folder, Err)
    }
}

pub fn main() -> u8 {
    let arguments: Result<Vec<String>> = (std::env::args_os().skip(1))
        .map(|argument| argument.into_string().map_err(|_| Error::usage("an argument is not UTF-8 text")))
        .collect();
    if arguments.as_ref().is_ok_and(|words| *words == [confined::WORD]) {
        return confined::serve();
    }
    let wants_json =
        arguments.iter().flatten().take_while(|argument| *argument != "--").any(|argument| argument == "--json");
    conclude(arguments.and_then(|arguments| dispatch(arguments, &Outer::default())), present(wants_json)).0
}

fn present(as_json: bool) -> impl FnOnce(&str, &Json) {
    move |text, summary| if as_json { terminal::result(&summary.to_string()) } else { show(text) }
}

/// A command line that a script gives. It has a thread of its own, since the script's is inside a runtime.
fn nested(arguments: Vec<String>, outer: Outer, is_stdout_reserved: bool) -> Result<Ending> {
    static DEPTH: AtomicUsize = AtomicUsize::new(0);
    let (was_quiet, depth) = (terminal::is_quiet(), DEPTH.fetch_add(1, Ordering::Relaxed));
    let work = move || match depth {
        MOST_NESTED.. => Err(Error::fatal(format!("commands run each other more than {MOST_NESTED} deep"))),
        _ => dispatch(arguments, &outer),
    };
    let finished = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).map_err(Error::fatal)?.join();
    DEPTH.fetch_sub(1, Ordering::Relaxed);
    terminal::set_quiet(was_quiet);
    let outcome = finished.map_err(|_| Error::fatal("a command crashed"))?;
    if interrupt::is_raised() {
        return Err(Error::interrupted());
    }
    Ok(conclude(outcome, |text, _| if is_stdout_reserved { terminal::note(text.trim_end()) } else { show(text) }))
}

fn show(text: &str) {
    if !text.is_empty() {
        terminal::result(&terminal::printable(text.trim_end()));
    }
}

/// Says what there is to say, and gives the exit code and the summary.
fn conclude(outcome: Result<Report>, present: impl FnOnce(&str, &Json)) -> Ending {
    let report = outcome.unwrap_or_else(|error| Report { error: Some(error), ..Report::default() });
    let mut summary = report.json.unwrap_or_else(|| json!({}));
    if let Some(error) = report.error.as_ref().filter(|error| !matches!(error.kind, Kind::Exit(_))) {
        match error.kind {
            Kind::Interrupted => terminal::note("interrupted"),
            _ => terminal::error(&errors::describe(error)),
        }
        summary["error"] = error.message.as_str().into();
    }
    present(&report.text, &summary);
    if !report.note.is_empty() {
        terminal::note(&report.note);
    }
    (report.error.map_or(report.failed.into(), |error| error.exit_code()), summary)
}

fn dispatch(arguments: Vec<String>, outer: &Outer) -> Result<Report> {
    let (mut common, mut words) = Common::take_from(&arguments)?;
    common.outer = outer.clone();
    common.shard = args::words::take_option(&mut words.clone(), "shard").and_then(|shard| shard.parse().ok());
    if words.first().is_some_and(|word| word == "help") {
        words.remove(0);
        words.push("--help".into());
    }
    terminal::set_quiet(common.quiet);
    if common.watch {
        return match words.first().map(String::as_str) {
            _ if outer.is_present => Err(Error::usage("--watch belongs to the outermost command")),
            Some(name @ ("menu" | "repl" | "serve" | "submit")) => {
                Err(Error::usage(format!("{name} cannot be watched")))
            }
            Some("runs")
                if words.get(1).is_some_and(|name| ["replay", "merge", "export", "rm"].contains(&name.as_str())) =>
            {
                Err(Error::usage(format!("runs {} cannot be watched", words[1])))
            }
            _ => commands::watch::run(&[common.words, words].concat(), common.json),
        };
    }
    let session = || {
        interrupt::catch_ctrl_c()?;
        Session::start(&common)
    };
    let built_in = args::grammar::built_in();
    if let Some((target, script_arguments)) = Target::named_by(&words, &built_in)? {
        interrupt::catch_termination()?;
        return session()?.serve(|session| commands::script::run(session, &target, script_arguments, arguments));
    }
    if words.is_empty() {
        return Ok(Report { text: commands::menu::FIRST_STEPS.into(), ..Report::default() });
    }
    let matches = parse(commands::script_list::with_scripts(built_in), &words)?;
    let joined =
        |matches: &ArgMatches| Some(matches.get_many::<String>("name")?.cloned().collect::<Vec<_>>().join("."));
    match matches.subcommand() {
        Some(("repl", _)) => session()?.serve(repl::run),
        Some(("menu", _)) if !common.words.is_empty() => Err(Error::usage("the menu takes no options")),
        Some(("menu", _)) => commands::menu::run(),
        Some(("completions", matches)) => commands::completions::run(matches),
        Some(("init", _)) => commands::init::run(),
        Some(("edit", matches)) => commands::edit::run(joined(matches).as_deref()),
        Some(("doc", matches)) => commands::doc::run(joined(matches).as_deref(), matches.get_flag("markdown")),
        Some(("test", matches)) => session()?.serve(|session| commands::test::run(session, text(matches, "path"))),
        Some(("info", _)) => commands::info::run(&session()?),
        Some(("runs", matches)) => commands::runs::run(&common, matches),
        Some(("compare", matches)) => commands::compare::run(&common, matches),
        Some(("serve", matches)) => commands::serve::run(matches, common.json),
        Some(("submit", matches)) => commands::submit::run(&common, matches),
        Some(("cache", matches)) => commands::cache::run(matches),
        _ => Err(Error::usage("the script or -e CODE comes first: warrant run FILE.lua [ARGS]")),
    }
}
