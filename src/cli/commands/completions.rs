//! `warrant completions`

use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::Shell;

use super::script_list;
use crate::cli::args::script_flags;
use crate::cli::output::report::Report;
use crate::error::Result;
use crate::host::Host;
use crate::host::script::Script;
use crate::workspace::Source;

pub fn command() -> Command {
    Command::new("completions")
        .about("Print a tab-completion script; to use it, run: source <(warrant completions bash)")
        .arg(Arg::new("shell").value_name("SHELL").required(true).value_parser(value_parser!(Shell)))
}

pub fn run(built_in: &Command, matches: &ArgMatches) -> Result<Report> {
    let shell = *matches.get_one::<Shell>("shell").expect("it is required");
    let mut root = script_list::with_scripts(built_in.clone());
    for (group, names) in
        script_list::groups().into_iter().filter(|(group, _)| !script_list::is_built_in(built_in, group))
    {
        for name in names {
            let flags = shipped_flags(&script_list::path_of(&group, &name))?;
            root = root.mut_subcommand(&group, |group| group.mut_subcommand(&name, |script| script.args(flags)));
        }
    }
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root, "warrant", &mut script);
    let script = String::from_utf8_lossy(&script);
    Ok(Report::new(script.clone(), serde_json::json!({ "script": script })))
}

/// A user's script is not run for its flags, since a shell may ask for these in any folder at each start.
fn shipped_flags(path: &str) -> Result<Vec<Arg>> {
    let Some(source) = Source::shipped(path) else { return Ok(Vec::new()) };
    let host = Host::with_only_shipped_lua()?;
    Ok(match Script::evaluate(&host, &source, &[])? {
        Script::Declared(declared) => script_flags::own_arguments(&declared, &declared.flags),
        Script::Plain(_) => Vec::new(),
    })
}
