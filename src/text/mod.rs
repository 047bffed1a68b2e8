//! Sentences, words and spans. Every position counts characters, from 0.

mod overlap;
mod sentences;
pub mod suggest;

use std::ops::Range;

use console::{Alignment, measure_text_width, pad_str};
use regex::RegexBuilder;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

pub use self::overlap::overlaps;
pub use self::sentences::sentences;
use crate::error::{Error, Result};

pub fn compose(text: &str) -> String {
    if text.is_ascii() { text.into() } else { text.nfc().collect() }
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Span<'a> {
    pub text: &'a str,
    pub start: usize,
    pub length: usize,
}

/// Turns byte ranges, which must ascend, into spans in one pass.
fn spans(text: &str, ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<Span<'_>> {
    let (mut byte, mut start) = (0, 0);
    let span = |range: Range<usize>| {
        start += text[byte..range.start].chars().count();
        byte = range.start;
        Span { length: text[range.clone()].chars().count(), text: &text[range], start }
    };
    ranges.into_iter().map(span).collect()
}

/// Words by Unicode's rules, which give one for each Chinese or Japanese ideograph.
pub fn words(text: &str) -> Vec<Span<'_>> {
    spans(text, text.unicode_word_indices().map(|(start, word)| start..start + word.len()))
}

/// As much of the span as the text has.
pub fn slice(text: &str, start: usize, length: Option<usize>) -> &str {
    let offset = |text: &str, chars: usize| text.char_indices().nth(chars).map_or(text.len(), |(byte, _)| byte);
    let rest = &text[offset(text, start)..];
    length.map_or(rest, |length| &rest[..offset(rest, length)])
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FindOptions {
    ignore_case: bool,
    ignore_spacing: bool,
    limit: Option<usize>,
}

pub fn find<'a>(text: &'a str, query: &str, options: &FindOptions) -> Result<Vec<Span<'a>>> {
    let pattern = match options.ignore_spacing {
        true => query.split_whitespace().map(regex::escape).collect::<Vec<_>>().join(r"\s+"),
        false => regex::escape(query),
    };
    if pattern.is_empty() {
        return Ok(Vec::new());
    }
    let pattern = RegexBuilder::new(&pattern).case_insensitive(options.ignore_case).build();
    let pattern = pattern.map_err(|_| Error::item("the query is too long"))?;
    Ok(spans(text, pattern.find_iter(text).take(options.limit.unwrap_or(usize::MAX)).map(|hit| hit.range())))
}

/// Lines of cells, padded so that they line up in a terminal.
pub fn columns<Row: AsRef<[String]>>(rows: impl IntoIterator<Item = Row>) -> String {
    let rows: Vec<Row> = rows.into_iter().collect();
    let mut widths = Vec::new();
    for row in &rows {
        widths.resize(widths.len().max(row.as_ref().len()), 0);
        widths.iter_mut().zip(row.as_ref()).for_each(|(width, cell)| *width = measure_text_width(cell).max(*width));
    }
    let line = |row: &Row| {
        let cells = row.as_ref().iter().zip(&widths).map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None));
        format!("{}\n", cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// Only the letters and digits, in lower case and without accents, with a space between words.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    let mut add = |c: char| match c.is_alphanumeric() {
        true => folded.extend(c.to_lowercase()),
        false if folded.is_empty() || folded.ends_with(' ') => {}
        false => folded.push(' '),
    };
    for c in text.chars() {
        if c.is_ascii() { add(c) } else { c.nfkd().filter(|part| !is_combining_mark(*part)).for_each(&mut add) }
    }
    folded.truncate(folded.trim_end().len());
    folded
}

/// One spelling for comparing: NFKC, lower case, single spaces.
pub fn normalize(text: &str) -> String {
    let lower = if text.is_ascii() { text.to_lowercase() } else { text.nfkc().collect::<String>().to_lowercase() };
    lower.split_whitespace().collect::<Vec<_>>().join(" ")
}
