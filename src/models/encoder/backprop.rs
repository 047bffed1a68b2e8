//! The top layers of a BERT-like encoder in training: one sequence forward with an adapter, and its gradients back.

use std::collections::HashMap;

use candle_core::{Result, Tensor};
use warrant_kernels::Kernels;

use super::Config;
use super::bert::{self, Layer};
use crate::models::layers::{
    Attention, ComputeConfig, GradientSink, Layout, Linear, LowRank, Matrix, PEFT_PREFIX, Weights, add,
};

/// What scripts call a layer's linear operations, in the order in which they are kept here.
pub const TARGETS: [&str; 6] = ["q", "k", "v", "o", "up", "down"];
const OUTPUT: usize = 3;
const UP: usize = 4;
const DOWN: usize = 5;

/// In the order of `TARGETS`.
pub fn matrices(config: &Config, layer: usize) -> [Matrix; 6] {
    let (hidden, inner, names) = (config.hidden_size, config.intermediate_size, bert::names(config.family));
    std::array::from_fn(|target| {
        let path = format!("{}.{}.{layer}.{}", config.family.prefix(), names.layers, names.linear(target));
        Matrix {
            module: TARGETS[target],
            names: ["A", "B"].map(|which| format!("{PEFT_PREFIX}{path}.lora_{which}.weight")),
            inputs: if target == DOWN { inner } else { hidden },
            outputs: if target == UP { inner } else { hidden },
        }
    })
}

pub struct TrainedLayer {
    frozen: Layer,
    /// The transpose of each linear operation, which takes gradients back.
    turned: Vec<Linear>,
    /// DeBERTa's position table, and the same through the frozen query and key projections.
    positions: Option<(Tensor, [Tensor; 2])>,
    matrices: [Matrix; 6],
    compute: ComputeConfig,
}

/// One layer's part of the adapter, until the next step.
pub struct LayerAdapter {
    low_ranks: Vec<Option<LowRank>>,
    /// An adapter on the queries or the keys also changes the position tables, which pass through the same projections.
    positions: Option<([Tensor; 2], Attention)>,
}

/// What a layer computed. All but the first have only the rows of the tokens with queries, as the queries do.
pub struct Activations {
    input: Tensor,
    layout: Layout,
    qkv: [Tensor; 3],
    attended: Tensor,
    before_middle_norm: Tensor,
    middle: Tensor,
    before_activation: Tensor,
    activated: Tensor,
    before_last_norm: Tensor,
}

impl TrainedLayer {
    /// `weights` are the encoder's.
    pub fn load(config: &Config, index: usize, position_table: Option<&Tensor>, weights: &Weights) -> Result<Self> {
        let (names, matrices) = (bert::names(config.family), matrices(config, index));
        let own = weights.under(format!("{}.{index}", names.layers));
        let turn = |(target, matrix): (usize, &Matrix)| {
            Linear::load_transposed(matrix.inputs, matrix.outputs, &own.under(names.linear(target)))
        };
        let is_last = index + 1 == config.num_hidden_layers;
        let (frozen, projected) = Layer::load(config, position_table, None, &own, is_last)?;
        Ok(Self {
            frozen,
            turned: matrices.iter().enumerate().map(turn).collect::<Result<_>>()?,
            positions: position_table.cloned().zip(projected),
            matrices,
            compute: weights.compute.unquantized(),
        })
    }

    /// Takes its matrices out of `tensors`.
    pub fn adapter(&self, tensors: &mut HashMap<String, Tensor>, scale: f64) -> Result<LayerAdapter> {
        let take = |matrix: &Matrix| LowRank::take(tensors, vec![matrix.clone()], scale, &self.compute);
        let low_ranks: Vec<_> = self.matrices.iter().map(take).collect::<Result<_>>()?;
        let changed = self.positions.as_ref().filter(|_| low_ranks[..2].iter().any(Option::is_some));
        let positions = changed.map(|(table, frozen)| -> Result<_> {
            let tables = [adapted(&low_ranks[0], table, &frozen[0])?, adapted(&low_ranks[1], table, &frozen[1])?];
            let Attention { heads, size, .. } = self.frozen.attention;
            Ok((tables.clone(), Attention::new(heads, size, Some(tables), self.kernels())?))
        });
        Ok(LayerAdapter { positions: positions.transpose()?, low_ranks })
    }

    fn kernels(&self) -> Option<Kernels> {
        self.compute.kernels
    }

    fn attention<'a>(&'a self, adapter: &'a LayerAdapter) -> &'a Attention {
        adapter.positions.as_ref().map_or(&self.frozen.attention, |(_, attention)| attention)
    }

    /// The next states, and what `backward` needs. `layout` is that of this one sequence.
    pub fn forward(&self, adapter: &LayerAdapter, input: &Tensor, mut layout: Layout) -> Result<(Tensor, Activations)> {
        let layer = &self.frozen;
        let linears =
            [&layer.query, &layer.key, &layer.value, &layer.attention_output, &layer.up_proj, &layer.down_proj];
        let linear = |target: usize, input: &Tensor, residual: Option<&Tensor>| {
            let frozen =
                residual.map_or_else(|| linears[target].forward(input), |r| linears[target].forward_add(input, r));
            adapted(&adapter.low_ranks[target], input, &frozen?)
        };
        let asking = if layer.is_first_token_only { layout.keep_first_queries(input)? } else { input.clone() };
        let qkv = [linear(0, &asking, None)?, linear(1, input, None)?, linear(2, input, None)?];
        let attended = self.attention(adapter).forward(&qkv[0], &qkv[1], &qkv[2], &layout)?;
        let before_middle_norm = linear(OUTPUT, &attended, Some(&asking))?;
        let middle = layer.attention_norm.forward(&before_middle_norm)?;
        let before_activation = linear(UP, &middle, None)?;
        let activated = layer.activation.forward(&before_activation, self.kernels())?;
        let before_last_norm = linear(DOWN, &activated, Some(&middle))?;
        let (output, input) = (layer.output_norm.forward(&before_last_norm)?, input.clone());
        let activations = Activations {
            input,
            layout,
            qkv,
            attended,
            before_middle_norm,
            middle,
            before_activation,
            activated,
            before_last_norm,
        };
        Ok((output, activations))
    }

    /// From the gradient of its output to that of its input, which is not computed for the lowest layer.
    pub fn backward(
        &self,
        adapter: &LayerAdapter,
        seen: &Activations,
        gradient: &Tensor,
        is_lowest: bool,
        sink: &mut GradientSink,
    ) -> Result<Tensor> {
        let layer = &self.frozen;
        let mut through =
            |target: usize, input: &Tensor, gradient: &Tensor, mut onto: Option<Tensor>, goes_on: bool| {
                if let Some(low_rank) = &adapter.low_ranks[target] {
                    let of_low = low_rank.backward(input, gradient, sink)?;
                    onto = if goes_on { Some(low_rank.lora_a.backward(&of_low, onto.as_ref())?) } else { None };
                }
                match onto {
                    _ if !goes_on => Ok(input.clone()),
                    Some(onto) => self.turned[target].forward_add(gradient, &onto),
                    None => self.turned[target].forward(gradient),
                }
            };
        let of_sum = layer.output_norm.backward(&seen.before_last_norm, gradient)?;
        let of_activated = through(DOWN, &seen.activated, &of_sum, None, true)?;
        let of_up = layer.activation.backward(&seen.before_activation, &of_activated, self.kernels())?;
        let of_middle = through(UP, &seen.middle, &of_up, Some(of_sum), true)?;
        let of_sum = layer.attention_norm.backward(&seen.before_middle_norm, &of_middle)?;
        let of_attended = through(OUTPUT, &seen.attended, &of_sum, None, true)?;

        let trained = adapter.positions.as_ref().map(|(tables, _)| (tables, true));
        let tables = trained.or(self.positions.as_ref().map(|(_, tables)| (tables, false)));
        let of = self.attention(adapter).backward(seen.qkv.each_ref(), &of_attended, tables, &seen.layout)?;
        for (target, of_table) in of[3..].iter().enumerate() {
            let (table, _) = self.positions.as_ref().expect("only positions have these gradients");
            through(target, table, of_table, None, false)?;
        }
        let (asking, tokens) = (seen.input.narrow(0, 0, of_sum.dim(0)?)?, seen.input.dim(0)?);
        let of_asking = through(0, &asking, &of[0], Some(of_sum), !is_lowest)?;
        let of_input = through(1, &seen.input, &of[1], None, !is_lowest)?;
        let of_input = through(2, &seen.input, &of[2], Some(of_input), !is_lowest)?;
        add(&of_input, &of_asking.pad_with_zeros(0, 0, tokens - of_asking.dim(0)?)?)
    }
}

fn adapted(low_rank: &Option<LowRank>, input: &Tensor, frozen: &Tensor) -> Result<Tensor> {
    low_rank.as_ref().map_or_else(|| Ok(frozen.clone()), |low_rank| low_rank.forward_add(input, frozen))
}
