//! The reference as Markdown, as in `docs/reference/lua/`.

use super::{Catalog, Entry, EntryKind, Member, Module, paragraphs};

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
        Some("claims") => "checks claims, and SNOs (structured arguments that a model wrote), against source documents",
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
    let (brief, long): (Vec<&Module>, Vec<_>) =
        modules.iter().partition(|module| module.entries.is_empty() && !filled(&module.text).contains('\n'));
    let link = |module: &&Module| format!("[{}](#{})", module.name, module.name.replace('.', ""));
    let command = format!("warrant doc --markdown {}", folder.unwrap_or_default());
    let mut parts = vec![
        folder.map_or("# Lua reference".into(), |folder| format!("# Lua reference: {folder}")),
        format!("<!-- Generated from the annotations in lib/ by: {} -->", command.trim_end()),
        introduction(folder),
        CONVENTIONS.into(),
        format!("Modules: {}.", long.iter().map(link).collect::<Vec<_>>().join(", ")),
    ];
    for module in long {
        parts.extend([format!("## {}", module.name), filled(&module.text), list(&module.entries)]);
    }
    if !brief.is_empty() {
        let item = |module: &&Module| format!("- **`{}`** {}", module.name, filled(&module.text));
        parts.extend(["## Other modules".into(), brief.iter().map(item).collect::<Vec<_>>().join("\n")]);
    }
    let types = internal_types(catalog, &modules);
    if !types.is_empty() {
        parts.extend(["## Other types".into(), "The entries above refer to these types.".into(), list(types)]);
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

/// Without the line breaks that only keep a comment narrow. Lists, tables and code keep theirs.
fn filled(text: &str) -> String {
    let fill = |part: &str| {
        if !part.lines().any(|line| line.starts_with(['-', '|', ' '])) { part.replace('\n', " ") } else { part.into() }
    };
    match text.split_once("```") {
        Some((prose, code)) => format!("{}\n\n```{code}", filled(prose.trim_end())),
        None => paragraphs(text.split("\n\n").map(fill)),
    }
}

fn list<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> String {
    // A bare class is there only for the type checker.
    let is_bare = |entry: &&Entry| entry.kind == EntryKind::Class && entry.members.is_empty() && entry.text.is_empty();
    entries.into_iter().filter(|entry| !is_bare(entry)).map(entry).collect::<Vec<_>>().join("\n")
}

/// A list item. Its first line has all names and types, so only those that have a description follow it.
pub fn entry(entry: &Entry) -> String {
    let typed = |member: &Member| format!("{}: {}", member.name, member.type_name);
    let mut item = format!("- **`{}`**", entry.signature_with(typed));
    if entry.kind == EntryKind::Class && !entry.members.is_empty() {
        item += &format!(" `{{ {} }}`", entry.members.iter().map(typed).collect::<Vec<_>>().join(", "));
    }
    item.extend(entry.parent.iter().map(|parent| format!(" (with the fields of `{parent}`)")));
    let text = textwrap::indent(&filled(&entry.text), "  ");
    let described = entry.details().filter(|(_, member)| !member.text.is_empty());
    let details: String = described.map(|(name, member)| format!("\n  - `{name}` {}", member.text)).collect();
    let gap = if entry.text.starts_with("```") { "\n  " } else { " " };
    format!("{item}{gap}{}", text.trim()).trim_end().to_owned() + &details
}
