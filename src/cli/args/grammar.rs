//! The built-in commands as clap knows them, and small helpers for declaring and reading arguments.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::common::Common;
use crate::cli::HELP;
use crate::cli::commands::{cache, compare, completions, runs, serve, submit};
use crate::error::{Error, Kind, Result};

pub fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

pub fn option(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help)
}

pub fn overwrite_switch() -> Arg {
    switch("overwrite", "Replace a result's file even if this command did not write it, or it has been changed")
}

pub fn trailing_command() -> Arg {
    Arg::new("command")
        .value_name("COMMAND")
        .num_args(1..)
        .last(true)
        .required(true)
        .help("Such as: claims check --limit 50")
}

pub fn text<'a>(matches: &'a ArgMatches, name: &str) -> Option<&'a str> {
    matches.get_one::<String>(name).map(String::as_str)
}

pub fn texts(matches: &ArgMatches, name: &str) -> Vec<String> {
    matches.get_many(name).into_iter().flatten().cloned().collect()
}

pub fn built_in() -> Command {
    let name = |help| Arg::new("name").value_name("NAME").num_args(1..).help(help);
    let run = Command::new("run")
        .about("Run a Lua file: an experiment, a command or a plain script")
        .arg_required_else_help(true)
        .arg(Arg::new("code").short('e').value_name("CODE").help("Run this code instead of a file"))
        .arg(Arg::new("file").value_name("FILE.lua").help("The script; add --help after it for its flags"))
        .arg(Arg::new("arguments").value_name("ARGS").num_args(1..).help("The script's own arguments"));
    let doc = Command::new("doc").about("Show the Lua API, or one name of it").args([
        name("A module, function or type, such as models.nli"),
        switch("markdown", "Print the whole reference as Markdown"),
    ]);
    Command::new("warrant")
        .bin_name("warrant")
        .version(crate::VERSION)
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help("Start with 'warrant claims check', or with 'warrant init' in an empty folder.")
        .subcommand_required(true)
        .args(Common::arguments().map(|argument| argument.global(true)))
        .subcommands([
            Command::new("menu").about("Choose among the common flows, and see the command for each"),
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
            Command::new("info")
                .about("Show the version, the settings in force, the cache, downloaded models and which keys are set"),
            runs::command(),
            compare::command(),
            serve::command(),
            submit::command(),
            cache::command(),
            completions::command(),
        ])
}

/// Help and the version are printed here, and end the command with code 0.
pub fn parse(command: Command, words: &[String]) -> Result<ArgMatches> {
    command.no_binary_name(true).try_get_matches_from(words).map_err(|error| {
        if error.use_stderr() && error.kind() != ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
            return Error::usage(error.to_string().trim_start_matches("error: ").trim_end());
        }
        let _ = error.print().inspect_err(crate::terminal::note_stdout_fault);
        Error::new(Kind::Exit(error.exit_code() as u8), HELP)
    })
}
