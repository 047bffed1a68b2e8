//! `warrant doc`

use serde_json::{Value, json};

use crate::cli::Report;
use crate::error::Result;
use crate::reference::{Catalog, Module, Topic, render};
use crate::text::columns;

pub fn run(name: Option<&str>, as_markdown: bool) -> Result<Report> {
    let catalog = Catalog::read();
    let module_json = |module: &Module| json!({ "name": module.name, "text": module.text, "entries": module.entries });
    let Some(name) = name else {
        let text = if as_markdown { render::markdown(&catalog) } else { index(&catalog) + "\nMore: warrant doc NAME" };
        return Ok(Report::new(text, json!({ "topics": catalog.modules.iter().map(module_json).collect::<Value>() })));
    };
    let topics = catalog.find(name)?;
    let topic_json = |topic: &Topic| match topic {
        Topic::Module(module) => module_json(module),
        Topic::Entry(entry) => json!(entry),
    };
    Ok(Report::new(describe(&catalog, &topics), json!({ "topics": topics.iter().map(topic_json).collect::<Value>() })))
}

pub fn index(catalog: &Catalog) -> String {
    columns(catalog.modules.iter().map(|module| [module.name.clone(), render::summary(&module.text)]))
}

pub fn describe(catalog: &Catalog, topics: &[Topic]) -> String {
    topics.iter().map(|topic| render::text(catalog, topic)).collect::<Vec<_>>().join("\n\n")
}
