//! JSONL, one line at a time.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde::de::DeserializeSeed;
use serde_json::Value;

use super::non_finite;
use crate::error::{Error, OnFile, Result};
use crate::workspace::{self, appending, text};

const MAX_LINE_BYTES: u64 = 64 << 20;

pub struct Reader {
    input: Box<dyn BufRead>,
    path: String,
    buffer: Vec<u8>,
    line: usize,
    drop_torn_end: bool,
}

impl Reader {
    /// With `drop_torn_end`, a last line that a crash cut short counts as absent.
    pub fn open(path: &str, drop_torn_end: bool) -> Result<Self> {
        Ok(Self::new(text::open(path.as_ref())?, path, drop_torn_end))
    }

    pub fn new(input: Box<dyn BufRead>, path: &str, drop_torn_end: bool) -> Self {
        Self { input, path: path.into(), buffer: Vec::new(), line: 0, drop_torn_end }
    }

    /// The line, from 1, of the row that was read last.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The row that was read last, unparsed.
    pub fn text(&self) -> &[u8] {
        &self.buffer
    }

    /// The next row, built by `seed`. Blank lines are passed over.
    pub fn next<T>(&mut self, seed: impl for<'de> DeserializeSeed<'de, Value = T> + Copy) -> Result<Option<T>> {
        self.next_or_broken(seed)?.transpose().map_err(|why| self.fault(why))
    }

    /// The same, but a line that is not JSON gives the reason, and reading can go on.
    pub fn next_or_broken<T>(
        &mut self,
        seed: impl for<'de> DeserializeSeed<'de, Value = T> + Copy,
    ) -> Result<Option<Result<T, String>>> {
        let Some(line) = self.next_line()? else { return Ok(None) };
        Ok(Some(match text::validate(line) {
            Ok(_) => parse(line, seed).map_err(|error| self.explain(&error)),
            Err((_, why)) => Err(why.into()),
        }))
    }

    /// The next line that is not blank, unparsed.
    pub fn next_line(&mut self) -> Result<Option<&[u8]>> {
        loop {
            self.buffer.clear();
            let mut input = self.input.by_ref().take(MAX_LINE_BYTES + 1);
            if input.read_until(b'\n', &mut self.buffer).cannot("read", &self.path)? == 0 {
                return Ok(None);
            }
            self.line += 1;
            if input.limit() == 0 {
                return Err(self.fault(format!("the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20)));
            }
            if !self.buffer.trim_ascii().is_empty() {
                break;
            }
        }
        let line = self.buffer.trim_ascii_end();
        let is_torn = self.drop_torn_end && !self.buffer.ends_with(b"\n") && parse(line, PhantomData::<Value>).is_err();
        Ok((!is_torn).then_some(line))
    }

    fn explain(&self, error: &serde_json::Error) -> String {
        if matches!(self.buffer.trim_ascii(), b"[" | b"{" | b"[{") {
            return "JSON spread over several lines; JSONL has one whole value on each line".into();
        }
        if self.buffer.trim_ascii().contains(&b'\r') {
            return "lines end in a bare carriage return; save the file with LF or CRLF line ends".into();
        }
        let message = error.to_string();
        let cause =
            message.split(" at line ").next().unwrap_or_default().replace("EOF while parsing", "the line ends in");
        let before = &self.buffer[..error.column().min(self.buffer.len())];
        format!("not valid JSON: {cause} (column {})", String::from_utf8_lossy(before).chars().count())
    }

    pub fn fault(&self, message: impl Display) -> Error {
        Error::item(format!("{}:{}: {message}", self.path, self.line))
    }
}

/// Parses exactly one JSON value, which may hold Python's `NaN` and `Infinity`.
pub fn parse<T>(bytes: &[u8], seed: impl for<'de> DeserializeSeed<'de, Value = T> + Copy) -> serde_json::Result<T> {
    parse_strictly(bytes, seed).or_else(|error| match non_finite::as_json(bytes) {
        Cow::Borrowed(_) => Err(error),
        Cow::Owned(json) => parse_strictly(&json, seed)
            .map_err(|error| parse_strictly(&non_finite::blanked(bytes), seed).err().unwrap_or(error)),
    })
}

fn parse_strictly<'de, S: DeserializeSeed<'de>>(bytes: &'de [u8], seed: S) -> serde_json::Result<S::Value> {
    let mut parser = serde_json::Deserializer::from_slice(bytes);
    let value = seed.deserialize(&mut parser)?;
    parser.end()?;
    Ok(value)
}

pub fn line_of(row: &Value) -> String {
    format!("{row}\n")
}

/// Appends rows. Each reaches the operating system in one write, so it survives a kill.
pub struct Appender {
    file: File,
    path: PathBuf,
}

impl Appender {
    /// For a file that has no other writer.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_after(path, |_| Ok(()))
    }

    /// Others wait until this is dropped, or they would take a row that is being written for a torn one.
    pub fn open_shared(path: &Path) -> Result<Self> {
        Self::open_after(path, appending::wait_for_lock)
    }

    fn open_after(path: &Path, wait: fn(&File) -> io::Result<()>) -> Result<Self> {
        workspace::create_parent(path)?;
        let mut file = File::options().read(true).append(true).create(true).open(path).cannot("write", path)?;
        wait(&file).and_then(|()| repair_last_line(&mut file)).cannot("append to", path)?;
        Ok(Self { file, path: path.into() })
    }

    pub fn append(&mut self, row: &Value) -> Result<()> {
        self.append_all(std::slice::from_ref(row))
    }

    pub fn append_all(&mut self, rows: &[Value]) -> Result<()> {
        let lines: String = rows.iter().map(line_of).collect();
        appending::append_whole(&self.file, lines.as_bytes()).cannot("write", &self.path)
    }
}

/// Drops a half-written last line, and ends a whole one that only lacks its newline.
pub fn repair_last_line(file: &mut File) -> io::Result<()> {
    let length = file.metadata()?.len();
    let mut window = 256;
    let tail = loop {
        let mut tail = Vec::new();
        file.seek(SeekFrom::Start(length.saturating_sub(window)))?;
        file.read_to_end(&mut tail)?;
        match tail.iter().rposition(|byte| *byte == b'\n') {
            Some(newline) => break tail.split_off(newline + 1),
            None if window >= length => break tail,
            None => window *= 16,
        }
    };
    if tail.is_empty() {
        return Ok(());
    }
    match parse(&tail, PhantomData::<Value>) {
        Err(error) if error.is_eof() => file.set_len(length - tail.len() as u64),
        // Any other ending is not ours to delete.
        _ => file.write_all(b"\n"),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn read_all(bytes: Vec<u8>, drop_torn_end: bool) -> Result<Vec<Value>> {
        let mut reader = Reader::new(Box::new(Cursor::new(bytes)), "rows.jsonl", drop_torn_end);
        std::iter::from_fn(|| reader.next(PhantomData).transpose()).collect()
    }

    #[test]
    fn a_line_past_the_limit_is_refused_without_reading_on() {
        let mut reader = Reader::new(Box::new(io::BufReader::new(io::repeat(b'1'))), "rows.jsonl", false);
        let error = reader.next(PhantomData::<Value>).unwrap_err();
        assert_eq!(error.message, "rows.jsonl:1: the line is longer than the limit of 64 MiB");
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn any_bytes_give_rows_or_an_error_with_a_line(bytes in prop::collection::vec(any::<u8>(), 0..80)) {
            if let Err(error) = read_all(bytes, false) {
                prop_assert!(error.message.starts_with("rows.jsonl:"));
            }
        }

        #[test]
        fn a_file_cut_anywhere_keeps_its_whole_rows_and_takes_more(
            texts in prop::collection::vec(".{0,90}", 1..5),
            cut in any::<prop::sample::Index>(),
        ) {
            let rows: Vec<Value> = texts.iter().map(|text| json!({"text": text, "p": -1.5e-9, "ok": true})).collect();
            let mut bytes = rows.iter().map(line_of).collect::<String>().into_bytes();
            let cut = cut.index(bytes.len());
            let whole = bytes[..=cut].iter().filter(|byte| **byte == b'\n').count();
            bytes.truncate(cut);
            prop_assert_eq!(&read_all(bytes.clone(), true).unwrap(), &rows[..whole]);

            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            Appender::open(file.path()).unwrap().append(&json!({"more": 1})).unwrap();
            let expected = [&rows[..whole], &[json!({"more": 1})]].concat();
            prop_assert_eq!(read_all(std::fs::read(&file).unwrap(), false).unwrap(), expected);
        }
    }
}
