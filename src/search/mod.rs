//! Ranking by words and by vectors.

pub mod bm25;
pub mod nearest;
pub mod trigrams;

pub struct Hit {
    /// From 0, in the order that the index was built in.
    pub index: usize,
    pub score: f64,
}

/// Reciprocal rank fusion: an entry scores 1 / (`offset` + its rank) in each ranking that has it.
pub fn merge(rankings: &[Vec<usize>], offset: f64) -> Vec<Hit> {
    let mut scores = std::collections::BTreeMap::new();
    for (index, rank) in rankings.iter().flat_map(|ranking| ranking.iter().zip(1..)) {
        *scores.entry(*index).or_default() += (offset + f64::from(rank)).recip();
    }
    best(scores.into_iter().map(|(index, score)| Hit { index, score }).collect(), usize::MAX)
}

/// The `k` highest scores. Of equal ones, the earlier comes first.
fn best(mut hits: Vec<Hit>, k: usize) -> Vec<Hit> {
    let order = |a: &Hit, b: &Hit| b.score.total_cmp(&a.score).then(a.index.cmp(&b.index));
    if k < hits.len() {
        hits.select_nth_unstable_by(k, order);
        hits.truncate(k);
    }
    hits.sort_by(order);
    hits
}
