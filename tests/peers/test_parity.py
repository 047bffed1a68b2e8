"""Compares warrant's encoders with PyTorch and sentence-transformers.

WARRANT names the binary. PARITY_LARGE=1 adds the base and large models, and PARITY_WRITE=1
stores the small models' reference values for the main test suite.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from checkpoints import SIZES, save, seeded
from lua import alone_and_batched
from references import store
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer
from tokenizers.processors import TemplateProcessing
from transformers import AutoModelForSequenceClassification, AutoTokenizer, BertConfig, BertForSequenceClassification

ROOT = Path(__file__).resolve().parents[2]
LABELS = ["entailment", "neutral", "contradiction"]
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
SMALL = ["cross-encoder/nli-deberta-v3-xsmall", "cross-encoder/nli-MiniLM2-L6-H768"]
LARGE = [
    "cross-encoder/nli-deberta-v3-large",
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli",
]

CORPUS = (ROOT / "data/claims/corpus.jsonl").read_text().splitlines()
ABSTRACTS = [" ".join(json.loads(line)["abstract"]) for line in CORPUS]
PAIRS = [
    ("A man plays a guitar on stage.", "Someone makes music."),
    ("Only three of the twelve patients improved.", "The drug works for some people."),
    ("IL-1β rose 3.5-fold (p < 0.01) in naïve T cells at 37 °C.", "Café müsli costs ¥500 in 東京."),
    ("  Spaces,\ttabs and\nline breaks.  ", "The text has  gaps. "),
    ("", "Nothing was given."),
    (ABSTRACTS[2], "Zinc may help a little."),
    # Past 128 tokens, DeBERTa's distances share buckets and MiniLM's tokenizer.json would cut.
    (" ".join(ABSTRACTS[:2]), "Cover crops raise maize yield."),
    (" ".join(ABSTRACTS * 2), "Birds adapt to cities."),
    (" ".join(ABSTRACTS[:4]), " ".join(ABSTRACTS[1:])),
]
TEXTS = [premise for premise, _ in PAIRS] + [PAIRS[2][1]]


def ours(role: str, name: str, call: str, inputs: list) -> dict[str, list]:
    return alone_and_batched(f'require("warrant.models").{role}("{name}")', call, inputs)


def compare_nli(name: str) -> list[dict]:
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32).eval()
    expected = []
    for premise, hypothesis in PAIRS:
        tokens = tokenizer([premise], [hypothesis], truncation=True, max_length=512, return_tensors="pt")
        with torch.no_grad():
            probabilities = model(**tokens).logits.softmax(-1)[0].tolist()
        scores = {model.config.id2label[i].lower(): round(p, 6) for i, p in enumerate(probabilities)}
        truncated = len(tokenizer([premise], [hypothesis]).input_ids[0]) > 512
        expected.append({"premise": premise, "hypothesis": hypothesis, **scores, "truncated": truncated})
    for way, scores in ours("nli", name, "model:score(item[1], item[2])", PAIRS).items():
        gaps = [max(abs(a[label] - b[label]) for label in LABELS) for a, b in zip(scores, expected, strict=True)]
        print(f"\n{name} {way}: largest difference {max(gaps):.1e}", end="")
        assert max(gaps) <= 1e-3, gaps
        assert [row["truncated"] for row in scores] == [row["truncated"] for row in expected]
    return expected


def compare_embedder(name: str) -> np.ndarray:
    expected = SentenceTransformer(name).encode(TEXTS).astype(np.float64)
    for way, vectors in ours("embedder", name, "model:embed(item)", TEXTS).items():
        norms = np.linalg.norm(vectors, axis=1), np.linalg.norm(expected, axis=1)
        cosines = (np.array(vectors) * expected).sum(axis=1) / (norms[0] * norms[1])
        print(f"\n{name} {way}: least cosine {cosines.min():.9f}", end="")
        assert cosines.min() >= 0.9999, cosines
        np.testing.assert_allclose(*norms, rtol=1e-4)
    return expected


@pytest.mark.parametrize("name", SMALL + (LARGE if os.environ.get("PARITY_LARGE") else []))
def test_nli(name):
    expected = compare_nli(name)
    if name in SMALL:
        store(name, expected)


@pytest.mark.parametrize("weights", ["model.safetensors", "pytorch_model.bin"])
def test_a_seeded_bert_classifier_in_a_folder(weights, tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}
    labels = {0: "NEUTRAL", 1: "CONTRADICTION", 2: "ENTAILMENT"}
    model = BertForSequenceClassification(BertConfig(**sizes, id2label=labels, initializer_range=0.3))
    model.save_pretrained(tmp_path / "bert")
    AutoTokenizer.from_pretrained(EMBEDDER).save_pretrained(tmp_path / "bert")
    if weights.endswith(".bin"):
        (tmp_path / "bert/model.safetensors").unlink()
        torch.save(model.state_dict(), tmp_path / "bert" / weights)
    compare_nli(str(tmp_path / "bert"))


def test_embedder():
    vectors = compare_embedder(EMBEDDER).round(5).tolist()
    store(EMBEDDER, [{"text": text, "vector": vector} for text, vector in zip(TEXTS, vectors, strict=True)])


@pytest.mark.parametrize("mode", ["cls", "max", "mean_sqrt_len_tokens", "lasttoken"])
def test_other_pooling_and_length(mode, tmp_path):
    encoder = SentenceTransformer(EMBEDDER)[0]
    model = SentenceTransformer(modules=[encoder, modules.Pooling(384, pooling_mode=mode)])
    model.max_seq_length = 40
    model.save(str(tmp_path / "embedder"))
    compare_embedder(str(tmp_path / "embedder"))


def test_a_seeded_decoder_laid_out_as_qwen3_embedding(tmp_path):
    name = save(seeded("qwen3").model, tmp_path / "qwen3")
    # The vector is that of an end token, which the tokenizer adds.
    tokenizer = Tokenizer.from_file(f"{name}/tokenizer.json")
    tokenizer.post_processor = TemplateProcessing("$A <|endoftext|>", special_tokens=[("<|endoftext|>", 0)])
    tokenizer.save(f"{name}/tokenizer.json")
    kinds = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
    files = {
        "modules.json": [
            {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for n, (kind, path) in enumerate(kinds.items())
        ],
        "1_Pooling/config.json": {
            "word_embedding_dimension": SIZES["hidden_size"],
            "pooling_mode_mean_tokens": False,
            "pooling_mode_lasttoken": True,
            "include_prompt": True,
        },
        "config_sentence_transformers.json": {
            "prompts": {"query": "Instruct: Find passages\nQuery:", "document": ""},
            "default_prompt_name": None,
        },
    }
    Path(name, "1_Pooling").mkdir()
    for file, content in files.items():
        Path(name, file).write_text(json.dumps(content))
    compare_embedder(name)
