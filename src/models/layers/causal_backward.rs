//! The gradients of a decoder's attention, for one whole sequence.

use candle_core::{DType, Result, Tensor, bail};
use rayon::prelude::*;
use warrant_kernels::{CausalHead, Kernels, View};

use super::causal::pieces;
use super::padded::split_heads;
use super::{CausalAttention, matrix, with_both};

impl CausalAttention {
    /// The gradients of the queries, which are those of the last tokens, and of the keys and the values.
    pub fn backward(&self, [query, key, value]: [&Tensor; 3], gradient: &Tensor) -> Result<[Tensor; 3]> {
        if let Some(window) = self.window.filter(|window| key.dim(0).is_ok_and(|tokens| tokens > *window)) {
            bail!("a sequence to train on may have {window} tokens, which is the model's sliding window");
        }
        let Some(kernels) = self.kernels else { return self.reference_backward([query, key, value], gradient) };
        let by_head = with_both([query, gradient], |query, gradient| {
            with_both([key, value], |key, value| self.optimized_backward(kernels, [query, key, value, gradient]))
        })??;
        // Heads that share keys and values add up, in their order.
        let gathered = |part: usize, heads: usize| {
            let mut sums = vec![0.0; by_head[0][part].len() * heads];
            for (head, own) in by_head.iter().enumerate() {
                let first = head * heads / self.heads * self.size;
                for (sums, own) in sums.chunks_exact_mut(heads * self.size).zip(own[part].chunks_exact(self.size)) {
                    sums[first..].iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
                }
            }
            matrix(sums, heads * self.size)
        };
        let (grad_query, (grad_key, grad_value)) =
            rayon::join(|| gathered(0, self.heads), || (gathered(1, self.key_heads), gathered(2, self.key_heads)));
        Ok([grad_query?, grad_key?, grad_value?])
    }

    fn optimized_backward(&self, kernels: Kernels, [query, key, value, gradient]: [&[f32]; 4]) -> Vec<[Vec<f32>; 3]> {
        let of_head = |head: usize| {
            let own = |all, heads: usize| {
                let (all, first) = (View::whole(all, heads * self.size), head * heads / self.heads * self.size);
                all.part(0..all.rows, first..first + self.size)
            };
            let [queries, gradient] = [query, gradient].map(|all| own(all, self.heads));
            let [keys, values] = [key, value].map(|all| own(all, self.key_heads));
            kernels.attention_backward(CausalHead { queries, keys, values, gradient })
        };
        (0..self.heads).into_par_iter().map(of_head).collect()
    }

    fn reference_backward(&self, [query, key, value]: [&Tensor; 3], gradient: &Tensor) -> Result<[Tensor; 3]> {
        let (tokens, by_head) = (key.dim(0)?, |all: &Tensor| split_heads(all, self.key_heads)?.to_dtype(DType::F32));
        let mut grad_keys = Tensor::zeros((self.key_heads, tokens, self.size), DType::F32, key.device())?;
        let (mut grad_queries, mut grad_values) = (Vec::new(), grad_keys.clone());
        for (first, count, visible) in pieces(query.dim(0)?, tokens) {
            let [queries, gradient] = [query, gradient].map(|all| self.grouped(&all.narrow(0, first, count)?));
            let [keys, values] = [key, value].map(|all| by_head(&all.narrow(0, 0, visible)?));
            let (queries, gradient, keys) = (queries?, gradient?, keys?);
            let (weights, grad_weights) = (self.weights(&queries, &keys)?, gradient.matmul(&values?.t()?)?);
            let centred = grad_weights.broadcast_sub(&(&weights * &grad_weights)?.sum_keepdim(2)?)?;
            let grad_scores = ((centred * &weights)? / (self.size as f64).sqrt())?;
            let for_all = |seen: Tensor| seen.pad_with_zeros(1, 0, tokens - visible);
            grad_queries.push(self.ungrouped(&grad_scores.matmul(&keys)?)?);
            grad_keys = (grad_keys + for_all(grad_scores.t()?.matmul(&queries)?)?)?;
            grad_values = (grad_values + for_all(weights.t()?.matmul(&gradient)?)?)?;
        }
        let by_token = |by_head: Tensor| by_head.transpose(0, 1)?.flatten_from(1);
        Ok([Tensor::cat(&grad_queries, 0)?, by_token(grad_keys)?, by_token(grad_values)?])
    }
}
