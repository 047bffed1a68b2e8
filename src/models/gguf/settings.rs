//! A GGUF file's settings, in the form of transformers' JSON files.

use serde_json::{Value, json};

use super::Header;
use crate::error::{Error, Result};

/// Mistral's files state `llama`.
const ARCHITECTURES: [&str; 6] = ["llama", "qwen2", "qwen3", "smollm3", "gemma3", "phi3"];
/// The one Gemma 3 whose attention is not scaled by the size of a head. No setting says so.
const GEMMA_27B_LAYERS: u64 = 62;

pub struct Settings {
    pub config: Value,
    pub generation_config: Value,
    pub tokenizer_config: Value,
}

impl Header {
    pub(super) fn check_architecture(&self) -> Result<()> {
        let name = self.architecture();
        if !ARCHITECTURES.contains(&&*name) {
            let known = ARCHITECTURES.join(", ");
            return Err(Error::setup(format!("its architecture is {name:?}; those supported in GGUF are {known}")));
        }
        match self.own("expert_count").as_u64() {
            Some(1..) => Err(Error::setup("it is a mixture of experts, which is not supported")),
            _ => Ok(()),
        }
    }

    /// All that can be checked with no more of the file. The config has still to be parsed.
    pub fn preview(&self) -> Result<Settings> {
        self.check_architecture()?;
        self.tensors_of(self)?;
        self.settings(true, None)
    }

    fn count(&self, key: &str) -> Option<usize> {
        self.own(key).as_u64().map(|count| count as usize)
    }

    fn width_of_a_head(&self) -> Option<usize> {
        self.count("embedding_length")?.checked_div(self.count("attention.head_count")?)
    }

    pub(super) fn head_size(&self) -> usize {
        self.count("attention.key_length").or(self.width_of_a_head()).unwrap_or(0)
    }

    pub(super) fn settings(&self, is_tied: bool, rope_factors: Option<Vec<f32>>) -> Result<Settings> {
        let (architecture, words) = (self.architecture(), self.words()?);
        let mut config = json!({
            "model_type": architecture,
            "vocab_size": words.count(),
            "head_dim": self.head_size(),
            "tie_word_embeddings": is_tied,
            "eos_token_id": words.end_ids(),
            "rope_scaling": self.rope_scaling(rope_factors),
            "sliding_window": self.count("attention.sliding_window").filter(|window| *window > 0),
        });
        for (name, key) in [
            ("hidden_size", "embedding_length"),
            ("intermediate_size", "feed_forward_length"),
            ("num_hidden_layers", "block_count"),
            ("num_attention_heads", "attention.head_count"),
            ("num_key_value_heads", "attention.head_count_kv"),
            ("max_position_embeddings", "context_length"),
            ("rms_norm_eps", "attention.layer_norm_rms_epsilon"),
            ("is_causal", "attention.causal"),
            ("rope_theta", "rope.freq_base"),
            ("rope_local_base_freq", "rope.freq_base_swa"),
            ("sliding_window_pattern", "attention.sliding_window_pattern"),
            ("final_logit_softcapping", "final_logit_softcapping"),
        ] {
            config[name] = self.own(key);
        }
        if let Some(rotated) = self.count("rope.dimension_count") {
            config["partial_rotary_factor"] = json!(rotated as f64 / self.head_size() as f64);
        }
        match &*architecture {
            "smollm3" => config["no_rope_layer_interval"] = 4.into(),
            "gemma3" => {
                let is_27b = config["num_hidden_layers"] == GEMMA_27B_LAYERS;
                config["query_pre_attn_scalar"] =
                    json!(self.width_of_a_head().filter(|_| is_27b).unwrap_or(self.head_size()));
                config["norms_are_raised"] = true.into();
            }
            _ => {}
        }
        let sampling = |name: &str| self.get(&format!("general.sampling.{name}"));
        let generation_config = json!({
            "do_sample": !sampling("temp").is_null(),
            "temperature": sampling("temp"),
            "top_k": sampling("top_k"),
            "top_p": sampling("top_p"),
            "repetition_penalty": sampling("penalty_repeat"),
        });
        let tokenizer_config = json!({
            "chat_template": self.get("tokenizer.chat_template"),
            "bos_token": words.named("bos"),
            "eos_token": words.named("eos"),
        });
        Ok(Settings { config, generation_config, tokenizer_config })
    }

    /// Llama 3's scaling and Phi-3's both come as a factor for each frequency.
    fn rope_scaling(&self, factors: Option<Vec<f32>>) -> Value {
        let own = |key: &str| self.own(&format!("rope.scaling.{key}"));
        match (factors, own("type").as_str()) {
            (Some(factors), _) => json!({
                "rope_type": "longrope",
                "short_factor": factors,
                "attention_factor": own("attn_factor").as_f64().unwrap_or(1.0),
                "original_max_position_embeddings":
                    self.count("rope.scaling.original_context_length").filter(|_| self.architecture() == "phi3").or(self.count("context_length")),
            }),
            (None, None | Some("none" | "longrope")) => match self.own("rope.scale_linear") {
                Value::Null => Value::Null,
                factor => json!({ "rope_type": "linear", "factor": factor }),
            },
            (None, Some(kind)) => json!({ "rope_type": kind, "factor": own("factor") }),
        }
    }
}
