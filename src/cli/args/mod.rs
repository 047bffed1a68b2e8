//! Parsing the command line: shared options, the flags that scripts declare, and helpers for clap.

pub mod command_line;
pub mod script_flags;
pub mod shared_options;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};

use crate::error::{Error, Kind, Result};

/// The message of the error with which `--help` ends a command.
const HELP: &str = "help";

pub fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

pub fn option(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help)
}

pub fn overwrite_switch() -> Arg {
    switch("overwrite", "Replace an output file even if this command did not write it, or it was edited since")
}

pub fn trailing_command() -> Arg {
    Arg::new("command")
        .value_name("COMMAND")
        .num_args(1..)
        .last(true)
        .required(true)
        .help("The command to run, such as: claims check --limit 50")
}

/// A name may be typed as several words: `claims check` is `claims.check`.
pub fn name_argument(help: &'static str) -> Arg {
    Arg::new("name").value_name("NAME").num_args(1..).help(help)
}

pub fn dotted_name(matches: &ArgMatches) -> Option<String> {
    matches.contains_id("name").then(|| texts(matches, "name").join("."))
}

pub fn text<'a>(matches: &'a ArgMatches, name: &str) -> Option<&'a str> {
    matches.get_one::<String>(name).map(String::as_str)
}

pub fn texts(matches: &ArgMatches, name: &str) -> Vec<String> {
    matches.get_many(name).into_iter().flatten().cloned().collect()
}

/// Help and the version are printed here, and end the command with code 0.
pub fn parse(command: Command, arguments: &[String]) -> Result<ArgMatches> {
    command.no_binary_name(true).try_get_matches_from(arguments).map_err(|error| {
        if error.use_stderr() && error.kind() != ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
            return Error::usage(error.to_string().trim_start_matches("error: ").trim_end());
        }
        let _ = error.print().inspect_err(crate::terminal::note_stdout_fault);
        Error::new(Kind::Exit(error.exit_code() as u8), HELP)
    })
}

pub fn is_help(error: &Error) -> bool {
    error.message == HELP && matches!(error.kind, Kind::Exit(_))
}
