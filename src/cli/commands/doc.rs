//! `warrant doc`

use clap::{ArgMatches, Command};
use serde_json::{Value, json};

use crate::cli::args;
use crate::cli::output::report::Report;
use crate::error::Result;
use crate::reference::{Catalog, Module, Topic, render};

pub fn command() -> Command {
    Command::new("doc").about("Show the Lua API, or one name of it").args([
        args::name_argument("A module, function or type, such as models.nli"),
        args::switch("markdown", "Print the whole reference as Markdown"),
    ])
}

pub fn run(matches: &ArgMatches) -> Result<Report> {
    let catalog = Catalog::read();
    let module_json = |module: &Module| json!({ "name": module.name, "text": module.text, "entries": module.entries });
    let Some(name) = &args::dotted_name(matches) else {
        let text = if matches.get_flag("markdown") {
            render::markdown(&catalog)
        } else {
            render::index(&catalog) + "\nMore: warrant doc NAME"
        };
        return Ok(Report::new(text, json!({ "topics": catalog.modules.iter().map(module_json).collect::<Value>() })));
    };
    let topics = catalog.find(name)?;
    let topic_json = |topic: &Topic| match topic {
        Topic::Module(module) => module_json(module),
        Topic::Entry(entry) => json!(entry),
    };
    Ok(Report::new(
        render::describe(&catalog, &topics),
        json!({ "topics": topics.iter().map(topic_json).collect::<Value>() }),
    ))
}
