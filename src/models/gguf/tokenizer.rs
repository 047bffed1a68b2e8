//! A GGUF file's vocabulary, as a `tokenizer.json`.
//!
//! candle has a converter too, but it lacks SentencePiece, and takes any unknown way of splitting words for GPT-2's.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::{Header, to_json};
use crate::error::{Error, Result};

/// A file names only one or two of the tokens that end a reply.
const END_TOKENS: [&str; 7] =
    ["<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<end_of_turn>", "<|endoftext|>", "<|end_of_text|>"];
const NORMAL: u64 = 1;
const UNKNOWN: u64 = 2;
const CONTROL: u64 = 3;
const USER_DEFINED: u64 = 4;
const SPACE: &str = "▁";

enum Kind {
    SentencePiece,
    /// Byte-level BPE, with what comes before its merges.
    Bytes {
        splits: Value,
        is_composed: bool,
        prefers_whole_words: bool,
    },
}

pub struct Words<'a> {
    header: &'a Header,
    kind: Kind,
    texts: Vec<&'a str>,
}

impl Header {
    pub(super) fn words(&self) -> Result<Words<'_>> {
        let name = |key: &str| self.get(key).as_str().unwrap_or("default").to_owned();
        let kind = match &*name("tokenizer.ggml.model") {
            "llama" => Kind::SentencePiece,
            "gpt2" => byte_level(&name("tokenizer.ggml.pre"))?,
            other => {
                return Err(Error::setup(format!("its tokenizer is of the kind {other:?}, which is not supported")));
            }
        };
        let texts = self.list("tokenizer.ggml.tokens").iter().map(|token| token.to_string().map(String::as_str).ok());
        let texts = texts.collect::<Option<Vec<_>>>().filter(|texts| !texts.is_empty());
        Ok(Words { header: self, kind, texts: texts.ok_or_else(|| Error::setup("it has no list of tokens"))? })
    }

    pub fn tokenizer(&self) -> Result<Value> {
        Ok(self.words()?.tokenizer())
    }
}

/// A file holds only the name of its pattern. The patterns are those of the models' own tokenizers.
fn byte_level(name: &str) -> Result<Kind> {
    let (lead, endings) = (r"[^\r\n\p{L}\p{N}]?", "(?i:'s|'t|'re|'ve|'m|'ll|'d)");
    let (upper, lower) = (r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]");
    let by_case = |ending: &str| format!("{lead}{upper}*{lower}+{ending}|{lead}{upper}+{lower}*{ending}");
    let whole = format!(r"{endings}|{lead}\p{{L}}+");
    let by_pattern = |words: &str, digits: u8, trailing: &str| {
        let pattern =
            format!(r"{words}|\p{{N}}{{1,{digits}}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n{trailing}]*|\s*[\r\n]+|\s+(?!\S)|\s+");
        json!([{ "type": "Split", "pattern": { "Regex": pattern }, "behavior": "Isolated", "invert": false }, bytes(false)])
    };
    let (splits, is_composed, prefers_whole_words) = match name {
        "gpt-2" => (json!([bytes(true)]), false, false),
        "smollm" => (json!([{ "type": "Digits", "individual_digits": true }, bytes(true)]), false, false),
        "llama3" | "llama-v3" | "llama-bpe" | "smaug-bpe" => (by_pattern(&whole, 3, ""), false, true),
        "dbrx" => (by_pattern(&whole, 3, ""), false, false),
        "qwen2" | "deepseek-r1-qwen" => (by_pattern(&whole, 1, ""), true, false),
        "gpt-4o" => (by_pattern(&by_case(&format!("{endings}?")), 3, "/"), false, false),
        "tekken" | "pixtral" => (by_pattern(&by_case(""), 1, "/"), false, true),
        _ => {
            return Err(Error::setup(format!(
                "its tokenizer splits words in the way {name:?}, which is not supported"
            )));
        }
    };
    Ok(Kind::Bytes { splits, is_composed, prefers_whole_words })
}

fn bytes(splits_as_gpt2: bool) -> Value {
    json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": splits_as_gpt2 })
}

impl Words<'_> {
    pub fn count(&self) -> usize {
        self.texts.len()
    }

    fn setting(&self, key: &str) -> Value {
        self.header.get(&format!("tokenizer.ggml.{key}"))
    }

    fn id_of(&self, role: &str) -> Option<usize> {
        self.setting(&format!("{role}_token_id")).as_u64().map(|id| id as usize).filter(|id| *id < self.count())
    }

    pub fn named(&self, role: &str) -> Option<&str> {
        self.id_of(role).map(|id| self.texts[id])
    }

    pub fn end_ids(&self) -> Vec<usize> {
        let by_text = (0..self.count()).filter(|id| END_TOKENS.contains(&self.texts[*id]));
        ["eos", "eot", "eom"].into_iter().filter_map(|role| self.id_of(role)).chain(by_text).collect()
    }

    fn type_of(&self, id: usize) -> u64 {
        let types = self.header.list("tokenizer.ggml.token_type");
        types.get(id).and_then(|own| to_json(own).as_u64()).unwrap_or(NORMAL)
    }

    fn tokenizer(&self) -> Value {
        let vocab: Map<String, Value> =
            self.texts.iter().zip(0..).map(|(text, id): (_, u32)| ((*text).into(), id.into())).collect();
        let (mut file, adds_start) = match &self.kind {
            Kind::SentencePiece => (self.sentence_piece(), true),
            Kind::Bytes { splits, is_composed, prefers_whole_words } => {
                let file = json!({
                    "normalizer": is_composed.then(|| json!({ "type": "NFC" })),
                    "pre_tokenizer": { "type": "Sequence", "pretokenizers": splits },
                    "decoder": bytes(false),
                    "model": { "type": "BPE", "merges": self.setting("merges"), "ignore_merges": prefers_whole_words },
                });
                (file, *prefers_whole_words && self.setting("pre") != "smaug-bpe")
            }
        };
        file["model"]["vocab"] = vocab.into();
        file["added_tokens"] = self.added_tokens().into();
        if let Some(id) = self.id_of("bos").filter(|_| self.setting("add_bos_token").as_bool().unwrap_or(adds_start)) {
            let single =
                json!([{ "SpecialToken": { "id": "bos", "type_id": 0 } }, { "Sequence": { "id": "A", "type_id": 0 } }]);
            let tokens = json!({ "bos": { "id": "bos", "ids": [id], "tokens": [self.texts[id]] } });
            file["post_processor"] =
                json!({ "type": "TemplateProcessing", "single": single, "pair": single, "special_tokens": tokens });
        }
        file
    }

    /// Those that are found in a text before it is split.
    fn added_tokens(&self) -> Vec<Value> {
        let (ends, is_phi3) =
            (self.end_ids(), self.header.architecture() == "phi3" && matches!(self.kind, Kind::SentencePiece));
        let start = self.id_of("bos");
        let added = |(id, text): (usize, &&str)| {
            let is_special = matches!(self.type_of(id), UNKNOWN | CONTROL) || ends.contains(&id) || start == Some(id);
            let takes_spaces = is_phi3 && !["<unk>", "<s>", "<|endoftext|>"].contains(text);
            (!text.is_empty() && (is_special || self.type_of(id) == USER_DEFINED)).then(|| {
                json!({
                    "id": id, "content": text, "special": is_special,
                    "single_word": false, "lstrip": false, "rstrip": takes_spaces, "normalized": false,
                })
            })
        };
        self.texts.iter().enumerate().filter_map(added).collect()
    }

    fn sentence_piece(&self) -> Value {
        let replace = |old: &str, new: &str| json!({ "type": "Replace", "pattern": { "String": old }, "content": new });
        let mut normalizers = vec![replace(" ", SPACE)];
        let mut decoders = vec![replace(SPACE, " "), json!({ "type": "ByteFallback" }), json!({ "type": "Fuse" })];
        if self.setting("add_space_prefix") != false {
            normalizers.push(json!({ "type": "Prepend", "prepend": SPACE }));
            decoders.push(json!({ "type": "Strip", "content": " ", "start": 1, "stop": 0 }));
        }
        json!({
            "normalizer": { "type": "Sequence", "normalizers": normalizers },
            "decoder": { "type": "Sequence", "decoders": decoders },
            "model": { "type": "BPE", "merges": self.merges_by_score(), "byte_fallback": true, "unk_token": self.named("unknown") },
        })
    }

    /// SentencePiece joins the two neighbours that make the token with the best score.
    fn merges_by_score(&self) -> Vec<[&str; 2]> {
        let scores = self.header.list("tokenizer.ggml.scores");
        let score = |id: usize| scores.get(id).and_then(|score| score.to_f32().ok()).unwrap_or(0.0);
        let ids: HashMap<&str, usize> = self.texts.iter().copied().zip(0..).collect();
        let mut made: Vec<usize> = (0..self.count()).filter(|id| self.type_of(*id) == NORMAL).collect();
        made.sort_by(|a, b| score(*b).total_cmp(&score(*a)));
        let cuts = |id: usize| {
            let text = self.texts[id];
            text.char_indices().skip(1).map(move |(at, _)| [&text[..at], &text[at..]])
        };
        made.into_iter().flat_map(cuts).filter(|halves| halves.iter().all(|half| ids.contains_key(half))).collect()
    }
}
