//! CSV and TSV as spreadsheets save them: any separator, a title above the header, empty rows.

use std::cmp::Reverse;
use std::collections::HashSet;

use csv::StringRecord;
use regex::Regex;
use serde_json::Value;

use super::writing::is_formula;
use super::{Placed, Record, fault, field_name, line_counter};
use crate::error::Result;

const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];
/// No text has it, so a sheet of one column keeps its commas and semicolons.
const NO_SEPARATOR: u8 = 0;
/// Rows that are not empty, among which the header is sought.
const HEADER_DEPTH: usize = 20;
/// In words.
const LONGEST_NAME: usize = 3;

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

    /// As against a sentence with commas in it.
    fn has_only_names(&self) -> bool {
        self.cells
            .iter()
            .all(|cell| cell.split_whitespace().count() <= LONGEST_NAME && !cell.ends_with(['.', '!', '?', '"']))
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
    /// The header is the first row that names one of `fields`, or with none that has several cells and is as long as
    /// the next. Unless the file `is_sheet` by its name, all its cells must look like names.
    pub fn of(text: &str, fields: &[String], is_sheet: bool) -> Option<Self> {
        let mut layouts = Vec::new();
        for separator in SEPARATORS {
            let top: Vec<Row> = rows(text, separator).take(HEADER_DEPTH).collect();
            for (place, row) in top.iter().enumerate() {
                let fits_next = top.get(place + 1).is_none_or(|next| next.cells.len() == row.cells.len());
                let is_header = match fields {
                    [] => row.filled() > 1 && fits_next,
                    _ => {
                        row.cells.iter().any(|cell| fields.contains(&field_name(cell)))
                            && (is_sheet || row.has_only_names())
                    }
                };
                let is_plain = row.filled() > 1 && fits_next && row.has_only_names();
                layouts.extend(is_header.then(|| (Self { separator, header: row.clone() }, is_plain)));
            }
        }
        layouts.sort_by_key(|(Self { header, .. }, _)| {
            (header.span.start, Reverse((header.filled(), header.cells.len())))
        });
        // A lone "Claims" is a title if a whole header follows.
        let is_lone = layouts.first().is_some_and(|(first, _)| first.header.filled() == 1);
        let place = layouts.iter().position(|(_, is_plain)| is_lone && *is_plain).unwrap_or(0);
        let one_column = |header| Self { separator: NO_SEPARATOR, header };
        match layouts.into_iter().nth(place) {
            Some((layout, _)) if layout.header.cells.len() == 1 => Some(one_column(layout.header)),
            Some((layout, _)) => Some(layout),
            None => rows(text, NO_SEPARATOR).next().filter(|_| fields.is_empty()).map(one_column),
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
        let well_quoted = self.well_quoted();
        let record = |row: Row| {
            let line = line_of(row.span.start);
            if let Some(why) =
                self.fault_in_quotes(text[row.span.clone()].trim_end_matches(['\r', '\n']), &row, &well_quoted)
            {
                return Err(fault(path, line, why));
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

    /// A row whose quotes all close at the ends of cells.
    fn well_quoted(&self) -> Regex {
        let separator = format!(r"\x{:02x}", self.separator);
        let cell = format!(r#"(?:"(?:[^"]|"")*" *|[^"\r\n{separator}][^\r\n{separator}]*)?"#);
        Regex::new(&format!("^{cell}(?:{separator}{cell})*$")).expect("a valid pattern")
    }

    /// What the parser would read wrongly, and in silence.
    fn fault_in_quotes(&self, raw: &str, row: &Row, well_quoted: &Regex) -> Option<&'static str> {
        let is_odd = |text: &str| text.matches('"').count() % 2 == 1;
        if (raw.contains(['\r', '\n']) || is_odd(raw)) && !well_quoted.is_match(raw) {
            return Some("a quote is opened and not closed; write a quote in a quoted cell as \"\"");
        }
        let has_space_before = raw.contains(&format!("{} \"", self.separator as char)) && !raw.contains("\"\"");
        let is_cut = row.cells.iter().any(|cell| cell.starts_with('"') && is_odd(cell));
        (has_space_before && is_cut).then_some("a quoted cell has a space before it; remove that")
    }
}

/// Text, unless it is a JSON list or object. The apostrophe that keeps a cell from being a formula is no part of it.
fn value_of(cell: &str) -> Value {
    let nested = cell.starts_with(['[', '{']).then(|| serde_json::from_str(cell).ok()).flatten();
    nested.unwrap_or_else(|| cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell).into())
}
