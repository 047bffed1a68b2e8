//! Turns a file's bytes into text. A file is UTF-8, or UTF-16 with a byte-order mark.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::watched_files;
use crate::error::{Error, OnFile, Result};

const INVALID: &str = "the line is not UTF-8 text; save the file as UTF-8";

/// Streams the bytes as UTF-8 with no byte-order mark. Invalid bytes pass, so that `validate` can refuse them.
pub fn decode(bytes: impl Read + 'static) -> Box<dyn BufRead> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Box::new(BufReader::with_capacity(1 << 16, text))
}

/// For warrant's own files. A script's go through `Files`.
pub fn open(path: &Path) -> Result<Box<dyn BufRead>> {
    watched_files::read(path);
    File::open(path).map(decode).cannot("read", path)
}

/// Fails with the offset of the first invalid byte, and the reason.
pub fn validate(decoded: &[u8]) -> Result<&str, (usize, &'static str)> {
    str::from_utf8(decoded).map_err(|error| (error.valid_up_to(), INVALID))
}

/// The same for all of the file `path`, where the error names the line.
pub fn validate_file<'a>(decoded: &'a [u8], path: &str) -> Result<&'a str> {
    validate(decoded)
        .map_err(|(offset, why)| Error::item(format!("{path}:{}: {why}", LineCounter::default().at(decoded, offset))))
}

/// All of `input`, which comes from `path`. `None` if that is larger than `limit` bytes.
pub fn read_within(input: impl Read, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
    let (mut input, mut bytes) = (input.take(limit + 1), Vec::new());
    input.read_to_end(&mut bytes).cannot("read", path)?;
    Ok((input.limit() > 0).then_some(bytes))
}

/// Counts the lines of one text, whatever its line ends.
#[derive(Default)]
pub struct LineCounter {
    ends: usize,
    counted: usize,
}

impl LineCounter {
    /// The line of an offset, which must not be less than the last one.
    pub fn at(&mut self, bytes: &[u8], offset: usize) -> usize {
        let ends_line = |at: &usize| bytes[*at] == b'\n' || bytes[*at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
        self.ends += (std::mem::replace(&mut self.counted, offset)..offset).filter(ends_line).count();
        self.ends + 1
    }
}
