//! The keys that this process has met, and the search for them.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use regex::bytes::{Captures, Regex, RegexBuilder};

/// Of those that are no credentials. So many can only come from data, and each makes the search anew.
const MOST_GUESSED: usize = 2000;

#[derive(Clone)]
struct Entry {
    replacement: String,
    /// It came from the environment or a file of keys. One in a script or a flag may be a prop of the experiment.
    is_credential: bool,
}

struct Known {
    entries: BTreeMap<String, Entry>,
    by_variable: BTreeMap<String, String>,
    /// Made at its first use after a change.
    search: Option<Arc<Search>>,
}

fn known() -> MutexGuard<'static, Known> {
    static KNOWN: Mutex<Known> =
        Mutex::new(Known { entries: BTreeMap::new(), by_variable: BTreeMap::new(), search: None });
    KNOWN.lock().expect("no holder of the keys panics")
}

impl Known {
    /// The first replacement stays, so that a key is hidden alike throughout a run.
    fn insert(&mut self, text: &str, entry: &Entry) {
        if !self.entries.contains_key(text) && (entry.is_credential || self.entries.len() < MOST_GUESSED) {
            self.entries.insert(text.into(), entry.clone());
            self.search = None;
        }
    }

    /// Also as JSON and URLs spell it.
    fn insert_key(&mut self, key: &str, entry: &Entry) {
        let in_json = serde_json::Value::from(key).to_string();
        let mut url = reqwest::Url::parse("x:").expect("a valid URL");
        url.query_pairs_mut().append_key_only(key);
        for spelling in [key, &in_json[1..in_json.len() - 1], url.query().unwrap_or(key)] {
            self.insert(spelling, entry);
        }
    }
}

pub fn add_credential(key: &str, variable: Option<&str>) {
    let mut known = known();
    let variable = variable.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    let replacement = variable.map_or(super::MARK.into(), |name| format!("[key:{name}]"));
    variable.into_iter().for_each(|name| _ = known.by_variable.entry(name.into()).or_insert_with(|| key.into()));
    known.insert_key(key, &Entry { replacement, is_credential: true });
}

pub fn add(key: &str) {
    if !known().entries.contains_key(key) {
        known().insert_key(key, &Entry { replacement: super::MARK.into(), is_credential: false });
    }
}

/// For a key that is too plain to be looked for without what surrounds it.
pub fn add_passage(text: &str, replacement: String) {
    known().insert(text, &Entry { replacement, is_credential: false });
}

/// What stands for a key between the brackets.
pub fn label(key: &str) -> String {
    known().entries.get(key).map_or("key", |entry| entry.replacement.trim_matches(['[', ']'])).into()
}

pub fn of_variable(name: &str) -> Option<String> {
    known().by_variable.get(name).cloned()
}

pub struct Search {
    pattern: Regex,
    entries: BTreeMap<Vec<u8>, Entry>,
}

/// `None` while no key is known.
pub fn search() -> Option<Arc<Search>> {
    let mut known = known();
    if known.search.is_none() && !known.entries.is_empty() {
        let mut texts: Vec<&String> = known.entries.keys().collect();
        texts.sort_by_key(|text| Reverse(text.len()));
        let choices = texts.into_iter().map(|text| regex::escape(text)).collect::<Vec<_>>().join("|");
        let pattern = RegexBuilder::new(&choices).size_limit(usize::MAX).build().expect("escaped text is a pattern");
        let entries = known.entries.iter().map(|(text, entry)| (text.clone().into(), entry.clone())).collect();
        known.search = Some(Search { pattern, entries }.into());
    }
    known.search.clone()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Plain,
    OnlyCredentials,
    /// A bracket after the replacement's own would end a long string.
    InLua,
}

impl Search {
    pub fn finds(&self, text: &[u8]) -> bool {
        self.pattern.is_match(text)
    }

    pub fn replace<'a>(&self, text: &'a [u8], manner: Manner) -> Cow<'a, [u8]> {
        self.pattern.replace_all(text, |found: &Captures| {
            let (entry, end) = (&self.entries[&found[0]], found.get_match().end());
            match manner {
                Manner::OnlyCredentials if !entry.is_credential => found[0].to_vec(),
                Manner::InLua if text.get(end) == Some(&b']') => format!("{} ", entry.replacement).into(),
                _ => entry.replacement.clone().into(),
            }
        })
    }

    pub fn replace_text<'a>(&self, text: &'a str, manner: Manner) -> Cow<'a, str> {
        match self.replace(text.as_bytes(), manner) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(bytes) => String::from_utf8(bytes).expect("text was replaced by text").into(),
        }
    }
}
