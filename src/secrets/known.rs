//! The keys that this process has met, and the search for them.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use regex::bytes::{Captures, Regex, RegexBuilder};

/// More keys than this can only come from data, and each one rebuilds the search.
const MAX_KEYS_FROM_TEXT: usize = 2000;

/// The surer a key is, the more is searched for it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Certainty {
    /// Only messages lose it.
    Guessed,
    /// Rows, Lua and all else that is stored or printed lose it too.
    Sure,
    /// It went to a server as a credential. Models' replies lose it too.
    Sent,
}

#[derive(Clone)]
struct Entry {
    replacement: String,
    certainty: Certainty,
}

struct Known {
    entries: BTreeMap<String, Entry>,
    by_variable: BTreeMap<String, String>,
    /// By certainty. Each is made at its first use after a change.
    searches: [Option<Option<Arc<Search>>>; 3],
}

fn known() -> MutexGuard<'static, Known> {
    static KNOWN: Mutex<Known> =
        Mutex::new(Known { entries: BTreeMap::new(), by_variable: BTreeMap::new(), searches: [None, None, None] });
    KNOWN.lock().expect("no holder of the keys panics")
}

impl Known {
    /// The first replacement stays, so that a key is hidden alike throughout a run.
    fn insert(&mut self, text: &str, entry: &Entry) {
        match self.entries.get_mut(text) {
            Some(known) if known.certainty >= entry.certainty => return,
            Some(known) => known.certainty = entry.certainty,
            None => drop(self.entries.insert(text.into(), entry.clone())),
        }
        self.searches = Default::default();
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

pub fn add_credential(key: &str, variable: Option<&str>, certainty: Certainty) {
    let mut known = known();
    let variable = variable.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    let replacement = variable.map_or(super::MARK.into(), |name| format!("[key:{name}]"));
    variable.into_iter().for_each(|name| _ = known.by_variable.entry(name.into()).or_insert_with(|| key.into()));
    known.insert_key(key, &Entry { replacement, certainty });
}

pub fn add(key: &str, certainty: Certainty) {
    let mut known = known();
    if known.entries.get(key).map_or(known.entries.len() < MAX_KEYS_FROM_TEXT, |entry| entry.certainty < certainty) {
        known.insert_key(key, &Entry { replacement: super::MARK.into(), certainty });
    }
}

/// For a key that is too plain to be looked for without what surrounds it.
pub fn add_passage(text: &str, replacement: String) {
    let mut known = known();
    if known.entries.len() < MAX_KEYS_FROM_TEXT {
        known.insert(text, &Entry { replacement, certainty: Certainty::Sure });
    }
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
    replacements: BTreeMap<Vec<u8>, String>,
}

/// For the keys that are at least so certain. `None` while there is none.
pub fn search(least: Certainty) -> Option<Arc<Search>> {
    let Known { entries, searches, .. } = &mut *known();
    let make = || Search::of(entries.iter().filter(|(_, entry)| entry.certainty >= least).collect()).map(Arc::new);
    searches[least as usize].get_or_insert_with(make).clone()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Plain,
    /// A bracket after the replacement's own would end a long string.
    Lua,
}

impl Search {
    fn of(mut keys: Vec<(&String, &Entry)>) -> Option<Self> {
        keys.sort_by_key(|(text, _)| Reverse(text.len()));
        let choices = keys.iter().map(|(text, _)| regex::escape(text)).reduce(|all, next| all + "|" + &next)?;
        let pattern = RegexBuilder::new(&choices).size_limit(usize::MAX).build().expect("escaped text is a pattern");
        let replacements = keys.iter().map(|(text, entry)| (text.as_bytes().into(), entry.replacement.clone()));
        Some(Self { pattern, replacements: replacements.collect() })
    }

    pub fn finds(&self, text: &[u8]) -> bool {
        self.pattern.is_match(text)
    }

    pub fn replace<'a>(&self, text: &'a [u8], syntax: Syntax) -> Cow<'a, [u8]> {
        self.pattern.replace_all(text, |found: &Captures| {
            let (replacement, end) = (&self.replacements[&found[0]], found.get_match().end());
            match syntax {
                Syntax::Lua if text.get(end) == Some(&b']') => format!("{replacement} "),
                _ => replacement.clone(),
            }
        })
    }

    pub fn replace_text<'a>(&self, text: &'a str, syntax: Syntax) -> Cow<'a, str> {
        match self.replace(text.as_bytes(), syntax) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(bytes) => String::from_utf8(bytes).expect("text was replaced by text").into(),
        }
    }
}
