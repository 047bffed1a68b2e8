//! Which tokens of which sequences the next step computes.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::models::decoder::{Adapter, KvCache};

/// The tokens of prompts in one step. Sequences that are being decoded wait for it meanwhile.
const PROMPT_TOKENS: usize = 576;
/// A sequence waits for another that is computing at least this many more tokens of its prefix.
const MIN_PREFIX_WORTH_WAITING: usize = 32;
const MAX_KEPT: usize = 256;

/// A sequence's tokens, of which the cache holds the first.
#[derive(Default)]
pub struct SequenceTokens {
    pub ids: Vec<u32>,
    pub cache: KvCache,
    pub adapter: Option<Arc<Adapter>>,
    pub prompt_tokens: usize,
    /// No later request can use its cache, as when its adapter is being trained.
    pub is_transient: bool,
    /// Its model reads a prompt in both directions, so a shared start does not have the same states.
    pub shares_nothing: bool,
    /// Teacher forcing needs every token's state, so it must compute them all itself.
    pub needs_all_states: bool,
    /// How many came from another sequence's cache.
    pub reused: usize,
}

impl SequenceTokens {
    /// Under another adapter the same tokens have other keys and values.
    fn shared_with(&self, other: &Self) -> usize {
        if self.adapter.as_ref().map(Arc::as_ptr) != other.adapter.as_ref().map(Arc::as_ptr) {
            return 0;
        }
        self.ids.iter().zip(&other.ids).take_while(|(a, b)| a == b).count()
    }

    fn left(&self) -> usize {
        self.ids.len() - self.cache.tokens
    }
}

pub struct Scheduler {
    /// The most tokens in the caches of sequences under way.
    capacity: usize,
    /// The most in those of finished ones. It grows to what has been under way at once, up to half the capacity.
    kept_capacity: usize,
    /// The latest first.
    kept: VecDeque<SequenceTokens>,
}

impl Scheduler {
    pub fn new(capacity: usize, kept_capacity: usize) -> Self {
        Self { capacity, kept_capacity, kept: VecDeque::new() }
    }

    /// How many tokens each sequence computes now. The oldest come first. Those past the capacity give up their
    /// caches, and compute them again later.
    pub fn plan(&mut self, sequences: &mut [&mut SequenceTokens]) -> Vec<usize> {
        let (mut counts, mut held, mut prompt_budget) = (vec![0; sequences.len()], 0, PROMPT_TOKENS);
        for index in 0..sequences.len() {
            held += sequences[index].ids.len();
            let is_unstarted = sequences[index].cache.tokens == 0;
            if index > 0 && held > self.capacity {
                if !sequences[index].needs_all_states {
                    sequences[index].cache = KvCache::default();
                }
            } else if !is_unstarted || prompt_budget > 0 && self.start(sequences, index) {
                counts[index] =
                    if sequences[index].left() == 1 { 1 } else { sequences[index].left().min(prompt_budget) };
                prompt_budget = prompt_budget.saturating_sub(counts[index]);
            }
        }
        self.kept_capacity = self.kept_capacity.max(held).min(self.capacity / 2);
        counts
    }

    /// Gives a sequence the longest cached prefix. Returns false if it should wait for a longer one.
    fn start(&self, sequences: &mut [&mut SequenceTokens], index: usize) -> bool {
        let own = &*sequences[index];
        if own.needs_all_states || own.shares_nothing {
            return true;
        }
        // The last token is computed in any case, for its logits.
        let shared = |other: &SequenceTokens| own.shared_with(other).min(own.ids.len() - 1);
        let others = sequences.iter().map(|other| &**other).chain(&self.kept);
        let best = others.map(|other| (shared(other).min(other.cache.tokens), other)).max_by_key(|(count, _)| *count);
        let (count, source_sequence) = best.expect("it is among them itself");
        if sequences[..index].iter().any(|earlier| shared(earlier) >= count + MIN_PREFIX_WORTH_WAITING) {
            return false;
        }
        (sequences[index].cache, sequences[index].reused) = (source_sequence.cache.first(count), count);
        true
    }

    /// Keeps a finished sequence's cache for the next turn of its conversation.
    pub fn keep(&mut self, mut finished: SequenceTokens) {
        if finished.is_transient {
            return;
        }
        finished.ids.truncate(finished.cache.tokens);
        self.kept.retain(|old| finished.shared_with(old) < old.ids.len());
        self.kept.push_front(finished);
        let mut held = 0;
        let fits = |old: &&SequenceTokens| {
            held += old.ids.len();
            held <= self.kept_capacity
        };
        self.kept.truncate(self.kept.iter().take_while(fits).count().clamp(1, MAX_KEPT));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompt(shared: u32, own: u32) -> SequenceTokens {
        SequenceTokens { ids: (0..shared).chain([1000 + own; 10]).collect(), ..SequenceTokens::default() }
    }

    fn step(scheduler: &mut Scheduler, sequences: &mut [SequenceTokens]) -> Vec<usize> {
        let counts = scheduler.plan(&mut sequences.iter_mut().collect::<Vec<_>>());
        sequences.iter_mut().zip(&counts).for_each(|(sequence, count)| sequence.cache.tokens += count);
        counts
    }

    #[test]
    fn a_shared_start_is_computed_once() {
        let (mut scheduler, mut sequences) =
            (Scheduler::new(10_000, 0), [prompt(100, 1), prompt(100, 2), prompt(5, 3)]);
        assert_eq!(step(&mut scheduler, &mut sequences), [110, 0, 15]);
        assert_eq!(step(&mut scheduler, &mut sequences), [0, 10, 0]);
    }

    #[test]
    fn the_youngest_gives_up_its_cache_when_the_room_is_full() {
        let (mut scheduler, mut sequences) = (Scheduler::new(21, 0), [prompt(0, 1), prompt(0, 2)]);
        assert_eq!(step(&mut scheduler, &mut sequences), [10, 10]);
        sequences.iter_mut().for_each(|sequence| sequence.ids.push(7));
        assert_eq!(step(&mut scheduler, &mut sequences), [1, 0]);
        assert_eq!(sequences[1].cache.tokens, 0);
    }
}
