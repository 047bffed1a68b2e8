//! The manual's pages, and the fenced blocks in them.

use std::collections::BTreeSet;

use regex::Regex;

use crate::workspace::in_checkout;

pub struct Block {
    pub language: String,
    pub text: String,
    /// The file that it is: named by `-- NAME.lua` on its first line, or by `<!-- file: NAME -->` above it.
    pub file: Option<String>,
    /// No prose lies between it and the block before.
    pub follows_directly: bool,
}

pub fn read(path: &str) -> String {
    std::fs::read_to_string(in_checkout(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

pub fn files_in(folder: &str, ending: &str) -> BTreeSet<String> {
    let entries = walkdir::WalkDir::new(in_checkout(folder)).into_iter().map(Result::unwrap);
    let paths = entries.map(|entry| entry.path().strip_prefix(in_checkout("")).unwrap().to_str().unwrap().to_owned());
    paths.filter(|path| path.ends_with(ending)).collect()
}

pub fn all() -> Vec<String> {
    ["README.md", "CHANGELOG.md", "examples/README.md"]
        .map(String::from)
        .into_iter()
        .chain(files_in("docs", ".md"))
        .collect()
}

/// A walkthrough's blocks are followed in order, from an empty folder.
pub fn is_walkthrough(page: &str) -> bool {
    page == "README.md" || page.ends_with("/tutorial.md") || read(page).starts_with("<!-- tested -->")
}

pub fn blocks(page: &str) -> Vec<Block> {
    let (text, named) = (read(page), Regex::new(r"<!-- file: (\S+) -->\s*$").unwrap());
    let parts: Vec<&str> = text.split("\n```").collect();
    let block = |pair: &[&str]| {
        let (language, text) = pair[1].split_once('\n').unwrap();
        let in_comment =
            text.lines().next().and_then(|line| line.strip_prefix("-- ")).filter(|name| name.ends_with(".lua"));
        Block {
            language: language.into(),
            text: format!("{text}\n"),
            file: named.captures(pair[0]).map(|found| found[1].into()).or(in_comment.map(String::from)),
            follows_directly: pair[0].trim().is_empty(),
        }
    };
    parts.chunks_exact(2).map(block).collect()
}

/// The words of a shell line, up to a comment, a pipe or a redirection.
pub fn words(line: &str) -> Vec<String> {
    shlex::Shlex::new(line).take_while(|word| !["|", ">", "<", "&", "&&", ";"].contains(&word.as_str())).collect()
}
