//! Scoring a given conversation by teacher forcing: each token's log-probability, and hidden states.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::PathBuf;

use candle_core::{DType, Device, Tensor};
use serde_json::{Value, json};

use super::vocabulary::Vocabulary;
use super::{sampling, turns};
use crate::chat::{Request, Role};
use crate::error::{Error, Result};
use crate::models::layers::on_cpu;
use crate::workspace;

/// Hidden states to write to a safetensors file.
pub struct Export {
    /// 0 is the embeddings, and −1 the last layer.
    pub layers: Vec<i64>,
    pub path: PathBuf,
}

pub struct Scoring {
    /// The model's count, which is also the number of its last states.
    pub layers: usize,
    /// Each assistant message's tokens.
    turns: Vec<Range<usize>>,
    /// One for each token after the first.
    logprobs: Vec<f64>,
    path: Option<PathBuf>,
    /// For each layer that is wanted, its states in the pieces in which they were computed.
    states: BTreeMap<usize, Vec<Tensor>>,
}

impl Scoring {
    /// Also returns the conversation's tokens.
    pub fn start(
        request: &Request,
        export: Option<Export>,
        layers: usize,
        vocabulary: &Vocabulary,
    ) -> Result<(Self, Vec<u32>)> {
        if request.messages[0].role == Role::Assistant {
            return Err(Error::item("a conversation to score starts with a user message"));
        }
        let (ids, turns) = turns::locate(request, vocabulary)?;
        let mut states = BTreeMap::new();
        for layer in export.iter().flat_map(|export| &export.layers) {
            let place = if *layer < 0 { layers as i64 + 1 + layer } else { *layer };
            if !(0..=layers as i64).contains(&place) {
                return Err(Error::setup(format!("there is no layer {layer}; the last is {layers}")));
            }
            states.insert(place as usize, Vec::new());
        }
        Ok((Self { layers, turns, logprobs: Vec::new(), path: export.map(|export| export.path), states }, ids))
    }

    /// Copies its `count` rows if the layer is wanted, so that the rest of the step's states can go.
    pub fn keep_states(&mut self, layer: usize, states: &Tensor, row: usize, count: usize) -> candle_core::Result<()> {
        if let Some(pieces) = self.states.get_mut(&layer) {
            pieces.push(on_cpu(&states.narrow(0, row, count)?)?.force_contiguous()?);
        }
        Ok(())
    }

    /// Takes the logits of the next position.
    pub fn advance(&mut self, logits: &[f32], ids: &[u32]) {
        if let Some(next) = ids.get(self.logprobs.len() + 1) {
            self.logprobs.push(f64::from(logits[*next as usize]) - sampling::log_sum_exp(logits));
        }
    }

    pub fn finish(&self, ids: &[u32], vocabulary: &Vocabulary) -> Result<Value> {
        if let Some(path) = &self.path {
            workspace::write_whole(path, &self.safetensors(ids).map_err(Error::item)?[..])?;
        }
        let sum = |turn: &Range<usize>| self.logprobs[turn.start - 1..turn.end - 1].iter().sum::<f64>();
        let turns =
            self.turns.iter().map(|turn| json!({ "first": turn.start + 1, "last": turn.end, "logprob": sum(turn) }));
        Ok(json!({
            "token_ids": ids,
            "tokens": ids.iter().map(|id| vocabulary.name(*id)).collect::<Vec<_>>(),
            "logprobs": std::iter::once(None).chain(self.logprobs.iter().map(Some)).collect::<Vec<_>>(),
            "turns": turns.collect::<Vec<_>>(),
            "logprob": self.turns.iter().map(sum).reduce(|all, next| all + next),
            "usage": { "prompt_tokens": ids.len(), "completion_tokens": 0 },
        }))
    }

    fn safetensors(&self, ids: &[u32]) -> candle_core::Result<Vec<u8>> {
        let mut tensors = vec![("token_ids".to_owned(), Tensor::new(ids, &Device::Cpu)?.to_dtype(DType::I64)?)];
        for (layer, pieces) in &self.states {
            tensors.push((format!("layer.{layer}"), Tensor::cat(pieces, 0)?));
        }
        Ok(safetensors::serialize(tensors, Some(HashMap::from([("format".into(), "pt".into())])))?)
    }
}
