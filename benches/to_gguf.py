"""Converts SmolLM2's checkpoints for llama.cpp, whose conda-forge package has no converter."""

import json
import subprocess
from pathlib import Path

import gguf
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from cache import CACHE

PRECISIONS = {
    "f16": (torch.float16, gguf.GGMLQuantizationType.F16, gguf.LlamaFileType.MOSTLY_F16),
    "bf16": (torch.bfloat16, gguf.GGMLQuantizationType.BF16, gguf.LlamaFileType.MOSTLY_BF16),
}


def add_sizes(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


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


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict, precision: str) -> None:
    dtype, tensor_type, file_type = PRECISIONS[precision]
    writer.add_file_type(file_type)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for key, tensor in load_file(folder / "model.safetensors").items():
        name = names.get_name(key, try_suffixes=[".weight"])
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            # transformers rotates a head's two halves against each other, and llama.cpp neighbouring pairs.
            tensor = tensor.unflatten(0, (-1, 2, half_head)).transpose(1, 2).flatten(0, 2)
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor.float().numpy())
        else:
            writer.add_tensor(name, tensor.to(dtype).view(torch.uint8).numpy(), raw_dtype=tensor_type)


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
        config = json.loads((folder / "config.json").read_text())
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        writer = gguf.GGUFWriter(partial, "llama")
        add_sizes(writer, config)
        add_tokenizer(writer, folder)
        add_weights(writer, folder, config, precision)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        partial.rename(path)
    return path
