//! CSV and TSV as spreadsheets save them: any separator, a title above the header, empty rows.

use std::cmp::Reverse;
use std::collections::HashSet;

use csv::StringRecord;
use serde_json::Value;

use super::writing::is_formula;
use super::{Placed, Record, fault, field_name, line_counter};
use crate::error::Result;

const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];
/// No text has it, so a sheet of one column keeps its commas and semicolons.
const NO_SEPARATOR: u8 = 0;
/// Rows that are not empty, among which the header is sought.
const HEADER_DEPTH: usize = 20;

pub struct Layout {
    separator: u8,
    header: Row,
}

#[derive(Clone)]
struct Row {
    cells: StringRecord,
    span: std::ops::Range<usize>,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

/// Those that are not empty.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut layout = csv::ReaderBuilder::new();
    layout.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(separator);
    let mut reader = layout.from_reader(text.as_bytes());
    let next = move || {
        let (mut cells, from) = (StringRecord::new(), reader.position().byte() as usize);
        reader.read_record(&mut cells).expect("text in memory with rows of any length is readable").then(|| {
            let start = text.len() - text[from..].trim_start_matches(['\r', '\n']).len();
            Row { cells, span: start..reader.position().byte() as usize }
        })
    };
    std::iter::from_fn(next).filter(|row| row.filled() > 0)
}

impl Layout {
    /// The header is the fullest row that names one of `fields`. With none, it is the first that has several names
    /// and is as long as the next.
    pub fn of(text: &str, fields: &[String]) -> Option<Self> {
        let mut layouts = Vec::new();
        for separator in SEPARATORS {
            let top: Vec<Row> = rows(text, separator).take(HEADER_DEPTH).collect();
            let is_header = |place: &usize| match fields {
                [] => {
                    top[*place].filled() > 1
                        && top.get(place + 1).is_none_or(|next| next.cells.len() == top[*place].cells.len())
                }
                _ => top[*place].cells.iter().any(|cell| fields.contains(&field_name(cell))),
            };
            layouts
                .extend((0..top.len()).filter(is_header).map(|place| Self { separator, header: top[place].clone() }));
        }
        let best = layouts.into_iter().min_by_key(|Self { header, .. }| match fields {
            [] => (header.span.start, Reverse(header.filled()), 0, Reverse(header.cells.len())),
            _ => (0, Reverse(header.filled()), header.span.start, Reverse(header.cells.len())),
        });
        let one_column = |header| Self { separator: NO_SEPARATOR, header };
        match best {
            Some(layout) if layout.header.cells.len() == 1 => Some(one_column(layout.header)),
            None if fields.is_empty() => rows(text, NO_SEPARATOR).next().map(one_column),
            best => best,
        }
    }

    pub fn rows(&self, text: &str, path: &str) -> Result<Placed> {
        let mut line_of = line_counter(text.as_bytes());
        let names: Vec<String> = self.header.cells.iter().map(field_name).collect();
        let (header_line, mut seen) = (line_of(self.header.span.start), HashSet::new());
        if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            return Err(fault(path, header_line, format!("two columns have the header '{name}'")));
        }
        let below = rows(text, self.separator).filter(|row| row.span.start > self.header.span.start);
        let record = |row: Row| {
            let line = line_of(row.span.start);
            if self.has_an_open_quote(&text.as_bytes()[row.span.clone()]) {
                return Err(fault(
                    path,
                    line,
                    "a quote is opened and not closed; write a quote in a quoted cell as \"\"",
                ));
            }
            // An index column, as pandas writes it, comes first and has no name.
            let last_named = names.iter().rposition(|name| !name.is_empty()).unwrap_or_default();
            if row.cells.iter().skip(last_named + 1).any(|cell| !cell.is_empty()) {
                let why = format!(
                    "the row has more cells than the header; put a text that has '{}' in quotes",
                    self.separator as char
                );
                return Err(fault(path, line, why));
            }
            let named = names.iter().zip(&row.cells).filter(|(name, cell)| !name.is_empty() && !cell.is_empty());
            Ok((Value::Object(named.map(|(name, cell)| (name.clone(), value_of(cell))).collect::<Record>()), line))
        };
        // Files that were joined repeat the header.
        below.filter(|row| row.cells != self.header.cells).map(record).collect()
    }

    /// The parser would take all that follows it, up to the next quote, for one cell.
    fn has_an_open_quote(&self, raw: &[u8]) -> bool {
        let has_quoted_cell = raw.starts_with(b"\"") || raw.windows(2).any(|pair| pair == [self.separator, b'"']);
        has_quoted_cell && raw.iter().filter(|byte| **byte == b'"').count() % 2 == 1
    }
}

/// Text, unless it is a JSON list or object. The apostrophe that keeps a cell from being a formula is no part of it.
fn value_of(cell: &str) -> Value {
    let nested = cell.starts_with(['[', '{']).then(|| serde_json::from_str(cell).ok()).flatten();
    nested.unwrap_or_else(|| cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell).into())
}
