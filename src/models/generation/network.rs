//! A loaded language model. Its worker and its trainers share it.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use super::info::{Architecture, ModelInfo};
use super::language_model::{CausalModel, LanguageModel};
use super::t5::T5;
use super::vocabulary::Vocabulary;
use crate::error::{Error, Result};
use crate::models::decoder::Family;
use crate::models::threads::Threads;

pub struct Network {
    pub info: Arc<ModelInfo>,
    pub vocabulary: Vocabulary,
    pub model: Box<dyn LanguageModel>,
}

impl Network {
    pub fn as_causal(&self) -> Option<&CausalModel> {
        (&*self.model as &dyn Any).downcast_ref()
    }

    /// `purpose` completes "it cannot".
    pub fn causal(&self, purpose: &str) -> Result<&CausalModel> {
        self.as_causal().ok_or_else(|| Error::setup(format!("a T5 model only writes replies, and cannot {purpose}")))
    }

    pub fn trainable(&self) -> Result<&CausalModel> {
        let model = self.causal("be trained")?;
        match model.decoder.config.family {
            Family::Gemma3 => Err(Error::setup("a Gemma model cannot be trained here, though it takes adapters")),
            _ => Ok(model),
        }
    }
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
    let ModelInfo { architecture, chat_config, source } = &*info;
    let model = || -> candle_core::Result<Box<dyn LanguageModel>> {
        let weights = source.open_weights()?;
        Ok(match architecture {
            Architecture::Decoder(config) => Box::new(CausalModel::load(config, &weights)?),
            Architecture::T5(config) => Box::new(T5::load(config, &weights)?),
        })
    };
    let size = Some(architecture.vocab_size());
    let words = || Vocabulary::load(chat_config.clone(), &source.tokenizer, size, architecture.max_tokens());
    let (vocabulary, model) = rayon::join(words, model);
    Ok(Network { model: model.map_err(|error| source.load_error(&error))?, vocabulary: vocabulary?, info })
}
