//! Rows as a spreadsheet's file, where no cell becomes a formula.

use std::collections::HashSet;
use std::io::{BufWriter, Seek, Write};
use std::marker::PhantomData;
use std::path::Path;

use serde_json::Value;

use crate::error::{Error, OnFile, Result};
use crate::json::{at, fields};
use crate::store::jsonl::Reader;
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
    if super::FOREIGN.contains(&extension.as_str()) { Err(refusal()) } else { Ok(()) }
}

pub fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@'])
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if is_formula(text) => format!("'{text}"),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A column is a field or a path such as `passage.page`.
pub fn sheet(
    output: impl Write,
    separator: u8,
    columns: &[String],
    rows: impl Iterator<Item = Result<Value>>,
) -> Result<()> {
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(output);
    writer.write_record(columns.iter().map(|name| cell(&name.as_str().into()))).map_err(Error::item)?;
    for row in rows {
        let row = row?;
        writer.write_record(columns.iter().map(|name| cell(at(&row, name)))).map_err(Error::item)?;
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
    sheet(&mut draft, separator, &columns, rows()?).map_err(|error| error.within(to.display()))?;
    draft.rewind().cannot("write", to)?;
    workspace::write_whole(to, draft.get_ref())
}
