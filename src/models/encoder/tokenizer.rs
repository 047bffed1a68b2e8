//! Text to token ids, cut to the model's length.

use std::path::Path;

use tokenizers::{Encoding, PostProcessor, TruncationParams};

use crate::error::{Error, Result};

pub struct Tokens {
    pub ids: Vec<u32>,
    /// Which text of a pair each token is from.
    pub segments: Vec<u32>,
    pub truncated: bool,
}

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    max_tokens: usize,
}

impl Tokenizer {
    pub fn load(path: &Path, max_tokens: usize) -> Result<Self> {
        let unreadable = |error| Error::item(error).within("tokenizer.json");
        let mut inner = tokenizers::Tokenizer::from_file(path).map_err(unreadable)?;
        // The file keeps whatever padding and length it was last used with, which need not be the model's.
        inner.with_padding(None).with_truncation(None).map_err(unreadable)?;
        Ok(Self { inner, max_tokens })
    }

    /// The length before any cut, with the tokens that the model adds.
    pub fn count(&self, first: &str, second: Option<&str>) -> Result<usize> {
        let (first, second) = self.split(first, second)?;
        Ok(first.len() + second.as_ref().map_or(0, Encoding::len) + self.added(second.is_some()))
    }

    /// Cuts the end off the longer text until the two fit.
    pub fn encode(&self, first: &str, second: Option<&str>) -> Result<Tokens> {
        let (first, second) = self.split(first, second)?;
        let room = self.max_tokens.saturating_sub(self.added(second.is_some()));
        let truncated = first.len() + second.as_ref().map_or(0, Encoding::len) > room;
        let cut = TruncationParams { max_length: room, ..TruncationParams::default() };
        let (mut first, mut second) = tokenizers::truncate_encodings(first, second, &cut).map_err(Error::item)?;
        // Left in place, each leftover piece of one text would be paired with each of the other.
        first.take_overflowing();
        second.as_mut().map(Encoding::take_overflowing);
        let joined = self.inner.post_process(first, second, true).map_err(Error::item)?;
        if joined.is_empty() {
            return Err(Error::item("the text has no tokens"));
        }
        Ok(Tokens { ids: joined.get_ids().to_vec(), segments: joined.get_type_ids().to_vec(), truncated })
    }

    fn split(&self, first: &str, second: Option<&str>) -> Result<(Encoding, Option<Encoding>)> {
        let split = |text: &str| self.inner.encode_fast(text, false).map_err(Error::item);
        Ok((split(first)?, second.map(split).transpose()?))
    }

    fn added(&self, is_pair: bool) -> usize {
        self.inner.get_post_processor().map_or(0, |processor| processor.added_tokens(is_pair))
    }
}
