//! The command line: finds the command, runs it, and turns its outcome into output and an exit code.

mod commands;
mod common;
mod doc;
mod edit;
mod info;
mod init;
mod repl;
mod runs;
mod script;
mod script_flags;
mod summary;
mod table;
mod test;

use std::sync::atomic::{AtomicUsize, Ordering};

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Value as Json, json};

use self::common::{Common, Session};
use self::script::Target;
use crate::api::run::Ending;
use crate::bridge::errors;
use crate::error::{Error, Kind, Result};
use crate::{interrupt, terminal};

const MOST_NESTED: usize = 8;
/// As much as the main thread has.
const STACK_BYTES: usize = 8 << 20;

/// What a command has to say, for people and for `--json`.
#[derive(Default)]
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
}

pub fn main() -> u8 {
    let arguments: Result<Vec<String>> = (std::env::args_os().skip(1))
        .map(|argument| argument.into_string().map_err(|_| Error::usage("an argument is not UTF-8 text")))
        .collect();
    let wants_json =
        arguments.iter().flatten().take_while(|argument| *argument != "--").any(|argument| argument == "--json");
    let present = |text: &str, summary: &Json| match wants_json {
        true => terminal::result(&summary.to_string()),
        false => show(text),
    };
    conclude(arguments.and_then(dispatch), present).0
}

/// A command line that a script gives. It has a thread of its own, since the script's is inside a runtime.
fn nested(arguments: Vec<String>, is_stdout_reserved: bool) -> Result<Ending> {
    static DEPTH: AtomicUsize = AtomicUsize::new(0);
    let (was_quiet, depth) = (terminal::is_quiet(), DEPTH.fetch_add(1, Ordering::Relaxed));
    let work = move || match depth {
        MOST_NESTED.. => Err(Error::fatal(format!("commands run each other more than {MOST_NESTED} deep"))),
        _ => dispatch(arguments),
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

fn dispatch(arguments: Vec<String>) -> Result<Report> {
    let (common, mut words) = Common::take_from(&arguments)?;
    if words.first().is_some_and(|word| word == "help") {
        words.remove(0);
        words.push("--help".into());
    }
    terminal::set_quiet(common.quiet);
    let session = || {
        interrupt::catch_ctrl_c()?;
        Session::start(&common)
    };
    let built_in = built_in();
    if let Some((target, script_arguments)) = Target::named_by(&words, &built_in)? {
        interrupt::catch_termination()?;
        return session()?.serve(|session| script::run(session, &target, script_arguments, arguments));
    }
    let mut root = commands::with_scripts(built_in);
    if words.is_empty() {
        return Ok(Report { text: root.render_help().to_string(), ..Report::default() });
    }
    let matches = parse(root, &words)?;
    let text = |matches: &ArgMatches, name| matches.get_one::<String>(name).cloned();
    let joined =
        |matches: &ArgMatches| Some(matches.get_many::<String>("name")?.cloned().collect::<Vec<_>>().join("."));
    match matches.subcommand() {
        Some(("repl", _)) => session()?.serve(repl::run),
        Some(("init", _)) => init::run(),
        Some(("edit", matches)) => edit::run(joined(matches).as_deref()),
        Some(("doc", matches)) => doc::run(joined(matches).as_deref(), matches.get_flag("markdown")),
        Some(("test", matches)) => session()?.serve(|session| test::run(session, text(matches, "path").as_deref())),
        Some(("info", _)) => info::run(&session()?),
        Some(("runs", matches)) => match matches.subcommand() {
            Some(("show", matches)) => runs::show(text(matches, "id").as_deref(), text(matches, "stage").as_deref()),
            Some((_, matches)) => Ok(runs::list(text(matches, "stage").as_deref(), matches.get_one("limit").copied())),
            None => Ok(runs::list(None, None)),
        },
        _ => Err(Error::usage("the script or -e CODE comes first: warrant run FILE.lua [ARGS]")),
    }
}

fn built_in() -> Command {
    let stage = || Arg::new("stage").long("stage").value_name("NAME").help("Only runs of this stage");
    let name = |help| Arg::new("name").value_name("NAME").num_args(1..).help(help);
    let run = Command::new("run")
        .about("Run a Lua file: an experiment, a command or a plain script")
        .arg_required_else_help(true)
        .arg(Arg::new("code").short('e').value_name("CODE").help("Run this code instead of a file"))
        .arg(Arg::new("file").value_name("FILE.lua").help("The script; add --help after it for its flags"))
        .arg(Arg::new("arguments").value_name("ARGS").num_args(1..).help("The script's own arguments"));
    let doc = Command::new("doc").about("Show the Lua API, or one name of it").args([
        name("A module, function or type, such as models.nli"),
        Arg::new("markdown").long("markdown").action(ArgAction::SetTrue).help("Print the whole reference as Markdown"),
    ]);
    let runs = Command::new("runs").about("List and show stored runs").subcommands([
        Command::new("list").about("List runs, newest first").args([
            stage(),
            Arg::new("limit")
                .long("limit")
                .value_name("N")
                .value_parser(clap::value_parser!(usize))
                .help("Only the newest N"),
        ]),
        Command::new("show")
            .about("Show a run's metrics and what they came from")
            .args([Arg::new("id").value_name("ID").help("A run id, its start or its end [default: latest]"), stage()]),
    ]);
    Command::new("warrant")
        .bin_name("warrant")
        .version(crate::VERSION)
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help("Start with 'warrant claims check', or with 'warrant init' in an empty folder.")
        .subcommand_required(true)
        .args(Common::arguments().map(|argument| argument.global(true)))
        .subcommands([
            run,
            Command::new("repl").about("Try Lua and models at a prompt"),
            Command::new("init").about("Make this folder a workspace: a config, a first experiment, editor types"),
            Command::new("edit")
                .about("Copy a shipped module or script into the workspace, and print its path")
                .arg(name("Such as claims.verdict or claims check; with none, list them")),
            doc,
            Command::new("test").about("Run Lua specs").arg(
                Arg::new("path").value_name("PATH").help("A spec, or a folder of *_spec.lua files [default: tests]"),
            ),
            Command::new("info").about("Show the version, the settings in force, the cache and downloaded models"),
            runs,
        ])
}

/// Help and the version are printed here, and end the command with code 0.
fn parse(command: Command, words: &[String]) -> Result<ArgMatches> {
    command.no_binary_name(true).try_get_matches_from(words).map_err(|error| {
        if error.use_stderr() && error.kind() != ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
            return Error::usage(error.to_string().trim_start_matches("error: ").trim_end());
        }
        let _ = error.print();
        Error::new(Kind::Exit(error.exit_code() as u8), "help")
    })
}
