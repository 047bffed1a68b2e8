//! The reference as text for a terminal.

use super::{Catalog, Entry, EntryKind, Module, Topic, first_sentence, paragraphs};
use crate::text::columns;

const WIDTH: usize = 100;

pub fn index(modules: &[&Module]) -> String {
    columns(modules.iter().map(|module| [module.name.clone(), first_sentence(&module.text)]))
}

pub fn describe(catalog: &Catalog, topics: &[Topic]) -> String {
    paragraphs(topics.iter().map(|topic| match topic {
        Topic::Module(module) => outline(module),
        Topic::Entry(entry) => {
            // The options and results of a function are spelled out under it.
            let types = catalog.entries().filter(|class| entry.kind == EntryKind::Function && entry.uses(class));
            paragraphs(std::iter::once(*entry).chain(types).map(|entry| in_full(catalog, entry)))
        }
    }))
}

fn outline(module: &Module) -> String {
    let (classes, others): (Vec<_>, Vec<_>) = module.entries.iter().partition(|entry| entry.kind == EntryKind::Class);
    let classes: Vec<&str> = classes.iter().map(|class| class.name.as_str()).collect();
    paragraphs([
        format!("{}{}", module.name, if module.is_internal { " (internal: it may move or change)" } else { "" }),
        prose(&module.text, ""),
        others.into_iter().map(brief).collect::<Vec<_>>().join("\n"),
        if classes.is_empty() { String::new() } else { wrap(&classes.join(", "), "Types: ", "  ") },
    ])
}

fn brief(entry: &Entry) -> String {
    format!("  {}\n{}", entry.signature(), wrap(&first_sentence(&entry.text), "      ", "      ")).trim_end().into()
}

fn in_full(catalog: &Catalog, entry: &Entry) -> String {
    let parent_of = |class: &&Entry| catalog.entries().find(|other| class.parent.as_ref() == Some(&other.name));
    // The limit is for a class that names itself as its parent.
    let classes: Vec<&Entry> = std::iter::successors(Some(entry), parent_of).take(8).collect();
    let members = classes.iter().rev().flat_map(|class| class.details());
    let members = members
        .map(|(name, member)| wrap(&format!("{name}: {}  {}", member.type_name, member.text), "    ", "        "));
    let methods = catalog.methods_of(&entry.name).filter(|_| entry.kind == EntryKind::Class).map(brief);
    let heading = format!("{}\n{}", entry.signature(), prose(&entry.text, "  "));
    let gap = if entry.text.contains("\n\n") { "\n\n" } else { "\n" };
    let list = members.chain(methods).collect::<Vec<_>>().join("\n");
    format!("{}{gap}{list}", heading.trim_end()).trim_end().into()
}

/// Fills each paragraph to the width. Lists keep their lines, and code is indented in place of its fences.
fn prose(text: &str, indent: &str) -> String {
    let paragraph = |lines: &str| match lines.lines().any(|line| line.starts_with(['-', '|', ' '])) {
        true => textwrap::indent(lines, indent),
        false => wrap(&lines.replace('\n', " "), indent, indent),
    };
    paragraphs(text.split("```").enumerate().map(|(index, part)| match part.split_once('\n') {
        Some((_language, code)) if index % 2 == 1 => textwrap::indent(code.trim_end(), &format!("{indent}    ")),
        _ => paragraphs(part.trim().split("\n\n").filter(|lines| !lines.is_empty()).map(paragraph)),
    }))
}

fn wrap(text: &str, first_indent: &str, indent: &str) -> String {
    let options = textwrap::Options::new(WIDTH).initial_indent(first_indent).subsequent_indent(indent);
    textwrap::fill(
        text.trim_end(),
        options
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .word_separator(textwrap::WordSeparator::AsciiSpace),
    )
}
