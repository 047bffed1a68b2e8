//! Keeps keys out of what warrant writes and shows. The `learn` functions tell the process of keys where they
//! come in, and the `hide` functions replace each that it knows by `[key]`, or by `[key:NAME]` if a variable held it.
//! Data loses only what is surely a key. What merely seems one is hidden in settings and messages.

mod files;
mod known;
mod randomness;
mod recognize;
mod settings;
mod urls;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

pub use self::files::{is_key_file, learn_from_any_file, learn_from_file, outline_of_file, seems_to_set_key};
use self::known::{Certainty, Search, Syntax};
use self::recognize::{KeyName, candidates, is_unambiguous_key_name, is_unmistakable, is_unusual};
pub use self::settings::{hidden_setting, hidden_words, hide_in_setting, learn_from_setting, learn_from_words};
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
        let with_vendor_prefix = recognize::with_vendor_prefix(value).into_iter().map(|key| (key, Certainty::Sure));
        for (key, certainty) in settings::keys_in(name, value, true).into_iter().chain(with_vendor_prefix) {
            known::add_credential(key, (key == value.trim()).then_some(name), certainty);
        }
    }
    learn_from_file(Path::new(".env"));
    variables.values().for_each(|value| learn_from_urls(value));
    learn_from_words(&std::env::args_os().skip(1).map(as_text).collect::<Vec<_>>());
}

/// Learns a value that is about to be sent as a key. Local servers' dummy keys are everyday words, which stay.
pub fn learn_credential(key: &str) {
    candidates(key).filter(|key| is_unusual(key)).for_each(|key| known::add_credential(key, None, Certainty::Sent));
}

pub fn learn_from_lua(source: &Source) {
    match source.origin {
        Origin::Shipped | Origin::Copied => {}
        _ if is_key_file(Path::new(&source.path)) => files::learn_from_content(Path::new(&source.path), &source.text),
        _ => learn_from_text(&source.text),
    }
}

/// From a script or a setting. Either may hold data, so the name must leave no doubt.
pub fn learn_from_text(text: &str) {
    for (_, value) in recognize::assignments(text).into_iter().filter(|(name, _)| is_unambiguous_key_name(name)) {
        candidates(value).filter(|key| is_unmistakable(key)).for_each(|key| known::add(key, Certainty::Sure));
    }
    learn_by_form(text);
    learn_from_urls(text);
}

/// Only what has the form of a vendor's key.
pub fn learn_by_form(text: &str) {
    recognize::with_vendor_prefix(text).into_iter().for_each(|key| known::add(key, Certainty::Sure));
}

pub fn learn_from_urls(text: &str) {
    for found in urls::find(text, known::label) {
        let sure: Vec<_> = found.keys.iter().filter(|key| is_unmistakable(key)).collect();
        sure.iter().for_each(|key| known::add(key, Certainty::Sure));
        if !sure.is_empty() || found.is_sure || found.is_model_url && !found.keys.is_empty() {
            known::add_passage(found.part, found.hidden);
        }
    }
}

/// From the base URL of a model, which every request carries.
pub fn learn_from_base(url: &str) {
    let spec = format!("@{url}");
    learn_from_urls(&spec);
    urls::find(&spec, known::label).iter().flat_map(|found| &found.keys).for_each(|key| learn_credential(key));
}

/// From a header or a field of a query. Data passes there too, so the name must leave no doubt.
pub fn learn_from_request(name: &str, value: &str) {
    let is_key = |key: &&str| {
        KeyName::of(name) == KeyName::Sure && is_unusual(key) || is_unambiguous_key_name(name) && is_unmistakable(key)
    };
    candidates(value).filter(is_key).for_each(|key| known::add(key, Certainty::Sent));
}

/// Whether a header or a field of a query may be one that must not reach another host.
pub fn may_be_key(name: &str, value: &[u8]) -> bool {
    KeyName::of(name) != KeyName::Ordinary || is_in(value)
}

pub fn is_in(bytes: &[u8]) -> bool {
    known::search(Certainty::Sure).is_some_and(|search| search.finds(bytes))
}

pub fn hidden(text: &str) -> Cow<'_, str> {
    known::search(Certainty::Sure).map_or(text.into(), |search| search.replace_text(text, Syntax::Plain))
}

pub fn hidden_bytes(bytes: &[u8]) -> Cow<'_, [u8]> {
    known::search(Certainty::Sure).map_or(bytes.into(), |search| search.replace(bytes, Syntax::Plain))
}

pub fn hidden_lua(source: &str) -> Cow<'_, str> {
    known::search(Certainty::Sure).map_or(source.into(), |search| search.replace_text(source, Syntax::Lua))
}

/// For text that is only read by people. It also loses what merely seems a key, in a URL or from a setting.
pub fn hidden_message(text: &str) -> String {
    let text = urls::hidden(&hidden(text), |_| true);
    known::search(Certainty::Guessed).map(|search| search.replace_text(&text, Syntax::Plain).into()).unwrap_or(text)
}

/// For data that is shown. A URL in it also loses what it calls a key.
pub fn hidden_page(text: &str) -> String {
    urls::hidden(&hidden(text), |found| !found.keys.is_empty())
}

/// In every text of it, and in the names of its fields.
pub fn hide_in(value: &mut Value) {
    known::search(Certainty::Sure).inspect(|search| replace_in(search, value));
}

/// For a model's reply, which an experiment may search for a made-up key that it put into the prompt.
pub fn hide_credentials_in(value: &mut Value) {
    known::search(Certainty::Sent).inspect(|search| replace_in(search, value));
}

/// A copy is made only if it holds a key.
pub fn hidden_json(value: &Value) -> Cow<'_, Value> {
    fn finds(search: &Search, value: &Value) -> bool {
        value.as_str().is_some_and(|text| search.finds(text.as_bytes()))
            || items(value).any(|item| finds(search, item))
            || fields(value).any(|(name, field)| search.finds(name.as_bytes()) || finds(search, field))
    }
    let mut value = Cow::Borrowed(value);
    if known::search(Certainty::Sure).is_some_and(|search| finds(&search, &value)) {
        hide_in(value.to_mut());
    }
    value
}

fn replace_in(search: &Search, value: &mut Value) {
    match value {
        Value::String(text) if search.finds(text.as_bytes()) => {
            *text = search.replace_text(text, Syntax::Plain).into_owned()
        }
        Value::Array(items) => items.iter_mut().for_each(|item| replace_in(search, item)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| replace_in(search, field));
            if fields.keys().any(|name| search.finds(name.as_bytes())) {
                let rename =
                    |(name, field): (String, Value)| (search.replace_text(&name, Syntax::Plain).into_owned(), field);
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
    NAMED_MARK.replace_all(text, |mark: &Captures| key_of(&mark[1]).unwrap_or(mark[0].into())).into()
}

/// A stored run may name any variable, so only one that holds a key is read.
fn key_of(variable: &str) -> Option<String> {
    let plain = || std::env::var(variable).ok().filter(|value| recognize::seems_to_hold_key(variable, value));
    known::of_variable(variable).or_else(plain)
}

/// The variables that held the keys which are hidden in it.
pub fn variables_in(text: &str) -> impl Iterator<Item = String> {
    NAMED_MARK.captures_iter(text).map(|mark| mark[1].to_owned())
}
