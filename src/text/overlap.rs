//! How much wording texts have in common.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rayon::prelude::*;
use serde::Serialize;
use unicode_segmentation::UnicodeSegmentation;

/// In words. Unrelated texts on one topic share few runs this long.
const NGRAM_WORDS: usize = 5;

#[derive(Serialize)]
pub struct Overlap {
    of_text: Option<f64>,
    of_other: Option<f64>,
}

/// For each text, its overlap with each of the others.
pub fn overlaps(texts: &[&str], others: &[&str]) -> Vec<Vec<Overlap>> {
    let [texts, others] = [texts, others].map(|all| all.par_iter().map(|text| ngrams(text)).collect::<Vec<_>>());
    let between = |text: &[u64], other: &[u64]| {
        let (fewer, more) = if text.len() < other.len() { (text, other) } else { (other, text) };
        let shared = fewer.iter().filter(|ngram| more.binary_search(ngram).is_ok()).count();
        let share = |whole: &[u64]| (!whole.is_empty()).then(|| shared as f64 / whole.len() as f64);
        Overlap { of_text: share(text), of_other: share(other) }
    };
    texts.iter().map(|text| others.par_iter().map(|other| between(text, other)).collect()).collect()
}

/// The hashes of a text's distinct runs of words, sorted.
fn ngrams(text: &str) -> Vec<u64> {
    let hash = |word: &str| BuildHasherDefault::<DefaultHasher>::new().hash_one(word);
    let words: Vec<u64> = super::fold(text).unicode_words().map(hash).collect();
    let combined = |ngram: &[u64]| ngram.iter().fold(0, |all: u64, word| all.rotate_left(7) ^ word);
    let mut ngrams: Vec<u64> = words.windows(NGRAM_WORDS).map(combined).collect();
    ngrams.sort_unstable();
    ngrams.dedup();
    ngrams
}
