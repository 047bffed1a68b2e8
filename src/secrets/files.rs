//! Files that people keep keys in.

use std::fs::File;
use std::path::Path;

use serde_json::Value;

use super::recognize::{Naming, assignments, name_and_value};
use super::{MARK, known, learn_from_text};
use crate::workspace;

/// A larger file is data.
const MOST_BYTES: u64 = 64 << 10;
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
        let is_about_keys = Naming::of(&stem) == Naming::Sure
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
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MOST_BYTES)?;
    std::io::read_to_string(workspace::as_text(File::open(path).ok()?)).ok()
}

/// If it is by its name a file of keys or of settings.
pub fn learn_from_file(path: &Path) {
    let stem = lowercase(path.file_stem());
    let has_settings = SETTINGS_ENDINGS.contains(&&*lowercase(path.extension()))
        || ["config", "settings"].iter().any(|word| stem.contains(word));
    if is_key_file(path) || has_settings || Naming::of(&stem) >= Naming::Likely {
        learn_from_any_file(path);
    }
}

/// Whatever it is called, unless it holds rows or prose.
pub fn learn_from_any_file(path: &Path) {
    if let Some(text) = (!is_data(path) || is_key_file(path)).then(|| small_text(path)).flatten() {
        learn_from_content(path, &text);
    }
}

pub fn learn_from_content(path: &Path, text: &str) {
    // In Lua a value without quotation marks is the name of a variable.
    let (is_of_keys, has_bare_values) = (is_key_file(path), lowercase(path.extension()) != "lua");
    let naming = if is_of_keys { Naming::of_variable } else { Naming::of };
    for (name, value) in text.lines().filter(|_| has_bare_values).filter_map(name_and_value).chain(assignments(text)) {
        let is_variable = is_of_keys && !name.contains(|c: char| c.is_lowercase() || "-.".contains(c));
        naming(name).keys_in(value).for_each(|key| known::add_credential(key, is_variable.then_some(name)));
    }
    let words: Vec<&str> = text.split_whitespace().collect();
    let unnamed = match words[..] {
        [only] | ["return", only] if is_of_keys || Naming::of(&lowercase(path.file_stem())) >= Naming::Likely => {
            vec![only.trim_matches(['"', '\''])]
        }
        _ if text.contains("PRIVATE KEY-----") => words.iter().copied().filter(|word| word.len() >= 40).collect(),
        // As .netrc has them.
        _ => words.windows(2).filter(|pair| is_of_keys && pair[0] == "password").map(|pair| pair[1]).collect(),
    };
    let is_key = |word: &&str| Naming::Sure.fits(word) && !word.trim_end_matches('=').contains('=');
    unnamed.into_iter().filter(is_key).for_each(|key| known::add_credential(key, None));
    learn_from_text(text);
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
        return (text.split_whitespace().count() == 1 && !text.contains('"')).then(|| format!("{MARK}\n"));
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
