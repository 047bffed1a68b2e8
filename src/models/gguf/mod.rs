//! Language models in llama.cpp's GGUF format, presented as the files of a transformers checkpoint.

mod settings;
mod tensors;
#[cfg(test)]
mod tests;
mod tokenizer;

use std::collections::HashMap;
use std::fs::File;
use std::io::{Cursor, Read};
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use candle_core::quantized::gguf_file::{self, Content};
use serde_json::Value;

pub use self::settings::Settings;
use super::layers::{Checkpoint, StoredTensor};
use super::threads::{first_line, setup_error};
use crate::error::{Error, OnFile, Result};

/// Twice what a vocabulary of 262,144 tokens and its merges take.
pub const MAX_HEADER_BYTES: usize = 32 << 20;
const MAGIC: &[u8; 4] = b"GGUF";

/// By its name, or by its first bytes, since Ollama's files have no extension.
pub fn is_gguf(path: &Path) -> bool {
    let mut start = [0; 4];
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gguf"))
        || File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok_and(|()| start == *MAGIC)
}

/// What a file holds before its weights.
pub struct Header(Content);

impl Header {
    /// From the first bytes of the file of this name.
    pub fn parse(name: &str, start: &[u8]) -> Result<Self> {
        if !start.starts_with(MAGIC) {
            return Err(damaged(name, "it does not start with GGUF"));
        }
        let read = catch_unwind(|| Content::read(&mut Cursor::new(start)).map_err(|error| first_line(&error)));
        read.unwrap_or_else(|_| Err("its alignment is 0".into())).map(Self).map_err(|why| {
            match why.strip_prefix("unknown dtype for tensor ") {
                Some(number) => tensors::unsupported_format(format!("GGML's type {number}")),
                None => damaged(name, &format!("its header cannot be read ({})", why.trim_start_matches("gguf: "))),
            }
        })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let mut start = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_HEADER_BYTES as u64).read_to_end(&mut start))
            .cannot("read", path)?;
        Self::parse(&file_name(path), &start)
    }

    /// Null if there is none.
    fn get(&self, key: &str) -> Value {
        self.0.metadata.get(key).map(to_json).unwrap_or_default()
    }

    fn list(&self, key: &str) -> &[gguf_file::Value] {
        self.0.metadata.get(key).and_then(|list| list.to_vec().ok()).map_or(&[], Vec::as_slice)
    }

    fn architecture(&self) -> String {
        self.get("general.architecture").as_str().unwrap_or_default().into()
    }

    /// One of the architecture's own settings.
    fn own(&self, key: &str) -> Value {
        self.get(&format!("{}.{key}", self.architecture()))
    }
}

/// A model's one file or several. The first has the settings.
pub struct Gguf {
    header: Header,
    pub checkpoints: Vec<Checkpoint>,
}

impl Gguf {
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let (header, mut checkpoints) = (Header::read(&paths[0])?, Vec::new());
        header.check_architecture()?;
        for (index, path) in paths.iter().enumerate() {
            let later = (index > 0).then(|| Header::read(path)).transpose()?;
            let tensors: HashMap<String, StoredTensor> = header.tensors_of(later.as_ref().unwrap_or(&header))?;
            let file = File::open(path).cannot("read", path)?;
            checkpoints.push(Checkpoint::of(file, tensors).map_err(|why| damaged(&file_name(path), &why.to_string()))?);
        }
        Ok(Self { header, checkpoints })
    }

    pub fn settings(&self) -> Result<Settings> {
        let find = |name: &str| self.checkpoints.iter().find_map(|file| Some((file, file.info(name)?)));
        let read = |(file, tensor): (&Checkpoint, &StoredTensor)| {
            let mut factors = vec![0.0; tensor.shape.iter().product()];
            file.read(tensor, 0, &mut factors).map(|()| factors).map_err(setup_error)
        };
        let factors = find(tensors::ROPE_FACTORS).map(read).transpose()?;
        self.header.settings(find("lm_head.weight").is_none(), factors)
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn damaged(name: &str, why: &str) -> Error {
    Error::setup(format!("{name} is damaged or not a GGUF file: {why}"))
}

fn to_json(value: &gguf_file::Value) -> Value {
    use gguf_file::Value::*;
    match value {
        U8(number) => (*number).into(),
        I8(number) => (*number).into(),
        U16(number) => (*number).into(),
        I16(number) => (*number).into(),
        U32(number) => (*number).into(),
        I32(number) => (*number).into(),
        U64(number) => (*number).into(),
        I64(number) => (*number).into(),
        F32(number) => (*number).into(),
        F64(number) => (*number).into(),
        Bool(is_so) => (*is_so).into(),
        String(text) => text.as_str().into(),
        Array(items) => items.iter().map(to_json).collect(),
    }
}
