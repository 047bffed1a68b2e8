"""Converts checkpoints with SmolLM2's tokenizer for llama.cpp, whose conda-forge package has no converter."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path

import gguf
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from transformers import AutoConfig, PreTrainedConfig
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

from cache import CACHE

PRECISIONS = {
    "f16": (torch.float16, gguf.GGMLQuantizationType.F16, gguf.LlamaFileType.MOSTLY_F16),
    "bf16": (torch.bfloat16, gguf.GGMLQuantizationType.BF16, gguf.LlamaFileType.MOSTLY_BF16),
}
FULL_PRECISION = (torch.float32, gguf.GGMLQuantizationType.F32, gguf.LlamaFileType.ALL_F32)
ARCHITECTURES = {"mistral": "llama", "gemma3_text": "gemma3"}


def head_size(config: PreTrainedConfig) -> int:
    return getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads


def add_sizes(writer: gguf.GGUFWriter, config: PreTrainedConfig) -> None:
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(head_size(config))
    writer.add_value_length(head_size(config))
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    if writer.arch in ("gemma3", "phi3"):
        writer.add_sliding_window(config.sliding_window)
    if writer.arch == "gemma3":
        writer.add_sliding_window_pattern(config.layer_types.index("full_attention") + 1)


def add_rope(writer: gguf.GGUFWriter, config: PreTrainedConfig) -> None:
    rope = config.rope_parameters.get("full_attention", config.rope_parameters)
    size = int(head_size(config) * rope.get("partial_rotary_factor", 1))
    writer.add_rope_freq_base(rope["rope_theta"])
    writer.add_rope_dimension_count(size)
    if rope["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(rope["factor"])
    elif rope["rope_type"] != "default":
        frequencies, scale = ROPE_INIT_FUNCTIONS[rope["rope_type"]](config)
        factors = rope["rope_theta"] ** -(torch.arange(0, size, 2) / size) / frequencies
        writer.add_tensor(
            "rope_factors_short.weight" if writer.arch == "phi3" else "rope_freqs.weight", factors.numpy()
        )
        if writer.arch == "phi3":
            writer.add_rope_scaling_attn_factors(scale)
            writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: PreTrainedConfig, precision: str) -> None:
    dtype, tensor_type, file_type = PRECISIONS.get(precision, FULL_PRECISION)
    writer.add_file_type(file_type)
    architecture = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == writer.arch)
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    for key, tensor in load_file(folder / "model.safetensors").items():
        name = names.get_name(key, try_suffixes=[".weight", ".bias"])
        if writer.arch in ("llama", "smollm3") and key.endswith(("q_proj.weight", "k_proj.weight")):
            # transformers rotates a head's two halves against each other, and llama.cpp neighbouring pairs.
            tensor = tensor.unflatten(0, (-1, 2, head_size(config) // 2)).transpose(1, 2).flatten(0, 2)
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor.float().numpy() + (writer.arch == "gemma3"))
        else:
            writer.add_tensor(name, tensor.to(dtype).view(torch.uint8).numpy(), raw_dtype=tensor_type)


def convert(folder: Path, path: Path, precision: str, tokenizer: Callable = add_tokenizer) -> Path:
    config, partial = AutoConfig.from_pretrained(folder), path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, ARCHITECTURES.get(config.model_type, config.model_type))
    add_sizes(writer, config)
    add_rope(writer, config)
    tokenizer(writer, folder)
    add_weights(writer, folder, config, precision)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return partial.rename(path)


def quantized(name: str, kind: str) -> Path:
    """The file that llama.cpp makes in a format such as Q4_K_M, which is written once."""
    path = CACHE / "gguf" / f"{name}-{kind}.gguf"
    if not path.exists():
        partial = path.with_suffix(".partial")
        subprocess.run(["llama-quantize", to_gguf(name, "f16"), partial, kind], check=True, capture_output=True)
        partial.rename(path)
    return path


def to_gguf(name: str, precision: str) -> Path:
    """The file, which is written once."""
    path = CACHE / "gguf" / f"{name}-{precision}.gguf"
    if not path.exists():
        folder = Path(snapshot_download(name, allow_patterns=["*.json", "model.safetensors"], ignore_patterns="*/*"))
        path.parent.mkdir(parents=True, exist_ok=True)
        convert(folder, path, precision)
    return path
