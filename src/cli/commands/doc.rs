//! `warrant doc`

use clap::{ArgMatches, Command};
use serde_json::json;

use crate::cli::args;
use crate::cli::output::report::Report;
use crate::error::Result;
use crate::reference::{Catalog, Topic, markdown, plain_text};

pub fn command() -> Command {
    Command::new("doc").about("List the Lua modules, or show the reference for one name").args([
        args::name_argument(
            "A module, function or type, such as models.nli or experiment, or a pipeline, such as claims",
        ),
        args::switch("markdown", "Print the reference in full as Markdown"),
    ])
}

pub fn run(matches: &ArgMatches) -> Result<Report> {
    let (catalog, name, as_markdown) = (Catalog::read(), args::dotted_name(matches), matches.get_flag("markdown"));
    let modules = catalog.listed(name.as_deref());
    let is_folder =
        |name: &str| !modules.is_empty() && (as_markdown || modules.iter().all(|module| module.name != name));
    let Some(name) = name.as_deref().filter(|name| !is_folder(name)) else {
        let text = match as_markdown {
            true => markdown::page(&catalog, name.as_deref()),
            false => plain_text::index(&modules) + "\nFor more, run: warrant doc NAME",
        };
        return Ok(Report::new(text, json!({ "topics": modules })));
    };
    let topics = catalog.find(name)?;
    let text = match topics[..] {
        [Topic::Module(module)] if as_markdown && !module.is_internal => markdown::page(&catalog, Some(&module.name)),
        [Topic::Entry(entry)] if as_markdown => markdown::entry(entry),
        _ => plain_text::describe(&catalog, &topics),
    };
    Ok(Report::new(text, json!({ "topics": topics })))
}
