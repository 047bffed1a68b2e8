"""Compares warrant's decoders with transformers.

PARITY_WRITE=1 stores SmolLM2's greedy replies for the main test suite. PARITY_LARGE=1 adds SmolLM3, which needs
20 GB of memory.
"""

import os

import numpy as np
import pytest
import torch
from checkpoints import FAMILIES, SMOL, save, seeded, use_older_config
from decoder import Decoder, conversation
from lua import alone_and_batched
from references import store
from safetensors.torch import load_file
from transformers import (
    AutoTokenizer,
    Gemma3Config,
    Gemma3ForConditionalGeneration,
    PreTrainedModel,
    T5Config,
    T5ForConditionalGeneration,
)

FLAN = "google/flan-t5-small"
NOTES = " ".join(f"Plot {n} gave {n * 7 % 23} sacks of maize." for n in range(1, 25))
# The last two share a long prefix, which warrant computes once.
UNEQUAL = [
    conversation("What is the capital of France?"),
    conversation("Is zinc a metal?", system="Answer in one short sentence."),
    conversation("My name is Ada.", "Hello, Ada!", "What is my name?"),
    conversation("Repeat this: Café müsli costs ¥500 in 東京 🙂"),
    conversation(f"{NOTES} Which crop was grown?"),
    conversation(f"{NOTES} Write a poem about the harvest."),
]
EQUAL = [conversation(f"Tell me about the number {n}.") for n in range(5)]
ANSWERED = [
    conversation("What is 2 + 2?", "It is 4.", "And in 東京?", "Still 4 🙂", system="Be brief."),
    conversation(f"{NOTES} Which crop was grown?", "Maize."),
]


@pytest.fixture(scope="module")
def smol() -> Decoder:
    return Decoder(SMOL)


def opened(decoder: Decoder) -> str:
    return f'require("warrant.llm").open("local:{decoder.name}")'


def assert_close(label: str, ours: list, theirs: list) -> None:
    """Both hold a list of numbers for each input."""
    gaps = [np.abs(np.subtract(a, b)).max() for a, b in zip(ours, theirs, strict=True)]
    print(f"\n{label}: largest difference {max(gaps):.1e}", end="")
    assert max(gaps) <= 1e-3, gaps


def compare_greedy(decoder: Decoder, conversations: list[list[dict]], max_tokens: int) -> list[dict]:
    expected = [decoder.greedy(messages, max_tokens) for messages in conversations]
    chats = [{"messages": turns, "max_tokens": max_tokens, "temperature": 0, "logprobs": 0} for turns in conversations]
    for way, replies in alone_and_batched(opened(decoder), "model:chat(item)", chats).items():
        for reply, row in zip(replies, expected, strict=True):
            assert reply["raw"]["token_ids"] == row["token_ids"], way
            assert reply["text"] == row["text"], way
            assert reply["cut_off"] == (row["token_ids"][-1] != decoder.tokenizer.eos_token_id)
            assert reply["usage"]["input_tokens"] == len(decoder.prompt(row["messages"]))
            assert reply["usage"]["output_tokens"] == len(row["token_ids"])
        logprobs = [[token["logprob"] for token in reply["logprobs"]] for reply in replies]
        assert_close(f"greedy logprobs {way}", logprobs, [row["logprobs"] for row in expected])
    return expected


def assistant_spans(decoder: Decoder, messages: list[dict]) -> list[tuple[int, int]]:
    """Counted from 1, as in Lua."""
    ids = decoder.ids(messages)
    starts = [len(decoder.prompt(messages[:n])) for n, turn in enumerate(messages) if turn["role"] == "assistant"]
    return [(start + 1, ids.index(decoder.tokenizer.eos_token_id, start) + 1) for start in starts]


def compare_scores(decoder: Decoder, layers: list[int]) -> None:
    ids = [decoder.ids(messages) for messages in ANSWERED]
    logprobs, states = zip(*map(decoder.forced, ids), strict=True)
    plain = [{"messages": messages} for messages in ANSWERED]
    saving = [{**forcing, "layers": layers, "save": f"{n}.safetensors"} for n, forcing in enumerate(plain)]
    for way, scores in alone_and_batched(opened(decoder), "model:score(item)", plain + saving).items():
        assert [score["token_ids"] for score in scores] == ids * 2
        assert_close(f"forced logprobs {way}", [score["logprobs"][1:] for score in scores], logprobs * 2)
        for score, messages, expected in zip(scores, ANSWERED * 2, logprobs * 2, strict=True):
            spans = assistant_spans(decoder, messages)
            sums = [sum(expected[first - 2 : last - 1]) for first, last in spans]
            assert score["logprobs"][0] is None
            assert [(turn["first"], turn["last"]) for turn in score["turns"]] == spans
            assert [turn["logprob"] for turn in score["turns"]] == pytest.approx(sums, abs=2e-3)
            assert score["logprob"] == pytest.approx(sum(sums), abs=2e-3)
    files = [load_file(forcing["save"]) for forcing in saving]
    assert [file["token_ids"].tolist() for file in files] == ids
    for layer in (layer % len(states[0]) for layer in layers):
        # A few states are thousands of times the others, so each token's are compared at its own scale.
        scales = [each[layer].abs().amax(-1, keepdim=True) for each in states]
        ours = [(file[f"layer.{layer}"] / scale).numpy() for file, scale in zip(files, scales, strict=True)]
        theirs = [(each[layer] / scale).numpy() for each, scale in zip(states, scales, strict=True)]
        assert_close(f"layer {layer}", ours, theirs)


def test_greedy_replies(smol):
    expected = compare_greedy(smol, UNEQUAL, 32)
    assert {row["token_ids"][-1] == smol.tokenizer.eos_token_id for row in expected} == {True, False}
    store(SMOL, expected)


if os.environ.get("PARITY_LARGE"):

    def test_smollm3():
        decoder = Decoder("HuggingFaceTB/SmolLM3-3B")
        template = decoder.tokenizer.chat_template
        decoder.tokenizer.chat_template = template.replace('strftime_now("%d %B %Y")', '"26 July 2024"')
        questions = ["Is zinc a metal?", "Name three rivers."]
        compare_greedy(decoder, [conversation(question, system="/no_think") for question in questions], 12)


def test_teacher_forcing(smol):
    compare_scores(smol, [0, 1, 15, -1])


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_seeded_decoder(family, dtype, kernels, tmp_path):
    shards = {"max_shard_size": "5MB"} if family == "llama" else {}
    name = save(seeded(family).to(getattr(torch, dtype)), tmp_path / family, **shards)
    assert (tmp_path / family / "model.safetensors.index.json").exists() == bool(shards)
    if dtype == "bfloat16":
        use_older_config(tmp_path / family)
    decoder = Decoder(name)
    compare_greedy(decoder, EQUAL, 8)
    compare_greedy(decoder, UNEQUAL, 8)
    compare_scores(decoder, [0, 2, -1])


def test_a_gemma_that_also_reads_images(tmp_path):
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    text = seeded("gemma3_text")
    whole = Gemma3ForConditionalGeneration(Gemma3Config(text_config=text.config, vision_config=vision))
    whole.model.language_model.load_state_dict(text.model.state_dict())
    decoder = Decoder(save(text, tmp_path / "text"))
    decoder.name = save(whole, tmp_path / "whole")
    compare_greedy(decoder, EQUAL[:2], 8)


def compare_plain(name: str, model: PreTrainedModel, texts: list[str], max_tokens: int) -> None:
    """For a model with no chat template."""
    tokenizer = AutoTokenizer.from_pretrained(name)
    options = {"max_tokens": max_tokens, "temperature": 0, "logprobs": 0}
    chats = [{"messages": conversation(text), **options} for text in texts]
    ways = alone_and_batched(f'require("warrant.llm").open("local:{name}")', "model:chat(item)", chats)
    for text, *replies in zip(texts, *ways.values(), strict=True):
        wanted = {"return_dict_in_generate": True, "output_logits": True, "do_sample": False}
        output = model.eval().generate(**tokenizer(text, return_tensors="pt"), max_new_tokens=max_tokens, **wanted)
        ids = output.sequences[0, -len(output.logits) :].tolist()
        for reply in replies:
            assert reply["raw"]["token_ids"] == ids
            assert reply["text"] == tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
            expected = [logits.log_softmax(-1).max().item() for logits in output.logits]
            assert_close(name, [[token["logprob"] for token in reply["logprobs"]]], [expected])


def test_a_base_model_continues_plain_text(tmp_path):
    name = save(model := seeded("llama"), tmp_path / "base")
    (tmp_path / "base" / "chat_template.jinja").unlink()
    compare_plain(name, model, ["The capital of France is", NOTES], 8)


def test_flan_t5():
    german = "Translate to German: The old house by the river has a red door, and we painted it again last summer."
    texts = [german, f"Summarize: {NOTES * 3}", f"Summarize: {NOTES}", "Is zinc a metal?"]
    compare_plain(FLAN, T5ForConditionalGeneration.from_pretrained(FLAN), texts, 40)


def test_a_seeded_t5_with_a_tied_head(tmp_path):
    torch.manual_seed(0)
    sizes = {"d_model": 24, "d_kv": 8, "d_ff": 40, "num_layers": 3, "num_decoder_layers": 2, "num_heads": 2}
    config = T5Config(
        **sizes, vocab_size=32100, decoder_start_token_id=0, relative_attention_max_distance=30, initializer_factor=3.0
    )
    (model := T5ForConditionalGeneration(config)).save_pretrained(tmp_path / "t5")
    AutoTokenizer.from_pretrained(FLAN).save_pretrained(tmp_path / "t5")
    compare_plain(str(tmp_path / "t5"), model, [NOTES, "Is zinc a metal?"], 40)
