//! Rows of a data file as people save it: JSONL, a JSON array, a spreadsheet's CSV or TSV, or a line each.

mod sheet;
pub mod writing;

use std::io::{BufRead, Cursor, Read};
use std::marker::PhantomData;
use std::path::Path;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::jsonl;
use crate::error::{Error, OnFile, Result};
use crate::workspace;

/// Of the formats that are read whole, which is all but JSONL.
const MAX_BYTES: u64 = 256 << 20;
const FOREIGN: [&str; 9] = ["xlsx", "xls", "ods", "numbers", "docx", "pdf", "parquet", "zip", "gz"];
const BARE_FIELD: &str = "text";

pub type Record = Map<String, Value>;

/// Values with the lines that they start on.
type Placed = Vec<(Value, usize)>;

pub struct Reader {
    path: String,
    bare_field: String,
    source: Source,
}

enum Source {
    Stream(jsonl::Reader),
    Whole(std::vec::IntoIter<(Value, usize)>),
}

impl Reader {
    /// A header has one of `fields`, and a bare line or string goes into the first.
    pub fn open(path: &str, fields: &[String]) -> Result<Self> {
        Self::new(workspace::open_text(path)?, path, fields)
    }

    /// Reads on from the first character, and never twice, since the file may be a pipe.
    pub fn new(mut input: Box<dyn BufRead>, path: &str, fields: &[String]) -> Result<Self> {
        let (fields, extension) = (fields.iter().map(|name| field_name(name)).collect::<Vec<_>>(), extension(path));
        if FOREIGN.contains(&extension.as_str()) {
            return Err(Error::item(format!(
                "{path}: rows cannot be read from .{extension}; save them as CSV or JSONL"
            )));
        }
        let mut bytes = Vec::new();
        for byte in input.by_ref().take(MAX_BYTES).bytes() {
            bytes.push(byte.cannot("read", path)?);
            if !bytes[bytes.len() - 1].is_ascii_whitespace() {
                break;
            }
        }
        let is_json = ["json", "jsonl", "ndjson"].contains(&extension.as_str());
        let source = if bytes.ends_with(b"{") || is_json && !bytes.ends_with(b"[") {
            Source::Stream(jsonl::Reader::new(Box::new(Cursor::new(bytes).chain(input)), path, false))
        } else {
            let bytes = workspace::read_within(Cursor::new(bytes).chain(input), path, MAX_BYTES)?.ok_or_else(|| {
                let limit = MAX_BYTES >> 20;
                Error::item(format!("{path} is larger than the limit of {limit} MiB; JSONL has no such limit"))
            })?;
            Source::Whole(whole(as_text(&bytes, path)?, path, is_json, &fields)?.into_iter())
        };
        Ok(Self { path: path.into(), bare_field: fields.into_iter().next().unwrap_or(BARE_FIELD.into()), source })
    }

    /// With its line, from 1.
    pub fn next(&mut self) -> Result<Option<(Record, usize)>> {
        let next = match &mut self.source {
            Source::Stream(reader) => reader.next(PhantomData::<Value>)?.map(|value| (value, reader.line())),
            Source::Whole(values) => values.next(),
        };
        let Some((value, line)) = next else { return Ok(None) };
        let mut record = Record::new();
        match value {
            Value::String(_) => drop(record.insert(self.bare_field.clone(), value)),
            Value::Object(fields) => {
                for (name, value) in fields {
                    let place = record.entry(field_name(&name)).or_insert(Value::Null);
                    if place.is_null() {
                        *place = value;
                    } else if !value.is_null() {
                        let why = format!("the field '{}' is there in two spellings", field_name(&name));
                        return Err(fault(&self.path, line, why));
                    }
                }
            }
            _ => return Err(fault(&self.path, line, "a row must be a JSON object or a string")),
        }
        Ok(Some((record, line)))
    }
}

/// " Doc ID" is `doc_id`.
pub fn field_name(written: &str) -> String {
    written.to_lowercase().replace('-', " ").split_whitespace().collect::<Vec<_>>().join("_")
}

fn extension(path: impl AsRef<Path>) -> String {
    path.as_ref().extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn fault(path: &str, line: usize, why: impl std::fmt::Display) -> Error {
    Error::item(format!("{path}:{line}: {why}"))
}

/// Gives the line of each offset, which must not fall.
fn line_counter(bytes: &[u8]) -> impl FnMut(usize) -> usize {
    let (mut line, mut counted) = (1, 0);
    move |offset| {
        let ends_line = |at: &usize| bytes[*at] == b'\n' || bytes[*at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
        (line, counted) = (line + (counted..offset).filter(ends_line).count(), offset);
        line
    }
}

fn as_text<'a>(bytes: &'a [u8], path: &str) -> Result<&'a str> {
    // UTF-16 with no byte-order mark is valid UTF-8 but for its zeros.
    let text = str::from_utf8(bytes)
        .map_err(|error| error.valid_up_to())
        .and_then(|text| text.find('\0').map_or(Ok(text), Err));
    text.map_err(|at| fault(path, line_counter(bytes)(at), "the line is not UTF-8 text; save the file as UTF-8"))
}

fn whole(text: &str, path: &str, is_json: bool, fields: &[String]) -> Result<Placed> {
    let extension = extension(path);
    let is_sheet = extension == "csv" || extension == "tsv";
    if text.trim_start().starts_with('[') {
        // A line of text may start with a bracket too.
        match array(text, path) {
            Err(_) if !is_json && !text.trim_start()[1..].trim_start().starts_with(['{', '"']) => {}
            outcome => return outcome,
        }
    }
    match sheet::Layout::of(text, fields, is_sheet).filter(|_| is_sheet || !fields.is_empty()) {
        Some(layout) => layout.rows(text, path),
        None if is_sheet && !text.trim().is_empty() => {
            Err(Error::item(format!("{path}: no column has the header '{}'", fields.join("' or '"))))
        }
        None => {
            let mut line_of = line_counter(text.as_bytes());
            let lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
            Ok(lines.map(|line| (line.into(), line_of(offset_in(text, line)))).collect())
        }
    }
}

fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

fn array(text: &str, path: &str) -> Result<Placed> {
    let invalid = |first_line: usize, error: serde_json::Error| {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        fault(path, first_line + error.line().max(1) - 1, format!("not valid JSON: {cause}"))
    };
    let mut line_of = line_counter(text.as_bytes());
    let elements: Vec<&RawValue> = serde_json::from_str(text).map_err(|error| invalid(1, error))?;
    let placed = |element: &RawValue| {
        let line = line_of(offset_in(text, element.get()));
        Ok((serde_json::from_str(element.get()).map_err(|error| invalid(line, error))?, line))
    };
    elements.into_iter().map(placed).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn read(bytes: Vec<u8>, path: &str) -> Result<Vec<(Record, usize)>> {
        let mut reader = Reader::new(Box::new(Cursor::new(bytes)), path, &["claim".into()])?;
        std::iter::from_fn(|| reader.next().transpose()).collect()
    }

    proptest! {
        #![proptest_config(crate::property::seeded())]

        #[test]
        fn any_text_gives_rows_on_its_lines_or_an_error_that_names_the_file(
            text in r#"(claim|id|é|[\[\]{}",;\t\r\n: 1']){0,30}"#,
            path in "f\\.(csv|json|txt)",
        ) {
            match read(text.clone().into_bytes(), &path) {
                Ok(rows) => prop_assert!(rows.is_sorted_by_key(|(_, line)| *line) && rows.len() <= text.len()),
                Err(error) => prop_assert!(error.message.starts_with(&path)),
            }
        }

        #[test]
        fn a_sheet_that_was_written_reads_back(
            texts in prop::collection::vec(r#"[a=+@-][a-z",;\t\n é]{0,12}z"#, 1..6),
            separator in prop::sample::select(b",;\t".to_vec()),
        ) {
            let rows: Vec<Value> = texts.iter().map(|text| json!({ "id": "7", "claim": text })).collect();
            let mut bytes = Vec::new();
            writing::sheet(&mut bytes, separator, &["id".into(), "claim".into()], rows.iter().cloned().map(Ok)).unwrap();
            let found = read(bytes, "f.csv").unwrap().into_iter().map(|(row, _)| Value::Object(row));
            prop_assert_eq!(found.collect::<Vec<_>>(), rows);
        }
    }
}
