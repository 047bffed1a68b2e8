//! T5, from candle-transformers. Its encoder reads the prompt, and its decoder writes the reply.
//!
//! Two things there differ from transformers, and are put right in the weights that it is given: the decoder spends half
//! of its position buckets on later tokens, and a tied head is multiplied by the root of the width in place of divided.

use std::collections::HashMap;

use candle_core::{Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::t5::{self, T5EncoderModel, T5ForConditionalGeneration};
use serde_json::{Value, json};

use super::language_model::LanguageModel;
use crate::error::{Error, Result};
use crate::json::fields;
use crate::models::decoder::Input;
use crate::models::layers::Weights;

/// T5 has no last position. Flan-T5 was trained on prompts of up to this length, and memory grows with its square.
pub const MAX_TOKENS: usize = 2048;
const POSITIONS: &str = "block.0.layer.0.SelfAttention.relative_attention_bias.weight";

pub struct Config {
    pub settings: t5::Config,
    scales_last_states: bool,
}

impl Config {
    pub fn describes(raw: &Value) -> bool {
        raw["model_type"] == "t5"
    }

    pub fn parse(raw: &Value) -> Result<Self> {
        let classes = &raw["architectures"];
        if classes[0]
            .as_str()
            .is_some_and(|class| !["T5ForConditionalGeneration", "T5WithLMHeadModel"].contains(&class))
        {
            return Err(Error::item(format!("it has no head that writes text: it is a {}", classes[0])));
        }
        if !raw["quantization_config"].is_null() {
            return Err(Error::item("quantized checkpoints are not supported"));
        }
        let mut all = json!({
            "feed_forward_proj": "relu", "dropout_rate": 0, "initializer_factor": 1, "layer_norm_epsilon": 1e-6,
            "relative_attention_num_buckets": 32, "pad_token_id": 0, "eos_token_id": 1,
        });
        fields(raw).for_each(|(name, value)| all[name] = value.clone());
        (all["is_encoder_decoder"], all["use_cache"], all["is_decoder"]) = (true.into(), true.into(), false.into());
        if !["relu", "gated-gelu", "gated-silu"].iter().any(|known| all["feed_forward_proj"] == *known) {
            return Err(Error::item(format!("feed_forward_proj = {} is not supported", all["feed_forward_proj"])));
        }
        let settings: t5::Config =
            serde_path_to_error::deserialize(&all).map_err(|error| Error::item(error).within("its config"))?;
        Ok(Self {
            scales_last_states: raw["scale_decoder_outputs"].as_bool().unwrap_or(settings.tie_word_embeddings),
            settings,
        })
    }
}

pub struct T5 {
    encoder: T5EncoderModel,
    /// With an empty encoder. It holds its own cache, so each sequence gets a copy, which shares the weights.
    decoder: T5ForConditionalGeneration,
    start_id: u32,
    device: Device,
    token_bytes: usize,
}

#[derive(Default)]
struct Sequence {
    prompt: Vec<u32>,
    /// Once the prompt is whole: its states, and the decoder.
    writing: Option<(Tensor, T5ForConditionalGeneration)>,
}

impl T5 {
    pub fn load(Config { settings, scales_last_states }: &Config, weights: &Weights) -> candle_core::Result<Self> {
        let mut tensors: HashMap<String, Tensor> = weights.all(|name| !name.ends_with("embed_tokens.weight"))?;
        let get =
            |name: &str| tensors.get(name).ok_or_else(|| candle_core::Error::msg(format!("there is no tensor {name}")));
        let head = get("lm_head.weight").or_else(|_| get("shared.weight"))?.clone();
        let head = if *scales_last_states { (head / (settings.d_model as f64).sqrt())? } else { head };
        let (name, buckets) = (format!("decoder.{POSITIONS}"), settings.relative_attention_num_buckets);
        tensors.extend([("lm_head.weight".into(), head), (name.clone(), get(&name)?.pad_with_zeros(0, 0, buckets)?)]);
        let layers = settings.num_decoder_layers.unwrap_or(settings.num_layers);
        let of_decoder = t5::Config {
            num_layers: 0,
            num_decoder_layers: Some(layers),
            relative_attention_num_buckets: 2 * buckets,
            tie_word_embeddings: false,
            ..settings.clone()
        };
        let (float_type, device) = (weights.compute.float_type, weights.compute.device.clone());
        let builder = VarBuilder::from_tensors(tensors, float_type, &device);
        Ok(Self {
            encoder: T5EncoderModel::load(builder.clone(), &t5::Config { use_cache: false, ..settings.clone() })?,
            decoder: T5ForConditionalGeneration::load(builder, &of_decoder)?,
            start_id: settings.decoder_start_token_id.unwrap_or(settings.pad_token_id) as u32,
            device,
            token_bytes: 2 * layers * settings.num_heads * settings.d_kv * float_type.size_in_bytes(),
        })
    }

    /// The logits after this token, unless more of the prompt is to come.
    fn read(&self, sequence: &mut Sequence, mut id: u32, prompt_tokens: usize) -> candle_core::Result<Option<Tensor>> {
        let row = |ids: &[u32]| Tensor::new(ids, &self.device)?.unsqueeze(0);
        if sequence.writing.is_none() {
            sequence.prompt.push(std::mem::replace(&mut id, self.start_id));
            if sequence.prompt.len() == prompt_tokens {
                sequence.writing = Some((self.encoder.clone().forward(&row(&sequence.prompt)?)?, self.decoder.clone()));
            }
        }
        sequence.writing.as_mut().map(|(prompt, decoder)| decoder.decode(&row(&[id])?, prompt)).transpose()
    }
}

impl LanguageModel for T5 {
    fn forward(
        &self,
        inputs: &mut [Input],
        _: &mut dyn FnMut(usize, &Tensor) -> candle_core::Result<()>,
    ) -> candle_core::Result<Option<Tensor>> {
        let mut rows = Vec::new();
        for Input { ids, cache, wanted, prompt_tokens, .. } in inputs {
            let mut logits = None;
            for id in *ids {
                logits = self.read(cache.own_state(), *id, *prompt_tokens)?;
            }
            cache.tokens += ids.len();
            rows.extend(logits.filter(|_| *wanted > 0));
        }
        (!rows.is_empty()).then(|| Tensor::cat(&rows, 0)).transpose()
    }

    fn logits(&self, rows: &Tensor) -> candle_core::Result<Tensor> {
        Ok(rows.clone())
    }

    fn token_bytes(&self) -> usize {
        self.token_bytes
    }
}
