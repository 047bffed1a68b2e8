//! A classifier in training: frozen lower layers, top layers with an adapter, and a head.

use std::collections::HashMap;
use std::sync::Mutex;

use candle_core::{Result, Tensor, bail};
use rayon::prelude::*;

use super::backprop::{Activations, LayerAdapter, TrainedLayer};
use super::bert::{self, Bert};
use super::head::HeadNames;
use super::tokenizer::Tokens;
use super::{Config, Encoder};
use crate::models::layers::{
    Activation, Buckets, ComputeConfig, GradientSink, Layout, Linear, PEFT_PREFIX, Weights, on_cpu, outer_product,
};

/// For the states that the frozen layers gave, with which a later epoch starts at the first trained layer.
const KEPT_BYTES: usize = 2 << 30;

pub struct Trainable {
    pub first_layer: usize,
    lower: Bert,
    upper: Vec<TrainedLayer>,
    buckets: Option<Buckets>,
    head: HeadNames,
    /// The head's first layer as the checkpoint has it, for an adapter that has none.
    dense: Option<[Tensor; 2]>,
    compute: ComputeConfig,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    /// By the tokens' ids and segments.
    states: HashMap<Vec<u32>, Tensor>,
    bytes: usize,
}

/// The adapter in the form that the layers take, until the next step.
pub struct PackedAdapter {
    layers: Vec<LayerAdapter>,
    dense: HeadLayer,
    logits: HeadLayer,
}

struct HeadLayer {
    linear: Linear,
    bias: Tensor,
    /// `None` if it is frozen.
    names: Option<[String; 2]>,
}

/// One sequence's way through the model.
pub struct Record {
    pub logits: Vec<f32>,
    layers: Vec<Activations>,
    /// The first token's last state, and what the head's first layer made of it before and after its activation.
    head: [Tensor; 3],
}

/// What PEFT calls the weight and the bias of a layer of the head.
pub fn saved_names(layer: &str) -> [String; 2] {
    ["weight", "bias"].map(|part| format!("{PEFT_PREFIX}{layer}.{part}"))
}

impl Trainable {
    pub fn load(config: &Config, first_layer: usize, weights: &Weights) -> Result<Self> {
        let (encoder, head) = (super::of_encoder(weights), HeadNames::of(config));
        let table = bert::position_table(config, &encoder)?;
        let load_layer = |index| TrainedLayer::load(config, index, table.as_ref(), &encoder);
        let (hidden, own) = (config.hidden_size, weights.under(head.dense));
        let dense =
            own.contains("weight").then(|| Ok([own.get(&[hidden, hidden], "weight")?, own.get(&[hidden], "bias")?]));
        Ok(Self {
            first_layer,
            lower: Bert::load(config, &encoder, first_layer, false)?,
            upper: (first_layer..config.num_hidden_layers).into_par_iter().map(load_layer).collect::<Result<_>>()?,
            buckets: config.buckets(),
            dense: dense.map_or(Ok(None), |dense: Result<_>| dense.map(Some))?,
            head,
            compute: weights.compute.unquantized(),
            kept: Mutex::default(),
        })
    }

    /// From tensors named as PEFT names them. One that would go unused is refused.
    pub fn pack(&self, mut tensors: HashMap<String, Tensor>, scale: f64) -> Result<PackedAdapter> {
        let layers = self.upper.iter().map(|layer| layer.adapter(&mut tensors, scale)).collect::<Result<_>>()?;
        let mut take = |layer: &str, frozen: Option<&[Tensor; 2]>| {
            let names = saved_names(layer);
            let (weight, bias, names) = match (names.each_ref().map(|name| tensors.remove(name)), frozen) {
                ([Some(weight), Some(bias)], _) => (weight, bias.to_device(&self.compute.device)?, Some(names)),
                ([None, None], Some([weight, bias])) => (weight.clone(), bias.clone(), None),
                _ => bail!("it has no {}", names[0]),
            };
            Ok(HeadLayer { linear: Linear::of(weight, &self.compute)?, bias, names })
        };
        let (dense, logits) = (take(self.head.dense, self.dense.as_ref())?, take(self.head.logits, None)?);
        if let Some(name) = tensors.keys().min() {
            bail!("it has the tensor {name}; only LoRA matrices of this model's layers, and its head, can be trained");
        }
        Ok(PackedAdapter { layers, dense, logits })
    }

    fn lower_states(&self, tokens: &Tokens) -> Result<Tensor> {
        let (key, kept) =
            ([&tokens.ids[..], &tokens.segments].concat(), || self.kept.lock().expect("no holder panics"));
        if let Some(states) = kept().states.get(&key) {
            return Ok(states.clone());
        }
        let states = self.lower.forward(&[tokens])?;
        let (mut kept, bytes) = (kept(), states.elem_count() * size_of::<f32>());
        if self.first_layer > 0 && kept.bytes + bytes <= KEPT_BYTES {
            kept.bytes += bytes;
            kept.states.insert(key, states.clone());
        }
        Ok(states)
    }

    pub fn forward(&self, adapter: &PackedAdapter, tokens: &Tokens) -> Result<Record> {
        let (mut states, mut layers) = (self.lower_states(tokens)?, Vec::new());
        for (layer, own) in self.upper.iter().zip(&adapter.layers) {
            let (next, activations) = layer.forward(own, &states, Layout::new([tokens.ids.len()], self.buckets))?;
            layers.push(activations);
            states = next;
        }
        let dense = adapter.dense.forward(&states)?;
        let activated = self.activation().forward(&dense, self.compute.kernels)?;
        let logits = on_cpu(&adapter.logits.forward(&activated)?)?.flatten_all()?.to_vec1()?;
        Ok(Record { logits, layers, head: [states, dense, activated] })
    }

    fn activation(&self) -> Activation {
        self.head.activation
    }

    pub fn backward(
        &self,
        adapter: &PackedAdapter,
        Record { layers, head: [states, dense, activated], .. }: &Record,
        of_logits: &[f32],
        sink: &mut GradientSink,
    ) -> Result<()> {
        let mut through = |layer: &HeadLayer, input: &Tensor, gradient: &Tensor| {
            if let Some([weight, bias]) = &layer.names {
                sink(weight, &outer_product(gradient, input, self.compute.kernels)?, 1.0)?;
                sink(bias, gradient, 1.0)?;
            }
            layer.linear.backward(gradient, None)
        };
        let of_logits = Tensor::from_slice(of_logits, (1, of_logits.len()), states.device())?;
        let of_activated = through(&adapter.logits, activated, &of_logits)?;
        let of_dense = self.activation().backward(dense, &of_activated, self.compute.kernels)?;
        let mut gradient = through(&adapter.dense, states, &of_dense)?;
        for (index, (layer, own)) in self.upper.iter().zip(&adapter.layers).enumerate().rev() {
            gradient = layer.backward(own, &layers[index], &gradient, index == 0, sink)?;
        }
        Ok(())
    }
}

impl HeadLayer {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        self.linear.forward_add(input, &self.bias.unsqueeze(0)?)
    }
}
