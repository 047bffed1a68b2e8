//! CSV and TSV. A first pass checks the rows and finds each column's type, and then they are built one at a time.

use std::collections::HashSet;

use super::column::{Tally, Type};
use super::header::Header;
use super::names::field_name;
use super::scalar::Scalar;
use super::scan::{Cell, Dialect, Form, NO_SEPARATOR, Row};
use super::{Keys, Lines, Options, Record, extension, fault, quoting};
use crate::error::Result;

const TOTALS: [&str; 4] = ["total", "totals", "sum", "grand_total"];

struct Column {
    /// As the header has it. An index column, as pandas writes it, has none.
    name: String,
    key: String,
    kind: Type,
}

/// How to read a sheet's text, and how far it has been read.
pub struct Sheet {
    dialect: Dialect,
    columns: Vec<Column>,
    /// Files that were joined repeat the header. In one column, a word that is the header may be data.
    skips_header: bool,
    at: usize,
    lines: Lines,
}

impl Sheet {
    pub fn open(text: &str, header: &Header, path: &str, options: &Options, keys: &mut Keys) -> Result<Self> {
        let fault_at = |offset, why: &str| fault(path, Lines::default().at(text.as_bytes(), offset), why);
        let names: Vec<String> = header.row.cells[..header.row.width()].iter().map(|cell| cell.text().into()).collect();
        let (named, mut seen) = (names.iter().filter(|name| !name.is_empty()), HashSet::new());
        let repeated = named.clone().find(|name| !seen.insert(*name)).cloned();
        if let Some(name) = repeated.or(keys.note(named.map(String::as_str), &options.fields).err()) {
            return Err(fault_at(header.row.span.start, &format!("two columns have the header '{name}'")));
        }
        let is_named_tsv = extension(path) == "tsv";
        let is_quoted = match options.quoted {
            Some(is_quoted) => is_quoted,
            None if header.separator == '\t' || header.separator == NO_SEPARATOR && is_named_tsv => {
                let why = "the row's quotation marks may be part of its text, or may enclose a cell; \
                    save the file as CSV or JSONL, or give records.rows the option `quoted`";
                quoting::is_quoted(text, &header.row, is_named_tsv).map_err(|offset| fault_at(offset, why))?
            }
            None => true,
        };
        let mut sheet = Self {
            dialect: Dialect { separator: header.separator, is_quoted },
            skips_header: names.len() > 1 || options.fields.contains(&field_name(&names[0])),
            columns: names.into_iter().map(|name| Column { key: keys.of(&name), name, kind: Type::Text }).collect(),
            at: header.row.span.end,
            lines: Lines::default(),
        };
        let tallies = sheet.survey(text).map_err(|(offset, why)| fault_at(offset, &why))?;
        let has_decimal_comma = tallies.iter().any(Tally::has_decimal_comma);
        for (column, tally) in sheet.columns.iter_mut().zip(tallies) {
            if options.text.iter().any(|name| keys.of(name) == column.key) {
                column.kind = Type::Verbatim;
            } else if options.infer {
                column.kind = tally.kind(&column.name, has_decimal_comma);
            }
        }
        Ok(sheet)
    }

    fn rows<'a>(&self, text: &'a str) -> impl Iterator<Item = Row<'a>> {
        let is_header = |row: &Row| {
            let names = self.columns.iter().map(|column| column.name.as_str());
            self.skips_header && row.cells[..row.width()].iter().map(Cell::text).eq(names)
        };
        self.dialect.rows(text, self.at).filter(move |row| !is_header(row))
    }

    /// The error has the offset of its row.
    fn survey(&self, text: &str) -> Result<Vec<Tally>, (usize, String)> {
        let mut tallies: Vec<Tally> = self.columns.iter().map(|_| Tally::default()).collect();
        let (mut count, mut last) = (0, None);
        for row in self.rows(text) {
            if let Some(why) = self.fault_in(&row) {
                return Err((row.span.start, why));
            }
            for (tally, cell) in tallies.iter_mut().zip(&row.cells).filter(|(_, cell)| !cell.is_empty()) {
                tally.add(&cell.text());
            }
            (count, last) = (count + 1, Some(row));
        }
        match last.filter(|row| count > 2 && is_total(row, &tallies)) {
            Some(row) => Err((row.span.start, "the row is a total of those above it; remove it".into())),
            None => Ok(tallies),
        }
    }

    fn fault_in(&self, row: &Row) -> Option<String> {
        let separator = self.dialect.separator;
        // `"No" is the answer` can only be text. `"a "b" c"` may be a quoted cell whose quotes were not doubled.
        let is_text = |cell: &Cell| {
            cell.raw.matches('"').count().is_multiple_of(2) && (separator == NO_SEPARATOR || !cell.raw.ends_with('"'))
        };
        if row.cells.iter().any(|cell| cell.form == Form::Stray && !is_text(cell)) {
            return Some("a quote is opened and not closed; write a quote in a quoted cell as \"\"".into());
        }
        let advice = match separator {
            '\t' => "take the tabs out of its texts".into(),
            _ => format!("put a text that has '{separator}' in quotes"),
        };
        (row.width() > self.columns.len()).then(|| format!("the row has more cells than the header; {advice}"))
    }

    pub fn next(&mut self, text: &str, path: &str) -> Option<Record> {
        let row = self.rows(text).next()?;
        self.at = row.span.end;
        let mut record = Record { line: self.lines.at(text.as_bytes(), row.span.start), ..Record::default() };
        let cells = self.columns.iter().zip(&row.cells);
        for (Column { name, key, kind }, cell) in
            cells.filter(|(column, cell)| !column.name.is_empty() && !cell.is_empty())
        {
            let cell = cell.text();
            match kind.value(&cell) {
                Ok(value) if value.is_null() => {}
                Ok(value) => drop(record.fields.insert(key.clone(), value)),
                Err(why) => {
                    let advice = format!("correct it, or give records.rows the option `text = {{ \"{name}\" }}`");
                    let why = format!("the cell '{cell}' in the column '{name}' {why}; {advice}");
                    record.faults.push((key.clone(), fault(path, record.line, why).message));
                }
            }
        }
        Some(record)
    }
}

/// Such as `Total,,12.5`, where each number is the sum of those above it. The tallies include the row.
fn is_total(row: &Row, tallies: &[Tally]) -> bool {
    let mut cells = row.cells.iter().zip(tallies).filter(|(cell, _)| !cell.is_empty());
    let is_sum = |(cell, tally): (&Cell, &Tally)| {
        let number = Scalar::of(&cell.text()).alone().and_then(|value| value.as_f64());
        number.is_some_and(|number| (2.0 * number - tally.sum).abs() <= 1e-6 * tally.sum.abs())
    };
    let is_named = cells.next().is_some_and(|(cell, _)| TOTALS.contains(&field_name(cell.raw).trim_end_matches(':')));
    is_named && row.filled().count() > 1 && cells.all(is_sum)
}
