"""Compares warrant on GGUF files with transformers on the same weights, and with llama.cpp's tokenizer."""

import json
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
from checkpoints import FAMILIES, SMOL, save, seeded
from decoder import Decoder, conversation
from lua import alone_and_batched
from peft import LoraConfig, get_peft_model
from test_decoders import ANSWERED, EQUAL, NOTES, assert_close, compare_greedy
from to_gguf import convert, quantized, to_gguf

# Rows of 256 weights, which the K formats need.
WIDE = {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4}
TEXTS = [
    NOTES,
    "  Two  spaces,\n\n\ttabs and DON'T 12345.678 ",
    "Café müsli costs ¥500 in 東京 🙂",
    "a/b\r\n</x> \u0301",
]


def scores(spec: str, conversations: list[list[dict]], options: str = "{}") -> list[dict]:
    items = [{"messages": messages} for messages in conversations]
    ways = alone_and_batched(f'require("warrant.llm").open("local:{spec}", {options})', "model:score(item)", items)
    alone, batched = ([score["logprobs"] for score in way] for way in ways.values())
    assert alone == batched
    return next(iter(ways.values()))


def mean_gap(ours: list[dict], decoder: Decoder) -> float:
    gaps = [np.subtract(score["logprobs"][1:], decoder.forced(score["token_ids"])[0]) for score in ours]
    return np.abs(np.concatenate(gaps)).mean()


def with_weights_of(decoder: Decoder, path: Path) -> Decoder:
    """A Llama with the file's weights, as the gguf package widens them."""
    config, state = decoder.model.config, decoder.model.state_dict()
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    for key, weight in state.items():
        tensor = stored.get(names.get_name(key, try_suffixes=[".weight"]), stored["token_embd.weight"])
        widened = torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type)).reshape(weight.shape)
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            widened = widened.unflatten(0, (-1, config.head_dim // 2, 2)).transpose(1, 2).flatten(0, 2)
        weight.copy_(widened)
    return decoder


@pytest.mark.parametrize("family", FAMILIES)
def test_a_file_in_floats_is_the_model_that_it_was_made_from(family, tmp_path):
    # A file has no setting for these, and llama.cpp knows only the values of the published models.
    published = {"smollm3": {"no_rope_layer_interval": 4}, "gemma3_text": {"query_pre_attn_scalar": 32}}
    decoder = Decoder(save(seeded(family, num_hidden_layers=4, **published.get(family, {})), tmp_path / family))
    decoder.name = convert(tmp_path / family, tmp_path / "model.gguf", "f32")
    compare_greedy(decoder, [*EQUAL[:2], ANSWERED[1][:1]], 8)


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q2_K", "Q3_K_M", "Q4_K_M", "Q5_K_M", "Q6_K"])
def test_each_format_that_llama_cpp_writes(kind, tmp_path, monkeypatch):
    folder = Path(save(seeded("llama", **WIDE, initializer_range=0.05, tie_word_embeddings=True), tmp_path / "llama"))
    subprocess.run(["llama-quantize", convert(folder, tmp_path / "f32.gguf", "f32"), "q.gguf", kind], check=True)
    decoder = with_weights_of(Decoder(str(folder)), tmp_path / "q.gguf")
    # The kernels also round their inputs, and the keys and values that they keep.
    assert mean_gap(scores("q.gguf", ANSWERED), decoder) < 0.02
    monkeypatch.setenv("WARRANT_KERNELS", "reference")
    assert mean_gap(scores("q.gguf", ANSWERED[:1]), decoder) < 1e-4


def test_a_quantized_smollm2():
    path = quantized(SMOL, "Q4_K_M")
    decoder = with_weights_of(Decoder(SMOL), path)
    ours = scores(str(path), ANSWERED)
    assert [score["token_ids"] for score in ours] == [decoder.ids(messages) for messages in ANSWERED]
    assert mean_gap(ours, decoder) < 0.08
    assert mean_gap(scores(f"{SMOL}:int8", ANSWERED), Decoder(SMOL)) < 0.08


def test_an_adapter_for_the_checkpoint_fits_its_file(tmp_path):
    decoder = Decoder(save(seeded("llama"), tmp_path / "llama"))
    path = convert(tmp_path / "llama", tmp_path / "model.gguf", "f32")
    decoder.model = get_peft_model(decoder.model, LoraConfig(target_modules="all-linear", init_lora_weights=False))
    decoder.model.save_pretrained(tmp_path / "adapter")
    ours = scores(str(path), ANSWERED, '{ adapter = "adapter" }')
    expected = [decoder.forced(score["token_ids"])[0] for score in ours]
    assert_close("with an adapter", [score["logprobs"][1:] for score in ours], expected)


def test_a_model_in_several_files(tmp_path):
    whole = to_gguf(SMOL, "f16")
    subprocess.run(["llama-gguf-split", "--split-max-tensors", "100", whole, tmp_path / "smol-f16"], check=True)
    expected = scores(str(whole), ANSWERED[:1])[0]["logprobs"]
    for spec in ["smol-f16-00001-of-00003.gguf", f"{tmp_path}:F16"]:
        assert scores(spec, ANSWERED[:1])[0]["logprobs"] == expected


def sentence_pieces(writer: gguf.GGUFWriter, folder: Path) -> None:
    """SmolLM2's tokens that are plain text, as a SentencePiece vocabulary with tokens for single bytes."""
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    plain = [token.replace("Ġ", "▁") for token in vocabulary if token.replace("Ġ", "").isascii() and "<" not in token]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *plain]
    tokens += [f"[PAD{number}]" for number in range(len(tokens), len(vocabulary))]
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([-float(rank) for rank in range(len(tokens))])
    writer.add_token_types([2, 3, 3, *[6] * 256, *[1] * len(plain), *[5] * (len(tokens) - 259 - len(plain))])
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)


@pytest.mark.parametrize("splits", ["smollm", "gpt-2", "llama-bpe", "qwen2", "dbrx", "gpt-4o", "tekken", None])
def test_a_tokenizer_gives_the_tokens_of_llama_cpp(splits, tmp_path):
    def byte_pairs(writer: gguf.GGUFWriter, folder: Path) -> None:
        model = json.loads((folder / "tokenizer.json").read_text())["model"]
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(splits)
        writer.add_token_list(list(model["vocab"]))
        writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
        writer.add_bos_token_id(1)
        writer.add_eos_token_id(2)

    folder = Path(save(seeded("llama"), tmp_path / "llama"))
    path = convert(folder, tmp_path / "model.gguf", "f32", byte_pairs if splits else sentence_pieces)
    for text, score in zip(TEXTS, scores(str(path), list(map(conversation, TEXTS))), strict=True):
        command = ["llama-tokenize", "--model", path, "--ids", "--stdin", "--no-escape", "--log-disable"]
        assert score["token_ids"] == json.loads(subprocess.check_output(command, input=text.encode()))
