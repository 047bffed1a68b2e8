//! Rows of a data file as people save it: JSONL, a JSON array, a spreadsheet's CSV or TSV, or a line each.

mod column;
mod column_groups;
mod header;
mod keys;
mod names;
mod quoting;
mod scalar;
mod scan;
mod sheet;
pub mod writing;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{BufRead, Cursor, Read};
use std::marker::PhantomData;
use std::path::Path;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

pub use self::keys::Keys;
pub use self::names::{field_name, other_key};
pub use self::scalar::Scalar;
use self::sheet::Sheet;
use super::{jsonl, non_finite};
use crate::error::{Error, OnFile, Result};
use crate::workspace::text::{self, LineCounter};

/// Of the formats that are read whole, which is all but JSONL.
const MAX_BYTES: u64 = 256 << 20;
const UNSUPPORTED_EXTENSIONS: [&str; 9] = ["xlsx", "xls", "ods", "numbers", "docx", "pdf", "parquet", "zip", "gz"];
const DEFAULT_FIELD: &str = "text";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Jsonl,
    /// One array of rows.
    Json,
    Sheet,
}

impl Format {
    fn by_name(path: &str) -> Option<Self> {
        let is_json = ["json", "jsonl", "ndjson"].contains(&extension(path).as_str());
        is_json.then_some(Self::Jsonl).or(writing::separator_of(path.as_ref()).map(|_| Self::Sheet))
    }

    /// Of a file that begins with `start`. `None` if neither that nor its name says.
    pub fn of(path: &str, start: &str) -> Option<Self> {
        starts_array_of_rows(start).then_some(Self::Json).or(Self::by_name(path))
    }
}

fn starts_array_of_rows(text: &str) -> bool {
    text.trim_start().strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', '"']))
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// A header has one of these, and a bare line or string goes into the first.
    pub fields: Vec<String>,
    /// Columns whose cells stay as they are written.
    pub text: Vec<String>,
    /// Whether the other columns may be of numbers or booleans.
    pub infer: bool,
    /// Whether a sheet's quotation marks enclose cells. By default a TSV's own cells decide.
    pub quoted: Option<bool>,
}

impl Default for Options {
    fn default() -> Self {
        Self { fields: Vec::new(), text: Vec::new(), infer: true, quoted: None }
    }
}

#[derive(Debug, Default)]
pub struct Record {
    pub fields: Map<String, Value>,
    /// The one that it starts on, from 1.
    pub line: usize,
    /// For each cell that is not of its column's type, its key and a message. Only a use by its name fails.
    pub faults: Vec<(String, String)>,
    /// Those cells, and infinities, as the sheet has them and as a copy of the row keeps them.
    pub written: Vec<(String, String)>,
}

pub struct Reader {
    path: String,
    fields: Vec<String>,
    source: Source,
    pub keys: Rc<RefCell<Keys>>,
}

enum Source {
    Stream(jsonl::Reader),
    /// Values with the lines that they start on.
    Whole(std::vec::IntoIter<(Value, usize)>),
    Sheet(Sheet, String),
}

impl Reader {
    /// Reads on from the first character, and never twice, since the file may be a pipe.
    pub fn new(mut input: Box<dyn BufRead>, path: &str, mut options: Options) -> Result<Self> {
        options.fields.iter_mut().for_each(|name| *name = field_name(name));
        let (extension, mut keys) = (extension(path), Keys::default());
        if UNSUPPORTED_EXTENSIONS.contains(&extension.as_str()) {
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
        let is_json = Format::by_name(path) == Some(Format::Jsonl);
        let source = if bytes.ends_with(b"{") || is_json && !bytes.ends_with(b"[") {
            Source::Stream(jsonl::Reader::new(Box::new(Cursor::new(bytes).chain(input)), path, false))
        } else {
            let bytes = text::read_within(Cursor::new(bytes).chain(input), path, MAX_BYTES)?.ok_or_else(|| {
                let limit = MAX_BYTES >> 20;
                Error::item(format!("{path} is larger than the limit of {limit} MiB; JSONL has no such limit"))
            })?;
            parse_whole(text::validate_file(&bytes, path)?, path, is_json, &options, &mut keys)?
        };
        Ok(Self { path: path.into(), fields: options.fields, source, keys: Rc::new(keys.into()) })
    }

    pub fn next(&mut self) -> Result<Option<Record>> {
        let next = match &mut self.source {
            Source::Stream(reader) => {
                reader.next(PhantomData)?.map(|value| (with_whole_ids(value, reader.text()), reader.line()))
            }
            Source::Whole(values) => values.next(),
            Source::Sheet(sheet, text) => return Ok(sheet.next(text, &self.path)),
        };
        let Some((value, line)) = next else { return Ok(None) };
        let fields = match value {
            Value::String(_) => {
                Map::from_iter([(self.fields.first().map_or(DEFAULT_FIELD, String::as_str).into(), value)])
            }
            Value::Object(fields) => self
                .with_keys(fields)
                .map_err(|name| error_at(&self.path, line, format!("the field '{name}' is there in two spellings")))?,
            _ => return Err(error_at(&self.path, line, "a row must be a JSON object or a string")),
        };
        Ok(Some(Record { fields, line, ..Record::default() }))
    }

    fn with_keys(&self, fields: Map<String, Value>) -> Result<Map<String, Value>, String> {
        if fields.keys().all(|name| names::is_normalised(name)) {
            return Ok(fields);
        }
        // pandas fills one spelling with nulls when it joins files that differ in it.
        let filled = fields.iter().filter(|(_, value)| !value.is_null());
        let (mut keys, mut with_keys) = (self.keys.borrow_mut(), Map::new());
        keys.note(filled.map(|(name, _)| name.as_str()), &self.fields)?;
        for (name, value) in fields {
            let place = with_keys.entry(keys.of(&name)).or_insert(Value::Null);
            if place.is_null() {
                *place = value;
            }
        }
        Ok(with_keys)
    }
}

/// An id with too many digits for an integer becomes text, since as a float it would be another's.
fn with_whole_ids(mut row: Value, text: &[u8]) -> Value {
    let is_rounded = |value: &Value| !value.is_i64() && value.as_f64().is_some_and(|id| id.abs() >= i64::MAX as f64);
    for (name, id) in
        row.as_object_mut().into_iter().flatten().filter(|(name, id)| is_rounded(id) && names::is_id(name))
    {
        let written = serde_json::from_slice::<HashMap<String, Box<RawValue>>>(&non_finite::as_json(text));
        if let Some(digits) = written.ok().and_then(|mut fields| fields.remove(name)) {
            *id = digits.get().into();
        }
    }
    row
}

fn parse(text: &str) -> serde_json::Result<Value> {
    jsonl::parse(text.as_bytes(), PhantomData)
}

fn extension(path: impl AsRef<Path>) -> String {
    path.as_ref().extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn error_at(path: &str, line: usize, why: impl std::fmt::Display) -> Error {
    Error::item(format!("{path}:{line}: {why}"))
}

fn parse_whole(text: &str, path: &str, is_json: bool, options: &Options, keys: &mut Keys) -> Result<Source> {
    let (is_sheet, fields) = (Format::by_name(path) == Some(Format::Sheet), &options.fields);
    let text = if is_sheet { without_fence(text) } else { text };
    if text.trim_start().starts_with('[') {
        // A line of text may start with a bracket too.
        match array(text, path) {
            Err(_) if !is_json && !starts_array_of_rows(text) => {}
            outcome => return Ok(Source::Whole(outcome?.into_iter())),
        }
    }
    match (is_sheet || !fields.is_empty()).then(|| header::find(text, fields, is_sheet)).flatten() {
        Some(header) => Ok(Source::Sheet(Sheet::open(text, &header, path, options, keys)?, text.into())),
        None if is_sheet && !text.trim().is_empty() => {
            Err(Error::item(format!("{path}: no column has the header '{}'", fields.join("' or '"))))
        }
        None => {
            let mut lines = LineCounter::default();
            let texts = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
            let rows = texts.map(|line| (line.into(), lines.at(text.as_bytes(), offset_in(text, line))));
            Ok(Source::Whole(Vec::from_iter(rows).into_iter()))
        }
    }
}

/// A sheet that was copied from a chat has a code fence around it. The lines keep their numbers.
fn without_fence(text: &str) -> &str {
    let inside = text.trim_end().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.and_then(|inside| Some(&inside[inside.find(['\r', '\n'])?..])).unwrap_or(text)
}

fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

fn array(text: &str, path: &str) -> Result<Vec<(Value, usize)>> {
    let invalid = |first_line: usize, error: serde_json::Error| {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        error_at(path, first_line + error.line().max(1) - 1, format!("not valid JSON: {cause}"))
    };
    let (text, mut lines) = (non_finite::as_json(text.as_bytes()), LineCounter::default());
    let text = String::from_utf8_lossy(&text);
    let elements: Vec<&RawValue> = serde_json::from_str(&text).map_err(|error| invalid(1, error))?;
    let with_line = |element: &RawValue| {
        let line = lines.at(text.as_bytes(), offset_in(&text, element.get()));
        let row = parse(element.get()).map_err(|error| invalid(line, error))?;
        Ok((with_whole_ids(row, element.get().as_bytes()), line))
    };
    elements.into_iter().map(with_line).collect()
}

#[cfg(test)]
mod tests;
