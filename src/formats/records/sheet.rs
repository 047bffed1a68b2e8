//! CSV and TSV. A first pass checks the rows and finds each column's type, and then they are built one at a time.

use std::collections::HashSet;

use serde_json::Value;

use super::column::{CellCounts, Column, Type, as_text, is_nan};
use super::column_groups::{CellValue, ColumnGroups};
use super::header::Header;
use super::names::{field_name, is_answer, other_key};
use super::scalar::Scalar;
use super::scan::{Cell, CellForm, Dialect, NO_SEPARATOR, Row};
use super::{Keys, Options, Record, error_at, extension, quoting};
use crate::error::Result;
use crate::formats::non_finite;
use crate::workspace::text::LineCounter;

const TOTALS: [&str; 4] = ["total", "totals", "sum", "grand_total"];

/// Whatever marks are around them, since files that were joined may each write their header another way.
fn is_same_name(a: &str, b: &str) -> bool {
    let is_mark = |c: char| !c.is_alphanumeric();
    a == b || a.trim_matches(is_mark) == b.trim_matches(is_mark) && b.contains(char::is_alphanumeric)
}

/// How to read a sheet's text, and how far it has been read.
pub struct Sheet {
    dialect: Dialect,
    columns: Vec<Column>,
    /// Files that were joined repeat the header. In one column, a word that is the header may be data.
    skips_header: bool,
    at: usize,
    lines: LineCounter,
}

impl Sheet {
    pub fn open(text: &str, header: &Header, path: &str, options: &Options, keys: &mut Keys) -> Result<Self> {
        let fault_at = |offset, why: &str| error_at(path, LineCounter::default().at(text.as_bytes(), offset), why);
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
            columns: names.into_iter().map(|name| Column { key: keys.of(&name), name, ..Column::default() }).collect(),
            at: header.row.span.end,
            lines: LineCounter::default(),
        };
        for column in &mut sheet.columns {
            let is_meant = |name: &String| keys.of(name) == column.key || other_key(name).as_ref() == Some(&column.key);
            if options.text.iter().any(is_meant) {
                column.kind = Type::Verbatim;
            }
        }
        let (tallies, groups) = sheet.count_cells(text).map_err(|(offset, why)| fault_at(offset, &why))?;
        if options.infer {
            sheet.infer(&tallies, groups);
        }
        Ok(sheet)
    }

    fn infer(&mut self, tallies: &[CellCounts], groups: ColumnGroups) {
        let has_decimal_comma = tallies.iter().any(CellCounts::has_decimal_comma);
        for (column, tally) in self.columns.iter_mut().zip(tallies) {
            if column.kind != Type::Verbatim {
                column.kind = tally.kind(&column.name, has_decimal_comma);
            }
        }
        groups.align(&mut self.columns);
        if self.columns.iter().any(|column| column.kind == Type::Boolean && is_answer(&column.name)) {
            for (column, tally) in self.columns.iter_mut().zip(tallies) {
                if matches!(column.kind, Type::Number { .. }) && tally.has_only_bits() && is_answer(&column.name) {
                    column.kind = Type::Bits;
                }
            }
        }
    }

    fn rows<'a>(&self, text: &'a str) -> impl Iterator<Item = Row<'a>> {
        let is_header = |row: &Row| {
            let mut pairs = row.cells.iter().zip(&self.columns);
            self.skips_header
                && row.width() == self.columns.len()
                && pairs.all(|(cell, column)| is_same_name(&cell.text(), &column.name))
        };
        self.dialect.rows(text, self.at).filter(move |row| !is_header(row))
    }

    /// The error has the offset of its row.
    fn count_cells(&self, text: &str) -> Result<(Vec<CellCounts>, ColumnGroups), (usize, String)> {
        let mut tallies: Vec<CellCounts> = self.columns.iter().map(|_| CellCounts::default()).collect();
        let (mut groups, mut count, mut last) = (ColumnGroups::new(&self.columns), 0, None);
        for row in self.rows(text) {
            if let Some(why) = self.problem_in(&row) {
                return Err((row.span.start, why));
            }
            let cells = row.cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty());
            groups.note(cells.filter_map(|(at, cell)| {
                let cell = cell.text();
                let scalar = Scalar::of(&cell);
                tallies[at].add(&cell, &scalar);
                Some((at, CellValue::of(cell, scalar)?))
            }));
            (count, last) = (count + 1, Some(row));
        }
        match last.filter(|row| count > 2 && is_total(row, &tallies)) {
            Some(row) => Err((row.span.start, "the row is a total of those above it; remove it".into())),
            None => Ok((tallies, groups)),
        }
    }

    fn problem_in(&self, row: &Row) -> Option<String> {
        let separator = self.dialect.separator;
        // `"No" is the answer` can only be text. `"a "b" c"` may be a quoted cell whose quotes were not doubled.
        let is_text = |cell: &Cell| {
            cell.raw.matches('"').count().is_multiple_of(2) && (separator == NO_SEPARATOR || !cell.raw.ends_with('"'))
        };
        if row.cells.iter().any(|cell| cell.form == CellForm::Stray && !is_text(cell)) {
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
        let cells = self.columns.iter().zip(&row.cells).filter(|(column, _)| !column.name.is_empty());
        let (mut marks, mut has_gap) = (Vec::new(), false);
        for (column @ Column { name, key, kind, .. }, cell) in cells {
            let cell = cell.text();
            if cell.is_empty() {
                has_gap |= !matches!(kind, Type::Text | Type::Verbatim);
                continue;
            }
            let written = || (key.clone(), as_text(&cell).as_str().unwrap_or_default().to_owned());
            match column.value(&cell) {
                Ok(Value::Null) if is_nan(&cell) => has_gap = true,
                Ok(Value::Null) => marks.push((key.clone(), as_text(&cell))),
                Ok(value) => {
                    record.written.extend(value.as_str().and_then(non_finite::infinity_of).map(|_| written()));
                    record.fields.insert(key.clone(), value);
                }
                Err(why) => {
                    let advice = format!("correct it, or give records.rows the option `text = {{ \"{name}\" }}`");
                    let why = format!("the cell '{cell}' in the column '{name}' {why}; {advice}");
                    record.faults.push((key.clone(), error_at(path, record.line, why).message));
                    record.written.push(written());
                }
            }
        }
        // Absent, `None` would equal `NA` or an empty cell.
        if has_gap || marks.iter().any(|(_, mark)| *mark != marks[0].1) {
            record.fields.extend(marks);
        }
        Some(record)
    }
}

/// Such as `Total,,12.5`, where each number is the sum of those above it. The tallies include the row.
fn is_total(row: &Row, tallies: &[CellCounts]) -> bool {
    let mut cells = row.cells.iter().zip(tallies).filter(|(cell, _)| !cell.is_empty());
    let is_sum = |(cell, tally): (&Cell, &CellCounts)| {
        let number = Scalar::of(&cell.text()).into_value().and_then(|value| value.as_f64());
        number.is_some_and(|number| (2.0 * number - tally.sum).abs() <= 1e-6 * tally.sum.abs())
    };
    let is_named = cells.next().is_some_and(|(cell, _)| TOTALS.contains(&field_name(cell.raw).trim_end_matches(':')));
    is_named && row.filled().count() > 1 && cells.all(is_sum)
}
