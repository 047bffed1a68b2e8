//! Sentences, words and spans. Every position counts characters, from 0.

mod sentences;

use std::ops::Range;

use console::{Alignment, measure_text_width, pad_str};
use regex::RegexBuilder;
use serde::Serialize;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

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

pub fn find<'a>(text: &'a str, query: &str, ignore_case: bool, limit: usize) -> Result<Vec<Span<'a>>> {
    if query.is_empty() {
        return Ok(Vec::new());
    }
    let pattern = RegexBuilder::new(&regex::escape(query)).case_insensitive(ignore_case).build();
    let pattern = pattern.map_err(|_| Error::item("the query is too long"))?;
    Ok(spans(text, pattern.find_iter(text).take(limit).map(|hit| hit.range())))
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

/// One spelling for comparing: NFKC, lower case, single spaces.
pub fn normalize(text: &str) -> String {
    text.nfkc().collect::<String>().to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}
