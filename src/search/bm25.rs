//! BM25, with Lucene's form of the inverse document frequency.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rust_stemmers::{Algorithm, Stemmer};
use serde::{Deserialize, Serialize};

use super::{Hit, best};
use crate::error::{Error, OnFile, Result};
use crate::{text, workspace};

/// Of a saved index. Raise it when words are split or stemmed otherwise.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    k1: f64,
    b: f64,
    stem: bool,
    stopwords: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { k1: 1.2, b: 0.75, stem: true, stopwords: Vec::new() }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Bm25 {
    format: u32,
    options: Options,
    stopwords: HashSet<String>,
    term_ids: HashMap<String, usize>,
    /// For each term, the documents that hold it and how often.
    postings: Vec<Vec<(u32, u32)>>,
    lengths: Vec<u32>,
    mean_length: f64,
}

impl Bm25 {
    pub fn new(texts: &[impl AsRef<str>], options: Options) -> Result<Self> {
        if options.k1 < 0.0 || !(0.0..=1.0).contains(&options.b) {
            return Err(Error::setup("BM25 needs k1 of 0 or more, and b from 0 to 1"));
        }
        let stopwords = options.stopwords.iter().map(|word| text::normalize(word)).collect();
        let mut index = Self { format: FORMAT, options, stopwords, ..Self::default() };
        // Stemming is the slow part, so each spelling is stemmed once.
        let mut ids_by_word: HashMap<String, Option<usize>> = HashMap::new();
        for (document, text) in (0..).zip(texts) {
            let mut length = 0;
            for word in words(&text::normalize(text.as_ref())) {
                if !ids_by_word.contains_key(word) {
                    ids_by_word.insert(word.to_owned(), index.term(word).map(|term| index.add_term(term)));
                }
                let Some(id) = ids_by_word[word] else { continue };
                match index.postings[id].last_mut() {
                    Some((last, count)) if *last == document => *count += 1,
                    _ => index.postings[id].push((document, 1)),
                }
                length += 1;
            }
            index.lengths.push(length);
        }
        index.mean_length = index.lengths.iter().copied().map(f64::from).sum::<f64>() / texts.len().max(1) as f64;
        Ok(index)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        workspace::write_whole(path, &serde_json::to_vec(self).map_err(Error::item)?[..])
    }

    pub fn load(path: &Path) -> Result<Self> {
        let index = serde_json::from_slice::<Self>(&std::fs::read(path).cannot("read", path)?).ok();
        let is_sound = |index: &Self| {
            index.term_ids.values().all(|id| *id < index.postings.len())
                && index.postings.iter().flatten().all(|(document, _)| (*document as usize) < index.len())
        };
        let index = index.filter(|index| index.format == FORMAT && is_sound(index));
        index.ok_or_else(|| Error::item(format!("{} is not an index of format {FORMAT}", path.display())))
    }

    pub fn len(&self) -> usize {
        self.lengths.len()
    }

    /// Only documents that share a term with the query.
    pub fn search(&self, query: &str, k: usize) -> Vec<Hit> {
        let Options { k1, b, .. } = self.options;
        let (mut scores, mut holders_of_any) = (vec![0.0; self.len()], Vec::new());
        for id in words(&text::normalize(query)).filter_map(|word| self.term_ids.get(&self.term(word)?)) {
            let holders = self.postings[*id].len() as f64;
            let rarity = (1.0 + (self.len() as f64 - holders + 0.5) / (holders + 0.5)).ln();
            for (document, count) in &self.postings[*id] {
                let (count, length) = (f64::from(*count), f64::from(self.lengths[*document as usize]));
                let saturation = count + k1 * (1.0 - b + b * length / self.mean_length);
                let score = &mut scores[*document as usize];
                holders_of_any.extend((*score == 0.0).then_some(*document as usize));
                *score += rarity * count * (k1 + 1.0) / saturation;
            }
        }
        best(holders_of_any.into_iter().map(|index| Hit { index, score: scores[index] }).collect(), k)
    }

    fn term(&self, word: &str) -> Option<String> {
        let stem = || Stemmer::create(Algorithm::English).stem(&word.replace('’', "'")).into_owned();
        (!self.stopwords.contains(word)).then(|| if self.options.stem { stem() } else { word.to_owned() })
    }

    fn add_term(&mut self, term: String) -> usize {
        *self.term_ids.entry(term).or_insert_with(|| {
            self.postings.push(Vec::new());
            self.postings.len() - 1
        })
    }
}

fn words(normalized: &str) -> impl Iterator<Item = &str> {
    text::words(normalized).into_iter().map(|word| word.text)
}
