//! Grouping texts and vectors.

pub mod kmeans;
pub mod tfidf;

/// A point's dimensions that are not zero, with their values.
pub type Sparse = Vec<(usize, f64)>;
