//! Teacher forcing: what a model makes of a conversation that it is given whole.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::PathBuf;

use candle_core::{DType, Device, Tensor};
use serde_json::{Value, json};

use super::sampling;
use super::vocabulary::Vocabulary;
use crate::chat::{Request, Role};
use crate::error::{Error, Result};
use crate::workspace;

/// Hidden states to write to a safetensors file.
pub struct Export {
    /// 0 is the embeddings, and −1 the last layer.
    pub layers: Vec<i64>,
    pub path: PathBuf,
}

pub struct Forcing {
    /// Each assistant message's tokens.
    turns: Vec<Range<usize>>,
    /// Of each token past the first.
    logprobs: Vec<f64>,
    path: Option<PathBuf>,
    /// For each layer that is wanted, its states in the pieces in which they were computed.
    pub states: BTreeMap<usize, Vec<Tensor>>,
}

impl Forcing {
    /// With the conversation's tokens.
    pub fn start(
        request: &Request,
        export: Option<Export>,
        layers: usize,
        vocabulary: &Vocabulary,
    ) -> Result<(Self, Vec<u32>)> {
        let encode = |count: usize, asks_reply| {
            vocabulary.encode(&vocabulary.render(request, &request.messages[..count], asks_reply)?, 0)
        };
        if request.messages[0].role == Role::Assistant {
            return Err(Error::item("a conversation to score starts with a user message"));
        }
        let (ids, mut turns) = (encode(request.messages.len(), false)?, Vec::<Range<usize>>::new());
        for (index, _) in request.messages.iter().enumerate().filter(|(_, message)| message.role == Role::Assistant) {
            let start = turn_start(&ids, &encode(index, true)?, turns.last().map_or(1, |last| last.end));
            let length =
                ids[start..].iter().position(|id| vocabulary.is_end(*id)).map_or(ids.len() - start, |last| last + 1);
            turns.push(start..start + length);
        }
        let place = |layer: &i64| {
            let place = usize::try_from(if *layer < 0 { layers as i64 + 1 + layer } else { *layer })
                .ok()
                .filter(|place| *place <= layers);
            Ok((
                place.ok_or_else(|| Error::setup(format!("there is no layer {layer}; the last is {layers}")))?,
                Vec::new(),
            ))
        };
        let states = export.iter().flat_map(|export| &export.layers).map(place).collect::<Result<_>>()?;
        Ok((Self { turns, logprobs: Vec::new(), path: export.map(|export| export.path), states }, ids))
    }

    /// Takes the logits of the next position.
    pub fn advance(&mut self, logits: &[f32], ids: &[u32]) {
        if let Some(next) = ids.get(self.logprobs.len() + 1) {
            self.logprobs.push(f64::from(logits[*next as usize]) - sampling::log_total(logits));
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

/// Where the reply to `prompt` starts in the whole conversation. Templates may write earlier turns
/// otherwise once there are later ones, so the end of the prompt is looked for, from `earliest` on.
fn turn_start(whole: &[u32], prompt: &[u32], earliest: usize) -> usize {
    let shared = whole.iter().zip(prompt).take_while(|(a, b)| a == b).count();
    if shared >= earliest {
        return shared;
    }
    let shared_end =
        |end: &usize| whole[..*end].iter().rev().zip(prompt.iter().rev()).take_while(|(a, b)| a == b).count();
    (earliest..=whole.len()).rev().max_by_key(shared_end).unwrap_or(whole.len())
}
