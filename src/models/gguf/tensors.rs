//! A GGUF file's tensors, under the names that transformers gives them.

use std::collections::HashMap;

use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::TensorInfo;

use super::Header;
use crate::error::{Error, Result};
use crate::models::layers::{StoredTensor, WeightFormat};

/// What each rotary frequency is divided by.
pub const ROPE_FACTORS: &str = "rope_factors.weight";

pub fn unsupported_format(name: String) -> Error {
    Error::setup(format!(
        "it has weights in {name}; the supported types are F32, F16, BF16, Q8_0, Q4_0, Q4_1, Q5_0, Q5_1 and Q2_K to Q6_K, \
         so take a file such as Q4_K_M"
    ))
}

impl Header {
    /// Those that `part` lists, which is this header or that of a later file.
    pub(super) fn tensors_of(&self, part: &Self) -> Result<HashMap<String, StoredTensor>> {
        let architecture = self.architecture();
        // llama.cpp rotates neighbouring pairs in these, where transformers rotates a head's halves against each other.
        let pairs_rows = matches!(&*architecture, "llama" | "smollm3").then(|| self.head_size());
        let stored = |(name, TensorInfo { ggml_dtype, shape, offset }): (&String, &TensorInfo)| {
            if matches!(ggml_dtype, GgmlDType::Q8_1 | GgmlDType::Q8K) {
                return Err(unsupported_format(format!("{ggml_dtype:?}")));
            }
            let unknown = || Error::setup(format!("it has the tensor {name:?}, which would go unused"));
            let name = rename(name, &architecture).ok_or_else(unknown)?;
            let tensor = StoredTensor {
                shape: shape.dims().to_vec(),
                format: Ok(WeightFormat::of_ggml(*ggml_dtype)),
                start: part.0.tensor_data_offset.saturating_add(*offset),
                paired_head: pairs_rows.filter(|_| name.contains(".q_proj.") || name.contains(".k_proj.")),
            };
            Ok((name, tensor))
        };
        part.0.tensor_infos.iter().map(stored).collect()
    }
}

fn rename(name: &str, architecture: &str) -> Option<String> {
    let (module, kind) = name.rsplit_once('.')?;
    let Some((layer, module)) = module.strip_prefix("blk.").and_then(|rest| rest.split_once('.')) else {
        let module = match module {
            "token_embd" => "model.embed_tokens",
            "output_norm" => "model.norm",
            "output" => "lm_head",
            "rope_freqs" | "rope_factors_short" => return Some(ROPE_FACTORS.into()),
            "rope_factors_long" => module,
            _ => return None,
        };
        return Some(format!("{module}.{kind}"));
    };
    let module = match (module, architecture) {
        ("attn_norm", _) => "input_layernorm",
        ("attn_qkv", "phi3") => "self_attn.qkv_proj",
        ("attn_q", _) => "self_attn.q_proj",
        ("attn_k", _) => "self_attn.k_proj",
        ("attn_v", _) => "self_attn.v_proj",
        ("attn_q_norm", _) => "self_attn.q_norm",
        ("attn_k_norm", _) => "self_attn.k_norm",
        ("attn_output", _) => "self_attn.o_proj",
        ("ffn_norm", "gemma3") => "pre_feedforward_layernorm",
        ("post_ffw_norm", "gemma3") => "post_feedforward_layernorm",
        ("post_attention_norm", "gemma3") | ("ffn_norm", _) => "post_attention_layernorm",
        ("ffn_up", "phi3") => "mlp.gate_up_proj",
        ("ffn_gate", _) => "mlp.gate_proj",
        ("ffn_up", _) => "mlp.up_proj",
        ("ffn_down", _) => "mlp.down_proj",
        _ => return None,
    };
    Some(format!("model.layers.{layer}.{module}.{kind}"))
}
