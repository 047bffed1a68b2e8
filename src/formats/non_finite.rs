//! `NaN`, `Infinity` and `-Infinity`, which Python writes and JSON lacks.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

/// Neither the parser nor its values can hold an infinity, so these strings stand for one until it reaches Lua.
/// No text uses their noncharacter.
const INFINITIES: [&str; 2] = ["\u{FDD1}Infinity", "\u{FDD1}-Infinity"];

pub fn infinity(is_negative: bool) -> &'static str {
    INFINITIES[usize::from(is_negative)]
}

pub fn infinity_of(text: &str) -> Option<f64> {
    [f64::INFINITY, f64::NEG_INFINITY].into_iter().find(|value| infinity(*value < 0.0) == text)
}

/// With null for `NaN`, which is how pandas marks a missing value, and the placeholders for infinities.
pub fn as_json(text: &[u8]) -> Cow<'_, [u8]> {
    replace(text, |word| match word {
        b"NaN" => "null".into(),
        _ => format!("\"{}\"", infinity(word[0] == b'-')),
    })
}

/// With a string of the same length for each, so that another error keeps its column.
pub fn blanked(text: &[u8]) -> Cow<'_, [u8]> {
    replace(text, |word| format!("\"{}\"", " ".repeat(word.len() - 2)))
}

fn replace(text: &[u8], by: impl Fn(&[u8]) -> String) -> Cow<'_, [u8]> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("NaN|Infinity").expect("a valid pattern"));
    static STRING_OR_WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"?|NaN|-?Infinity"#).expect("a valid pattern"));
    if !WORD.is_match(text) {
        return text.into();
    }
    STRING_OR_WORD.replace_all(text, |found: &Captures| match &found[0] {
        string @ [b'"', ..] => string.to_vec(),
        word => by(word).into_bytes(),
    })
}
