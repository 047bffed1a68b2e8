"""The decoders to test with: one real, and tiny seeded ones of the other families."""

import json
from copy import deepcopy
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATES = Path(__file__).resolve().parent / "templates"
# Sizes that fill no whole vector or tile, with SmolLM2's tokens.
SIZES = {
    "hidden_size": 72,
    "intermediate_size": 100,
    "num_hidden_layers": 3,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "vocab_size": 49152,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
# The short original length puts a frequency in each of the three bands: kept, blended and slowed.
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
# It rotates half of a head.
LONG_ROPE = {"rope_type": "longrope", "rope_theta": 1e4, "partial_rotary_factor": 0.5}
LONG_ROPE |= {"short_factor": [1.0, 1.5, 2.5], "long_factor": [2.0, 4.0, 9.0]}
FAMILIES = {
    "qwen2": {"tie_word_embeddings": True, "rope_parameters": {"rope_type": "default", "rope_theta": 1e6}},
    "qwen3": {"tie_word_embeddings": True, "head_dim": 32},
    "llama": {"tie_word_embeddings": False, "rope_parameters": {"rope_type": "llama3", "rope_theta": 5e3, **LLAMA3}},
    "smollm3": {"no_rope_layer_interval": 2, "pad_token_id": 0},
    "mistral": {"tie_word_embeddings": False, "sliding_window": None, "num_key_value_heads": 1},
    "gemma3_text": {
        "head_dim": 32,
        "query_pre_attn_scalar": 20,
        "sliding_window": 21,
        "sliding_window_pattern": 2,
        "rope_scaling": {"rope_type": "linear", "factor": 8.0},
    },
    "phi3": {
        "pad_token_id": 0,
        "sliding_window": 100,
        "original_max_position_embeddings": 1024,
        "rope_parameters": LONG_ROPE,
    },
}
TRAINABLE = [family for family in FAMILIES if family != "gemma3_text"]


def seeded(family: str, **settings) -> PreTrainedModel:
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, **deepcopy(SIZES | FAMILIES[family] | {"initializer_range": 0.2} | settings))
    model = AutoModelForCausalLM.from_config(config)
    # Biases start at 0 and norms at 1, which would hide that they are ignored.
    for weight in model.parameters():
        if weight.ndim == 1:
            weight.data += 0.3 * torch.randn_like(weight)
    return model


def save(model: PreTrainedModel, folder: Path, template: str | None = None, **options) -> str:
    """Saves it with SmolLM2's tokenizer, and gives the name to load it by."""
    model.save_pretrained(folder, **options)
    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    if template:
        tokenizer.chat_template = (TEMPLATES / f"{template}.jinja").read_text()
    tokenizer.save_pretrained(folder)
    return str(folder)


def use_older_config(folder: Path) -> None:
    """Names the fields as transformers 4 did, and so as most published models do."""
    config = json.loads((folder / "config.json").read_text())
    rope = config.pop("rope_parameters")
    if "full_attention" in rope:
        config["rope_local_base_freq"], rope = rope["sliding_attention"]["rope_theta"], rope["full_attention"]
        config["sliding_window_pattern"] = config.pop("layer_types").index("full_attention") + 1
    config["torch_dtype"], config["rope_theta"] = config.pop("dtype"), rope.pop("rope_theta")
    config["rope_scaling"] = None if rope["rope_type"] == "default" else rope
    (folder / "config.json").write_text(json.dumps(config))
