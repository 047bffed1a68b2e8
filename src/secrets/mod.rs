//! Keeps keys out of what warrant writes and shows. The `learn` functions tell the process of keys where they
//! come in, and the `hide` functions replace each that it knows by `[key]`, or by `[key:NAME]` if a variable held it.

mod files;
mod known;
mod recognize;
mod urls;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

pub use self::files::{is_key_file, learn_from_any_file, learn_from_file, outline_of_file};
use self::known::{Manner, Search};
use self::recognize::Naming;
pub use self::urls::query_digest;
use crate::json::{fields, items};
use crate::workspace::{Origin, Source};

pub const MARK: &str = "[key]";
/// With a host's name, it is the variable that holds the key for that host.
pub const HOST_VARIABLE_START: &str = "WARRANT_KEY_";

/// From the environment, the workspace's `.env` and the command line.
pub fn learn_from_process() {
    let as_text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let variables: BTreeMap<_, _> = std::env::vars_os().map(|(name, value)| (as_text(name), as_text(value))).collect();
    for (name, value) in &variables {
        for key in Naming::of_variable(name).keys_in(value).chain(recognize::by_form(value)) {
            known::add_credential(key, (key == value.trim()).then_some(name));
        }
    }
    learn_from_file(Path::new(".env"));
    variables.values().for_each(|value| learn_from_urls(value));
    learn_from_words(&std::env::args_os().skip(1).map(as_text).collect::<Vec<_>>());
}

/// One that is about to be sent as a key. Local servers' dummy keys are everyday words, which stay.
pub fn learn_credential(key: &str) {
    Naming::Sure.keys_in(key).for_each(|key| known::add_credential(key, None));
}

/// From a flag and its value.
pub fn learn_from_setting(name: &str, value: &Value) {
    for text in std::iter::once(value).chain(items(value)).filter_map(Value::as_str) {
        recognize::in_setting(name, text).for_each(known::add);
        learn_from_word(text);
    }
}

pub fn learn_from_words(words: &[String]) {
    for (place, word) in words.iter().enumerate() {
        if let Some(value) = words.get(place + 1).filter(|value| word.starts_with("--") && !value.starts_with("--")) {
            recognize::in_setting(word, value).filter(|_| !word.contains('=')).for_each(known::add);
        }
        learn_from_word(word);
    }
}

/// Such as `--api-key=…` or `--header=Authorization: Bearer …`.
fn learn_from_word(word: &str) {
    let settings =
        std::iter::successors(recognize::name_and_value(word), |(_, value)| recognize::name_and_value(value));
    settings.take(2).flat_map(|(name, value)| recognize::in_setting(name, value)).for_each(known::add);
    learn_from_text(word);
}

pub fn learn_from_lua(source: &Source) {
    match source.origin {
        Origin::Shipped | Origin::Copied => {}
        _ if is_key_file(Path::new(&source.path)) => files::learn_from_content(Path::new(&source.path), &source.text),
        _ => learn_from_text(&source.text),
    }
}

/// From a script or a setting, and never from data.
pub fn learn_from_text(text: &str) {
    let assigned =
        recognize::assignments(text).into_iter().flat_map(|(name, value)| recognize::in_setting(name, value));
    assigned.for_each(known::add);
    learn_by_form(text);
    learn_from_urls(text);
}

/// Only what has the form of a vendor's key.
pub fn learn_by_form(text: &str) {
    recognize::by_form(text).into_iter().for_each(known::add);
}

pub fn learn_from_urls(text: &str) {
    for found in urls::find(text, known::label) {
        found.keys.into_iter().filter(|key| Naming::Sure.fits(key)).for_each(known::add);
        known::add_passage(found.part, found.hidden);
    }
}

/// From a header or a field of a query. Data passes there too, so the name must leave no doubt.
pub fn learn_from_request(name: &str, value: &str) {
    Naming::Sure.keys_in(value).filter(|_| Naming::of(name) == Naming::Sure).for_each(known::add);
}

/// Whether a header or a field of a query may be one that must not reach another host.
pub fn may_be_key(name: &str, value: &[u8]) -> bool {
    Naming::of(name) != Naming::Ordinary || is_in(value)
}

pub fn is_in(bytes: &[u8]) -> bool {
    known::search().is_some_and(|search| search.finds(bytes))
}

pub fn hidden(text: &str) -> Cow<'_, str> {
    known::search().map_or(text.into(), |search| search.replace_text(text, Manner::Plain))
}

pub fn hidden_bytes(bytes: &[u8]) -> Cow<'_, [u8]> {
    known::search().map_or(bytes.into(), |search| search.replace(bytes, Manner::Plain))
}

pub fn hidden_lua(source: &str) -> Cow<'_, str> {
    known::search().map_or(source.into(), |search| search.replace_text(source, Manner::InLua))
}

/// For text that is only read by people. A URL in it also loses keys that are not known.
pub fn hidden_message(text: &str) -> String {
    let text = hidden(text);
    let (mut shown, mut rest) = (String::new(), 0);
    let mut found = urls::find(&text, known::label);
    let start = |found: &urls::Found| found.part.as_ptr().addr() - text.as_ptr().addr();
    found.sort_by_key(start);
    for found in &found {
        if start(found) >= rest {
            shown.extend([&text[rest..start(found)], &found.hidden]);
            rest = start(found) + found.part.len();
        }
    }
    shown + &text[rest..]
}

/// In every text of it, and in the names of its fields.
pub fn hide_in(value: &mut Value) {
    known::search().inspect(|search| replace_in(search, value, Manner::Plain));
}

/// A flag that is named as a key and has the value of such a variable holds one, however plain that is.
pub fn hide_in_setting(name: &str, value: &mut Value) {
    let Some(text) = value.as_str().filter(|text| !text.is_empty() && Naming::of(name) == Naming::Sure) else { return };
    let holders = std::env::vars_os().filter(|(_, own)| own == text).filter_map(|(name, _)| name.into_string().ok());
    if let Some(variable) = holders.filter(|name| Naming::of_variable(name) == Naming::Sure).min() {
        *value = format!("[key:{variable}]").into();
    }
}

/// For a model's reply, which an experiment may search for a made-up key that it put into the prompt.
pub fn hide_credentials_in(value: &mut Value) {
    known::search().inspect(|search| replace_in(search, value, Manner::OnlyCredentials));
}

/// A copy is made only if it holds a key.
pub fn hidden_json(value: &Value) -> Cow<'_, Value> {
    fn finds(search: &Search, value: &Value) -> bool {
        value.as_str().is_some_and(|text| search.finds(text.as_bytes()))
            || items(value).any(|item| finds(search, item))
            || fields(value).any(|(name, field)| search.finds(name.as_bytes()) || finds(search, field))
    }
    let mut value = Cow::Borrowed(value);
    if known::search().is_some_and(|search| finds(&search, &value)) {
        hide_in(value.to_mut());
    }
    value
}

fn replace_in(search: &Search, value: &mut Value, manner: Manner) {
    match value {
        Value::String(text) if search.finds(text.as_bytes()) => *text = search.replace_text(text, manner).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| replace_in(search, item, manner)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| replace_in(search, field, manner));
            if fields.keys().any(|name| search.finds(name.as_bytes())) {
                let rename = |(name, field): (String, Value)| (search.replace_text(&name, manner).into_owned(), field);
                *fields = std::mem::take(fields).into_iter().map(rename).collect();
            }
        }
        _ => {}
    }
}

static NAMED_MARK: LazyLock<Regex> =
    LazyLock::new(|| recognize::pattern(r"\[key:([A-Za-z0-9_]*[A-Z_][A-Za-z0-9_]*)(?::[0-9a-f]{8})?\]"));

/// With the keys that variables held, where they are set here. Only for what a replay runs, never for data.
pub fn restored(text: &str) -> String {
    NAMED_MARK.replace_all(text, |mark: &Captures| known::of_variable(&mark[1]).unwrap_or(mark[0].into())).into()
}

/// The variables that held the keys which are hidden in it.
pub fn variables_in(text: &str) -> impl Iterator<Item = String> {
    NAMED_MARK.captures_iter(text).map(|mark| mark[1].to_owned())
}
