//! ModernBERT: norms before each part, rotary positions, a gated MLP, and most layers attend only to near tokens.

use std::ops::Range;

use candle_core::{DType, Device, Result, Tensor};
use rayon::prelude::*;

use super::tokenizer::Tokens;
use super::{Config, Encoder};
use crate::models::layers::{
    self, Activation, Attention, Bias, ComputeConfig, EmbeddingTable, LayerNorm, Layout, Linear, Rope, Weights,
};

pub struct ModernBert {
    words: EmbeddingTable,
    first_norm: LayerNorm,
    layers: Vec<Layer>,
    last_norm: LayerNorm,
    /// For the layers that attend to all tokens, and for the local ones.
    frequencies: [Vec<f32>; 2],
    first_only: bool,
    compute: ComputeConfig,
}

impl ModernBert {
    pub fn load(config: &Config, weights: &Weights, first_only: bool) -> Result<Self> {
        let size = config.hidden_size / config.num_attention_heads;
        let frequencies =
            |base: f32| (0..size).step_by(2).map(|at| base.powf(at as f32 / size as f32).recip()).collect();
        let load_layer = |index| Layer::load(config, index, &weights.under(format!("layers.{index}")));
        Ok(Self {
            words: EmbeddingTable::load(
                config.vocab_size,
                config.hidden_size,
                &weights.under("embeddings.tok_embeddings"),
            )?,
            first_norm: norm(config, &weights.under("embeddings.norm"))?,
            layers: (0..config.num_hidden_layers).into_par_iter().map(load_layer).collect::<Result<_>>()?,
            last_norm: norm(config, &weights.under("final_norm"))?,
            frequencies: config.modern.rope_bases().map(frequencies),
            first_only,
            compute: weights.compute.clone(),
        })
    }
}

impl Encoder for ModernBert {
    fn forward(&self, sequences: &[&Tokens]) -> Result<Tensor> {
        let ids: Vec<u32> = sequences.iter().flat_map(|tokens| &tokens.ids).copied().collect();
        let mut layout = Layout::new(sequences.iter().map(|tokens| tokens.ids.len()), None);
        let positions = || sequences.iter().flat_map(|tokens| 0..tokens.ids.len());
        let rope = |kind: usize| Rope::new(&self.frequencies[kind], positions(), &self.compute);
        let (ropes, mut states) = ([rope(0)?, rope(1)?], self.first_norm.forward(&self.words.lookup(&ids)?)?);
        for layer in &self.layers {
            states = layer.forward(&states, &ropes[usize::from(layer.is_local)], &layout)?;
        }
        self.last_norm.forward(&if self.first_only { layout.keep_first_queries(&states)? } else { states })
    }
}

struct Layer {
    /// The first layer has none, since the embeddings have just been normed.
    attention_norm: Option<LayerNorm>,
    query: Linear,
    key: Linear,
    value: Linear,
    is_local: bool,
    attention: Attention,
    attention_output: Linear,
    mlp_norm: LayerNorm,
    gate_proj: Linear,
    up_proj: Linear,
    activation: Activation,
    down_proj: Linear,
}

impl Layer {
    fn load(config: &Config, index: usize, weights: &Weights) -> Result<Self> {
        let (hidden, wide, heads) = (config.hidden_size, config.intermediate_size, config.num_attention_heads);
        let attention_norm = (index > 0).then(|| norm(config, &weights.under("attn_norm"))).transpose()?;
        let mlp_norm = norm(config, &weights.under("mlp_norm"))?;
        let [query, key, value] = linears([hidden, hidden], attention_norm.as_ref(), &weights.under("attn.Wqkv"))?;
        let [attention_output] = linears([hidden, hidden], None, &weights.under("attn.Wo"))?;
        let [gate_proj, up_proj] = linears([wide, hidden], Some(&mlp_norm), &weights.under("mlp.Wi"))?;
        let [down_proj] = linears([hidden, wide], None, &weights.under("mlp.Wo"))?;
        let reach = config.modern.reach(index);
        Ok(Self {
            attention_norm,
            query,
            key,
            value,
            is_local: reach.is_some(),
            attention: Attention::new(heads, hidden / heads, None, weights.compute.kernels)?
                .with_bias(reach.map(Bias::window)),
            attention_output,
            mlp_norm,
            gate_proj,
            up_proj,
            activation: config.hidden_act,
            down_proj,
        })
    }

    fn forward(&self, states: &Tensor, rope: &Rope, layout: &Layout) -> Result<Tensor> {
        let normed = self.attention_norm.as_ref().map_or(Ok(states.clone()), |norm| norm.forward(states))?;
        let rotated = |projection: &Linear| rope.apply(&projection.forward(&normed)?, self.attention.size, 0);
        let attended = self.attention.forward(
            &rotated(&self.query)?,
            &rotated(&self.key)?,
            &self.value.forward(&normed)?,
            layout,
        )?;
        let states = self.attention_output.forward_add(&attended, states)?;
        let normed = self.mlp_norm.forward(&states)?;
        let gated =
            layers::multiply(&self.gate_proj.activated(&normed, self.activation)?, &self.up_proj.forward(&normed)?)?;
        self.down_proj.forward_add(&gated, &states)
    }
}

pub fn norm(config: &Config, weights: &Weights) -> Result<LayerNorm> {
    let size = config.hidden_size;
    LayerNorm::load(size, config.norm_epsilon(), &rows_with_bias(&weights.get(&[size], "weight")?, 0..size, weights)?)
}

/// The layers whose outputs lie side by side in one matrix.
pub fn linears<const N: usize>(
    [outputs, inputs]: [usize; 2],
    after: Option<&LayerNorm>,
    weights: &Weights,
) -> Result<[Linear; N]> {
    let whole = weights.get(&[N * outputs, inputs], "weight")?;
    let load = |index: usize| {
        let own = rows_with_bias(&whole, index * outputs..(index + 1) * outputs, weights)?;
        after.map_or_else(|| Linear::load(inputs, outputs, &own), |norm| Linear::load_after(norm, outputs, &own))
    };
    let parts = (0..N).map(load).collect::<Result<Vec<_>>>()?;
    Ok(parts.try_into().ok().expect("there are N"))
}

/// Biases are optional in this family, and one that is absent is zero.
fn rows_with_bias(weight: &Tensor, rows: Range<usize>, weights: &Weights) -> Result<Weights> {
    let shape = [weight.dim(0)?];
    let bias = if weights.contains("bias") {
        weights.get(&shape, "bias")?
    } else {
        Tensor::zeros(&shape, DType::F32, &Device::Cpu)?
    };
    let own = |all: &Tensor| all.narrow(0, rows.start, rows.len());
    Ok(Weights::of([("weight".into(), own(weight)?), ("bias".into(), own(&bias)?)], weights.compute.clone()))
}
