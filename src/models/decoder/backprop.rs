//! One sequence's forward pass through the decoder, recorded so that gradients can be propagated back to an adapter.

use candle_core::{Result, Tensor};

use super::adapter::{Projection, RowAdapters};
use super::{Adapter, Config, Decoder};
use crate::models::layers::{GradientSink, LayerKvCache, Linear, Rope, SequenceSlice, gate, gate_backward};

/// What a layer computed. The last three have only the rows of the tokens with queries.
#[derive(Clone)]
struct Activations {
    /// Queries and keys before their norms, if they have any.
    unnormed: Option<[Tensor; 2]>,
    /// Queries, keys and values.
    qkv: [Tensor; 3],
    attended: Tensor,
    middle: Tensor,
    gate_up: Tensor,
}

pub struct ForwardRecord<'a> {
    decoder: &'a Decoder,
    adapter: &'a Adapter,
    ropes: Vec<Rope>,
    /// How many of the last tokens' states are wanted.
    wanted: usize,
    /// Each layer's input. Activations that were not kept are recomputed from it.
    layers: Vec<(Tensor, Option<Activations>)>,
    last: Tensor,
    /// Fails once nobody waits for the result.
    check_cancelled: &'a dyn Fn() -> Result<()>,
}

impl<'a> ForwardRecord<'a> {
    /// How many numbers one layer's activations hold for one token.
    pub fn activations_size(config: &Config) -> usize {
        let heads = 3 * (config.num_attention_heads + config.key_heads());
        heads * config.head_size() + config.hidden_size + 2 * config.intermediate_size
    }

    /// Keeps the activations of the last `kept_layers` layers.
    pub fn record(
        decoder: &'a Decoder,
        adapter: &'a Adapter,
        ids: &[u32],
        [wanted, kept_layers]: [usize; 2],
        check_cancelled: &'a dyn Fn() -> Result<()>,
    ) -> Result<Self> {
        let ropes = decoder.ropes(0..ids.len())?;
        let last = decoder.embeddings.lookup(ids)?;
        let mut record = Self { decoder, adapter, ropes, wanted, layers: Vec::new(), last, check_cancelled };
        for (index, layer) in decoder.layers.iter().enumerate() {
            let activations = record.activations(index, &record.last)?;
            let next =
                layer.mlp_output(&activations.middle, &activations.gate_up, &record.adapters(index, ids.len()), 0)?;
            let is_kept = index + kept_layers >= decoder.layers.len();
            record.layers.push((std::mem::replace(&mut record.last, next), is_kept.then_some(activations)));
        }
        Ok(record)
    }

    /// The wanted last states.
    pub fn states(&self) -> Result<Tensor> {
        self.decoder.norm.forward(&self.last)
    }

    /// Takes the gradient of `states`. The activations are all freed at the end: memory that lay free meanwhile would go back to
    /// the system, and be cleared again for the next sequence.
    pub fn backward(self, gradient: &Tensor, sink: &mut GradientSink) -> Result<()> {
        let reversed = self.ropes.iter().map(Rope::reversed).collect::<Result<Vec<_>>>()?;
        let mut gradient = self.decoder.norm.backward(&self.last, gradient, None)?;
        for (index, (input, activations)) in self.layers.iter().enumerate().rev() {
            (self.check_cancelled)()?;
            let activations = activations.clone().map_or_else(|| self.activations(index, input), Ok)?;
            gradient = self.through_layer(index, input, activations, &reversed, &gradient, sink)?;
        }
        Ok(())
    }

    fn adapters(&self, layer: usize, tokens: usize) -> RowAdapters<'a> {
        RowAdapters::new(layer, [(tokens, Some(self.adapter))].into_iter())
    }

    fn activations(&self, index: usize, states: &Tensor) -> Result<Activations> {
        (self.check_cancelled)()?;
        let (layer, tokens) = (&self.decoder.layers[index], states.dim(0)?);
        let queries = if index + 1 == self.decoder.layers.len() { self.wanted } else { tokens };
        let (adapters, last_rows) =
            (self.adapters(index, tokens), |all: &Tensor| all.narrow(0, tokens - queries, queries));
        let [query, key, value] = layer.project_qkv(states, &adapters, 0)?;
        let [rotated_query, rotated_key] = layer.apply_rope([&query, &key], &self.ropes, 0)?;
        let qkv = [last_rows(&rotated_query)?, rotated_key, value];
        let slice = SequenceSlice { kv_cache: &mut LayerKvCache::default(), start: 0, tokens, queries };
        let attended = layer.attention.forward(qkv.each_ref(), &mut [slice])?;
        let [middle, gate_up] = layer.mlp_input(&last_rows(states)?, &attended, &adapters, 0)?;
        Ok(Activations { unnormed: layer.head_norms.is_some().then_some([query, key]), qkv, attended, middle, gate_up })
    }

    /// From the gradient of a layer's output to that of its input.
    fn through_layer(
        &self,
        index: usize,
        input: &Tensor,
        Activations { unnormed, qkv, attended, middle, gate_up }: Activations,
        reversed: &[Rope],
        grad_output: &Tensor,
        sink: &mut GradientSink,
    ) -> Result<Tensor> {
        let layer = &self.decoder.layers[index];
        let kernels = layer.attention.kernels;
        // Only an adapter needs a linear layer's input, which is quick to make again.
        let mut through = |projection, frozen: &Linear, input: &dyn Fn() -> Result<Tensor>, gradient: &Tensor| {
            let adapted = self
                .adapter
                .at(index, projection)
                .map(|low_rank| low_rank.lora_a.backward(&low_rank.backward(&input()?, gradient, sink)?, None));
            frozen.backward(gradient, adapted.transpose()?.as_ref())
        };
        let grad_gated = through(Projection::Down, &layer.down_proj, &|| gate(&gate_up, false, kernels), grad_output)?;
        let grad_gate_up = gate_backward(&gate_up, &grad_gated, kernels)?;
        let grad_normed =
            through(Projection::GateUp, &layer.gate_up_proj, &|| layer.mlp_norm.forward(&middle), &grad_gate_up)?;
        let grad_middle = layer.mlp_norm.backward(&middle, &grad_normed, Some(grad_output))?;
        let grad_attended =
            through(Projection::AttentionOutput, &layer.o_proj, &|| Ok(attended.clone()), &grad_middle)?;
        let [grad_query, grad_key, grad_value] = layer.attention.backward(qkv.each_ref(), &grad_attended)?;

        let for_all_tokens = |last_rows: &Tensor| last_rows.pad_with_zeros(0, input.dim(0)? - last_rows.dim(0)?, 0);
        let unrotated = |part: usize, gradient: &Tensor| {
            let gradient = layer.rotate(gradient, reversed, 0)?;
            match layer.head_norms.as_ref().zip(unnormed.as_ref()) {
                Some((norms, unnormed)) => norms[part].backward(&unnormed[part], &gradient, None),
                None => Ok(gradient),
            }
        };
        let grad_projected =
            Tensor::cat(&[unrotated(0, &for_all_tokens(&grad_query)?)?, unrotated(1, &grad_key)?, grad_value], 1)?;
        let grad_normed =
            through(Projection::Qkv, &layer.qkv_proj, &|| layer.attention_norm.forward(input), &grad_projected)?;
        layer.attention_norm.backward(input, &grad_normed, Some(&for_all_tokens(&grad_middle)?))
    }
}
