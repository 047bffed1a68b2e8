//! Whether a text was drawn at random, as keys are, or made of words, as names and data are.

use std::sync::LazyLock;

use regex::Regex;

use super::recognize::pattern;

const MIN_LENGTH: usize = 12;

pub fn looks_random(value: &str) -> bool {
    static UUID: LazyLock<Regex> = LazyLock::new(|| pattern("[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}"));
    let is_random = |segment: &str| match segment.bytes().all(|byte| byte.is_ascii_digit()) {
        // Shorter numbers are times and counts.
        true => segment.len() >= 16,
        false => segment.len() >= MIN_LENGTH && (changes_often(segment) || !is_pronounceable(segment)),
    };
    value.len() >= MIN_LENGTH
        && (value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
            || changes_often(value)
            || UUID.is_match(value))
}

/// Between letters and digits, or from small letters to capitals.
fn changes_often(text: &str) -> bool {
    let changes = text.as_bytes().windows(2).filter(|pair| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && (pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    });
    3 * changes.count() > text.len()
}

/// Most of its letters are in runs that can be spoken.
fn is_pronounceable(segment: &str) -> bool {
    static RUN: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Z][a-z]{2,}|[a-z]{4,}|[A-Z]{4,}"));
    let is_vowel = |c: char| "aeiouyAEIOUY".contains(c);
    let is_word = |run: &&str| {
        6 * run.matches(is_vowel).count() >= run.len() && run.split(is_vowel).all(|consonants| consonants.len() < 5)
    };
    let in_words: usize = RUN.find_iter(segment).map(|run| run.as_str()).filter(is_word).map(str::len).sum();
    !segment.bytes().all(|byte| byte.is_ascii_hexdigit())
        && 4 * in_words >= 3 * segment.bytes().filter(u8::is_ascii_alphabetic).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_random_and_names_are_not() {
        let keys = "Zq8xLm29PvTr41Kd7Ws0 0123456789abcdef 839201847562019384 k3J-x9Qa_7Lm2-Zp4 qzkvmwtrxhbdfjalpe \
            123e4567-e89b-12d3-a456-426614174000";
        keys.split(' ').for_each(|key| assert!(looks_random(key), "{key}"));
        let names = "WAVELENGTH42 gpt-4o-mini-2024-07-18 Llama-3.1-8B-Instruct add(a:int32,b:int32)->int32 \
            llama3-70b-8192 validation_matched password1234567890 CorrectHorseBattery9 Llama31InstructQ4KM8B \
            1700000000000 Qwen2.5-7B-Q4_K_M";
        names.split(' ').for_each(|name| assert!(!looks_random(name), "{name}"));
    }
}
