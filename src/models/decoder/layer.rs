//! One layer of the decoder, in the parts that a step and training both put together.

use std::ops::Range;

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use super::adapter::{Projection, RowAdapters};
use super::{Config, Family};
use crate::models::layers::{CausalAttention, Linear, RmsNorm, Rope, SequenceSlice, Weights, add, gate};

/// With fewer rows, reading all the weights would take a thread longer than its arithmetic.
const MIN_BLOCK_ROWS: usize = 48;

pub struct Layer {
    pub attention_norm: RmsNorm,
    /// Queries, keys and values side by side.
    pub qkv_proj: Linear,
    /// Qwen3's and Gemma's norms of each head's queries and keys.
    pub head_norms: Option<[RmsNorm; 2]>,
    /// Which of the decoder's rotary positions it has, if any.
    rotary: Option<usize>,
    pub attention: CausalAttention,
    pub o_proj: Linear,
    pub mlp_norm: RmsNorm,
    /// Gates and their values side by side.
    pub gate_up_proj: Linear,
    pub down_proj: Linear,
    /// Gemma's norms of what attention and the MLP add to the residual stream.
    output_norms: Option<[RmsNorm; 2]>,
    has_gelu: bool,
}

impl Layer {
    pub fn load(config: &Config, index: usize, weights: &Weights) -> Result<Self> {
        let hidden = config.hidden_size;
        let (heads, key_heads, size) = (config.num_attention_heads, config.key_heads(), config.head_size());
        let norm = |size, name: &str| {
            RmsNorm::load(size, config.rms_norm_eps, &weights.under(name))?.adjusted(config.norm_offset(), 1.0)
        };
        let linear = |projection: Projection| {
            let (inputs, parts) = projection.shape(config);
            let parts = parts.iter().map(|(name, outputs)| (weights.under(name), *outputs));
            Linear::load_fused(inputs, &parts.collect::<Vec<_>>())
        };
        let query_factor = config.query_pre_attn_scalar.map_or(1.0, |scalar| (size as f64 / scalar).sqrt());
        let head_norms = || -> Result<_> {
            Ok([norm(size, "self_attn.q_norm")?.adjusted(0.0, query_factor)?, norm(size, "self_attn.k_norm")?])
        };
        let output_norms = || -> Result<_> {
            Ok([norm(hidden, "post_attention_layernorm")?, norm(hidden, "post_feedforward_layernorm")?])
        };
        let (qkv_proj, is_gemma) = (linear(Projection::Qkv)?, config.family == Family::Gemma3);
        let (window, kernels) = (config.window_of(index), weights.compute.kernels);
        let has_small_cache = qkv_proj.is_quantized() && kernels.is_some();
        Ok(Self {
            attention_norm: norm(hidden, "input_layernorm")?,
            qkv_proj,
            head_norms: weights.contains("self_attn.q_norm.weight").then(head_norms).transpose()?,
            rotary: config.rotary_of(index),
            attention: CausalAttention { heads, key_heads, size, window, has_small_cache, kernels },
            o_proj: linear(Projection::AttentionOutput)?,
            mlp_norm: norm(hidden, if is_gemma { "pre_feedforward_layernorm" } else { "post_attention_layernorm" })?,
            gate_up_proj: linear(Projection::GateUp)?,
            down_proj: linear(Projection::Down)?,
            output_norms: is_gemma.then(output_norms).transpose()?,
            has_gelu: is_gemma,
        })
    }

    /// The next states of the tokens that have queries.
    pub fn forward(
        &self,
        states: &Tensor,
        ropes: &[Rope],
        slices: &mut [SequenceSlice],
        [of_tokens, of_queries]: &[RowAdapters; 2],
    ) -> Result<Tensor> {
        let own = |all: &Tensor, rows: &Range<usize>| all.narrow(0, rows.start, rows.len());
        let [query, key, value] = self.in_blocks(states.dim(0)?, |rows| {
            let [query, key, value] = self.project_qkv(&own(states, &rows)?, of_tokens, rows.start)?;
            let [query, key] = self.apply_rope([&query, &key], ropes, rows.start)?;
            Ok([query, key, value])
        })?;
        let attended = self.attention.forward([&with_queries(&query, slices)?, &key, &value], slices)?;
        if attended.dim(0)? == 0 {
            return Ok(attended);
        }
        let states = with_queries(states, slices)?;
        let [states] = self.in_blocks(states.dim(0)?, |rows| {
            let [middle, gate_up] =
                self.mlp_input(&own(&states, &rows)?, &own(&attended, &rows)?, of_queries, rows.start)?;
            Ok([self.mlp_output(&middle, &gate_up, of_queries, rows.start)?])
        })?;
        Ok(states)
    }

    /// The queries, keys and values of the step's rows from the `first` on.
    pub fn project_qkv(&self, states: &Tensor, adapters: &RowAdapters, first: usize) -> Result<[Tensor; 3]> {
        let CausalAttention { heads, key_heads, size, .. } = self.attention;
        let normed = self.attention_norm.forward(states)?;
        let projected = adapters.forward_add(Projection::Qkv, first, &normed, self.qkv_proj.forward(&normed)?)?;
        let part = |first: usize, heads: usize| projected.narrow(1, first * size, heads * size)?.contiguous();
        Ok([part(0, heads)?, part(heads, key_heads)?, part(heads + key_heads, key_heads)?])
    }

    /// Applies the head norms, if any, and rotary position embeddings to queries and keys.
    pub fn apply_rope(&self, parts: [&Tensor; 2], ropes: &[Rope], first: usize) -> Result<[Tensor; 2]> {
        let rotated = |index: usize| match &self.head_norms {
            Some(norms) => self.rotate(&norms[index].forward(parts[index])?, ropes, first),
            None => self.rotate(parts[index], ropes, first),
        };
        Ok([rotated(0)?, rotated(1)?])
    }

    pub fn rotate(&self, states: &Tensor, ropes: &[Rope], first: usize) -> Result<Tensor> {
        self.rotary.map_or(Ok(states.clone()), |own| ropes[own].apply(states, self.attention.size, first))
    }

    /// The residual stream after attention, and its gate and up projections.
    pub fn mlp_input(
        &self,
        states: &Tensor,
        attended: &Tensor,
        adapters: &RowAdapters,
        first: usize,
    ) -> Result<[Tensor; 2]> {
        let middle = self.add_to(states, Projection::AttentionOutput, attended, adapters, first)?;
        let normed = self.mlp_norm.forward(&middle)?;
        Ok([middle, adapters.forward_add(Projection::GateUp, first, &normed, self.gate_up_proj.forward(&normed)?)?])
    }

    /// The layer's output.
    pub fn mlp_output(
        &self,
        middle: &Tensor,
        gate_up: &Tensor,
        adapters: &RowAdapters,
        first: usize,
    ) -> Result<Tensor> {
        self.add_to(middle, Projection::Down, &gate(gate_up, self.has_gelu, self.attention.kernels)?, adapters, first)
    }

    /// The residual stream with the output of attention or of the MLP.
    fn add_to(
        &self,
        stream: &Tensor,
        projection: Projection,
        input: &Tensor,
        adapters: &RowAdapters,
        first: usize,
    ) -> Result<Tensor> {
        let part = usize::from(matches!(projection, Projection::Down));
        let frozen = [&self.o_proj, &self.down_proj][part];
        match &self.output_norms {
            None => adapters.forward_add(projection, first, input, frozen.forward_add(input, stream)?),
            Some(norms) => add(
                &norms[part].forward(&adapters.forward_add(projection, first, input, frozen.forward(input)?)?)?,
                stream,
            ),
        }
    }

    /// Outside attention rows are independent, so with enough of them threads need not wait for each other after each operation.
    fn in_blocks<const N: usize>(
        &self,
        rows: usize,
        work: impl Fn(Range<usize>) -> Result<[Tensor; N]> + Sync,
    ) -> Result<[Tensor; N]> {
        let blocks = rayon::current_num_threads().min(rows / MIN_BLOCK_ROWS);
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
fn with_queries(all: &Tensor, slices: &[SequenceSlice]) -> Result<Tensor> {
    let (mut rows, mut end) = (Vec::new(), 0);
    for slice in slices {
        end += slice.tokens as u32;
        rows.extend(end - slice.queries as u32..end);
    }
    match rows.len() {
        0 => all.narrow(0, 0, 0),
        count if count == end as usize => Ok(all.clone()),
        _ => all.index_select(&Tensor::new(rows, all.device())?, 0),
    }
}
