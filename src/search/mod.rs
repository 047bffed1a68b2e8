//! Ranking by words and by vectors.

pub mod bm25;
pub mod nearest;
pub mod trigrams;

pub struct Hit {
    /// From 0, in the order that the index was built in.
    pub index: usize,
    pub score: f64,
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
