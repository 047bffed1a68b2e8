//! A reply as it is written, token by token.

use std::sync::Arc;

use llguidance::Matcher;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::description::Description;
use super::grammar;
use super::output::{self, Format};
use super::sampling::{self, Sampling};
use super::vocabulary::{Prompt, Vocabulary};
use crate::chat::{Call, Request};
use crate::digest;
use crate::error::Result;

pub struct Writing {
    request: Arc<Request>,
    format: Format,
    sampling: Sampling,
    rng: ChaCha8Rng,
    matcher: Option<Matcher>,
    prompt_tokens: usize,
    /// With the prompt.
    most_tokens: usize,
    bytes: Vec<u8>,
    /// How much of the text the caller has been given.
    told: usize,
    logprobs: Vec<Value>,
}

impl Writing {
    /// With the prompt's tokens.
    pub fn start(
        request: Arc<Request>,
        description: &Description,
        vocabulary: &Vocabulary,
    ) -> Result<(Self, Vec<u32>)> {
        let Prompt { ids, format } = vocabulary.prompt(&request)?;
        let matcher = grammar::of(&request, &format).map(|grammar| grammar::matcher(vocabulary.parsers()?, grammar));
        let writing = Self {
            sampling: description.wording.sampling.for_request(&request),
            // Never by the order of arrival, so that a reply does not depend on what else is asked.
            rng: ChaCha8Rng::from_seed(digest::of_json(json!([request.seed, request.sample, ids]))),
            matcher: matcher.transpose()?,
            prompt_tokens: ids.len(),
            most_tokens: description.config.max_tokens().min(ids.len() + request.max_tokens() as usize),
            bytes: Vec::new(),
            told: 0,
            logprobs: Vec::new(),
            format,
            request,
        };
        Ok((writing, ids))
    }

    /// Adds a token to `ids`. Gives the reply if it was the last.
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
        let is_last = has_ended || ids.len() >= self.most_tokens;
        if !is_last && !call.has_listener() {
            return Ok(None);
        }
        let written = String::from_utf8_lossy(&self.bytes);
        let written = written.strip_prefix(' ').filter(|_| vocabulary.adds_space).unwrap_or(&written);
        let message = is_last.then(|| self.format.message(written));
        let text = match &message {
            Some(message) => message["content"].as_str().unwrap_or_default(),
            None => self.format.settled_text(written, self.request.stop.as_deref().unwrap_or_default()),
        };
        call.say(text.get(self.told..).unwrap_or_default());
        self.told = self.told.max(text.len());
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

    /// Says whether that completed a stop text, which is then taken off.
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

/// Of the model's own distribution, before the temperature and the grammar.
fn logprob_entry(logits: &[f32], id: u32, count: usize, vocabulary: &Vocabulary) -> Value {
    let total = sampling::log_total(logits);
    let entry = |(id, logit): (u32, f32)| json!({ "token": vocabulary.name(id), "id": id, "logprob": f64::from(logit) - total });
    let mut own = entry((id, logits[id as usize]));
    own["top_logprobs"] = sampling::likeliest(logits, f32::NEG_INFINITY, Some(count)).into_iter().map(entry).collect();
    own
}
