//! The gradients of an encoder's attention, for one sequence.

use candle_core::{Result, Tensor};
use rayon::prelude::*;
use warrant_kernels::{FullHead, Kernels, Positions, View};

use super::attention::{Attention, columns_of};
use super::padded::split_heads;
use super::{Layout, matrix, with_both};

/// The position table through the query and key projections, and whether it needs gradients.
pub type PositionTables<'a> = (&'a [Tensor; 2], bool);

impl Attention {
    /// The gradients of the queries, the keys and the values, and then of the position tables if those need any.
    pub fn backward(
        &self,
        [query, key, value]: [&Tensor; 3],
        gradient: &Tensor,
        positions: Option<PositionTables>,
        layout: &Layout,
    ) -> Result<Vec<Tensor>> {
        let Some(kernels) = self.kernels() else {
            return self.reference_backward([query, key, value, gradient], positions, layout);
        };
        let with_tables = |tables| {
            with_both([query, gradient], |query, gradient| {
                with_both([key, value], |key, value| {
                    self.optimized_backward(kernels, [query, key, value, gradient], tables, layout)
                })
            })??
        };
        match positions {
            Some(([queries, keys], are_trained)) => {
                let [queries, keys] = [queries, keys].map(|table| table.flatten_all()?.to_vec1());
                with_tables(Some(([queries?, keys?], are_trained)))
            }
            None => with_tables(None),
        }
    }

    fn optimized_backward(
        &self,
        kernels: Kernels,
        inputs: [&[f32]; 4],
        tables: Option<([Vec<f32>; 2], bool)>,
        layout: &Layout,
    ) -> Result<Vec<Tensor>> {
        let hidden = self.heads * self.size;
        let of_head = |head: usize| {
            let own = |all| View::whole(all, hidden).part(0..<[f32]>::len(all) / hidden, columns_of(head, self.size));
            let [queries, keys, values, gradient] = inputs.map(own);
            let positions = tables.as_ref().map(|([as_queries, as_keys], are_trained)| Positions {
                tables: [own(as_queries), own(as_keys)],
                row_by_distance: layout.row_by_distance(keys.rows),
                are_trained: *are_trained,
            });
            let scale = self.scale as f32;
            kernels.full_attention_backward(FullHead { queries, keys, values, gradient, scale, positions })
        };
        let by_head: Vec<_> = (0..self.heads).into_par_iter().map(of_head).collect();
        let joined = |part: usize| {
            let mut all = Vec::with_capacity(by_head[0][part].len() * self.heads);
            for start in (0..by_head[0][part].len()).step_by(self.size) {
                by_head.iter().for_each(|own| all.extend_from_slice(&own[part][start..start + self.size]));
            }
            matrix(all, hidden)
        };
        (0..by_head[0].len()).filter(|part| !by_head[0][*part].is_empty()).map(joined).collect()
    }

    fn reference_backward(
        &self,
        inputs: [&Tensor; 4],
        positions: Option<PositionTables>,
        layout: &Layout,
    ) -> Result<Vec<Tensor>> {
        let [query, key, value, gradient] = inputs.map(|all| split_heads(all, self.heads));
        let (query, key, value, gradient) = (query?, key?, value?, gradient?);
        let (count, tokens, mut scores) = (query.dim(1)?, key.dim(1)?, query.matmul(&key.t()?)?);
        // Each is the side that is multiplied with a table, that table, and where each score lies in their product.
        let mut terms = Vec::new();
        if let Some(([as_queries, as_keys], _)) = positions {
            let (rows, height) = (layout.row_by_distance(tokens), as_keys.dim(0)?);
            for (side, content, table) in [(0, &query, as_keys), (1, &key, as_queries)] {
                let place = |pair: [usize; 2]| (pair[side] * height) as u32 + rows[pair[0] + tokens - 1 - pair[1]];
                let places = (0..count * tokens).map(|pair| place([pair / tokens, pair % tokens]));
                let (table, places) = (split_heads(table, self.heads)?, Tensor::from_iter(places, key.device())?);
                let all = content.matmul(&table.t()?)?.flatten_from(1)?;
                scores = (all.index_select(&places, 1)?.reshape(scores.shape())? + scores)?;
                terms.push((side, content, table, places));
            }
        }
        let weights = candle_nn::ops::softmax_last_dim(&(scores * self.scale)?)?;
        let of_weights = gradient.matmul(&value.t()?)?;
        let centred = of_weights.broadcast_sub(&(&weights * &of_weights)?.sum_keepdim(2)?)?;
        let of_scores = ((centred * &weights)? * self.scale)?;
        let mut all = vec![of_scores.matmul(&key)?, of_scores.t()?.matmul(&query)?, weights.t()?.matmul(&gradient)?];
        for (side, content, table, places) in terms.into_iter().rev() {
            let shape = (self.heads, content.dim(1)?, table.dim(1)?);
            let zeros = Tensor::zeros(shape, key.dtype(), key.device())?.flatten_from(1)?;
            let of_product = zeros.index_add(&places, &of_scores.flatten_from(1)?, 1)?.reshape(shape)?;
            all[side] = (&all[side] + of_product.matmul(&table)?)?;
            if positions.is_some_and(|(_, are_trained)| are_trained) {
                all.push(of_product.t()?.matmul(content)?);
            }
        }
        all.into_iter().map(|by_head| by_head.transpose(0, 1)?.flatten_from(1)).collect()
    }
}
