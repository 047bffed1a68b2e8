//! Sentence boundaries. Unicode's rules would split at "et al. (2020)" and at every wrapped line,
//! and would join a sentence that starts with "p53" to the one before.

use std::sync::LazyLock;

use regex::Regex;

use super::{Span, spans};

/// Never the last word of a sentence.
const LEADING: &[&str] = &["e.g", "i.e", "cf", "vs", "viz", "approx", "dr", "mr", "mrs", "prof", "st"];
/// Not the last word when a number or a bracket follows.
const BEFORE_NUMBERS: &[&str] = &[
    "al", "ca", "ch", "eq", "eqs", "fig", "figs", "no", "nos", "p", "pp", "ref", "refs", "sec", "suppl", "tab", "vol",
    "jan", "feb", "mar", "apr", "jun", "jul", "aug", "sep", "sept", "oct", "nov", "dec",
];

static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        (?<hard> \n [\ \t\r]* \n \s* | [。！？]+ [」』）”]* \s* )
      | (?<stop> [.!?…؟।]+ ) ["'”’»)\]]* (?<gap> \s+ )
      | (?<item> \n [\ \t]* ) (?: [-*•] | \d{1,2}[.)] ) [\ \t]"#;
    Regex::new(pattern).expect("a valid pattern")
});

/// `abbreviations` are further words, without their full stop, that never end a sentence.
pub fn sentences<'a>(text: &'a str, abbreviations: &[String]) -> Vec<Span<'a>> {
    let mut starts = vec![0];
    for found in CANDIDATE.captures_iter(text) {
        let (whole, start) = (found.get_match(), starts[starts.len() - 1]);
        let ends_sentence = |stop: regex::Match| {
            let starts_line = found["gap"].contains('\n') && text[whole.end()..].starts_with(['-', '*', '•']);
            found["gap"].matches('\n').count() > 1
                || starts_line
                || is_boundary(&text[start..stop.start()], stop.as_str(), &text[whole.end()..], abbreviations)
        };
        if let Some(item) = found.name("item") {
            starts.push(item.end());
        } else if found.name("stop").is_none_or(ends_sentence) {
            starts.push(whole.end());
        }
    }
    starts.push(text.len());
    let trimmed = starts.windows(2).map(|pair| {
        let piece = text[pair[0]..pair[1]].trim_start();
        let start = pair[1] - piece.len();
        start..start + piece.trim_end().len()
    });
    spans(text, trimmed.filter(|range| !range.is_empty()))
}

fn is_boundary(before: &str, stop: &str, after: &str, abbreviations: &[String]) -> bool {
    let next = after.split(char::is_whitespace).next().unwrap_or_default();
    // "mRNA" and "p53" can start a sentence; "coli" cannot.
    if next.starts_with(char::is_lowercase) && !next.contains(|c: char| c.is_uppercase() || c.is_ascii_digit()) {
        return false;
    }
    if stop != "." {
        return true;
    }
    let mut earlier = before.rsplit(char::is_whitespace);
    let word = earlier.next().unwrap_or_default().trim_start_matches(|c: char| !c.is_alphanumeric());
    let previous = earlier.next();
    let is = |listed: &str| listed.trim_end_matches('.').to_lowercase() == word.to_lowercase();

    let is_abbreviation = LEADING.iter().copied().chain(abbreviations.iter().map(String::as_str)).any(is)
        || BEFORE_NUMBERS.iter().copied().any(is) && next.starts_with(|c: char| c.is_ascii_digit() || "([".contains(c));
    let is_list_number =
        previous.is_none() && (1..=2).contains(&word.len()) && word.bytes().all(|b| b.is_ascii_digit());
    let is_capital = |part: &str| part.chars().count() == 1 && part.starts_with(char::is_uppercase);
    let is_dotted = word.contains('.') && word.split('.').all(is_capital);
    // "John F. Kennedy" and "by J. R. Smith" go on; "with vitamin D. The" does not.
    let is_initial = is_capital(word)
        && (previous.is_none_or(|previous| previous.starts_with(char::is_uppercase))
            || next.strip_suffix('.').is_some_and(is_capital));
    !(is_abbreviation || is_list_number || is_dotted || is_initial)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn sentences_lose_nothing_and_point_at_their_text(text in "([a-zA-Zé漢]{1,5}|[ .!?。\n)\"-]|al\\. |1\\. ){0,40}") {
            let found = super::sentences(&text, &[]);
            for span in &found {
                prop_assert_eq!(crate::text::slice(&text, span.start, Some(span.length)), span.text);
            }
            let joined: String = found.iter().flat_map(|span| span.text.split_whitespace()).collect();
            prop_assert_eq!(joined, text.split_whitespace().collect::<String>());
        }
    }
}
