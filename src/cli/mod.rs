//! The command line: finds the command, runs it, and turns its outcome into output and an exit code.
//!
//! Imports run one way: this file → `commands` → `repl`, `session`, `stored_lua` → `args`, `output`.

mod args;
mod commands;
mod finish;
mod output;
mod parent;
mod repl;
mod session;
mod stored_lua;

use self::args::shared_options::SharedOptions;
use self::commands::script::{self, NamedScript};
use self::output::report::{self, PrintAs, Report};
use self::parent::ParentCommand;
use self::session::Session;
use crate::error::{Error, Result};
use crate::system::interrupt;
use crate::terminal;

pub fn main() -> u8 {
    let arguments: Result<Vec<String>> = (std::env::args_os().skip(1))
        .map(|argument| argument.into_string().map_err(|_| Error::usage("an argument is not UTF-8 text")))
        .collect();
    if arguments.as_ref().is_ok_and(|arguments| *arguments == [stored_lua::subprocess::ARGUMENT]) {
        return stored_lua::subprocess_main();
    }
    let wants_json =
        arguments.iter().flatten().take_while(|argument| *argument != "--").any(|argument| argument == "--json");
    let outcome = arguments.and_then(|arguments| dispatch(arguments, &ParentCommand::absent(dispatch)));
    report::print(outcome, PrintAs::json_if(wants_json)).0
}

fn dispatch(arguments: Vec<String>, parent: &ParentCommand) -> Result<Report> {
    let (mut options, mut rest) = SharedOptions::take_from(&arguments)?;
    options.shard = args::command_line::take_option(&mut rest.clone(), "shard").and_then(|shard| shard.parse().ok());
    if rest.first().is_some_and(|word| word == "help") {
        rest.remove(0);
        rest.push("--help".into());
    }
    terminal::set_quiet(options.quiet);
    if options.watch {
        return commands::watch::run(&options, parent, &rest);
    }
    let built_in = commands::built_in();
    if let Some((target, script_arguments)) = NamedScript::from_arguments(&rest, &built_in, &parent.files)? {
        interrupt::catch_termination()?;
        return Session::run(&options, parent, |session| script::run(session, &target, script_arguments, arguments));
    }
    match parent.files.replay_folder() {
        // These two reach files only through the scripts that they run.
        Some(folder) if !rest.first().is_some_and(|name| ["compare", "test"].contains(&name.as_str())) => {
            commands::runs::replay::run_built_in(folder, &arguments)
        }
        _ => commands::run(&options, parent, &built_in, &rest),
    }
}
