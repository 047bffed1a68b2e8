//! The reference as Markdown, as in `docs/reference/lua/`.

use super::{Catalog, Entry, Module, first_sentence, paragraphs};

const CONVENTIONS: &str = "A function that fails raises a Lua error. A `?` marks an argument or field that is \
    optional, or a result that may be nil. `warrant doc NAME` shows any entry in the terminal.";

fn introduction(folder: Option<&str>) -> String {
    let purpose = match folder {
        Some("warrant") => {
            return "These modules are available to every script, as in `local models = require(\"warrant.models\")`. \
                To write an experiment, start with [warrant.types](#warranttypes), which describes the table that a \
                script returns."
                .into();
        }
        Some("claims") => "checks claims, and arguments that a model wrote, against source documents",
        Some("ideas") => "compares the research ideas that language models propose with those of published papers",
        Some("audit") => {
            "answers a question from several perspectives and keeps a tamper-evident record of each answer"
        }
        _ => return String::new(),
    };
    format!(
        "The `{}` pipeline {purpose}. These are the modules that you can edit or call from your own scripts; its \
         other modules are internal, and may move between versions. `warrant edit NAME` copies a module into your \
         workspace, and runs then use your copy.",
        folder.unwrap_or_default()
    )
}

/// All the modules that are for users, or those in one folder of `lib/`.
pub fn page(catalog: &Catalog, folder: Option<&str>) -> String {
    let modules = catalog.listed(folder);
    let row = |module: &&Module| {
        let purpose = first_sentence(&module.text).replace('|', "\\|");
        format!("\n| [{}](#{}) | {purpose} |", module.name, module.name.replace('.', ""))
    };
    let command = format!("warrant doc --markdown {}", folder.unwrap_or_default());
    let mut parts = vec![
        folder.map_or("# Lua reference".into(), |folder| format!("# Lua reference: {folder}")),
        format!("<!-- Generated from the annotations in lib/ by: {} -->", command.trim_end()),
        introduction(folder),
        CONVENTIONS.into(),
        format!("| Module | Purpose |\n|---|---|{}", modules.iter().map(row).collect::<String>()),
    ];
    for module in &modules {
        parts.extend([format!("## {}", module.name), module.text.clone()]);
        parts.extend(module.entries.iter().map(entry));
    }
    let types = internal_types(catalog, &modules);
    if !types.is_empty() {
        parts.extend(["## Other types".into(), "The entries above refer to these types.".into()]);
        parts.extend(types.into_iter().map(entry));
    }
    paragraphs(parts)
}

/// The types that `modules` use and that internal modules declare, which would otherwise be on no page.
fn internal_types<'a>(catalog: &'a Catalog, modules: &[&Module]) -> Vec<&'a Entry> {
    let is_used = |class: &&Entry| modules.iter().flat_map(|module| &module.entries).any(|entry| entry.uses(class));
    let internal = catalog.modules.iter().filter(|module| module.is_internal);
    let mut types: Vec<&Entry> = internal.flat_map(|module| &module.entries).filter(is_used).collect();
    types.sort_by_key(|class| &class.name);
    types
}

pub fn entry(entry: &Entry) -> String {
    let bullets = entry.details().map(|(name, member)| format!("- `{name}` (`{}`) {}", member.type_name, member.text));
    paragraphs([
        format!("### `{}`", entry.signature()),
        entry.text.clone(),
        entry.parent.iter().map(|parent| format!("It also has the fields of `{parent}`.")).collect(),
        bullets.map(|bullet| bullet.trim_end().to_owned()).collect::<Vec<_>>().join("\n"),
    ])
}
