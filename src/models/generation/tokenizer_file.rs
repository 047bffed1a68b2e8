//! Reading a language model's tokenizer from `tokenizer.json` or a GGUF file.

use std::path::Path;

use llguidance::toktrie::TokTrie;
use serde_json::Value;
use tokenizers::Tokenizer;

use crate::error::{Error, OnFile, Result};
use crate::json::items;
use crate::models::gguf::{self, Header};

pub struct TokenizerFile {
    pub tokenizer: Tokenizer,
    /// Each token's bytes. Those of a control token start with `TokTrie::SPECIAL_TOKEN_MARKER`.
    pub token_bytes: Vec<Vec<u8>>,
    /// SentencePiece may put a space before a text.
    pub adds_space: bool,
}

pub fn unreadable(why: impl ToString) -> Error {
    Error::setup(why.to_string()).within("its tokenizer")
}

impl TokenizerFile {
    pub fn read(path: &Path) -> Result<Self> {
        let (bytes, file) = if gguf::is_gguf(path) {
            let file = Header::read(path)?.tokenizer()?;
            (file.to_string().into_bytes(), file)
        } else {
            let bytes = std::fs::read(path).cannot("read", path)?;
            let file = serde_json::from_slice(&bytes).map_err(unreadable)?;
            (bytes, file)
        };
        let mut tokenizer = Tokenizer::from_bytes(&bytes).map_err(unreadable)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(unreadable)?;
        let is_metaspace = file["decoder"]["type"] == "Metaspace";
        let token_bytes = match is_metaspace {
            true => metaspace_bytes(&tokenizer),
            false => llguidance::token_bytes_from_tokenizer_json(&file).map_err(unreadable)?,
        };
        let strips_space = items(&file["decoder"]["decoders"]).any(|step: &Value| step["type"] == "Strip");
        Ok(Self { tokenizer, token_bytes, adds_space: is_metaspace || strips_space })
    }
}

/// For a vocabulary with no tokens for single bytes, such as T5's.
fn metaspace_bytes(tokenizer: &Tokenizer) -> Vec<Vec<u8>> {
    let bytes = |id: u32| {
        let text = tokenizer.id_to_token(id).unwrap_or_default();
        match tokenizer.get_added_vocabulary().is_special_token(&text) {
            true => [&[TokTrie::SPECIAL_TOKEN_MARKER], text.as_bytes()].concat(),
            false => text.replace('▁', " ").into(),
        }
    };
    (0..tokenizer.get_vocab_size(true) as u32).map(bytes).collect()
}
