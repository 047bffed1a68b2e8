//! A loaded language model. Its worker and its trainers share it.

use std::sync::{Arc, OnceLock};

use super::info::ModelInfo;
use super::vocabulary::Vocabulary;
use crate::error::Result;
use crate::models::decoder::{self, Decoder};
use crate::models::layers::Linear;
use crate::models::threads::Threads;

pub struct Network {
    pub info: Arc<ModelInfo>,
    pub vocabulary: Vocabulary,
    pub decoder: Decoder,
    pub head: Linear,
}

#[derive(Default)]
pub struct LazyNetwork(OnceLock<Result<Arc<Network>>>);

impl LazyNetwork {
    /// Blocks until the weights are loaded.
    pub fn get(&self, info: &Arc<ModelInfo>, threads: &Threads) -> Result<Arc<Network>> {
        self.0.get_or_init(|| threads.run(|| Ok(load(info.clone())))?.map(Arc::new)).clone()
    }

    pub fn is_loaded(&self) -> bool {
        matches!(self.0.get(), Some(Ok(_)))
    }
}

fn load(info: Arc<ModelInfo>) -> Result<Network> {
    let ModelInfo { config, chat_config, source } = &*info;
    let layers = || -> candle_core::Result<_> {
        let weights = source.open_weights()?;
        let (head, decoder) = rayon::join(|| decoder::load_head(config, &weights), || Decoder::load(config, &weights));
        Ok((decoder?, head?))
    };
    let words =
        || Vocabulary::load(chat_config.clone(), &source.tokenizer, Some(config.vocab_size), config.max_tokens());
    let (vocabulary, layers) = rayon::join(words, layers);
    let (decoder, head) = layers.map_err(|error| source.load_error(&error))?;
    Ok(Network { vocabulary: vocabulary?, info, decoder, head })
}
