//! Parses a Structured Narrative Object from the lines that a model writes.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

const HYPOTHESIS: &str = "c1";
const LABELS: [&str; 3] = ["supports", "refutes", "contrasts"];
const MAX_BYTES: usize = 1 << 20;
/// Of lines with a claim or a relation. Each costs model calls, and so do pairs of them.
const MAX_STATEMENTS: usize = 1000;

#[derive(Debug, Default, Serialize)]
pub struct Sno {
    pub valid: bool,
    pub hypothesis: Option<String>,
    pub claims: Vec<Claim>,
    pub relations: Vec<Relation>,
    pub errors: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct Claim {
    pub id: String,
    pub text: String,
    pub document: Option<String>,
    pub line: usize,
}

#[derive(Debug, Serialize)]
pub struct Relation {
    pub from: String,
    pub label: String,
    pub to: String,
    pub line: usize,
}

#[derive(Debug, Serialize)]
pub struct Problem {
    pub line: Option<usize>,
    pub message: String,
}

fn pattern(source: &str) -> Regex {
    Regex::new(&source.replace("MARKS", r"[\s*_`]*")).expect("a valid pattern")
}

/// A keyword, after any bullets, numbers, quote marks and emphasis. Prose that merely starts with
/// "Claim" or "Relation" does not count.
static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) ^ (?<lead> (?: [\s>\#*_`•+-] | \d+[.)] )* )
          (?: claim MARKS (?<claim> (?: [\[:(] | c?\d+ MARKS [:(\]] ) .* )
            | relation MARKS (?<relation> (?: [\[:] | \d+ MARKS : | c\d ) .* ) )",
    )
});

/// Document ids may hold colons and brackets, so the id ends at the first `):`.
static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) ^ \[ \s* (?<id> [^\]\s]+ ) \s* \] (?<after_id> MARKS )
          (?: \( \s* doc(?:ument)? (?: \s*: \s* | \s+ ) (?<document> \S.*? ) \s* \) (?<after_document> MARKS ) )?
          : (?<text> .* )",
    )
});

static RELATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^ : MARKS \[? (?<from> [^\s*`\[\]]+ ) \]? [*`]* \s MARKS (?<label> \p{L}+ ) [*_`]* \s MARKS
          \[? (?<to> [^\s*`\[\]]+? ) \]? [\s*_`.;,]* $",
    )
});

/// Invalid and empty, so that nothing is spent on it.
fn refused(line: Option<usize>, message: String) -> Sno {
    Sno { errors: vec![Problem { line, message }], ..Sno::default() }
}

pub fn parse(text: &str) -> Sno {
    if text.len() > MAX_BYTES {
        return refused(None, format!("the text is longer than the limit of {} MiB", MAX_BYTES >> 20));
    }
    let mut sno = Sno::default();
    let mut lines_by_id = HashMap::new();
    for (line, content) in (1..).zip(text.lines()) {
        let Some(found) = KEYWORD.captures(content) else { continue };
        if sno.claims.len() + sno.relations.len() + sno.errors.len() == MAX_STATEMENTS {
            return refused(
                Some(line),
                format!("there are more claims and relations than the limit of {MAX_STATEMENTS}"),
            );
        }
        let outcome = match (found.name("claim"), found.name("relation")) {
            (Some(rest), _) => claim(&found["lead"], rest.as_str(), line).and_then(|claim| {
                if let Some(first) = lines_by_id.get(&claim.id) {
                    return Err(format!("claim {} is already on line {first}", claim.id));
                }
                lines_by_id.insert(claim.id.clone(), line);
                sno.claims.push(claim);
                Ok(())
            }),
            (_, rest) => relation(rest.map_or("", |rest| rest.as_str()), line).map(|found| sno.relations.push(found)),
        };
        sno.errors.extend(outcome.err().map(|message| Problem { line: Some(line), message }));
    }
    // Dropping these keeps the graph of claims and relations whole for whoever analyses it.
    sno.relations.retain(|relation| {
        let unknown = [&relation.from, &relation.to].into_iter().find(|id| !lines_by_id.contains_key(*id));
        let problem = |id| Problem { line: Some(relation.line), message: format!("there is no claim {id}") };
        sno.errors.extend(unknown.map(problem));
        unknown.is_none()
    });
    sno.errors.sort_by_key(|problem| problem.line);
    sno.hypothesis = sno.claims.iter().find(|claim| claim.id == HYPOTHESIS).map(|claim| claim.text.clone());
    if sno.hypothesis.is_none() {
        sno.errors.push(Problem { line: None, message: format!("there is no CLAIM[{HYPOTHESIS}]") });
    }
    sno.valid = sno.errors.is_empty();
    sno
}

fn claim(lead: &str, rest: &str, line: usize) -> Result<Claim, String> {
    let found = CLAIM.captures(rest).ok_or("expected CLAIM[id]: text, or CLAIM[id] (Document id): text")?;
    let id = found["id"].to_lowercase();
    let closed =
        found["after_id"].trim().len() + found.name("after_document").map_or(0, |m| m.as_str().trim().len()) > 0;
    let opened = &lead[lead.trim_end_matches(['*', '_', '`']).len()..];
    let text = without_emphasis(&found["text"], if closed { "" } else { opened });
    if text.is_empty() {
        return Err(format!("claim {id} has no text"));
    }
    Ok(Claim { id, text: text.into(), document: found.name("document").map(|id| id.as_str().into()), line })
}

/// Removes the marks that close `open` or wrap the whole text, and leaves those that are part of it.
fn without_emphasis<'a>(text: &'a str, open: &str) -> &'a str {
    let close: String = open.chars().rev().collect();
    let text = text.strip_prefix(&close).or_else(|| text.trim_end().strip_suffix(&close)).unwrap_or(text).trim();
    let unwrapped = |mark| text.strip_prefix(mark)?.strip_suffix(mark).filter(|inner| !inner.contains(mark));
    ["**", "__", "*", "`"].into_iter().find_map(unwrapped).unwrap_or(text).trim()
}

fn relation(rest: &str, line: usize) -> Result<Relation, String> {
    let found = RELATION.captures(rest).ok_or("expected RELATION: id label id")?;
    let [from, label, to] = ["from", "label", "to"].map(|part| found[part].to_lowercase());
    if !LABELS.contains(&label.as_str()) {
        return Err(crate::text::suggest::unknown("relation", &label, LABELS));
    }
    Ok(Relation { from, label, to, line })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::parse;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn any_text_parses_to_a_whole_graph(text in r"(CLAIM|relation|\[c[12]\]|\(Document |[ :*`)\n]|c[123] |supports |.){0,40}") {
            let sno = parse(&text);
            prop_assert_eq!(sno.valid, sno.errors.is_empty());
            for relation in &sno.relations {
                prop_assert!([&relation.from, &relation.to].iter().all(|id| sno.claims.iter().any(|c| c.id == **id)));
            }
        }

        #[test]
        fn decoration_changes_nothing(
            text in r"[a-zA-Zé][a-zA-Z0-9é :()*_\[\]]{0,30}[a-z.]",
            document in r"[a-zA-Z0-9][a-z0-9_:/. -]{0,10}[a-z0-9](_\(film\))?",
            bullet in prop::sample::select(vec!["", "- ", "* ", "  1. ", "> ", "### "]),
            mark in prop::sample::select(vec!["", "**", "__", "`"]),
            style in 0..3,
        ) {
            let line = |head: &str, body: &str| match style {
                0 => format!("{bullet}{mark}{head}{mark}: {body}\r\n"),
                1 => format!("{bullet}{mark}{head}:{mark} {body}\n"),
                _ => format!("{bullet}{mark}{head}: {body}{mark}\n"),
            };
            let cited = format!("Claim[C2] (document {document})");
            let lines = [line("CLAIM[c1]", &text), line(&cited, &text), line("Relation", "c2 Refutes c1")];
            let sno = parse(&format!("Claims and relations:\n```text\n{}```", lines.concat()));
            prop_assert!(sno.valid, "{:?}", sno.errors);
            prop_assert_eq!(sno.hypothesis.as_ref(), Some(&text));
            prop_assert_eq!((&sno.claims[1].text, sno.claims[1].document.as_ref()), (&text, Some(&document)));
            prop_assert_eq!((&*sno.relations[0].label, sno.relations[0].line), ("refutes", 5));
        }
    }
}
