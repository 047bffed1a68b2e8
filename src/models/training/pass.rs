//! Data through the model: their log-probabilities, and the gradients of their loss.

use candle_core::{Device, Result, Tensor};
use rayon::prelude::*;

use super::lora::Gradients;
use super::types::{Datum, Logprobs};
use crate::models::decoder::{Adapter, ForwardRecord};
use crate::models::generation::{CausalModel, log_sum_exp};
use crate::models::layers::{on_cpu, with_values};

/// For the activations of the sequences under way. If one alone needs more, its layers past that are computed twice.
const ACTIVATION_BYTES: usize = 1 << 30;
/// Logits are a vocabulary wide, so only this many rows are held at a time.
const LOGIT_ROWS: usize = 192;
/// Below this a probability would make products subnormal, which is slow.
const MIN_LOGPROB: f32 = -40.0;

pub struct Pass<'a> {
    pub model: &'a CausalModel,
    pub adapter: &'a Adapter,
    pub checkpointing: Option<bool>,
    pub check_cancelled: &'a (dyn Fn() -> Result<()> + Sync),
    pub data: &'a [Datum],
}

/// A token with a weight: its position, and its datum.
type Target = (usize, usize);
/// What is read, and its targets in order.
type Sequence<'a> = (&'a [u32], Vec<Target>);

impl Pass<'_> {
    /// Adds to the gradients, if there are any, in an order that no count of threads can change.
    pub fn run(&self, mut gradients: Option<&mut Gradients>) -> Result<Logprobs> {
        let mut logprobs: Logprobs = self.data.iter().map(|datum| vec![None; datum.tokens.len()]).collect();
        let (all, with_gradients) = (sequences(self.data), gradients.is_some());
        let mut left = &all[..];
        while let Some(together) = left.split_off(..self.count_together(left)).filter(|own| !own.is_empty()) {
            let done =
                together.par_iter().map(|sequence| self.read(sequence, with_gradients)).collect::<Result<Vec<_>>>()?;
            for ((_, targets), (scores, own)) in together.iter().zip(done) {
                for ((position, datum), logprob) in targets.iter().zip(scores) {
                    logprobs[*datum][*position] = Some(logprob);
                }
                gradients.as_deref_mut().into_iter().for_each(|all| all.add(&own));
            }
        }
        Ok(logprobs)
    }

    /// Threads that have a sequence each need not wait for one another after every operation.
    fn count_together(&self, sequences: &[Sequence]) -> usize {
        let is_allowed = self.model.decoder.compute.kernels.is_some() && self.checkpointing != Some(true);
        let mut bytes = 0;
        let fits = |(ids, _): &&Sequence| {
            bytes += self.layer_bytes(ids.len()) * self.model.decoder.config.num_hidden_layers;
            is_allowed && bytes <= ACTIVATION_BYTES
        };
        sequences.iter().take(rayon::current_num_threads()).take_while(fits).count().max(1)
    }

    fn layer_bytes(&self, tokens: usize) -> usize {
        let decoder = &self.model.decoder;
        tokens * ForwardRecord::activations_size(&decoder.config) * decoder.compute.float_type.size_in_bytes()
    }

    /// The log-probabilities of its targets, and its gradients.
    fn read(&self, (ids, targets): &Sequence, with_gradients: bool) -> Result<(Vec<f64>, Gradients)> {
        let kept_layers = match self.checkpointing {
            _ if !with_gradients => 0,
            Some(true) => 0,
            Some(false) => self.model.decoder.config.num_hidden_layers,
            None => ACTIVATION_BYTES / self.layer_bytes(ids.len()),
        };
        let (first, mut logprobs, mut gradients) = (targets[0].0, Vec::new(), Gradients::default());
        let Self { model, adapter, check_cancelled, .. } = *self;
        let wanted = ids.len() + 1 - first;
        let record = ForwardRecord::record(&model.decoder, adapter, ids, [wanted, kept_layers], check_cancelled)?;
        let states = record.states()?;
        let mut grad_states = vec![0.0; states.elem_count()];
        let rows: Vec<&[Target]> = targets.chunk_by(|a, b| a.0 == b.0).collect();
        for rows in rows.chunks(LOGIT_ROWS) {
            let places: Vec<u32> = rows.iter().map(|row| (row[0].0 - first) as u32).collect();
            let chosen = states.index_select(&Tensor::new(&places[..], states.device())?, 0)?;
            let grad_logits = self.score(&self.model.head.forward(&chosen)?, rows, &mut logprobs)?;
            if with_gradients {
                let grad_chosen = self.model.head.backward(&grad_logits.to_device(states.device())?, None)?;
                for (place, row) in places.iter().zip(on_cpu(&grad_chosen)?.to_vec2::<f32>()?) {
                    grad_states[*place as usize * row.len()..][..row.len()].copy_from_slice(&row);
                }
            }
        }
        if with_gradients {
            let grad_states = Tensor::from_vec(grad_states, states.shape(), states.device())?;
            record.backward(&grad_states, &mut |name, gradient, factor| gradients.add_to(name, gradient, factor))?;
        }
        Ok((logprobs, gradients))
    }

    /// Notes the targets' log-probabilities, and gives the gradient of the logits.
    fn score(&self, logits: &Tensor, rows: &[&[Target]], logprobs: &mut Vec<f64>) -> Result<Tensor> {
        let mut all = with_values(&on_cpu(logits)?, <[f32]>::to_vec)?;
        let score_row = |(row, targets): (&mut [f32], &&[Target])| {
            let (total, token) =
                (log_sum_exp(row), |(position, datum): Target| self.data[datum].tokens[position] as usize);
            let own: Vec<f64> = targets.iter().map(|target| f64::from(row[token(*target)]) - total).collect();
            let weight = |(&(position, datum), own): (&Target, &f64)| self.data[datum].gradient_weight(position, *own);
            let gradient_weights = || targets.iter().zip(&own).map(weight);
            let total_weight = gradient_weights().sum::<f64>() as f32;
            for logit in row.iter_mut() {
                let logprob = *logit - total as f32;
                *logit = if logprob < MIN_LOGPROB { 0.0 } else { logprob.exp() * total_weight };
            }
            for (target, gradient_weight) in targets.iter().zip(gradient_weights()) {
                row[token(*target)] -= gradient_weight as f32;
            }
            own
        };
        let scores: Vec<_> = all.par_chunks_mut(logits.dim(1)?).zip(rows).map(score_row).collect();
        logprobs.extend(scores.concat());
        Tensor::from_vec(all, logits.shape(), &Device::Cpu)
    }
}

/// A datum is read up to its last target, and one whose reading begins another's shares that.
fn sequences(data: &[Datum]) -> Vec<Sequence<'_>> {
    let read = |index: usize| Some((&data[index].tokens[..data[index].weighted().next_back()?], index));
    let mut readings: Vec<(&[u32], usize)> = (0..data.len()).filter_map(read).collect();
    readings.sort();
    let mut all: Vec<Sequence> = Vec::new();
    for (ids, index) in readings.into_iter().rev() {
        let targets = data[index].weighted().map(|position| (position, index));
        match all.last_mut() {
            Some((longer, shared)) if longer.starts_with(ids) => shared.extend(targets),
            _ => all.push((ids, targets.collect())),
        }
    }
    all.iter_mut().for_each(|(_, targets)| targets.sort_unstable());
    all
}
