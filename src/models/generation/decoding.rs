//! Decoding a reply, token by token.

use std::sync::Arc;

use llguidance::Matcher;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::grammar;
use super::info::ModelInfo;
use super::output::{self, Format};
use super::sampling::{self, Sampling};
use super::vocabulary::{Prompt, Vocabulary};
use crate::chat::{Call, Request};
use crate::digest;
use crate::error::Result;

pub struct Decoding {
    request: Arc<Request>,
    format: Format,
    sampling: Sampling,
    rng: ChaCha8Rng,
    matcher: Option<Matcher>,
    prompt_tokens: usize,
    /// Including the prompt.
    max_total_tokens: usize,
    bytes: Vec<u8>,
    /// How much of the text the caller has been given.
    streamed: usize,
    logprobs: Vec<Value>,
}

impl Decoding {
    /// Also returns the prompt's tokens.
    pub fn start(request: Arc<Request>, info: &ModelInfo, vocabulary: &Vocabulary) -> Result<(Self, Vec<u32>)> {
        let Prompt { ids, format } = vocabulary.prompt(&request)?;
        let matcher = grammar::of(&request, &format).map(|grammar| grammar::matcher(vocabulary.parsers()?, grammar));
        let decoding = Self {
            sampling: info.chat_config.sampling.for_request(&request),
            // Never by the order of arrival, so that a reply does not depend on what else is asked.
            rng: ChaCha8Rng::from_seed(digest::of_json(json!([request.seed, request.sample, ids]))),
            matcher: matcher.transpose()?,
            prompt_tokens: ids.len(),
            max_total_tokens: vocabulary.context.min(ids.len() + request.max_tokens() as usize),
            bytes: Vec::new(),
            streamed: 0,
            logprobs: Vec::new(),
            format,
            request,
        };
        Ok((decoding, ids))
    }

    /// Adds a token to `ids`. Returns the reply if it was the last.
    pub fn advance(
        &mut self,
        logits: &[f32],
        ids: &mut Vec<u32>,
        vocabulary: &Vocabulary,
        call: &Call,
    ) -> Result<Option<Value>> {
        let id = self.choose(logits, ids, vocabulary)?;
        ids.push(id);
        self.logprobs.extend(self.request.logprobs.map(|count| logprob_entry(logits, id, count, vocabulary)));
        let has_ended = vocabulary.is_end(id) || self.append(vocabulary.bytes(id));
        let is_last = has_ended || ids.len() >= self.max_total_tokens;
        if !is_last && !call.has_listener() {
            return Ok(None);
        }
        let written = String::from_utf8_lossy(&self.bytes);
        let written = vocabulary.reply_text(&written);
        let message = is_last.then(|| self.format.message(written));
        let text = match &message {
            Some(message) => message["content"].as_str().unwrap_or_default(),
            None => self.format.stable_text(written, self.request.stop.as_deref().unwrap_or_default()),
        };
        call.emit(text.get(self.streamed..).unwrap_or_default());
        self.streamed = self.streamed.max(text.len());
        let (logprobs, own_ids) = (self.request.logprobs.map(|_| &self.logprobs[..]), &ids[self.prompt_tokens..]);
        Ok(message.map(|message| output::reply(&message, logprobs, has_ended, self.prompt_tokens, own_ids)))
    }

    fn choose(&mut self, logits: &[f32], earlier: &[u32], vocabulary: &Vocabulary) -> Result<u32> {
        let mut allowed = logits.to_vec();
        if let Some(matcher) = &mut self.matcher {
            let mask = matcher.compute_mask_or_eos().map_err(|error| grammar::failure(&error))?;
            mask.iter_unset_entries(|id| allowed.get_mut(id).into_iter().for_each(|logit| *logit = f32::NEG_INFINITY));
        }
        let id = self.sampling.choose(&mut allowed, earlier, &mut self.rng);
        if let Some(matcher) = self.matcher.as_mut().filter(|_| !vocabulary.is_end(id)) {
            matcher.consume_token(id).map_err(|error| grammar::failure(&error))?;
        }
        Ok(id)
    }

    /// Returns whether that completed a stop text, which is then taken off.
    fn append(&mut self, bytes: &[u8]) -> bool {
        let before = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        let start_of = |stop: &String| {
            let from = before.saturating_sub(stop.len());
            Some(from + self.bytes[from..].windows(stop.len()).position(|window| window == stop.as_bytes())?)
        };
        let start = self.request.stop.iter().flatten().filter_map(start_of).min();
        start.inspect(|start| self.bytes.truncate(*start)).is_some()
    }
}

/// Log-probabilities are from the model's own distribution, before the temperature and the grammar.
fn logprob_entry(logits: &[f32], id: u32, count: usize, vocabulary: &Vocabulary) -> Value {
    let total = sampling::log_sum_exp(logits);
    let entry = |(id, logit): (u32, f32)| json!({ "token": vocabulary.name(id), "id": id, "logprob": f64::from(logit) - total });
    let mut own = entry((id, logits[id as usize]));
    own["top_logprobs"] = sampling::top_logits(logits, f32::NEG_INFINITY, Some(count)).into_iter().map(entry).collect();
    own
}
