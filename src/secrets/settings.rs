//! Keys in flags and command lines. They are hidden where they stand, so a wrong guess touches no data.

use serde_json::{Map, Value};

use super::known::{self, Certainty};
use super::recognize::{
    KeyName, candidates, is_searchable, is_unambiguous_key_name, is_unmistakable, is_unusual, name_and_value,
    seems_to_hold_key,
};
use super::{MARK, hidden, learn_from_text, urls};
use crate::json::items;

/// The keys in a value that are worth a search. `is_sure` says that a random one cannot be data.
pub fn keys_in<'a>(name: &str, value: &'a str, is_sure: bool) -> Vec<(&'a str, Certainty)> {
    let keys = candidates(value).filter(|key| is_searchable(key) && seems_to_hold_key(name, key));
    // Nobody keeps data under a name such as `api_key`, so there a key may be made of several words.
    let is_named_so = KeyName::of(name) == KeyName::Sure && is_unambiguous_key_name(name);
    let is_word = |key: &str| key.chars().all(char::is_alphabetic);
    let is_key = |key: &str| is_sure && (is_unmistakable(key) || is_named_so && is_unusual(key) && !is_word(key));
    keys.map(|key| (key, if is_key(key) { Certainty::Sure } else { Certainty::Guessed })).collect()
}

fn learn(name: &str, value: &str) {
    let is_sure = is_unambiguous_key_name(name) || name.trim_start_matches('-') == "key";
    keys_in(name, value, is_sure).into_iter().for_each(|(key, certainty)| known::add(key, certainty));
}

/// From a flag and its value.
pub fn learn_from_setting(name: &str, value: &Value) {
    for text in std::iter::once(value).chain(items(value)).filter_map(Value::as_str) {
        learn(name, text);
        learn_from_word(text);
    }
}

pub fn learn_from_words(words: &[String]) {
    for (place, word) in words.iter().enumerate() {
        option_before(words, place).inspect(|name| learn(name, word));
        learn_from_word(word);
    }
}

fn learn_from_word(word: &str) {
    settings_in(word).for_each(|(name, value)| learn(name, value));
    learn_from_text(word);
}

/// Such as `--api-key=…` or `--header=Authorization: Bearer …`.
fn settings_in(word: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::successors(name_and_value(word), |(_, value)| name_and_value(value)).take(2)
}

/// The option that the word at this place may be the value of.
fn option_before(words: &[String], place: usize) -> Option<&str> {
    let name = words[place.checked_sub(1)?].strip_prefix("--")?;
    Some(name).filter(|name| !name.is_empty() && !name.contains('=') && !words[place].starts_with("--"))
}

/// The mark for a value that is a key as a whole. A plain word may be a variable's by chance.
fn mark_for(name: &str, value: &str) -> Option<String> {
    let may_be_variables = is_searchable(value) || KeyName::of(name) >= KeyName::Likely;
    let variables = std::env::vars_os().filter(|(_, own)| may_be_variables && own == value);
    let names = variables.filter_map(|(name, _)| name.into_string().ok());
    match names.filter(|variable| seems_to_hold_key(variable, value)).min() {
        Some(variable) => Some(format!("[key:{variable}]")),
        None if known::label(value) != "key" => Some(format!("[{}]", known::label(value))),
        None => seems_to_hold_key(name, value).then(|| MARK.into()),
    }
}

/// The value of a flag as it is stored and shown.
pub fn hidden_setting(name: &str, value: &str) -> String {
    let shown = urls::hidden(&hidden(value), |_| true);
    if shown != value {
        return shown;
    }
    let in_part = |(name, part): (&str, &str)| {
        // A prompt may start with "Password:" too.
        let start = value.strip_suffix(part).filter(|_| name.starts_with('-') || candidates(part).next().is_some())?;
        Some(format!("{start}{}", mark_for(name, part)?))
    };
    mark_for(name, value).or_else(|| settings_in(value).find_map(in_part)).unwrap_or(shown)
}

pub fn hide_in_setting(name: &str, value: &mut Value) {
    match value {
        Value::String(text) => *text = hidden_setting(name, text),
        Value::Number(number) if number.to_string().len() > 8 && KeyName::of(name) == KeyName::Sure => {
            *value = MARK.into()
        }
        Value::Array(items) => items.iter_mut().for_each(|item| hide_in_setting(name, item)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| hide_in_setting(name, field)),
        _ => {}
    }
}

/// A command line as it is stored and shown. `flags` are the values that the script took from it, if they are known.
pub fn hidden_words(words: &[String], flags: &Map<String, Value>) -> Vec<String> {
    // A switch takes no value, and a number must stay one to be read again.
    let takes_text = |name: &&str| {
        let name = name.replace('-', "_");
        let value = flags.get(&name).or_else(|| flags.get(name.strip_prefix("no_")?));
        value.is_none_or(|value| value.is_string() || value.is_array())
    };
    let hide = |(place, word): (usize, &String)| {
        if place > 0 && words[place - 1] == "-e" {
            return hidden(word).into_owned();
        }
        // What follows an option that the script has not declared, such as --json, may be a positional flag.
        let option = option_before(words, place).filter(takes_text);
        let declared = option.filter(|name| flags.contains_key(&name.replace('-', "_")));
        let by_value = || flags.iter().find(|(_, value)| *value == word).map(|(name, _)| name.as_str());
        hidden_setting(declared.or_else(by_value).or(option).unwrap_or_default(), word)
    };
    words.iter().enumerate().map(hide).collect()
}
