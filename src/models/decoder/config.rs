//! A decoder's `config.json`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::rotary::Rotary;
use crate::error::{Error, Result};
use crate::json::fields;

const MAX_HEAD_SIZE: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Llama,
    Mistral,
    Qwen2,
    Qwen3,
    SmolLm3,
    #[serde(alias = "gemma3_text")]
    Gemma3,
    Phi3,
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
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: usize,
    sliding_window: Option<usize>,
    use_sliding_window: Option<bool>,
    pub rms_norm_eps: f32,
    #[serde(skip)]
    pub tie_word_embeddings: bool,
    /// SmolLM3's: 1 for each layer that has rotary positions, in spite of the name.
    no_rope_layers: Option<Vec<u8>>,
    no_rope_layer_interval: Option<usize>,
    /// Gemma's, as are the next three. One layer in so many has no window.
    sliding_window_pattern: Option<usize>,
    layer_types: Option<Vec<String>>,
    /// Attention scores are divided by the root of this, in place of the size of a head.
    pub query_pre_attn_scalar: Option<f64>,
    /// Its norms multiply by one more than their weights. A GGUF file has that added already.
    #[serde(default)]
    norms_are_raised: bool,
    /// Gemma has a second, for the layers with a window.
    #[serde(skip)]
    pub rotaries: Vec<Rotary>,
}

impl Config {
    pub fn describes(raw: &Value) -> bool {
        Family::deserialize(&raw["model_type"]).is_ok()
    }

    pub fn parse(raw: &Value) -> Result<Self> {
        let Ok(family) = Family::deserialize(&raw["model_type"]) else {
            let known =
                "the supported language models are Llama, Mistral, Qwen2, Qwen3, SmolLM3, Gemma 3, Phi-3 and T5";
            return Err(Error::item(format!("its model type is {}; {known}", raw["model_type"])));
        };
        let settings = if family == Family::Gemma3 { &gemma_settings(raw) } else { raw };
        Self::parse_settings(settings, family).map_err(|error| error.within("its config"))
    }

    fn parse_settings(raw: &Value, family: Family) -> Result<Self> {
        if !raw["quantization_config"].is_null() {
            return Err(Error::item("quantized checkpoints are not supported, but GGUF files are"));
        }
        let (activation, name) =
            if family == Family::Gemma3 { ("hidden_activation", "gelu_pytorch_tanh") } else { ("hidden_act", "silu") };
        // Phi-3 comes with a copy of the code that transformers has for it.
        let is_foreign = |class: &&str| {
            raw["auto_map"][class].as_str().is_some_and(|code| !code.ends_with("modeling_phi3.Phi3ForCausalLM"))
        };
        let misread = [
            (activation, raw[activation].as_str().is_some_and(|stated| stated != name)),
            ("final_logit_softcapping", raw["final_logit_softcapping"].as_f64().is_some_and(|cap| cap != 0.0)),
            // Each makes a token see those after it, or may: `auto_map` names Python code that replaces the model's.
            ("is_causal", raw["is_causal"] == false),
            (
                "use_bidirectional_attention",
                !matches!(raw["use_bidirectional_attention"], Value::Null | Value::Bool(false)),
            ),
            ("auto_map", ["AutoModel", "AutoModelForCausalLM"].iter().any(is_foreign)),
            (
                "partial_rotary_factor",
                family != Family::Phi3
                    && rope_of(raw)["partial_rotary_factor"]
                        .as_f64()
                        .or(raw["partial_rotary_factor"].as_f64())
                        .is_some_and(|share| share != 1.0),
            ),
        ];
        if let Some((key, _)) = misread.into_iter().find(|(_, is_set)| *is_set) {
            return Err(Error::item(format!("{key} = {} is not supported, and would be misread", raw[key])));
        }
        let config: Self = serde_path_to_error::deserialize(raw).map_err(Error::item)?;
        let sizes = [config.vocab_size, config.hidden_size, config.intermediate_size, config.num_hidden_layers];
        let is_empty = sizes.contains(&0) || config.num_attention_heads == 0 || config.key_heads() == 0;
        if is_empty || config.sliding_window == Some(0) || !(1..=MAX_HEAD_SIZE).contains(&config.head_size()) {
            return Err(Error::item("a size or a count is 0 or out of range"));
        }
        if !config.num_attention_heads.is_multiple_of(config.key_heads()) || !config.head_size().is_multiple_of(2) {
            return Err(Error::item("its heads do not divide evenly"));
        }
        let ropes = if family == Family::Gemma3 { gemma_ropes(raw) } else { vec![rope_of(raw).clone()] };
        let rotaries = ropes.iter().map(|rope| Rotary::parse(rope, raw, config.head_size())).collect::<Result<_>>()?;
        // transformers leaves out of the file what equals the family's default.
        let is_tied =
            raw["tie_word_embeddings"].as_bool().unwrap_or(matches!(family, Family::SmolLm3 | Family::Gemma3));
        Ok(Self { tie_word_embeddings: is_tied, rotaries, ..config })
    }

    /// Which of `rotaries` a layer has, if any.
    pub fn rotary_of(&self, layer: usize) -> Option<usize> {
        let has_rope = match self.no_rope_layers.as_ref().and_then(|layers| layers.get(layer)) {
            Some(flag) => *flag != 0,
            None => self.no_rope_layer_interval.is_none_or(|interval| !(layer + 1).is_multiple_of(interval)),
        };
        has_rope.then(|| usize::from(self.family == Family::Gemma3 && self.window_of(layer).is_some()))
    }

    /// How many tokens each of a layer's tokens sees, with itself.
    pub fn window_of(&self, layer: usize) -> Option<usize> {
        let slides = match (self.family, self.layer_types.as_ref().and_then(|types| types.get(layer))) {
            (Family::Gemma3, Some(kind)) => kind == "sliding_attention",
            (Family::Gemma3, None) => !(layer + 1).is_multiple_of(self.sliding_window_pattern.unwrap_or(6)),
            (Family::Mistral | Family::Phi3, _) => true,
            _ => false,
        };
        self.sliding_window.filter(|_| slides)
    }

    /// What is added to the weights of each norm.
    pub fn norm_offset(&self) -> f64 {
        if self.family == Family::Gemma3 && !self.norms_are_raised { 1.0 } else { 0.0 }
    }

    pub fn key_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn head_size(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    /// Which of Qwen's layers have its window is not followed, but within the window that makes no difference.
    pub fn max_tokens(&self) -> usize {
        let is_followed = matches!(self.family, Family::Gemma3 | Family::Mistral | Family::Phi3);
        let window = self.sliding_window.filter(|_| self.use_sliding_window != Some(false) && !is_followed);
        [window, self.rotaries[0].max_tokens].into_iter().flatten().fold(self.max_position_embeddings, usize::min)
    }
}

fn rope_of(raw: &Value) -> &Value {
    if raw["rope_scaling"].is_null() { &raw["rope_parameters"] } else { &raw["rope_scaling"] }
}

/// A Gemma that also reads images keeps these apart, and states only those that are not transformers' defaults.
fn gemma_settings(raw: &Value) -> Value {
    let mut settings = json!({
        "vocab_size": 262_208, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
        "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "max_position_embeddings": 131_072,
        "rms_norm_eps": 1e-6, "query_pre_attn_scalar": 256, "sliding_window": 4096,
    });
    fields(raw).chain(fields(&raw["text_config"])).for_each(|(name, value)| settings[name] = value.clone());
    settings
}

/// Of the layers that see all tokens, and of those with a window.
fn gemma_ropes(raw: &Value) -> Vec<Value> {
    let kinds = [("full_attention", "rope_theta", 1e6), ("sliding_attention", "rope_local_base_freq", 1e4)];
    let rope = |(kind, base, usual): (&str, &str, f64)| {
        let mut rope = json!({ "rope_theta": raw[base].as_f64().unwrap_or(usual) });
        let scaling = fields(&raw["rope_scaling"]).filter(|_| kind == "full_attention");
        fields(&raw["rope_parameters"][kind]).chain(scaling).for_each(|(name, value)| rope[name] = value.clone());
        rope
    };
    kinds.map(rope).into()
}
