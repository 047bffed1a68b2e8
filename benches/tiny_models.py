"""Model folders with one small layer of random weights, which cost next to nothing to run."""

import json
import random
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from stand_in import WORDS

HIDDEN = 16
# Pooled several times over, so that vectors are as costly to store and to search as all-MiniLM-L6-v2's.
VECTOR_LENGTH = 384
SIZES = {"hidden_size": HIDDEN, "intermediate_size": HIDDEN, "num_hidden_layers": 1, "num_attention_heads": 1}
SQUARE = [HIDDEN, HIDDEN]

Shapes = dict[str, list[int]]


def write_model(folder: Path, shapes: Shapes, files: dict[str, object]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    rng, tensors = random.Random(0), {}
    for name, shape in shapes.items():
        is_gain = len(shape) == 1 and name.endswith("weight")
        values = [1 if is_gain else rng.uniform(-0.5, 0.5) for _ in np.ndindex(*shape)]
        tensors[name] = np.array(values, np.float32).reshape(shape)
    save_file(tensors, folder / "model.safetensors")


def tokenizer(words: int) -> tuple[dict, int]:
    """With the number of its tokens: the unknown one, an end, the digits and the commonest words."""
    tokens = list(dict.fromkeys(["<unk>", "<end>", *"0123456789", *WORDS[:words]]))
    splits = [{"type": "Whitespace"}, {"type": "Digits", "individual_digits": True}]
    return {
        "added_tokens": [],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splits},
        "model": {"type": "WordLevel", "vocab": {token: n for n, token in enumerate(tokens)}, "unk_token": "<unk>"},
        "decoder": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False},
    }, len(tokens)


def write_encoder(folder: Path, files: dict[str, object]) -> None:
    words, size = tokenizer(2000)
    layer = "bert.encoder.layer.0"
    weights = {"bert.pooler.dense": SQUARE, "classifier": [3, HIDDEN], "bert.embeddings.LayerNorm": [HIDDEN]}
    weights |= {f"{layer}.attention.self.{name}": SQUARE for name in ("query", "key", "value")}
    weights |= {f"{layer}.{name}.dense": SQUARE for name in ("attention.output", "intermediate", "output")}
    weights |= {f"{layer}.{name}.LayerNorm": [HIDDEN] for name in ("attention.output", "output")}
    shapes = {f"{name}.weight": shape for name, shape in weights.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in weights.items()}
    for name, rows in (("word", size), ("position", 512)):
        shapes[f"bert.embeddings.{name}_embeddings.weight"] = [rows, HIDDEN]
    config = {"model_type": "bert", "vocab_size": size, "max_position_embeddings": 512, "type_vocab_size": 0, **SIZES}
    config["id2label"] = {0: "entailment", 1: "neutral", 2: "contradiction"}
    write_model(folder, shapes, {"config.json": config, "tokenizer.json": words, **files})


def write_decoder(folder: Path) -> None:
    words, size = tokenizer(200)
    layer = "model.layers.0"
    shapes = {"model.embed_tokens.weight": [size, HIDDEN], "model.norm.weight": [HIDDEN]}
    shapes |= {f"{layer}.self_attn.{name}_proj.weight": SQUARE for name in "qkvo"}
    shapes |= {f"{layer}.mlp.{name}_proj.weight": SQUARE for name in ("gate", "up", "down")}
    shapes |= {f"{layer}.{name}_layernorm.weight": [HIDDEN] for name in ("input", "post_attention")}
    config = {"model_type": "llama", "vocab_size": size, "max_position_embeddings": 2048, "rms_norm_eps": 1e-5, **SIZES}
    config |= {"tie_word_embeddings": True, "eos_token_id": 1}
    wording = {"eos_token": "<end>", "chat_template": "{% for m in messages %}{{ m.content }}{% endfor %}"}
    write_model(folder, shapes, {"config.json": config, "tokenizer.json": words, "tokenizer_config.json": wording})


def write_all(folder: Path) -> None:
    """As `nli`, `embedder` and `decoder` in this folder."""
    modules = [{"path": "", "type": "Transformer"}, {"path": "pooling", "type": "Pooling"}]
    pooling = {"pooling_mode": ["mean"] + ["cls"] * (VECTOR_LENGTH // HIDDEN - 1)}
    write_encoder(folder / "nli", {})
    write_encoder(folder / "embedder", {"modules.json": modules, "pooling/config.json": pooling})
    write_decoder(folder / "decoder")
