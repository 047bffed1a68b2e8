//! One layer of the decoder, in the parts that a step and training both put together.

use std::ops::Range;

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use super::Config;
use super::adapter::{RowAdapters, Site};
use crate::models::layers::{CausalAttention, Linear, RmsNorm, Rotation, Stretch, Weights, gate};

/// With fewer rows, reading all the weights would take a thread longer than its arithmetic.
const FEWEST_BLOCK_ROWS: usize = 48;

pub struct Layer {
    pub attention_norm: RmsNorm,
    /// Queries, keys and values side by side.
    pub projections: Linear,
    /// Qwen3's, of each head's queries and keys.
    pub head_norms: Option<[RmsNorm; 2]>,
    pub attention: CausalAttention,
    pub attention_output: Linear,
    pub feed_norm: RmsNorm,
    /// Gates and their values side by side.
    pub expand: Linear,
    pub contract: Linear,
}

impl Layer {
    pub fn load(config: &Config, weights: &Weights) -> Result<Self> {
        let hidden = config.hidden_size;
        let (heads, key_heads, size) = (config.num_attention_heads, config.key_heads(), config.head_size());
        let norm = |size, name: &str| RmsNorm::load(size, config.rms_norm_eps, &weights.under(name));
        let linear = |site: Site| {
            let (inputs, parts) = site.shape(config);
            let parts = parts.iter().map(|(name, outputs)| (weights.under(name), *outputs));
            Linear::load_joined(inputs, &parts.collect::<Vec<_>>())
        };
        let head_norms = || -> Result<_> { Ok([norm(size, "self_attn.q_norm")?, norm(size, "self_attn.k_norm")?]) };
        Ok(Self {
            attention_norm: norm(hidden, "input_layernorm")?,
            projections: linear(Site::Projections)?,
            head_norms: weights.contains("self_attn.q_norm.weight").then(head_norms).transpose()?,
            attention: CausalAttention { heads, key_heads, size, kernels: weights.form.kernels },
            attention_output: linear(Site::AttentionOutput)?,
            feed_norm: norm(hidden, "post_attention_layernorm")?,
            expand: linear(Site::Expand)?,
            contract: linear(Site::Contract)?,
        })
    }

    /// The next states of the tokens that have queries.
    pub fn forward(
        &self,
        states: &Tensor,
        rotation: &Rotation,
        stretches: &mut [Stretch],
        [of_tokens, of_queries]: &[RowAdapters; 2],
    ) -> Result<Tensor> {
        let own = |all: &Tensor, rows: &Range<usize>| all.narrow(0, rows.start, rows.len());
        let [query, key, value] = self.in_blocks(states.dim(0)?, |rows| {
            let [query, key, value] = self.project(&own(states, &rows)?, of_tokens, rows.start)?;
            let [query, key] = self.turn([&query, &key], rotation, rows.start)?;
            Ok([query, key, value])
        })?;
        let attended = self.attention.forward([&with_queries(&query, stretches)?, &key, &value], stretches)?;
        if attended.dim(0)? == 0 {
            return Ok(attended);
        }
        let states = with_queries(states, stretches)?;
        let [states] = self.in_blocks(states.dim(0)?, |rows| {
            let [middle, expanded] =
                self.expanded(&own(&states, &rows)?, &own(&attended, &rows)?, of_queries, rows.start)?;
            Ok([self.contracted(&middle, &expanded, of_queries, rows.start)?])
        })?;
        Ok(states)
    }

    /// The queries, keys and values of the step's rows from the `first` on.
    pub fn project(&self, states: &Tensor, adapters: &RowAdapters, first: usize) -> Result<[Tensor; 3]> {
        let CausalAttention { heads, key_heads, size, .. } = self.attention;
        let normed = self.attention_norm.forward(states)?;
        let projected = adapters.added_to(Site::Projections, first, &normed, self.projections.forward(&normed)?)?;
        let part = |first: usize, heads: usize| projected.narrow(1, first * size, heads * size)?.contiguous();
        Ok([part(0, heads)?, part(heads, key_heads)?, part(heads + key_heads, key_heads)?])
    }

    /// Gives queries and keys their positions.
    pub fn turn(&self, parts: [&Tensor; 2], rotation: &Rotation, first: usize) -> Result<[Tensor; 2]> {
        let turned = |index: usize| match &self.head_norms {
            Some(norms) => rotation.apply(&norms[index].forward(parts[index])?, first),
            None => rotation.apply(parts[index], first),
        };
        Ok([turned(0)?, turned(1)?])
    }

    /// The states after attention, and the gates and values that they give.
    pub fn expanded(
        &self,
        states: &Tensor,
        attended: &Tensor,
        adapters: &RowAdapters,
        first: usize,
    ) -> Result<[Tensor; 2]> {
        let frozen = self.attention_output.added_to(attended, states)?;
        let middle = adapters.added_to(Site::AttentionOutput, first, attended, frozen)?;
        let normed = self.feed_norm.forward(&middle)?;
        Ok([middle, adapters.added_to(Site::Expand, first, &normed, self.expand.forward(&normed)?)?])
    }

    /// The next states.
    pub fn contracted(
        &self,
        middle: &Tensor,
        expanded: &Tensor,
        adapters: &RowAdapters,
        first: usize,
    ) -> Result<Tensor> {
        let gated = gate(expanded, self.attention.kernels)?;
        adapters.added_to(Site::Contract, first, &gated, self.contract.added_to(&gated, middle)?)
    }

    /// Outside attention rows do not meet, so with enough of them threads need not wait for each other after each operation.
    fn in_blocks<const N: usize>(
        &self,
        rows: usize,
        work: impl Fn(Range<usize>) -> Result<[Tensor; N]> + Sync,
    ) -> Result<[Tensor; N]> {
        let blocks = rayon::current_num_threads().min(rows / FEWEST_BLOCK_ROWS);
        if blocks < 2 || self.attention.kernels.is_none() {
            return work(0..rows);
        }
        let done = (0..blocks)
            .into_par_iter()
            .map(|block| work(rows * block / blocks..rows * (block + 1) / blocks))
            .collect::<Result<Vec<_>>>()?;
        let joined = (0..N)
            .into_par_iter()
            .map(|index| Tensor::cat(&done.iter().map(|block| &block[index]).collect::<Vec<_>>(), 0));
        Ok(joined.collect::<Result<Vec<_>>>()?.try_into().expect("there are N"))
    }
}

/// The rows of the tokens that have queries.
fn with_queries(all: &Tensor, stretches: &[Stretch]) -> Result<Tensor> {
    let (mut rows, mut end) = (Vec::new(), 0);
    for stretch in stretches {
        end += stretch.tokens as u32;
        rows.extend(end - stretch.queries as u32..end);
    }
    match rows.len() {
        0 => all.narrow(0, 0, 0),
        count if count == end as usize => Ok(all.clone()),
        _ => all.index_select(&Tensor::new(rows, all.device())?, 0),
    }
}
