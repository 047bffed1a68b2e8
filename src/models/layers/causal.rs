//! A decoder's attention, with the keys and values that each sequence keeps from step to step.

use std::ops::Range;
use std::sync::Arc;

use candle_core::{DType, Result, Tensor};
use rayon::prelude::*;
use warrant_kernels::{Group, GroupScratch, Kernels, PAGE_TOKENS, Page, Query, zeros};

use super::padded::split_heads;
use super::{matrix, with_both, with_values};

/// Tokens of one sequence and head that a thread takes at a time.
const TOKENS_PER_TASK: usize = 24;
/// Queries whose scores the reference implementation holds at a time.
const REFERENCE_QUERIES: usize = 576;

/// One layer's keys and values for one sequence. A copy shares them until either is written to.
#[derive(Clone, Default)]
pub struct LayerKvCache {
    pages: Vec<Arc<Page>>,
    /// For the reference implementation, each `[heads, tokens, size]`.
    tensors: Option<[Tensor; 2]>,
}

impl LayerKvCache {
    pub fn first(&self, tokens: usize) -> Self {
        let pages = self.pages.iter().take(tokens.div_ceil(PAGE_TOKENS)).cloned().collect();
        Self { pages, tensors: self.tensors.clone() }
    }
}

/// One sequence's part of a step.
pub struct SequenceSlice<'a> {
    pub kv_cache: &'a mut LayerKvCache,
    /// The position of its first new token.
    pub start: usize,
    pub tokens: usize,
    /// How many of its last tokens have a query.
    pub queries: usize,
}

pub struct CausalAttention {
    pub heads: usize,
    pub key_heads: usize,
    pub size: usize,
    /// How many tokens a token sees, with itself. There are no gradients past it.
    pub window: Option<usize>,
    /// The kernels keep keys and values in bfloat16.
    pub has_small_cache: bool,
    pub kernels: Option<Kernels>,
}

impl CausalAttention {
    /// Adds the keys and values to each sequence's KV cache, and gives a row for each query.
    pub fn forward(&self, [query, key, value]: [&Tensor; 3], slices: &mut [SequenceSlice]) -> Result<Tensor> {
        let Some(kernels) = self.kernels else { return self.reference([query, key, value], slices) };
        with_both([key, value], |key, value| self.append_to_cache(key, value, slices))?;
        matrix(with_values(query, |query| self.optimized(kernels, query, slices))?, self.heads * self.size)
    }

    fn visible_from(&self, position: usize) -> Range<usize> {
        self.window.map_or(0, |window| (position + 1).saturating_sub(window))..position + 1
    }

    fn append_to_cache(&self, key: &[f32], value: &[f32], slices: &mut [SequenceSlice]) {
        let width = self.key_heads * self.size;
        let mut rows = key.chunks_exact(width).zip(value.chunks_exact(width));
        for SequenceSlice { kv_cache, start, tokens, .. } in slices {
            kv_cache.pages.resize_with((*start + *tokens).div_ceil(PAGE_TOKENS), || {
                Page::new(self.key_heads, self.size, self.has_small_cache).into()
            });
            for (position, (key, value)) in (*start..*start + *tokens).zip(&mut rows) {
                Arc::make_mut(&mut kv_cache.pages[position / PAGE_TOKENS]).put(
                    position % PAGE_TOKENS,
                    self.size,
                    key,
                    value,
                );
            }
        }
    }

    fn optimized(&self, kernels: Kernels, query: &[f32], slices: &[SequenceSlice]) -> Vec<f32> {
        let mut out = zeros(query.len());
        let (mut pieces, mut groups) = (query.chunks_exact(self.size).zip(out.chunks_exact_mut(self.size)), Vec::new());
        for SequenceSlice { kv_cache, start, tokens, queries } in slices {
            for (count, position) in (start + tokens - queries..start + tokens).enumerate() {
                if count % TOKENS_PER_TASK == 0 {
                    groups.extend((0..self.key_heads).map(|head| Group {
                        pages: &kv_cache.pages,
                        head,
                        queries: Vec::new(),
                    }));
                }
                let first = groups.len() - self.key_heads;
                for (head, (values, out)) in (0..self.heads).zip(&mut pieces) {
                    groups[first + head * self.key_heads / self.heads].queries.push(Query {
                        values,
                        visible: self.visible_from(position),
                        out,
                    });
                }
            }
        }
        groups
            .into_par_iter()
            .for_each_init(GroupScratch::default, |scratch, group| kernels.attend_causally(group, scratch));
        out
    }

    fn reference(&self, [query, key, value]: [&Tensor; 3], slices: &mut [SequenceSlice]) -> Result<Tensor> {
        let (mut outputs, mut row, mut query_row) = (Vec::new(), 0, 0);
        for SequenceSlice { kv_cache, start, tokens, queries } in slices {
            let extended = |index: usize, new: &Tensor| {
                let new = split_heads(&new.narrow(0, row, *tokens)?, self.key_heads)?;
                match &kv_cache.tensors {
                    Some(old) if *start > 0 => Tensor::cat(&[old[index].narrow(1, 0, *start)?, new], 1)?.contiguous(),
                    _ => Ok(new),
                }
            };
            let [keys, values] = kv_cache.tensors.insert([extended(0, key)?, extended(1, value)?]);
            for (first, count, visible) in pieces(*queries, *start + *tokens) {
                let seen = |all: &Tensor| all.narrow(1, 0, visible)?.contiguous();
                outputs.push(self.attend(&query.narrow(0, query_row + first, count)?, &seen(keys)?, &seen(values)?)?);
            }
            (row, query_row) = (row + *tokens, query_row + *queries);
        }
        if outputs.is_empty() { Ok(query.clone()) } else { Tensor::cat(&outputs, 0) }
    }

    /// The queries are those of the last tokens.
    fn attend(&self, query: &Tensor, keys: &Tensor, values: &Tensor) -> Result<Tensor> {
        let mixed = self.weights(&self.grouped(query)?, keys)?.to_dtype(values.dtype())?.matmul(values)?;
        self.ungrouped(&mixed)
    }

    /// The rows of all heads that share a key head, as `[key heads, rows, size]`. Scores are in 32 bits, because
    /// Qwen's overflow 16.
    pub(super) fn grouped(&self, rows: &Tensor) -> Result<Tensor> {
        split_heads(rows, self.heads)?.reshape((self.key_heads, (), self.size))?.to_dtype(DType::F32)
    }

    pub(super) fn ungrouped(&self, grouped: &Tensor) -> Result<Tensor> {
        grouped.reshape((self.heads, (), self.size))?.transpose(0, 1)?.flatten_from(1)
    }

    pub(super) fn weights(&self, grouped: &Tensor, keys: &Tensor) -> Result<Tensor> {
        let (queries, tokens) = (grouped.dim(1)? * self.key_heads / self.heads, keys.dim(1)?);
        let mut scores = (grouped.matmul(&keys.to_dtype(DType::F32)?.t()?)? / (self.size as f64).sqrt())?;
        if queries > 1 || self.window.is_some() {
            let is_seen = |pair: usize| self.visible_from(tokens - queries + pair / tokens).contains(&(pair % tokens));
            let hidden = |pair: usize| if is_seen(pair) { 0.0 } else { f32::NEG_INFINITY };
            let mask = Tensor::from_iter((0..queries * tokens).map(hidden), keys.device())?;
            scores = scores.reshape((self.heads, ()))?.broadcast_add(&mask)?.reshape(scores.shape())?;
        }
        candle_nn::ops::softmax_last_dim(&scores)
    }
}

/// The first row and the count of each piece of the queries, and the count of tokens that it sees.
pub(super) fn pieces(queries: usize, tokens: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    (0..queries).step_by(REFERENCE_QUERIES).map(move |first| {
        let count = REFERENCE_QUERIES.min(queries - first);
        (first, count, tokens - queries + first + count)
    })
}
