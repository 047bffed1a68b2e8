//! What counts as a key. A name and a value must both say so, since taking ordinary data for one would change it.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::HOST_VARIABLE_START;

const KEY_WORDS: [&str; 11] =
    ["key", "keys", "secret", "secrets", "pass", "pat", "auth", "credential", "credentials", "sig", "signature"];
const SURE_ENDINGS: [&str; 6] = ["apikey", "password", "passwd", "passphrase", "authorization", "bearer"];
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
const VENDORS_STARTS: [&str; 9] = ["sk-", "tml-", "hf_", "gsk_", "xai-", "AIza", "ghp_", "gho_", "github_pat_"];
const FILE_ENDINGS: [&str; 10] = ["csv", "env", "json", "jsonl", "key", "lua", "pem", "toml", "txt", "yaml"];

/// How surely a name is that of a key. The surer it is, the plainer its value may be.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Naming {
    Ordinary,
    /// Such as `token_source`.
    Unlikely,
    /// Such as `key` or `search_token`.
    Likely,
    /// Such as `api_key` or `password`.
    Sure,
}

impl Naming {
    pub fn of(name: &str) -> Self {
        let words = words_of(name);
        let is_sure = |word: &str| SURE_ENDINGS.iter().any(|ending| word.ends_with(ending));
        let is_key_word = |word: &String| KEY_WORDS.contains(&&**word) || word.ends_with("token") || is_sure(word);
        let Some(place) = words.iter().rposition(is_key_word) else { return Self::Ordinary };
        let before = place.checked_sub(1).map_or("", |before| &words[before]);
        if name.starts_with(HOST_VARIABLE_START) {
            Self::Sure
        } else if ORDINARY_BEFORE.contains(&before) || ORDINARY_LAST.contains(&&*words[words.len() - 1]) {
            Self::Ordinary
        } else if is_sure(&words[place]) || SURE_BEFORE.contains(&before) {
            Self::Sure
        } else if place + 1 == words.len() {
            Self::Likely
        } else {
            Self::Unlikely
        }
    }

    /// A variable holds no data, so `SEARCH_KEY` is surer there than as a flag.
    pub fn of_variable(name: &str) -> Self {
        Some(Self::of(name)).filter(|naming| *naming != Self::Likely).unwrap_or(Self::Sure)
    }

    /// The keys in a value of this name: itself, what follows `Bearer`, or each of a list.
    pub fn keys_in(self, value: &str) -> impl Iterator<Item = &str> {
        let value = value.trim();
        let value = ["Bearer ", "Basic ", "Token "].iter().find_map(|kind| value.strip_prefix(kind)).unwrap_or(value);
        let parts = value.split(',').map(str::trim).filter(move |part| *part != value);
        std::iter::once(value).chain(parts).filter(move |part| self.fits(part))
    }

    pub fn fits(self, value: &str) -> bool {
        let has_digit = value.contains(|c: char| c.is_ascii_digit());
        let is_vendors = value.len() >= 8 && VENDORS_STARTS.iter().any(|start| value.starts_with(start));
        let is_odd_enough = match self {
            Self::Ordinary => false,
            Self::Unlikely => looks_random(value),
            Self::Likely => {
                is_vendors || looks_random(value) || value.len() >= 16 && has_digit && !value.contains(['_', '/'])
            }
            Self::Sure => is_vendors || value.len() >= 12 || value.len() >= 8 && has_digit,
        };
        is_odd_enough
            && value.contains(|c: char| c.is_ascii_alphabetic())
            && !value.contains(char::is_whitespace)
            && !is_placeholder(value)
            && !is_location(value)
    }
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

/// It has a long stretch of letters mixed with digits, or of both cases in turn, which no word has.
pub fn looks_random(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).map(str::as_bytes).any(|stretch| {
        let count = |is_kind: fn(&u8) -> bool| stretch.iter().filter(|byte| is_kind(byte)).count();
        let (digits, capitals) = (count(u8::is_ascii_digit), count(u8::is_ascii_uppercase));
        stretch.len() >= 16 && ((1..stretch.len()).contains(&digits) || (6..stretch.len() - 5).contains(&capitals))
    })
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

/// The keys in the value of a flag or a field. `OPENAI_API_KEY` there only says where one is.
pub fn in_setting<'a>(name: &str, value: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
    let names_variable = |value: &str| value.ends_with("_KEY") || value.ends_with("_TOKEN");
    Naming::of(name).keys_in(value).filter(move |key| !names_variable(key))
}

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// Those that have the form of a vendor's key, whatever they are called.
pub fn by_form(text: &str) -> Vec<&str> {
    static FORM: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"(?-u:\b)(?:{})[A-Za-z0-9_-]{{16,}}", VENDORS_STARTS.join("|"))));
    if !VENDORS_STARTS.iter().any(|start| text.contains(start)) {
        return Vec::new();
    }
    FORM.find_iter(text).map(|found| found.as_str()).filter(|key| looks_random(key)).collect()
}

/// Names with the quoted text that they are given in Lua, JSON and the like, also as a default or a fallback.
pub fn assignments(text: &str) -> Vec<(&str, &str)> {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        let between = r#"["']?\]?[ \t]*[=:][ \t\r\n]*(?:\{[ \t\r\n]*default[ \t]*=[ \t]*)?|["']\)[ \t]*or[ \t]*"#;
        pattern(&format!(r#"([A-Za-z][A-Za-z0-9_-]*)(?:{between})["']([^"'\\\n]+)["']"#))
    });
    if !text.contains(['"', '\'']) {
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
            ("api_key", "my-own-password"),
            ("apiKey", "abc12345"),
            ("x-api-key", "sk-short"),
            ("OPENAI_API_KEY_2", "abcdefghijkl"),
            ("authorization", "Bearer abc12345"),
            ("token", "123e4567-e89b-12d3-a456-426614174000"),
            ("search_key", "0123456789abcdef"),
        ];
        keys.iter().for_each(|(name, value)| assert_eq!(in_setting(name, value).count(), 1, "{name}"));
        let data = [
            ("max_tokens", "1234567890123456"),
            ("answer_key", "0123456789abcdef"),
            ("text_key", "sentence1_binary_parse"),
            ("key", "data/answers-2024-05.jsonl"),
            ("eos_token", "<|end_of_text_1|>"),
            ("secret", "the cat is in box 12"),
            ("password", "swordfish"),
            ("api_key", "not-needed"),
            ("api_key", "OPENROUTER_API_KEY"),
            ("api_key", "[key:SEARCH_API_KEY2]"),
            ("token_classifier", "dslim/bert-base-NER-2024"),
            ("tokenizer", "0123456789abcdef"),
            ("monkey", "0123456789abcdef"),
        ];
        data.iter().for_each(|(name, value)| assert_eq!(in_setting(name, value).count(), 0, "{name}"));
    }
}
