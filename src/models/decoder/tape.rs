//! One sequence's way through the decoder, kept so that gradients can go back along it to an adapter.

use candle_core::{Result, Tensor};

use super::adapter::{RowAdapters, Sink, Site};
use super::{Adapter, Config, Decoder};
use crate::models::layers::{Linear, Past, Rotation, Stretch, gate, gate_backward};

/// What a layer computed. The last three have only the rows of the tokens with queries.
#[derive(Clone)]
struct Trace {
    /// Queries and keys before their norms, if they have any.
    unnormed: Option<[Tensor; 2]>,
    /// Queries, keys and values.
    attending: [Tensor; 3],
    attended: Tensor,
    middle: Tensor,
    expanded: Tensor,
}

pub struct Tape<'a> {
    decoder: &'a Decoder,
    adapter: &'a Adapter,
    rotation: Rotation,
    /// How many of the last tokens' states are wanted.
    wanted: usize,
    /// Each layer's input. Without a trace it is computed again from that.
    layers: Vec<(Tensor, Option<Trace>)>,
    last: Tensor,
    /// Fails once nobody waits for the result.
    go_on: &'a dyn Fn() -> Result<()>,
}

impl<'a> Tape<'a> {
    /// The numbers that a layer's trace holds for one token.
    pub fn trace_size(config: &Config) -> usize {
        let heads = 3 * (config.num_attention_heads + config.key_heads());
        heads * config.head_size() + config.hidden_size + 2 * config.intermediate_size
    }

    /// Keeps the traces of the last `traced` layers.
    pub fn record(
        decoder: &'a Decoder,
        adapter: &'a Adapter,
        ids: &[u32],
        [wanted, traced]: [usize; 2],
        go_on: &'a dyn Fn() -> Result<()>,
    ) -> Result<Self> {
        let rotation = Rotation::new(&decoder.frequencies, 0..ids.len(), &decoder.form)?;
        let last = decoder.embeddings.look_up(ids)?;
        let mut tape = Self { decoder, adapter, rotation, wanted, layers: Vec::new(), last, go_on };
        for (index, layer) in decoder.layers.iter().enumerate() {
            let trace = tape.trace(index, &tape.last)?;
            let next = layer.contracted(&trace.middle, &trace.expanded, &tape.adapters(index, ids.len()), 0)?;
            let is_kept = index + traced >= decoder.layers.len();
            tape.layers.push((std::mem::replace(&mut tape.last, next), is_kept.then_some(trace)));
        }
        Ok(tape)
    }

    /// The wanted last states.
    pub fn states(&self) -> Result<Tensor> {
        self.decoder.norm.forward(&self.last)
    }

    /// From the gradient of those. The traces are all freed at the end: memory that lay free meanwhile would go back to
    /// the system, and be cleared again for the next sequence.
    pub fn backward(self, gradient: &Tensor, sink: &mut Sink) -> Result<()> {
        let reversed = self.rotation.reversed()?;
        let mut gradient = self.decoder.norm.backward(&self.last, gradient, None)?;
        for (index, (input, trace)) in self.layers.iter().enumerate().rev() {
            (self.go_on)()?;
            let trace = trace.clone().map_or_else(|| self.trace(index, input), Ok)?;
            gradient = self.through_layer(index, input, trace, &reversed, &gradient, sink)?;
        }
        Ok(())
    }

    fn adapters(&self, layer: usize, tokens: usize) -> RowAdapters<'a> {
        RowAdapters::new(layer, [(tokens, Some(self.adapter))].into_iter())
    }

    fn trace(&self, index: usize, states: &Tensor) -> Result<Trace> {
        (self.go_on)()?;
        let (layer, tokens) = (&self.decoder.layers[index], states.dim(0)?);
        let queries = if index + 1 == self.decoder.layers.len() { self.wanted } else { tokens };
        let (adapters, last_rows) =
            (self.adapters(index, tokens), |all: &Tensor| all.narrow(0, tokens - queries, queries));
        let [query, key, value] = layer.project(states, &adapters, 0)?;
        let [turned_query, turned_key] = layer.turn([&query, &key], &self.rotation, 0)?;
        let attending = [last_rows(&turned_query)?, turned_key, value];
        let stretch = Stretch { past: &mut Past::default(), start: 0, tokens, queries };
        let attended = layer.attention.forward(attending.each_ref(), &mut [stretch])?;
        let [middle, expanded] = layer.expanded(&last_rows(states)?, &attended, &adapters, 0)?;
        Ok(Trace {
            unnormed: layer.head_norms.is_some().then_some([query, key]),
            attending,
            attended,
            middle,
            expanded,
        })
    }

    /// From the gradient of a layer's output to that of its input.
    fn through_layer(
        &self,
        index: usize,
        input: &Tensor,
        Trace { unnormed, attending, attended, middle, expanded }: Trace,
        reversed: &Rotation,
        of_output: &Tensor,
        sink: &mut Sink,
    ) -> Result<Tensor> {
        let layer = &self.decoder.layers[index];
        let kernels = layer.attention.kernels;
        // Only an adapter needs a linear layer's input, which is quick to make again.
        let mut through = |site, frozen: &Linear, input: &dyn Fn() -> Result<Tensor>, gradient: &Tensor| {
            let adapted = self
                .adapter
                .at(index, site)
                .map(|low_rank| low_rank.down.backward(&low_rank.backward(&input()?, gradient, sink)?, None));
            frozen.backward(gradient, adapted.transpose()?.as_ref())
        };
        let of_gated = through(Site::Contract, &layer.contract, &|| gate(&expanded, kernels), of_output)?;
        let of_expanded = gate_backward(&expanded, &of_gated, kernels)?;
        let of_normed = through(Site::Expand, &layer.expand, &|| layer.feed_norm.forward(&middle), &of_expanded)?;
        let of_middle = layer.feed_norm.backward(&middle, &of_normed, Some(of_output))?;
        let of_attended =
            through(Site::AttentionOutput, &layer.attention_output, &|| Ok(attended.clone()), &of_middle)?;
        let [of_query, of_key, of_value] = layer.attention.backward(attending.each_ref(), &of_attended)?;

        let for_all_tokens = |last_rows: &Tensor| last_rows.pad_with_zeros(0, input.dim(0)? - last_rows.dim(0)?, 0);
        let turned_back = |part: usize, gradient: &Tensor| {
            let gradient = reversed.apply(gradient, 0)?;
            match layer.head_norms.as_ref().zip(unnormed.as_ref()) {
                Some((norms, unnormed)) => norms[part].backward(&unnormed[part], &gradient, None),
                None => Ok(gradient),
            }
        };
        let of_projected =
            Tensor::cat(&[turned_back(0, &for_all_tokens(&of_query)?)?, turned_back(1, &of_key)?, of_value], 1)?;
        let of_normed =
            through(Site::Projections, &layer.projections, &|| layer.attention_norm.forward(input), &of_projected)?;
        layer.attention_norm.backward(input, &of_normed, Some(&for_all_tokens(&of_middle)?))
    }
}
