//! Rows as a spreadsheet's file, where no cell becomes a formula.

use std::collections::HashSet;
use std::io::{BufWriter, Seek, Write};
use std::marker::PhantomData;
use std::path::Path;

use csv::QuoteStyle;
use serde_json::Value;

use crate::error::{Error, OnFile, Result};
use crate::formats::jsonl::Reader;
use crate::json::{at, fields};
use crate::workspace;

/// Without it Excel takes UTF-8 for the system's old encoding.
const BYTE_ORDER_MARK: &str = "\u{FEFF}";

/// `None` for a file that is not named as a sheet.
pub fn separator_of(path: &Path) -> Option<u8> {
    match super::extension(path).as_str() {
        "csv" => Some(b','),
        "tsv" => Some(b'\t'),
        _ => None,
    }
}

/// JSONL under such a name would open in no program.
pub fn check_name(path: &Path) -> Result<()> {
    let extension = super::extension(path);
    let refusal = || Error::usage(format!("rows cannot be written as .{extension}; name a .csv, .tsv or .jsonl file"));
    if super::UNSUPPORTED_EXTENSIONS.contains(&extension.as_str()) { Err(refusal()) } else { Ok(()) }
}

/// Also after apostrophes, so that a text's own are not taken for the one that is added.
pub fn is_formula(text: &str) -> bool {
    text.trim_start_matches('\'').trim_start().starts_with(['=', '+', '-', '@'])
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if is_formula(text) => format!("'{text}"),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A column is a field, in any spelling, or a path such as `passage.page`.
fn cells<'a>(row: &'a Value, columns: &'a [String]) -> impl Iterator<Item = String> {
    columns.iter().map(move |name| match at(row, name) {
        Value::Null if row.get(name).is_none() => cell(&row[super::field_name(name)]),
        value => cell(value),
    })
}

fn write_rows<Cells: Iterator<Item = String>>(
    output: impl Write,
    separator: u8,
    quoting: QuoteStyle,
    rows: impl IntoIterator<Item = Result<Cells>>,
) -> Result<()> {
    let mut writer = csv::WriterBuilder::new().delimiter(separator).quote_style(quoting).from_writer(output);
    for row in rows {
        writer.write_record(row?).map_err(Error::item)?;
    }
    writer.flush().map_err(Error::item)
}

/// Copies a JSONL file, as a sheet if `to` is named as one. With no `columns` that has every field, `id` first.
pub fn copy(from: &Path, to: &Path, columns: &[String]) -> Result<()> {
    let Some(separator) = separator_of(to) else {
        return workspace::write_whole(to, std::fs::File::open(from).cannot("read", from)?);
    };
    let rows = || {
        let mut reader = Reader::open(&from.to_string_lossy(), true)?;
        Ok::<_, Error>(std::iter::from_fn(move || reader.next(PhantomData::<Value>).transpose()))
    };
    let (mut columns, mut seen) = (columns.to_vec(), HashSet::new());
    if columns.is_empty() {
        for row in rows()? {
            columns.extend(fields(&row?).map(|(name, _)| name.clone()).filter(|name| seen.insert(name.clone())));
        }
        columns.sort_by_key(|name| name != "id");
    }
    let mut draft = BufWriter::new(tempfile::tempfile_in(workspace::create_parent(to)?).cannot("write", to)?);
    draft.write_all(BYTE_ORDER_MARK.as_bytes()).cannot("write", to)?;
    let rows = || Ok::<_, Error>(rows()?.map(|row| Ok(cells(&row?, &columns).collect::<Vec<_>>().into_iter())));
    // A quoted header tells a reader of TSV that a cell over several lines is no row for each.
    let has_lines = separator == b'\t' && rows()?.flatten().flatten().any(|cell| cell.contains(['\t', '\r', '\n']));
    let header = Ok(columns.iter().map(|name| cell(&name.as_str().into())));
    write_rows(&mut draft, separator, if has_lines { QuoteStyle::Always } else { QuoteStyle::Necessary }, [header])
        .and_then(|()| write_rows(&mut draft, separator, QuoteStyle::Necessary, rows()?))
        .map_err(|error| error.within(to.display()))?;
    draft.rewind().cannot("write", to)?;
    workspace::write_whole(to, draft.get_ref())
}
