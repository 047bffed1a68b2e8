//! Where each sequence of a batch lies in the packed tensors.

use std::ops::Range;
use std::sync::OnceLock;

use candle_core::{Result, Tensor};

use super::Buckets;
use super::padded::Padding;

#[derive(Clone)]
pub struct Span {
    /// Its rows of keys and values.
    pub tokens: Range<usize>,
    /// Its rows of queries, which are those of its first tokens.
    pub queries: Range<usize>,
}

pub struct Layout {
    pub spans: Vec<Span>,
    pub longest: usize,
    /// For the longest sequence. Empty without relative positions.
    row_by_distance: Vec<u32>,
    padding: OnceLock<Padding>,
}

impl Layout {
    pub fn new(lengths: impl IntoIterator<Item = usize>, buckets: Option<Buckets>) -> Self {
        let (mut spans, mut end, mut longest) = (Vec::new(), 0, 0);
        for length in lengths {
            spans.push(Span { tokens: end..end + length, queries: end..end + length });
            (end, longest) = (end + length, longest.max(length));
        }
        let row_by_distance = buckets.map(|buckets| buckets.row_by_distance(longest)).unwrap_or_default();
        Self { spans, longest, row_by_distance, padding: OnceLock::new() }
    }

    /// Makes each sequence's first token its only query, and gives those rows of `states`.
    pub fn keep_first_queries(&mut self, states: &Tensor) -> Result<Tensor> {
        self.spans.iter_mut().zip(0..).for_each(|(span, row)| span.queries = row..row + 1);
        self.padding.take();
        let firsts = self.spans.iter().map(|span| span.tokens.start as u32);
        states.index_select(&Tensor::from_iter(firsts, states.device())?, 0)
    }

    /// The position table's row for each query − key among so many tokens, from −(tokens − 1) up.
    pub(super) fn row_by_distance(&self, tokens: usize) -> &[u32] {
        &self.row_by_distance[self.longest - tokens..][..2 * tokens - 1]
    }

    /// Made once for all layers, because on a GPU it must be uploaded.
    pub(super) fn padding(&self, make: impl FnOnce() -> Result<Padding>) -> Result<&Padding> {
        match self.padding.get() {
            Some(made) => Ok(made),
            None => make().map(|padding| self.padding.get_or_init(|| padding)),
        }
    }
}
