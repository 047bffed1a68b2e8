//! An encoder's `config.json`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::models::layers::{Activation, Buckets};

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Family {
    #[serde(rename = "bert")]
    Bert,
    #[serde(rename = "roberta", alias = "xlm-roberta")]
    Roberta,
    /// DeBERTa-v3 checkpoints have the model type of v2.
    #[serde(rename = "deberta-v2")]
    Deberta,
}

#[derive(Deserialize)]
pub struct Config {
    #[serde(rename = "model_type")]
    pub family: Family,
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    pub type_vocab_size: usize,
    layer_norm_eps: Option<f32>,
    pad_token_id: Option<usize>,
    #[serde(default)]
    pub hidden_act: Activation,
    #[serde(default)]
    pub pooler_hidden_act: Activation,
    #[serde(default)]
    pub id2label: BTreeMap<u32, String>,
    #[serde(default)]
    position_buckets: i64,
    #[serde(default)]
    max_relative_positions: i64,
}

impl Config {
    pub fn parse(raw: Value) -> Result<Self> {
        let Ok(family) = Family::deserialize(&raw["model_type"]) else {
            return Err(Error::item(format!(
                "its model type is {}; the supported encoders are BERT, RoBERTa, XLM-RoBERTa and DeBERTa-v3",
                raw["model_type"]
            )));
        };
        if let Some(key) = unsupported_setting(family, &raw) {
            return Err(Error::item(format!("config.json: {key} = {} is not supported", raw[key])));
        }
        let config: Self = serde_path_to_error::deserialize(raw).map_err(|e| Error::item(e).within("config.json"))?;
        if config.num_attention_heads == 0 || !config.hidden_size.is_multiple_of(config.num_attention_heads) {
            return Err(Error::item("config.json: hidden_size is not a multiple of num_attention_heads"));
        }
        if [config.hidden_size, config.intermediate_size, config.num_hidden_layers].contains(&0) {
            return Err(Error::item("config.json: hidden_size, intermediate_size or num_hidden_layers is 0"));
        }
        Ok(config)
    }

    pub fn norm_epsilon(&self) -> f32 {
        self.layer_norm_eps.unwrap_or(if self.family == Family::Deberta { 1e-7 } else { 1e-12 })
    }

    /// RoBERTa counts positions from just past its padding id.
    pub fn first_position(&self) -> usize {
        if self.family == Family::Roberta { self.pad_token_id.unwrap_or(1) + 1 } else { 0 }
    }

    pub fn max_tokens(&self) -> usize {
        self.max_position_embeddings.saturating_sub(self.first_position())
    }

    pub fn buckets(&self) -> Option<Buckets> {
        let stated = usize::try_from(self.max_relative_positions).ok().filter(|distance| *distance > 0);
        let max_distance = stated.unwrap_or(self.max_position_embeddings);
        (self.family == Family::Deberta).then_some(Buckets { count: self.position_buckets, max_distance })
    }
}

/// A setting that would change the arithmetic in a way that the encoder does not follow.
fn unsupported_setting(family: Family, raw: &Value) -> Option<&'static str> {
    let absent_or = |key: &str, value: Value| raw[key].is_null() || raw[key] == value;
    let mentions = |key: &str, word: &str| raw[key].to_string().contains(word);
    let checks = match family {
        Family::Bert | Family::Roberta => vec![
            ("position_embedding_type", absent_or("position_embedding_type", "absolute".into())),
            ("is_decoder", absent_or("is_decoder", false.into())),
        ],
        Family::Deberta => vec![
            ("relative_attention", raw["relative_attention"] == true),
            ("share_att_key", raw["share_att_key"] == true),
            ("position_biased_input", raw["position_biased_input"] == false),
            ("position_buckets", raw["position_buckets"].as_i64().is_some_and(|buckets| buckets >= 4)),
            ("pos_att_type", mentions("pos_att_type", "c2p") && mentions("pos_att_type", "p2c")),
            ("norm_rel_ebd", mentions("norm_rel_ebd", "layer_norm")),
            ("conv_kernel_size", absent_or("conv_kernel_size", 0.into())),
        ],
    };
    checks.into_iter().find(|(_, supported)| !supported).map(|(key, _)| key)
}
