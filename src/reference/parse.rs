//! Reads `---` comments and the declarations under them.

use std::sync::LazyLock;

use regex::Regex;

use super::{Entry, EntryKind, Member, Module};

static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:function (?<function>\w+[.:]\w+)\s*\(|(?<value>\w+\.\w+) =)").expect("a valid pattern")
});

/// The first comment that documents nothing else describes the module.
pub fn module(name: String, source: &str) -> Module {
    let opening: Vec<&str> = source.lines().map_while(|line| line.strip_prefix("-- ")).collect();
    let mut module = Module { name, text: opening.join("\n"), entries: Vec::new(), is_internal: false };
    let mut is_described = false;
    let mut comment: Vec<&str> = Vec::new();
    for line in source.lines().chain([""]) {
        if let Some(content) = line.strip_prefix("---") {
            comment.push(content);
            continue;
        }
        let mut entry = read_comment(&std::mem::take(&mut comment));
        if let Some(declared) = DECLARATION.captures(line) {
            let function = declared.name("function").map(|name| (EntryKind::Function, name.as_str().into()));
            (entry.kind, entry.name) = function.unwrap_or_else(|| (EntryKind::Value, declared["value"].into()));
        }
        if !entry.name.is_empty() {
            module.entries.push(entry);
        } else if !is_described && module.entries.is_empty() && !entry.text.is_empty() {
            (module.text, is_described) = (entry.text, true);
        }
    }
    module
}

/// The entry is nameless unless the comment declares a class or an alias.
fn read_comment(lines: &[&str]) -> Entry {
    let mut entry = Entry {
        kind: EntryKind::Class,
        name: String::new(),
        text: String::new(),
        members: Vec::new(),
        returns: Vec::new(),
        parent: None,
    };
    let mut prose = Vec::new();
    for line in lines {
        match first_word(line) {
            ("@class", rest) => {
                let (name, parent) = rest.split_once(':').map_or((rest, None), |(name, parent)| (name, Some(parent)));
                (entry.name, entry.parent) = (first_word(name).0.into(), parent.map(|name| first_word(name).0.into()));
            }
            ("@alias", rest) => {
                let (name, meaning) = first_word(rest);
                entry.name = name.into();
                prose.extend(["", "```lua", meaning, "```"].into_iter().filter(|_| !meaning.is_empty()));
            }
            ("@param" | "@field", rest) => {
                let (name, rest) = first_word(rest);
                let (type_name, text) = split_type(rest);
                entry.members.push(Member { name: name.into(), type_name: type_name.into(), text: text.into() });
            }
            ("@return", rest) => {
                let (type_name, rest) = split_type(rest);
                let (name, text) = first_word(rest);
                entry.returns.push(Member {
                    name: name.trim_matches('#').into(),
                    type_name: type_name.into(),
                    text: text.into(),
                });
            }
            (tag, _) if tag.starts_with('@') => {}
            // A description that is too long for its tag's line continues on the next.
            _ => match entry.returns.last_mut().or(entry.members.last_mut()) {
                Some(member) => member.text = format!("{} {}", member.text, line.trim()).trim().into(),
                None => prose.push(*line),
            },
        }
    }
    entry.text = prose.join("\n").trim().into();
    entry
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    (word, rest.trim())
}

/// A type ends at the first space that is outside brackets and does not follow a colon or a comma.
fn split_type(text: &str) -> (&str, &str) {
    let mut depth = 0;
    for (at, c) in text.char_indices() {
        match c {
            '(' | '{' | '<' | '[' => depth += 1,
            ')' | '}' | '>' | ']' => depth -= 1,
            ' ' if depth == 0 && !text[..at].ends_with([':', ',']) => return (&text[..at], text[at..].trim()),
            _ => {}
        }
    }
    (text, "")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_declaration_is_found_whatever_its_comment(comment in r"(---(@param |@return |@field |@| )?[ a-zé(){}<>:#]{0,20}\n){0,6}") {
            let source = format!("{comment}---@param f fun(a: string): table<string, any> what é\nfunction m.f(f) end");
            let module = super::module("m".into(), &source);
            let member = module.entries[0].members.last().unwrap();
            prop_assert_eq!(&module.entries[0].name, "m.f");
            prop_assert_eq!((&*member.type_name, &*member.text), ("fun(a: string): table<string, any>", "what é"));
        }
    }
}
