//! An encoder's `config.json`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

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
    #[serde(rename = "distilbert")]
    DistilBert,
    #[serde(rename = "mpnet")]
    Mpnet,
    #[serde(rename = "modernbert")]
    ModernBert,
}

impl Family {
    /// What transformers calls the encoder in a model that has a head.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Bert => "bert",
            Self::Roberta => "roberta",
            Self::Deberta => "deberta",
            Self::DistilBert => "distilbert",
            Self::Mpnet => "mpnet",
            Self::ModernBert => "model",
        }
    }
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
    pub architectures: Option<Vec<String>>,
    pub num_labels: Option<usize>,
    pub problem_type: Option<String>,
    #[serde(default)]
    pub sentence_transformers: Value,
    pub sbert_ce_default_activation_function: Option<String>,
    #[serde(skip)]
    pub modern: Modern,
}

/// The settings that only ModernBERT has.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Modern {
    local_attention: Option<u16>,
    global_attn_every_n_layers: Option<NonZeroUsize>,
    layer_types: Option<Vec<String>>,
    global_rope_theta: Option<f32>,
    local_rope_theta: Option<f32>,
    rope_parameters: Value,
    classifier_pooling: Option<String>,
    pub classifier_activation: Activation,
}

impl Modern {
    /// How far a token sees to each side in this layer, or `None` if it sees all.
    pub fn reach(&self, layer: usize) -> Option<usize> {
        let is_local = match self.layer_types.as_ref().and_then(|types| types.get(layer)) {
            Some(kind) => kind == "sliding_attention",
            None => !layer.is_multiple_of(self.global_attn_every_n_layers.map_or(3, NonZeroUsize::get)),
        };
        is_local.then(|| usize::from(self.local_attention.unwrap_or(128)) / 2)
    }

    /// For the layers that attend to all tokens, and for the local ones.
    pub fn rope_bases(&self) -> [f32; 2] {
        let stated = |kind: &str| self.rope_parameters[kind]["rope_theta"].as_f64().map(|base| base as f32);
        [
            stated("full_attention").or(self.global_rope_theta).unwrap_or(160_000.0),
            stated("sliding_attention").or(self.local_rope_theta).unwrap_or(10_000.0),
        ]
    }

    pub fn pools_by_mean(&self) -> bool {
        self.classifier_pooling.as_deref() == Some("mean")
    }
}

impl Config {
    pub fn parse(raw: Value) -> Result<Self> {
        let Ok(family) = Family::deserialize(&raw["model_type"]) else {
            return Err(Error::item(format!(
                "its model type is {}; the supported encoders are BERT, RoBERTa, XLM-RoBERTa, DeBERTa-v3, DistilBERT, \
                 MPNet and ModernBERT",
                raw["model_type"]
            )));
        };
        if let Some(key) = unsupported_setting(family, &raw) {
            return Err(Error::item(format!("config.json: {key} = {} is not supported", raw[key])));
        }
        let raw = with_berts_names(family, raw);
        let unreadable = |error| Error::item(error).within("config.json");
        let mut config: Self = serde_path_to_error::deserialize(&raw).map_err(unreadable)?;
        if family == Family::ModernBert {
            config.modern = serde_path_to_error::deserialize(&raw).map_err(unreadable)?;
        }
        if config.num_attention_heads == 0 || !config.hidden_size.is_multiple_of(config.num_attention_heads) {
            return Err(Error::item("config.json: hidden_size is not a multiple of num_attention_heads"));
        }
        if [config.hidden_size, config.intermediate_size, config.num_hidden_layers].contains(&0) {
            return Err(Error::item("config.json: hidden_size, intermediate_size or num_hidden_layers is 0"));
        }
        Ok(config)
    }

    pub fn norm_epsilon(&self) -> f32 {
        self.layer_norm_eps.unwrap_or(match self.family {
            Family::Deberta => 1e-7,
            Family::ModernBert => 1e-5,
            _ => 1e-12,
        })
    }

    /// RoBERTa and MPNet count positions from just past their padding id.
    pub fn first_position(&self) -> usize {
        match self.family {
            Family::Roberta => self.pad_token_id.unwrap_or(1) + 1,
            Family::Mpnet => 2,
            _ => 0,
        }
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

fn with_berts_names(family: Family, mut raw: Value) -> Value {
    let renamed: &[(&str, &str)] = match family {
        Family::DistilBert => &[
            ("hidden_size", "dim"),
            ("intermediate_size", "hidden_dim"),
            ("num_hidden_layers", "n_layers"),
            ("num_attention_heads", "n_heads"),
            ("hidden_act", "activation"),
        ],
        Family::ModernBert => &[("hidden_act", "hidden_activation"), ("layer_norm_eps", "norm_eps")],
        Family::Mpnet => &[],
        _ => return raw,
    };
    for (berts, own) in renamed {
        if let Some(value) = raw.get(own).cloned() {
            raw[berts] = value;
        }
    }
    // These three have no embeddings for the two texts of a pair.
    raw["type_vocab_size"] = 0.into();
    raw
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
        Family::DistilBert => vec![],
        Family::Mpnet => {
            vec![("relative_attention_num_buckets", absent_or("relative_attention_num_buckets", 32.into()))]
        }
        Family::ModernBert => {
            let is_plain =
                |kind: &str| raw["rope_parameters"][kind]["rope_type"].as_str().is_none_or(|kind| kind == "default");
            vec![
                ("rope_scaling", raw["rope_scaling"].is_null()),
                ("rope_parameters", is_plain("full_attention") && is_plain("sliding_attention")),
                (
                    "classifier_pooling",
                    absent_or("classifier_pooling", "cls".into()) || raw["classifier_pooling"] == "mean",
                ),
                ("is_causal", absent_or("is_causal", false.into())),
            ]
        }
    };
    // It names Python code that replaces the model's.
    let has_own_code = ["AutoModel", "AutoModelForSequenceClassification", "AutoModelForTokenClassification"]
        .iter()
        .any(|class| !raw["auto_map"][class].is_null());
    checks.into_iter().chain([("auto_map", !has_own_code)]).find(|(_, supported)| !supported).map(|(key, _)| key)
}
