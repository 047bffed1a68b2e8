//! What the worker needs of a language model, whichever code computes it.

use std::any::Any;
use std::sync::Arc;

use candle_core::{Result, Tensor};

use crate::models::decoder::{self, Decoder, Input};
use crate::models::layers::{Linear, Weights};

pub trait LanguageModel: Any + Send + Sync {
    /// Reads some more tokens of each sequence. Gives one row for each token that is wanted, if any is.
    /// `on_layer` sees all tokens' states before each layer.
    fn forward(
        &self,
        inputs: &mut [Input],
        on_layer: &mut dyn FnMut(usize, &Tensor) -> Result<()>,
    ) -> Result<Option<Tensor>>;

    /// From rows that `forward` gave.
    fn logits(&self, rows: &Tensor) -> Result<Tensor>;

    /// What one more token adds to a sequence's cache.
    fn token_bytes(&self) -> usize;
}

/// warrant's own decoder with its head. Only this one shares prefixes, scores, takes adapters and is trained.
pub struct CausalModel {
    pub decoder: Decoder,
    pub head: Linear,
}

impl CausalModel {
    pub fn load(config: &Arc<decoder::Config>, weights: &Weights) -> Result<Self> {
        let (head, decoder) =
            rayon::join(|| decoder::load_head(config, weights), || Decoder::load(config.clone(), weights));
        Ok(Self { decoder: decoder?, head: head? })
    }
}

impl LanguageModel for CausalModel {
    fn forward(
        &self,
        inputs: &mut [Input],
        on_layer: &mut dyn FnMut(usize, &Tensor) -> Result<()>,
    ) -> Result<Option<Tensor>> {
        self.decoder.forward(inputs, on_layer)
    }

    fn logits(&self, rows: &Tensor) -> Result<Tensor> {
        self.head.forward(rows)
    }

    fn token_bytes(&self) -> usize {
        self.decoder.token_bytes()
    }
}
