//! Data through the model, one sequence at a time: their log-probabilities, and the gradients of their loss.

use candle_core::{Device, Result, Tensor};
use rayon::prelude::*;

use super::lora::Gradients;
use super::terms::{Datum, Logprobs};
use crate::models::decoder::{Adapter, Tape};
use crate::models::generation::{Network, log_total};
use crate::models::layers::{on_cpu, with_values};

/// For the traces of one sequence. Layers past that are computed twice.
const TRACE_BYTES: usize = 1 << 30;
/// Logits are a vocabulary wide, so only so many rows are held at a time.
const LOGIT_ROWS: usize = 192;
/// Below this a probability would make products subnormal, which is slow.
const LEAST_LOGPROB: f32 = -40.0;

pub struct Pass<'a> {
    pub network: &'a Network,
    pub adapter: &'a Adapter,
    pub checkpointing: Option<bool>,
    pub go_on: &'a (dyn Fn() -> Result<()> + Sync),
    pub data: &'a [Datum],
}

/// A token with a weight: its position, and its datum.
type Target = (usize, usize);

impl Pass<'_> {
    /// Adds to the gradients, if there are any.
    pub fn run(&self, mut gradients: Option<&mut Gradients>) -> Result<Logprobs> {
        let mut logprobs: Logprobs = self.data.iter().map(|datum| vec![None; datum.tokens.len()]).collect();
        for (ids, targets) in sequences(self.data) {
            let (first, traced) = (targets[0].0, if gradients.is_some() { self.traced_layers(ids.len()) } else { 0 });
            let wanted = ids.len() + 1 - first;
            let tape = Tape::record(&self.network.decoder, self.adapter, ids, [wanted, traced], self.go_on)?;
            let states = tape.states()?;
            let mut of_states = vec![0.0; states.elem_count()];
            let rows: Vec<&[Target]> = targets.chunk_by(|a, b| a.0 == b.0).collect();
            for rows in rows.chunks(LOGIT_ROWS) {
                let places: Vec<u32> = rows.iter().map(|row| (row[0].0 - first) as u32).collect();
                let chosen = states.index_select(&Tensor::new(&places[..], states.device())?, 0)?;
                let of_logits = self.score(&self.network.head.forward(&chosen)?, rows, &mut logprobs)?;
                if gradients.is_some() {
                    let of_chosen = self.network.head.backward(&of_logits.to_device(states.device())?, None)?;
                    for (place, row) in places.iter().zip(on_cpu(&of_chosen)?.to_vec2::<f32>()?) {
                        of_states[*place as usize * row.len()..][..row.len()].copy_from_slice(&row);
                    }
                }
            }
            if let Some(gradients) = gradients.as_deref_mut() {
                let of_states = Tensor::from_vec(of_states, states.shape(), states.device())?;
                tape.backward(&of_states, &mut |name, gradient, factor| gradients.add(name, gradient, factor))?;
            }
        }
        Ok(logprobs)
    }

    fn traced_layers(&self, tokens: usize) -> usize {
        let config = &self.network.description.config;
        let layer_bytes = tokens * Tape::trace_size(config) * self.network.decoder.form.float_type.size_in_bytes();
        match self.checkpointing {
            Some(true) => 0,
            Some(false) => config.num_hidden_layers,
            None => TRACE_BYTES / layer_bytes,
        }
    }

    /// Notes the targets' log-probabilities, and gives the gradient of the logits.
    fn score(&self, logits: &Tensor, rows: &[&[Target]], logprobs: &mut Logprobs) -> Result<Tensor> {
        let mut all = with_values(&on_cpu(logits)?, <[f32]>::to_vec)?;
        let score_row = |(row, targets): (&mut [f32], &&[Target])| {
            let (total, token) =
                (log_total(row), |(position, datum): Target| self.data[datum].tokens[position] as usize);
            let own: Vec<f64> = targets.iter().map(|target| f64::from(row[token(*target)]) - total).collect();
            let pulls =
                || targets.iter().zip(&own).map(|(&(position, datum), own)| self.data[datum].pull(position, *own));
            let all_pulls = pulls().sum::<f64>() as f32;
            for logit in row.iter_mut() {
                let logprob = *logit - total as f32;
                *logit = if logprob < LEAST_LOGPROB { 0.0 } else { logprob.exp() * all_pulls };
            }
            targets.iter().zip(pulls()).for_each(|(target, pull)| row[token(*target)] -= pull as f32);
            own
        };
        let scores: Vec<_> = all.par_chunks_mut(logits.dim(1)?).zip(rows).map(score_row).collect();
        for ((position, datum), logprob) in rows.iter().copied().flatten().zip(scores.into_iter().flatten()) {
            logprobs[*datum][*position] = Some(logprob);
        }
        Tensor::from_vec(all, logits.shape(), &Device::Cpu)
    }
}

/// What has to be read, each with its targets in order. A datum is read up to its last target, and one whose reading
/// begins another's shares that.
fn sequences(data: &[Datum]) -> Vec<(&[u32], Vec<Target>)> {
    let read = |index: usize| Some((&data[index].tokens[..data[index].weighted().next_back()?], index));
    let mut readings: Vec<(&[u32], usize)> = (0..data.len()).filter_map(read).collect();
    readings.sort();
    let mut all: Vec<(&[u32], Vec<Target>)> = Vec::new();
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
