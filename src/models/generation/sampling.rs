//! From logits to the next token.

use std::collections::HashSet;

use rand::Rng;
use serde_json::Value;

use crate::chat::Request;

#[derive(Clone, Copy)]
pub struct Sampling {
    temperature: f64,
    top_k: Option<usize>,
    top_p: f64,
    repetition_penalty: f32,
}

impl Sampling {
    /// From `generation_config.json`.
    pub fn of_model(config: &Value) -> Self {
        let number = |name: &str| config[name].as_f64().unwrap_or(1.0);
        Self {
            temperature: if config["do_sample"] == true { number("temperature") } else { 0.0 },
            top_k: config["top_k"].as_u64().filter(|count| *count > 0).map(|count| count as usize),
            top_p: number("top_p"),
            repetition_penalty: number("repetition_penalty") as f32,
        }
    }

    pub fn for_request(self, request: &Request) -> Self {
        Self {
            temperature: request.temperature.unwrap_or(self.temperature),
            top_k: request.top_k.map(usize::from).or(self.top_k),
            top_p: request.top_p.unwrap_or(self.top_p),
            ..self
        }
    }

    pub fn is_greedy(self) -> bool {
        self.temperature <= 0.0
    }

    /// A logit of −∞ is never chosen.
    pub fn choose(self, logits: &mut [f32], earlier: &[u32], rng: &mut impl Rng) -> u32 {
        if self.repetition_penalty != 1.0 {
            for id in earlier.iter().collect::<HashSet<_>>() {
                let logit = &mut logits[*id as usize];
                *logit = if *logit > 0.0 { *logit / self.repetition_penalty } else { *logit * self.repetition_penalty };
            }
        }
        let largest = largest(logits);
        if self.is_greedy() {
            return logits.iter().position(|logit| *logit == largest).unwrap_or_default() as u32;
        }
        // All less likely tokens together would come up less than once in ten million draws.
        let floor = largest - (30.0 * self.temperature) as f32;
        let mut candidates = top_logits(logits, floor, self.top_k);
        if self.top_p < 1.0 {
            candidates.sort_by(by_logit);
        }
        let mut total = 0.0;
        let mut running_total = |(_, logit): &(u32, f32)| {
            total += (f64::from(logit - largest) / self.temperature).exp();
            total
        };
        let totals: Vec<f64> = candidates.iter().map(&mut running_total).collect();
        let last = totals.partition_point(|sum| *sum < self.top_p * total).min(totals.len() - 1);
        let drawn = rng.random::<f64>() * totals[last];
        candidates[totals.partition_point(|sum| *sum <= drawn).min(last)].0
    }
}

fn largest(logits: &[f32]) -> f32 {
    logits.iter().copied().fold(f32::NEG_INFINITY, f32::max)
}

fn by_logit(a: &(u32, f32), b: &(u32, f32)) -> std::cmp::Ordering {
    b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))
}

/// The ids and logits from `floor` up. With a `count`, only that many, the highest first.
pub fn top_logits(logits: &[f32], floor: f32, count: Option<usize>) -> Vec<(u32, f32)> {
    let mut found: Vec<(u32, f32)> =
        (0..).zip(logits.iter().copied()).filter(|(_, logit)| *logit >= floor && logit.is_finite()).collect();
    if let Some(count) = count {
        if count < found.len() {
            found.select_nth_unstable_by(count, by_logit);
            found.truncate(count);
        }
        found.sort_by(by_logit);
    }
    found
}

/// Subtracted from a logit, this gives its log-probability.
pub fn log_sum_exp(logits: &[f32]) -> f64 {
    let largest = largest(logits);
    f64::from(largest) + logits.iter().map(|logit| f64::from((logit - largest).exp())).sum::<f64>().ln()
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn tokens_are_drawn_in_proportion_within_the_limits() {
        let logits = [0.1f32.ln(), 0.4f32.ln(), f32::NEG_INFINITY, 0.3f32.ln(), 0.2f32.ln()];
        for (temperature, top_k, top_p, weights) in [
            (1.0, None, 1.0, [1.0, 4.0, 0.0, 3.0, 2.0]),
            (0.5, None, 1.0, [1.0, 16.0, 0.0, 9.0, 4.0]),
            (1.0, Some(3), 1.0, [0.0, 4.0, 0.0, 3.0, 2.0]),
            (1.0, None, 0.6, [0.0, 4.0, 0.0, 3.0, 0.0]),
            (0.0, None, 1.0, [0.0, 1.0, 0.0, 0.0, 0.0]),
        ] {
            let (sampling, mut counts) = (Sampling { temperature, top_k, top_p, repetition_penalty: 1.0 }, [0.0; 5]);
            let rng = &mut rand_chacha::ChaCha8Rng::seed_from_u64(1);
            (0..20_000).for_each(|_| counts[sampling.choose(&mut { logits }, &[], rng) as usize] += 1.0 / 20_000.0);
            for (share, weight) in counts.into_iter().zip(weights) {
                let expected = weight / weights.iter().sum::<f64>();
                assert!(
                    (share - expected).abs() <= 0.012 && (share == 0.0) == (weight == 0.0),
                    "{counts:?} for {weights:?}"
                );
            }
        }
    }
}
