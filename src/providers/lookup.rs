//! Which key of the cache a call has.
//!
//! A request has a plain key. Each draw of it has a key of its own, made from that one. A reply that must not be
//! used again stays where it is, and the next takes a further key.

use hex::FromHex;
use serde_json::{Value, json};

use super::billed_call::Question;
use super::{Draw, Provider};
use crate::cache::failure_key;
use crate::chat::{Reply, Usage};
use crate::digest::{self, Hash};
use crate::error::Result;

/// Pruning may leave gaps among a call's keys, so this many are looked at past the first free one.
const KEYS_PAST_A_GAP: u32 = 3;
/// Of a call's keys, a replay looks for so many among those of its run.
const MOST_REPLAYED_KEYS: u32 = 64;

fn draw_key(plain: &Hash, draw: &Draw) -> Hash {
    digest::of_json(json!({ "draw": draw.name, "of": hex::encode(plain) }))
}

fn further_key(first: &Hash, number: u32) -> Hash {
    if number == 0 { *first } else { digest::of_json(json!({ "again": number, "of": hex::encode(first) })) }
}

impl Provider {
    /// Where the reply is, or is to go.
    pub(super) fn key_of(&self, plain: Hash, question: &Question, draw: Option<&Draw>) -> Result<Hash> {
        let own = draw.map_or(plain, |draw| draw_key(&plain, draw));
        if let Some(key) = self.replayed_key(plain, own)? {
            return Ok(key);
        }
        let is_plain = draw.map_or(Ok(true), |draw| self.takes_plain_key(&plain, &own, draw))?;
        self.first_usable(if is_plain { plain } else { own }, question)
    }

    /// A replay takes what its run took. A run from before draws were told apart took the plain key for each.
    fn replayed_key(&self, plain: Hash, own: Hash) -> Result<Option<Hash>> {
        let Some(used) = &self.shared.replayed_keys else { return Ok(None) };
        let among_used = |first: Hash| {
            let mut keys = (0..MOST_REPLAYED_KEYS).map(|number| further_key(&first, number));
            keys.clone().find(|key| used.contains(key)).or_else(|| keys.find(|key| used.contains(&failure_key(key))))
        };
        if let Some(key) = among_used(own).or_else(|| among_used(plain)) {
            return Ok(Some(key));
        }
        // The keys of a command that the run started are in that command's run.
        let cache = &self.shared.models.cache;
        Ok((!cache.has(&own)? && cache.has(&plain)? && cache.owner(&plain)?.is_none()).then_some(plain))
    }

    /// A reply from before draws were told apart lies under the plain key, and becomes one place's first draw.
    fn takes_plain_key(&self, plain: &Hash, own: &Hash, draw: &Draw) -> Result<bool> {
        let cache = &self.shared.models.cache;
        if !draw.is_first {
            return Ok(false);
        }
        if let Some(owner) = cache.owner(plain)? {
            return Ok(owner == draw.name);
        }
        if cache.has(own)? {
            return Ok(false);
        }
        if cache.has(plain)? {
            return cache.adopt(plain, &draw.name);
        }
        let has_failed = || Ok(self.shared.terms.is_offline && cache.failure(plain)?.is_some());
        if draw.name == Draw::first_of_script().name { Ok(true) } else { has_failed() }
    }

    /// Several transcripts may hold one reply from before draws were told apart. Says whether it stays this one's.
    pub fn keeps_older_reply(&self, reply: &Reply, transcript: &str, draw: &Draw) -> Result<bool> {
        let cache = &self.shared.models.cache;
        let key = reply.key.as_ref().and_then(|key| Hash::from_hex(key).ok());
        let Some(plain) = key.filter(|_| reply.draw.is_none() && self.shared.replayed_keys.is_none()) else {
            return Ok(true);
        };
        let is_cached = cache
            .get(&plain)?
            .is_some_and(|own| serde_json::from_slice::<Value>(&own).ok().as_ref() == Some(&reply.raw));
        let (is_own_draw, in_transcripts) =
            (cache.adopt(&plain, &draw.name)?, digest::of_json(json!([reply.key, reply.raw])));
        // By its path too, so that it keeps the reply when the script's items change.
        if is_cached && !is_own_draw {
            return Ok(cache.owner(&in_transcripts)?.as_deref() == Some(transcript));
        }
        Ok(cache.adopt(&in_transcripts, transcript)? || is_own_draw)
    }

    /// The key of the first reply that may be used, else the first free one.
    fn first_usable(&self, first: Hash, question: &Question) -> Result<Hash> {
        let (mut free, mut last_useless) = (None, None);
        for number in 0.. {
            let key = further_key(&first, number);
            match (self.shared.models.cache.get(&key)?, free) {
                (Some(reply), _) => {
                    let raw = serde_json::from_slice(&reply).unwrap_or_default();
                    if !self.is_retired(&raw)? {
                        if !self.is_useless(raw, question) {
                            return Ok(key);
                        }
                        last_useless = Some(key);
                    }
                }
                (None, None) => free = Some(number),
                (None, Some(gap)) if number >= gap + KEYS_PAST_A_GAP => break,
                (None, Some(_)) => {}
            }
        }
        let free = further_key(&first, free.expect("the search ends past a free key"));
        Ok(last_useless.filter(|_| self.shared.terms.is_offline).unwrap_or(free))
    }

    /// The next try may go better: the server's context may have been raised, or the script has asked for one.
    fn is_useless(&self, raw: Value, question: &Question) -> bool {
        let Question::Chat(request) = question else { return false };
        if self.refuses_as_truncated(request, &Usage::of(&raw)) {
            return true;
        }
        let is_answer = |mut reply: Reply| {
            let is_whole = !reply.cut_off && !self.shows_truncation(request, &reply.usage);
            is_whole && reply.stop_reason != "refusal" && reply.check(request).is_ok() && !reply.lacks_value(request)
        };
        request.ask_again && !Reply::read(raw).is_ok_and(is_answer)
    }
}
