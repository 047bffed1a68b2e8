//! Documentation as text for a terminal, and as the Markdown of `docs/api.md`.

use super::{Catalog, Entry, EntryKind, Member, Module, Topic};
use crate::text::columns;

pub fn summary(text: &str) -> String {
    crate::text::sentences(text, &[]).first().map(|first| first.text.replace('\n', " ")).unwrap_or_default()
}

fn signature(entry: &Entry) -> String {
    if entry.kind != EntryKind::Function {
        return entry.name.clone();
    }
    let parameters: Vec<&str> = entry.members.iter().map(|member| member.name.as_str()).collect();
    let returns: Vec<&str> = entry.returns.iter().map(|member| member.type_name.as_str()).collect();
    let arrow = if returns.is_empty() { "" } else { " -> " };
    format!("{}({}){arrow}{}", entry.name, parameters.join(", "), returns.join(", "))
}

/// Parameters or fields, then those return values of which something is said.
fn details(entry: &Entry) -> impl Iterator<Item = (&str, &Member)> {
    let returns = entry.returns.iter().filter(|member| !member.text.is_empty()).map(|member| ("returns", member));
    entry.members.iter().map(|member| (member.name.as_str(), member)).chain(returns)
}

pub fn text(catalog: &Catalog, topic: &Topic) -> String {
    match topic {
        Topic::Module(module) => {
            let listed: Vec<String> =
                module.entries.iter().filter(|entry| entry.kind != EntryKind::Class).map(brief).collect();
            let classes = module.entries.iter().filter(|entry| entry.kind == EntryKind::Class);
            let classes: Vec<&str> = classes.map(|class| class.name.as_str()).collect();
            let classes = if classes.is_empty() { String::new() } else { format!("Types: {}", classes.join(", ")) };
            paragraphs([module.name.clone(), module.text.clone(), listed.join("\n"), classes])
        }
        Topic::Entry(entry) => {
            // The options and results of a function are spelled out under it.
            let is_used = |class: &&Entry| {
                let mut types = entry.members.iter().chain(&entry.returns).map(|member| &member.type_name);
                entry.kind == EntryKind::Function
                    && class.kind == EntryKind::Class
                    && types.any(|used| {
                        used.split(|c: char| !c.is_alphanumeric() && c != '.').any(|name| name == class.name)
                    })
            };
            paragraphs(
                std::iter::once(*entry).chain(catalog.entries().filter(is_used)).map(|entry| in_full(catalog, entry)),
            )
        }
    }
}

fn brief(entry: &Entry) -> String {
    format!("  {}\n      {}", signature(entry), summary(&entry.text)).trim_end().into()
}

fn in_full(catalog: &Catalog, entry: &Entry) -> String {
    let mut lines = vec![signature(entry)];
    lines.extend(entry.text.lines().map(|line| format!("  {line}")));
    lines.extend(details(entry).map(|(name, member)| format!("    {name}: {}  {}", member.type_name, member.text)));
    if entry.kind == EntryKind::Class {
        lines.extend(catalog.methods_of(&entry.name).map(brief));
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

pub fn markdown(catalog: &Catalog) -> String {
    let link = |module: &Module| {
        format!("| [{}](#{}) | {} |", module.name, module.name.replace('.', ""), summary(&module.text))
    };
    let mut parts = vec![
        "# Lua API".to_owned(),
        "Made from the annotations in `lib/` by `warrant doc --markdown > docs/api.md`. Failures raise. \
         A `?` marks what may be left out, or may be nil."
            .into(),
        format!("| Module | Purpose |\n|---|---|\n{}", catalog.modules.iter().map(link).collect::<Vec<_>>().join("\n")),
    ];
    for module in &catalog.modules {
        parts.extend([format!("## {}", module.name), module.text.clone()]);
        for entry in &module.entries {
            let bullet =
                |(name, member): (&str, &Member)| format!("- `{name}` (`{}`) {}", member.type_name, member.text);
            let bullets: Vec<String> = details(entry).map(|detail| bullet(detail).trim_end().into()).collect();
            parts.extend([format!("### `{}`", signature(entry)), entry.text.clone(), bullets.join("\n")]);
        }
    }
    paragraphs(parts)
}

pub fn index(catalog: &Catalog) -> String {
    columns(catalog.modules.iter().map(|module| [module.name.clone(), summary(&module.text)]))
}

pub fn describe(catalog: &Catalog, topics: &[Topic]) -> String {
    topics.iter().map(|topic| text(catalog, topic)).collect::<Vec<_>>().join("\n\n")
}
