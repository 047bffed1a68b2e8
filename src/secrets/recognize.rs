//! What counts as a key. A name and a value must both say so, since taking ordinary data for one would change it.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::HOST_VARIABLE_START;
use super::randomness::looks_random;

const KEY_WORDS: [&str; 12] =
    ["key", "keys", "secret", "secrets", "pass", "pwd", "pat", "auth", "credential", "credentials", "sig", "signature"];
const SURE_ENDINGS: [&str; 8] =
    ["apikey", "accesskey", "secretkey", "password", "passwd", "passphrase", "authorization", "bearer"];
const SURE_BEFORE: [&str; 9] =
    ["api", "access", "auth", "bearer", "client", "private", "refresh", "secret", "subscription"];
/// As in `answer_key` and `eos_token`.
const ORDINARY_BEFORE: [&str; 18] = [
    "answer",
    "bos",
    "cache",
    "continuation",
    "eos",
    "group",
    "id",
    "idempotency",
    "label",
    "mask",
    "next",
    "pad",
    "page",
    "partition",
    "primary",
    "public",
    "sort",
    "stop",
];
/// As in `HF_TOKEN_PATH`.
const ORDINARY_LAST: [&str; 15] = [
    "cmd", "column", "dir", "env", "field", "file", "header", "id", "model", "name", "path", "sock", "url", "var",
    "variable",
];
const VENDOR_PREFIXES: [&str; 9] = ["sk-", "tml-", "hf_", "gsk_", "xai-", "AIza", "ghp_", "gho_", "github_pat_"];
const FILE_ENDINGS: [&str; 10] = ["csv", "env", "json", "jsonl", "key", "lua", "pem", "toml", "txt", "yaml"];

/// How surely a name is that of a key.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum KeyName {
    Ordinary,
    /// Such as `token_source`.
    Unlikely,
    /// Such as `key` or `search_token`.
    Likely,
    /// Such as `api_key` or `password`.
    Sure,
}

impl KeyName {
    pub fn of(name: &str) -> Self {
        let words = words_of(name);
        let is_sure = |word: &str| SURE_ENDINGS.iter().any(|ending| word.ends_with(ending));
        // As in OPENAIKEY.
        let is_joined = |word: &str| {
            !name.contains(char::is_lowercase) && ["key", "secret"].iter().any(|ending| word.ends_with(ending))
        };
        let is_key_word =
            |word: &String| KEY_WORDS.contains(&&**word) || word.ends_with("token") || is_sure(word) || is_joined(word);
        let Some(place) = words.iter().rposition(is_key_word) else { return Self::Ordinary };
        let before = place.checked_sub(1).map_or("", |before| &words[before]);
        if name.starts_with(HOST_VARIABLE_START) {
            Self::Sure
        } else if name == "PWD"
            || ORDINARY_BEFORE.contains(&before)
            || ORDINARY_LAST.contains(&&*words[words.len() - 1])
        {
            Self::Ordinary
        } else if place + 1 < words.len() {
            Self::Unlikely
        } else if is_sure(&words[place]) || SURE_BEFORE.contains(&before) {
            Self::Sure
        } else {
            Self::Likely
        }
    }
}

/// Whether a random value of this name is a key even among data. A bare `key`, `secret` or `password` may be an
/// item's id, or what a model is told to keep to itself.
pub fn is_unambiguous_key_name(name: &str) -> bool {
    let (words, key_name) = (words_of(name), KeyName::of(name));
    let joined = words.concat();
    match key_name {
        KeyName::Ordinary => false,
        KeyName::Unlikely => joined.contains("apikey"),
        _ => {
            !["key", "keys", "secret", "secrets", "pass", "password", "passphrase"].contains(&&*joined)
                && !["sig", "signature"].iter().any(|ending| joined.ends_with(ending))
        }
    }
}

/// What in a value may be a key: itself, what follows `Bearer`, or each of a list.
pub fn candidates(value: &str) -> impl Iterator<Item = &str> {
    let value = value.trim();
    let value = ["Bearer ", "Basic ", "Token "].iter().find_map(|kind| value.strip_prefix(kind)).unwrap_or(value);
    let parts = value.split(',').map(str::trim).filter(move |part| *part != value);
    std::iter::once(value).chain(parts).filter(|part| !part.contains(char::is_whitespace) && is_literal(part))
}

/// It neither stands for a key nor says where one is, as `OPENAI_API_KEY` does.
fn is_literal(value: &str) -> bool {
    !value.is_empty()
        && !is_placeholder(value)
        && !is_location(value)
        && !["_KEY", "_TOKEN"].iter().any(|ending| value.ends_with(ending))
}

fn has_digit(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit())
}

fn has_vendor_prefix(value: &str) -> bool {
    value.len() >= 8 && VENDOR_PREFIXES.iter().any(|start| value.starts_with(start))
}

/// No ordinary data holds it by chance. A date has eight digits.
pub fn is_unmistakable(value: &str) -> bool {
    has_vendor_prefix(value)
        || looks_random(value)
        || value.len() >= 12 && value.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > 8)
}

/// It is no everyday word, as the dummy keys of local servers are.
pub fn is_unusual(value: &str) -> bool {
    has_vendor_prefix(value) || value.len() >= 12 || value.len() >= 8 && has_digit(value)
}

/// It is long enough to be looked for in a message.
pub fn is_searchable(value: &str) -> bool {
    value.len() >= 8 || value.len() >= 6 && has_digit(value)
}

/// Whether a flag or a variable is taken to hold a key. This is a guess, and must never touch data.
pub fn seems_to_hold_key(name: &str, value: &str) -> bool {
    let is_key = |part: &str| match KeyName::of(name) {
        KeyName::Ordinary => false,
        KeyName::Likely if is_searchable(part) => {
            // A `key` is as often the name of a model or a column.
            let may_be_name =
                ["key", "keys", "signature"].iter().any(|ending| words_of(name).concat().ends_with(ending));
            let says_so = |word: &&str| part.to_lowercase().contains(word);
            is_unmistakable(part)
                || says_so(&"secret")
                || has_digit(part) && (!may_be_name || ["key", "token", "pass"].iter().any(says_so))
        }
        _ => is_unmistakable(part),
    };
    KeyName::of(name) == KeyName::Sure && is_literal(value.trim()) || candidates(value).any(is_key)
}

/// In lower case, split at punctuation, at digits and in camelCase.
fn words_of(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for c in name.chars() {
        spaced.extend((c.is_uppercase() && last.is_lowercase()).then_some(' '));
        spaced.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        last = c;
    }
    spaced.split_whitespace().map(String::from).collect()
}

/// What a script fills in or matches, and what stands for a key that is hidden already.
pub fn is_placeholder(value: &str) -> bool {
    let is_variable = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    ["[", "<", "{", "${", "(", "%s", "%q"].iter().any(|start| value.starts_with(start))
        || ["your", "xxxx", "..."].iter().any(|sign| value.to_lowercase().starts_with(sign))
        || value.strip_prefix('$').is_some_and(is_variable)
}

fn is_location(value: &str) -> bool {
    value.contains("://")
        || value.rsplit_once('.').is_some_and(|(_, ending)| FILE_ENDINGS.contains(&ending))
        || value.contains('/') && Path::new(value).exists()
}

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// Those that have the form of a vendor's key, whatever they are called.
pub fn with_vendor_prefix(text: &str) -> Vec<&str> {
    static FORM: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"(?-u:\b)(?:{})[A-Za-z0-9_-]{{16,}}", VENDOR_PREFIXES.join("|"))));
    if !VENDOR_PREFIXES.iter().any(|start| text.contains(start)) {
        return Vec::new();
    }
    FORM.find_iter(text).map(|found| found.as_str()).filter(|key| looks_random(key)).collect()
}

/// Names with the quoted text that they are given in Lua, JSON and the like, also as a default or a fallback.
pub fn assignments(text: &str) -> Vec<(&str, &str)> {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        let between = r#"["']?\]?[ \t]*[=:][ \t\r\n]*(?:\{[ \t\r\n]*default[ \t]*=[ \t]*)?|["']\)[ \t]*or[ \t]*"#;
        pattern(&format!(r#"([A-Za-z][A-Za-z0-9_-]*)(?:{between})(?:["']|\[=*\[\n?)([^"'\\\n\]]+)["'\n\]]"#))
    });
    if !text.contains(['"', '\'', '[']) {
        return Vec::new();
    }
    ASSIGNMENT.captures_iter(text).map(|found| found.extract().1.into()).collect()
}

/// `NAME=VALUE` or `NAME: VALUE`, as a line of `.env` or a word of a command line has it.
pub fn name_and_value(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once(['=', ':'])?;
    let (name, value) = (name.trim(), value.trim());
    let quoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.split(quote).next());
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    is_name.then(|| (name, quoted.unwrap_or_else(|| value.split(" #").next().unwrap_or(value).trim())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_and_its_value_decide_together() {
        let keys = [
            ("api_key", "hunter2"),
            ("password", "swordfish"),
            ("key", "topsecret-123"),
            ("token", "my_secret_token_123"),
            ("OPENAIKEY", "0123456789abcdef"),
            ("apiKey", "abc12345"),
            ("x-api-key", "sk-short"),
            ("OPENAI_API_KEY_2", "0123456789abcdef"),
            ("authorization", "Bearer abc12345"),
            ("token", "123e4567-e89b-12d3-a456-426614174000"),
            ("search_key", "0123456789abcdef"),
        ];
        keys.iter().for_each(|(name, value)| assert!(seems_to_hold_key(name, value), "{name}"));
        let data = [
            ("max_tokens", "1234567890123456"),
            ("answer_key", "0123456789abcdef"),
            ("text_key", "sentence1_binary_parse"),
            ("key", "data/answers-2024-05.jsonl"),
            ("eos_token", "<|end_of_text_1|>"),
            ("secret", "the cat is in box 12"),
            ("password_policy", "strict"),
            ("MODEL_KEY", "llama3-70b-8192"),
            ("key", "Llama-3.1-8B-Instruct"),
            ("api_key", "OPENROUTER_API_KEY"),
            ("api_key", "[key:SEARCH_API_KEY2]"),
            ("token_classifier", "dslim/bert-base-NER-2024"),
            ("tokenizer", "0123456789abcdef"),
            ("monkey", "0123456789abcdef"),
        ];
        data.iter().for_each(|(name, value)| assert!(!seems_to_hold_key(name, value), "{name}"));
    }
}
