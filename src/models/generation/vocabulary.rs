//! A language model's tokens: conversations to ids, and ids to bytes.

use std::sync::{Arc, OnceLock};

use llguidance::ParserFactory;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
use regex::Regex;
use serde_json::Value;

use super::description::Description;
use crate::chat::{Message, Request};
use crate::error::{Error, OnFile, Result};

/// No text uses this noncharacter. A prompt is tokenized in pieces, which it parts.
const SEAM: char = '\u{FDD0}';
/// Longer text cannot fit, whatever it holds, and is refused before it is tokenized.
const MOST_BYTES_PER_TOKEN: usize = 128;

pub struct Vocabulary {
    description: Arc<Description>,
    tokenizer: tokenizers::Tokenizer,
    /// Each token's bytes. Those of a control token start with `TokTrie::SPECIAL_TOKEN_MARKER`.
    words: Vec<Vec<u8>>,
    control_tokens: Regex,
    end_ids: Vec<u32>,
    /// SentencePiece puts a space before a text.
    pub adds_space: bool,
    parsers: OnceLock<Result<ParserFactory>>,
}

impl Vocabulary {
    pub fn load(description: Arc<Description>) -> Result<Self> {
        let (path, unreadable) =
            (&description.source.tokenizer, |why: String| Error::setup(why).within("tokenizer.json"));
        let bytes = std::fs::read(path).cannot("read", path)?;
        let mut tokenizer = tokenizers::Tokenizer::from_bytes(&bytes).map_err(|error| unreadable(error.to_string()))?;
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| unreadable(error.to_string()))?;
        let file: Value = serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))?;
        let mut words =
            llguidance::token_bytes_from_tokenizer_json(&file).map_err(|error| unreadable(error.to_string()))?;
        words.resize(description.config.vocab_size, Vec::new());

        let own_end = description.template.end_token().and_then(|token| tokenizer.token_to_id(token));
        let end_ids: Vec<u32> =
            own_end.iter().chain(&description.end_ids).copied().filter(|id| (*id as usize) < words.len()).collect();
        if end_ids.is_empty() {
            return Err(Error::setup("its files name no end token"));
        }
        for id in &end_ids {
            if !is_control(&words[*id as usize]) {
                words[*id as usize].insert(0, TokTrie::SPECIAL_TOKEN_MARKER);
            }
        }
        let names = words
            .iter()
            .filter(|word| is_control(word))
            .map(|word| regex::escape(&String::from_utf8_lossy(&word[1..])));
        let control_tokens =
            Regex::new(&names.collect::<Vec<_>>().join("|")).map_err(|error| unreadable(error.to_string()))?;
        let adds_space = file["decoder"]["type"] != "ByteLevel";
        Ok(Self { description, tokenizer, words, control_tokens, end_ids, adds_space, parsers: OnceLock::new() })
    }

    /// A control token that is spelt out in a message gets a seam, so that it stays text.
    pub fn render(&self, request: &Request, messages: &[Message], asks_reply: bool) -> Result<String> {
        let guard = |text: &mut String| {
            let seamed = |found: &regex::Captures| {
                let (first, rest) = found[0].split_at(found[0].ceil_char_boundary(1));
                format!("{first}{SEAM}{rest}")
            };
            *text = self.control_tokens.replace_all(text, seamed).into();
        };
        self.description.template.render(request, messages, asks_reply, &guard)
    }

    /// Fails unless `room` more tokens fit the model's context.
    pub fn encode(&self, text: &str, room: usize) -> Result<Vec<u32>> {
        let context = self.description.config.max_tokens();
        let too_long =
            |size: String| Error::item(format!("the conversation has {size}, and its context holds {context} tokens"));
        if text.len() > context.saturating_mul(MOST_BYTES_PER_TOKEN) {
            return Err(too_long(format!("{} bytes", text.len())));
        }
        let mut ids = Vec::new();
        for piece in text.split(SEAM) {
            ids.extend_from_slice(self.tokenizer.encode_fast(piece, false).map_err(Error::item)?.get_ids());
        }
        match ids.iter().find(|id| **id as usize >= self.words.len()) {
            Some(id) => Err(Error::item(format!("its tokenizer gave the id {id}, which it has no embedding for"))),
            None if ids.is_empty() => Err(Error::item("its chat template gave no text")),
            None if ids.len() + room > context => Err(too_long(format!("{} tokens", ids.len()))),
            None => Ok(ids),
        }
    }

    pub fn is_end(&self, id: u32) -> bool {
        self.end_ids.contains(&id)
    }

    /// What a token adds to a reply's text. A control token adds nothing.
    pub fn bytes(&self, id: u32) -> &[u8] {
        Some(&self.words[id as usize][..]).filter(|word| !is_control(word)).unwrap_or_default()
    }

    /// For people to read.
    pub fn name(&self, id: u32) -> String {
        let word = &self.words[id as usize];
        String::from_utf8_lossy(&word[usize::from(is_control(word))..]).into()
    }

    /// Built at the first schema, since most runs have none.
    pub fn parsers(&self) -> Result<&ParserFactory> {
        let build = || {
            let trie = TokTrie::from(&TokRxInfo::new(self.words.len() as u32, self.end_ids[0]), &self.words);
            let environment: TokEnv = Arc::new(ApproximateTokEnv::new(trie.with_eos_tokens(&self.end_ids)));
            let mut parsers = ParserFactory::new_simple(&environment).map_err(Error::setup)?;
            parsers.quiet();
            Ok(parsers)
        };
        self.parsers.get_or_init(build).as_ref().map_err(Error::clone)
    }
}

fn is_control(word: &[u8]) -> bool {
    matches!(word, [TokTrie::SPECIAL_TOKEN_MARKER, _, ..])
}
