//! A language model's tokens: conversations to ids, and ids to bytes.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use llguidance::ParserFactory;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
use regex::Regex;
use serde::Serialize;

use super::chat_config::ChatConfig;
use super::output::Format;
use super::tokenizer_file::{TokenizerFile, unreadable};
use crate::chat::{Message, Request};
use crate::error::{Error, Result};

/// No text uses this noncharacter. A prompt is split at it, and each piece is tokenized alone.
pub(super) const TOKEN_BREAK: char = '\u{FDD0}';
/// Longer text cannot fit, whatever it holds, and is refused before it is tokenized.
const MAX_BYTES_PER_TOKEN: usize = 128;

pub struct Prompt {
    pub ids: Vec<u32>,
    /// The format of its reply.
    pub(super) format: Format,
}

pub struct Token {
    pub id: u32,
    /// Its range in the text that it came from.
    pub bytes: Range<usize>,
}

/// A prompt, and perhaps a reply to learn, as tokens.
#[derive(Serialize)]
pub struct Example {
    tokens: Vec<u32>,
    /// Each token's text. Those of the reply, without its end token, join to give the reply exactly.
    texts: Vec<String>,
    prompt_tokens: usize,
}

pub struct Vocabulary {
    chat_config: Arc<ChatConfig>,
    pub context: usize,
    tokenizer: tokenizers::Tokenizer,
    /// Each token's bytes. Those of a control token start with `TokTrie::SPECIAL_TOKEN_MARKER`.
    token_bytes: Vec<Vec<u8>>,
    control_tokens: Regex,
    pub end_ids: Vec<u32>,
    pub adds_space: bool,
    /// What comes before and after a prompt that has no template.
    frame: [String; 2],
    parsers: OnceLock<Result<ParserFactory>>,
}

impl Vocabulary {
    /// `size` is the count of the model's embeddings, if it is known.
    pub(super) fn load(chat_config: Arc<ChatConfig>, path: &Path, size: Option<usize>, context: usize) -> Result<Self> {
        let TokenizerFile { tokenizer, mut token_bytes, adds_space } = TokenizerFile::read(path)?;
        token_bytes.resize(size.unwrap_or(token_bytes.len()), Vec::new());

        let own_end = chat_config.template.end_token().and_then(|token| tokenizer.token_to_id(token));
        let mut end_ids: Vec<u32> = Vec::new();
        for id in own_end.iter().chain(&chat_config.end_ids) {
            end_ids.extend(Some(id).filter(|id| (**id as usize) < token_bytes.len() && !end_ids.contains(id)));
        }
        if end_ids.is_empty() {
            return Err(Error::setup("its files name no end token"));
        }
        for id in &end_ids {
            if !is_control(&token_bytes[*id as usize]) {
                token_bytes[*id as usize].insert(0, TokTrie::SPECIAL_TOKEN_MARKER);
            }
        }
        let words = token_bytes.iter().filter(|word| is_control(word));
        let names: Vec<_> = words.map(|word| regex::escape(&String::from_utf8_lossy(&word[1..]))).collect();
        let control_tokens = Regex::new(&names.join("|")).map_err(unreadable)?;
        let frame =
            if chat_config.is_plain { frame(&tokenizer, !chat_config.continues_text)? } else { Default::default() };
        Ok(Self {
            chat_config,
            context,
            tokenizer,
            token_bytes,
            control_tokens,
            end_ids,
            adds_space,
            frame,
            parsers: OnceLock::new(),
        })
    }

    pub fn size(&self) -> usize {
        self.token_bytes.len()
    }

    /// A control token that is spelt out gets a token break, so that it stays text.
    fn escaped(&self, text: &str) -> String {
        let with_break = |found: &regex::Captures| {
            let (first, rest) = found[0].split_at(found[0].ceil_char_boundary(1));
            format!("{first}{TOKEN_BREAK}{rest}")
        };
        self.control_tokens.replace_all(text, with_break).into()
    }

    pub fn render(&self, request: &Request, messages: &[Message], asks_reply: bool) -> Result<String> {
        let text =
            self.chat_config.template.render(request, messages, asks_reply, &|text| *text = self.escaped(text))?;
        Ok(format!("{}{text}{}", self.frame[0], self.frame[1]))
    }

    /// Without the space that the tokenizer puts before any new text.
    pub fn reply_text<'a>(&self, written: &'a str) -> &'a str {
        written.strip_prefix(' ').filter(|_| self.adds_space && !self.chat_config.continues_text).unwrap_or(written)
    }

    pub fn prompt(&self, request: &Request) -> Result<Prompt> {
        let text = self.render(request, &request.messages, true)?;
        Ok(Prompt { ids: self.encode(&text, 1)?, format: Format::new(&self.chat_config.template, request, &text) })
    }

    /// The reply is tokenized apart from its prompt, as the model will have to write it.
    pub fn example(&self, request: &Request, reply: Option<&str>) -> Result<Example> {
        let mut tokens = self.prompt(request)?.ids;
        let (prompt_tokens, mut texts) = (tokens.len(), tokens.iter().map(|id| self.name(*id)).collect::<Vec<_>>());
        let Some(reply) = reply else { return Ok(Example { tokens, texts, prompt_tokens }) };
        self.check_length(reply)?;
        for piece in self.escaped(reply).split(TOKEN_BREAK) {
            let (encoding, mut start) = (self.tokenizer.encode(piece, false).map_err(Error::item)?, 0);
            for (index, (_, end)) in encoding.get_offsets().iter().enumerate() {
                let end =
                    if index + 1 == encoding.len() { piece.len() } else { piece.ceil_char_boundary(*end).max(start) };
                texts.push(piece[std::mem::replace(&mut start, end)..end].into());
            }
            tokens.extend_from_slice(encoding.get_ids());
        }
        tokens.push(self.end_ids[0]);
        texts.push(self.name(self.end_ids[0]));
        if tokens.len() > self.context {
            return Err(self.too_long(&format!("{} tokens", tokens.len())));
        }
        Ok(Example { tokens, texts, prompt_tokens })
    }

    fn too_long(&self, size: &str) -> Error {
        Error::item(format!("the conversation has {size}, and its context holds {} tokens", self.context))
    }

    fn check_length(&self, text: &str) -> Result<()> {
        let fits = text.len() <= self.context.saturating_mul(MAX_BYTES_PER_TOKEN);
        if fits { Ok(()) } else { Err(self.too_long(&format!("{} bytes", text.len()))) }
    }

    /// Fails unless `reserved` more tokens fit the model's context.
    pub fn encode(&self, text: &str, reserved: usize) -> Result<Vec<u32>> {
        self.check_length(text)?;
        let mut ids = Vec::new();
        for piece in text.split(TOKEN_BREAK) {
            ids.extend_from_slice(self.tokenizer.encode_fast(piece, false).map_err(Error::item)?.get_ids());
        }
        match ids.iter().find(|id| **id as usize >= self.token_bytes.len()) {
            Some(id) => Err(Error::item(format!("its tokenizer gave the id {id}, which it has no embedding for"))),
            None if ids.is_empty() => Err(Error::item("the prompt is empty")),
            None if ids.len() + reserved > self.context => Err(self.too_long(&format!("{} tokens", ids.len()))),
            None => Ok(ids),
        }
    }

    /// As `encode` gives them, each with its place in the text.
    pub fn tokens(&self, text: &str) -> Result<Vec<Token>> {
        let (mut tokens, mut start) = (Vec::with_capacity(self.encode(text, 0)?.len()), 0);
        for piece in text.split(TOKEN_BREAK) {
            let encoding = self.tokenizer.encode(piece, false).map_err(Error::item)?;
            let length = |id: &u32| self.token_bytes[*id as usize].len() - usize::from(self.is_control(*id));
            // A tokenizer's offsets may leave out spaces, so they serve only if it has changed the text.
            let (is_exact, mut end) = (encoding.get_ids().iter().map(length).sum::<usize>() == piece.len(), 0);
            for (id, (from, to)) in encoding.get_ids().iter().zip(encoding.get_offsets()) {
                let (from, to) = if is_exact { (end, end + length(id)) } else { (*from, *to) };
                end = to;
                tokens.push(Token { id: *id, bytes: start + from..start + to });
            }
            start += piece.len() + TOKEN_BREAK.len_utf8();
        }
        Ok(tokens)
    }

    pub fn is_control(&self, id: u32) -> bool {
        self.token_bytes.get(id as usize).is_some_and(|word| is_control(word))
    }

    pub fn is_end(&self, id: u32) -> bool {
        self.end_ids.contains(&id)
    }

    /// What a token adds to a reply's text. A control token adds nothing.
    pub fn bytes(&self, id: u32) -> &[u8] {
        self.token_bytes.get(id as usize).map(Vec::as_slice).filter(|word| !is_control(word)).unwrap_or_default()
    }

    /// For people to read.
    pub fn name(&self, id: u32) -> String {
        let word = self.token_bytes.get(id as usize).map_or(&[][..], Vec::as_slice);
        String::from_utf8_lossy(&word[usize::from(is_control(word))..]).into()
    }

    /// Built at the first schema, since most runs have none.
    pub fn parsers(&self) -> Result<&ParserFactory> {
        let build = || {
            let trie =
                TokTrie::from(&TokRxInfo::new(self.token_bytes.len() as u32, self.end_ids[0]), &self.token_bytes);
            let environment: TokEnv = Arc::new(ApproximateTokEnv::new(trie.with_eos_tokens(&self.end_ids)));
            let mut parsers = ParserFactory::new_simple(&environment).map_err(Error::setup)?;
            parsers.quiet();
            Ok(parsers)
        };
        self.parsers.get_or_init(build).as_ref().map_err(Error::clone)
    }
}

/// The tokens that the tokenizer puts around a text. One that is to be continued must not be ended.
fn frame(tokenizer: &tokenizers::Tokenizer, is_ended: bool) -> Result<[String; 2]> {
    let encoding = tokenizer.encode("a", true).map_err(unreadable)?;
    let (mut frame, mut side) = <([String; 2], usize)>::default();
    for (token, is_added) in encoding.get_tokens().iter().zip(encoding.get_special_tokens_mask()) {
        match is_added {
            0 => side = 1,
            _ if side == 0 || is_ended => frame[side] += &format!("{TOKEN_BREAK}{token}{TOKEN_BREAK}"),
            _ => {}
        }
    }
    Ok(frame)
}

fn is_control(word: &[u8]) -> bool {
    matches!(word, [TokTrie::SPECIAL_TOKEN_MARKER, _, ..])
}
