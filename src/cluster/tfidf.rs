//! Texts as unit vectors of weighted terms.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;

use super::Sparse;
use crate::text;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pairs: bool,
    min_texts: usize,
    stopwords: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { pairs: true, min_texts: 1, stopwords: Vec::new() }
    }
}

pub struct TfIdf {
    /// Sorted. A term's place is its dimension.
    pub terms: Vec<String>,
    pub rows: Vec<Sparse>,
}

impl TfIdf {
    pub fn new(texts: &[String], options: &Options) -> Self {
        let stopwords: HashSet<String> = options.stopwords.iter().map(|word| text::normalize(word)).collect();
        let mut postings = BTreeMap::<String, Vec<(usize, f64)>>::new();
        for (row, content) in texts.iter().enumerate() {
            let content = text::normalize(content);
            let words: Vec<&str> =
                text::words(&content).iter().map(|word| word.text).filter(|word| !stopwords.contains(*word)).collect();
            let pairs = words.windows(2).filter(|_| options.pairs).map(|pair| pair.join(" "));
            for term in words.iter().map(|word| (*word).to_owned()).chain(pairs) {
                let counts = postings.entry(term).or_default();
                match counts.last_mut() {
                    Some((last, count)) if *last == row => *count += 1.0,
                    _ => counts.push((row, 1.0)),
                }
            }
        }
        postings.retain(|_, counts| counts.len() >= options.min_texts);

        let mut rows = vec![Sparse::new(); texts.len()];
        for (dimension, counts) in postings.values().enumerate() {
            let idf = ((1 + texts.len()) as f64 / (1 + counts.len()) as f64).ln() + 1.0;
            counts.iter().for_each(|(row, count)| rows[*row].push((dimension, count * idf)));
        }
        for row in &mut rows {
            let norm = row.iter().map(|(_, weight)| weight * weight).sum::<f64>().sqrt();
            row.iter_mut().for_each(|(_, weight)| *weight /= norm);
        }
        Self { terms: postings.into_keys().collect(), rows }
    }

    /// The heaviest terms of the mean of some rows.
    pub fn heaviest(&self, rows: &[usize], count: usize) -> Vec<(&str, f64)> {
        let mut means = BTreeMap::<usize, f64>::new();
        for (dimension, weight) in rows.iter().flat_map(|row| &self.rows[*row]) {
            *means.entry(*dimension).or_default() += weight / rows.len() as f64;
        }
        let mut terms: Vec<_> = means.into_iter().map(|(dimension, mean)| (&*self.terms[dimension], mean)).collect();
        terms.sort_by(|a, b| b.1.total_cmp(&a.1));
        terms.truncate(count);
        terms
    }
}
