"""Runs `claims check` in f32 and in int8, and counts the labels on which they agree.

A top label is the likeliest of the three for a claim and a cited abstract. A verdict is a claim's, after thresholds.
"""

import argparse
import json
import tempfile
from pathlib import Path

from process import warrant
from table import print_header, print_row

MODELS = {
    "xsmall": "cross-encoder/nli-deberta-v3-xsmall",
    "base": "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    "large": "cross-encoder/nli-deberta-v3-large",
    "untuned": "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli",
}
LABELS = ["entailment", "neutral", "contradiction"]


def check(options: argparse.Namespace, name: str, precision: str, folder: Path) -> tuple[list[dict], float]:
    """The rows, and the label-only F1."""
    output, data = folder / "verdicts.jsonl", options.scifact.resolve()
    command = ["claims", "check", "--device", "cpu", "--output", output]
    command += ["--claims", data / f"claims_{options.split}.jsonl", "--corpus", data / "corpus.jsonl"]
    summary = warrant(folder, *command, "--nli", name, "--precision", precision, "--sentences", options.sentences)
    return list(map(json.loads, output.open())), summary["metrics"]["abstract_label_only_f1"]


def share(agreements: list[bool]) -> str:
    return f"{sum(agreements)} of {len(agreements)}, {sum(agreements) / len(agreements):.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scifact", type=Path, required=True, help="a folder with corpus.jsonl and the claims")
    parser.add_argument("--split", choices=["train", "dev"], default="dev")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--sentences", default="5", help="as for claims check; 0 for whole abstracts")
    parser.add_argument("--workspace", type=Path, help="where the cache is kept; by default it is not")
    options = parser.parse_args()

    print_header("Model", "Same top label", "Same verdict", "Mean change of a probability", "F1 in f32", "F1 in int8")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.workspace or Path(scratch)).resolve()
        for label in options.models:
            (exact, exact_f1), (rounded, rounded_f1) = (
                check(options, MODELS[label], precision, folder) for precision in ["f32", "int8"]
            )
            claims = list(zip(exact, rounded, strict=True))
            documents = [pair for a, b in claims for pair in zip(a["documents"], b["documents"], strict=True)]
            changes = [max(abs(a[name] - b[name]) for name in LABELS) for a, b in documents]
            print_row(
                label,
                share([max(LABELS, key=a.get) == max(LABELS, key=b.get) for a, b in documents]),
                share([a["verdict"] == b["verdict"] for a, b in claims]),
                f"{sum(changes) / len(changes):.4f}",
                f"{exact_f1:.3f}",
                f"{rounded_f1:.3f}",
            )


if __name__ == "__main__":
    main()
