//! Files that people keep keys in.

use std::fs::File;
use std::path::Path;

use serde_json::Value;

use super::known::Certainty;
use super::recognize::{
    KeyName, assignments, candidates, is_unambiguous_key_name, is_unusual, name_and_value, seems_to_hold_key,
};
use super::{MARK, known, learn_from_text, settings};
use crate::workspace;

/// A larger file is data.
const MAX_BYTES: u64 = 64 << 10;
const NAMES: [&str; 9] =
    [".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".htpasswd", ".dockercfg"];
const NAME_STARTS: [&str; 7] = [".env.", ".env-", ".env_", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const NAME_ENDINGS: [&str; 7] = [".env", ".pem", ".key", ".p12", ".pfx", ".jks", ".keystore"];
const FOLDERS: [&str; 7] = [".ssh", ".aws", ".gnupg", ".kube", ".tinker", ".secrets", "credentials"];
const SETTINGS_ENDINGS: [&str; 6] = ["toml", "yaml", "yml", "ini", "cfg", "conf"];
const DATA_ENDINGS: [&str; 8] = ["jsonl", "ndjson", "csv", "tsv", "md", "rst", "tex", "html"];

fn lowercase(part: Option<&std::ffi::OsStr>) -> String {
    part.unwrap_or_default().to_string_lossy().to_lowercase()
}

fn is_data(path: &Path) -> bool {
    DATA_ENDINGS.contains(&&*lowercase(path.extension()))
}

/// By its name, or that of the file that it links to: `.env` and its like.
pub fn is_key_file(path: &Path) -> bool {
    let is_named_so = |path: &Path| {
        let (name, stem) = (lowercase(path.file_name()), lowercase(path.file_stem()));
        let is_about_keys = KeyName::of(&stem) == KeyName::Sure
            && ["key", "keys", "token", "secret", "password"].iter().any(|word| stem.ends_with(word))
            || ["secrets", ".secrets"].contains(&&*stem)
            || FOLDERS.contains(&&*lowercase(path.parent().and_then(Path::file_name)));
        NAMES.contains(&&*name)
            || NAME_STARTS.iter().any(|start| name.starts_with(start))
            || NAME_ENDINGS.iter().any(|ending| name.ends_with(ending))
            || stem.ends_with("credentials")
            || is_about_keys && !is_data(path)
    };
    is_named_so(path) || path.canonicalize().is_ok_and(|real| is_named_so(&real))
}

/// A pipe can be read only once, so it is left alone.
fn small_text(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_BYTES)?;
    std::io::read_to_string(workspace::text::decode(File::open(path).ok()?)).ok()
}

fn is_settings_file(path: &Path) -> bool {
    let stem = lowercase(path.file_stem());
    is_key_file(path)
        || SETTINGS_ENDINGS.contains(&&*lowercase(path.extension()))
        || ["config", "settings"].iter().any(|word| stem.contains(word))
        || KeyName::of(&stem) >= KeyName::Likely
}

/// `None` for a file of rows or prose.
fn settings_text(path: &Path) -> Option<String> {
    (!is_data(path) || is_key_file(path)).then(|| small_text(path)).flatten()
}

/// Reads the file only if its name says that it holds keys or settings.
pub fn learn_from_file(path: &Path) {
    if is_settings_file(path) {
        learn_from_any_file(path);
    }
}

/// Reads the file whatever it is called.
pub fn learn_from_any_file(path: &Path) {
    settings_text(path).inspect(|text| learn_from_content(path, text));
}

/// Names with their values. A file that holds one word names that itself.
fn settings_in<'a>(path: &'a Path, text: &'a str) -> Vec<(&'a str, &'a str)> {
    // In Lua a value without quotation marks is the name of a variable.
    let (holds_keys, has_bare_values) = (is_key_file(path), lowercase(path.extension()) != "lua");
    let words: Vec<&str> = text.split_whitespace().collect();
    let unnamed = match words[..] {
        [only] | ["return", only] => vec![only.trim_matches(['"', '\''])],
        _ if text.contains("PRIVATE KEY-----") => words.iter().copied().filter(|word| word.len() >= 40).collect(),
        // As .netrc has them.
        _ => words.windows(2).filter(|pair| holds_keys && pair[0] == "password").map(|pair| pair[1]).collect(),
    };
    let stem = path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    let name = if holds_keys || text.contains("PRIVATE KEY-----") { "private_key" } else { stem };
    let unnamed = unnamed.into_iter().filter(|word| !word.trim_end_matches('=').contains('=')).map(|word| (name, word));
    let bare = text.lines().filter(|_| has_bare_values).filter_map(name_and_value);
    bare.chain(assignments(text)).chain(unnamed).collect()
}

pub fn learn_from_content(path: &Path, text: &str) {
    let holds_keys = is_key_file(path);
    for (name, value) in settings_in(path, text) {
        let variable =
            Some(name).filter(|_| holds_keys && !name.contains(|c: char| c.is_lowercase() || "-.".contains(c)));
        let keys = settings::keys_in(name, value, holds_keys || is_unambiguous_key_name(name)).into_iter();
        keys.filter(|(_, certainty)| holds_keys || *certainty == Certainty::Sure)
            .for_each(|(key, certainty)| known::add_credential(key, variable, certainty));
    }
    learn_from_text(text);
}

/// An export leaves such a file out, which changes no number: its replay asks for the file.
pub fn seems_to_set_key(path: &Path) -> bool {
    let is_settings_file = is_settings_file(path);
    let is_key = |(name, value): &(&str, &str)| {
        (is_settings_file || KeyName::of(name) == KeyName::Sure && is_unambiguous_key_name(name))
            && seems_to_hold_key(name, value)
            && candidates(value).any(is_unusual)
    };
    settings_text(path).is_some_and(|text| settings_in(path, &text).iter().any(is_key))
}

/// A file of keys with its names and none of its values, so that a script which reads it can be replayed offline.
/// `None` for a file that holds more than keys.
pub fn outline_of_file(path: &Path) -> Option<String> {
    fn blank(value: &Value) -> Value {
        match value {
            Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), blank(value))).collect(),
            Value::Array(items) => items.iter().map(blank).collect(),
            _ => MARK.into(),
        }
    }
    let text = small_text(path).unwrap_or_default();
    if !is_key_file(path) {
        let is_only_a_key =
            text.split_whitespace().count() == 1 && !text.contains('"') && super::is_in(text.as_bytes());
        return is_only_a_key.then(|| format!("{MARK}\n"));
    }
    if let Ok(object @ Value::Object(_)) = serde_json::from_str(&text) {
        return Some(format!("{:#}\n", super::hidden_json(&blank(&object))));
    }
    let blank_line = |line: &str| {
        // A line of base64 may end in = too.
        let (name, value) = name_and_value(line).filter(|(_, value)| !value.trim_matches('=').is_empty())?;
        let start = line.find(name)? + name.len() + 1;
        let place = start + line.get(start..)?.find(value)?;
        let quote = line[..place].chars().next_back().filter(|c| "\"'".contains(*c)).map(String::from);
        Some(format!("{}[{}]{}\n", &line[..place], known::label(value), quote.unwrap_or_default()))
    };
    let lines: String = text.lines().filter_map(blank_line).collect();
    Some(if lines.is_empty() { format!("{MARK}\n") } else { super::hidden(&lines).into_owned() })
}
