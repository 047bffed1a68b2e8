"""Measures the default checker on the data that chose nothing, and another build of warrant beside it.

DATA holds scifact/, wice/, citation-integrity/ and ragtruth/, as tools/checker/README.md describes them.
"""

import argparse
import gzip
import hashlib
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
from table import print_header, print_row

RESAMPLES = 2000


def read(path: Path) -> list[dict]:
    with path.open() if path.exists() else gzip.open(f"{path}.gz", "rt") as file:
        return [json.loads(line) for line in file]


def write(path: Path, rows: list[dict]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def is_reported(document: object) -> bool:
    return hashlib.sha256(str(document).encode()).hexdigest()[0] >= "8"


def run(binary: str, folder: Path, *arguments: object) -> tuple[dict, list[dict], float]:
    """The summary, the rows and the seconds."""
    start = time.perf_counter()
    command = [binary, "claims", *map(str, arguments), "--json", "--quiet"]
    summary = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)
    return summary, read(folder / summary["output"]), time.perf_counter() - start


def with_interval(measure, rows: np.ndarray) -> str:
    rng = np.random.default_rng(0)
    drawn = [measure(rows[rng.integers(len(rows), size=len(rows))]) for _ in range(RESAMPLES)]
    return "{:.3f} ({:.3f} to {:.3f})".format(measure(rows), *np.quantile(drawn, [0.025, 0.975]))


def balanced_accuracy(rows: np.ndarray) -> float:
    said, gold = rows[:, 0] > 0, rows[:, 1] > 0
    return (said[gold].mean() + (~said[~gold]).mean()) / 2


def label_f1(rows: np.ndarray) -> float:
    right, predicted, gold = rows.sum(0)
    return 2 * right / (predicted + gold)


def calibration_error(rows: list[tuple[float, bool]]) -> float:
    probability, gold = np.array(rows, dtype=float).T
    bins = np.minimum(probability * 10, 9).astype(int)
    return np.abs(np.bincount(bins, probability - gold)).sum() / len(rows)


def highest(row: dict) -> float:
    return row.get("probability") or max((found.get("entailment", 0) for found in row["documents"]), default=0)


def scifact(binary: str, data: Path, folder: Path, results: dict, judged: dict) -> None:
    files = ["--claims", data / "scifact/claims_dev.jsonl", "--corpus", data / "scifact/corpus.jsonl"]
    _, rows, seconds = run(binary, folder, "check", *files, "--no-cache")
    claims = read(data / "scifact/claims_dev.jsonl")
    trained_on = {own for claim in read(data / "scifact/claims_train.jsonl") for own in claim["cited_doc_ids"]}
    is_apart = np.array([not trained_on & set(claim["cited_doc_ids"]) for claim in claims])
    counts = np.array([[row["gold"]["abstract"][name] for name in ("label_only", "predicted", "gold")] for row in rows])
    results["SciFact dev, label F1"] = with_interval(label_f1, counts)
    results[f"The {is_apart.sum()} claims that share no abstract with train"] = with_interval(
        label_f1, counts[is_apart]
    )
    results["SciFact dev, seconds"] = f"{seconds:.0f}"
    labels = [{own[0]["label"] for own in claim["evidence"].values()} for claim in claims]
    judged["SciFact"] = [(highest(row), "SUPPORT" in own) for row, own in zip(rows, labels, strict=True)]


def citations(binary: str, data: Path, folder: Path, results: dict, judged: dict) -> None:
    for name, source, right in [
        ("WiCE", "wice", "supported"),
        ("Citation-Integrity", "citation-integrity", "ACCURATE"),
    ]:
        claims = read(data / source / "claims_dev.jsonl")
        claims = [claim for claim in claims if source != "wice" or is_reported(claim["cited_doc_ids"][0])]
        corpus = write(folder / f"{source}-corpus.jsonl", read(data / source / "corpus.jsonl"))
        _, rows, _ = run(
            binary, folder, "check", "--claims", write(folder / f"{source}.jsonl", claims), "--corpus", corpus
        )
        pairs = [(row, claim["label"] == right) for row, claim in zip(rows, claims, strict=True)]
        said = np.array([(row["verdict"] == "SUPPORT", gold) for row, gold in pairs])
        results[f"{name}, {len(rows)} claims, balanced accuracy"] = with_interval(balanced_accuracy, said)
        judged[name] = [(highest(row), gold) for row, gold in pairs]


def answers(binary: str, data: Path, folder: Path, results: dict, judged: dict) -> None:
    reported = [row for row in read(data / "ragtruth/dev.jsonl") if is_reported(row["source_id"])]
    summary, rows, _ = run(binary, folder, "answers", "--data", write(folder / "ragtruth.jsonl", reported))
    for name in ["answer_f1", "answer_f1_if_all_flagged", "sentence_precision", "sentence_recall"]:
        own = summary["estimates"][name]
        results[f"RAGTruth, {len(rows)} answers, {name}"] = (
            f"{own['value']:.3f} ({own['low']:.3f} to {own['high']:.3f})"
        )
    sentences = [sentence for row in rows for sentence in row["sentences"]]
    judged["RAGTruth"] = [(own["probability"], own["gold"]) for own in sentences if "probability" in own]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("--folder", type=Path, required=True, help="for the workspaces, whose caches let a run go on")
    parser.add_argument("--beside", help="another binary, such as the release's, which need not have `claims answers`")
    jobs = {job.__name__: job for job in (scifact, citations, answers)}
    parser.add_argument("--sets", nargs="+", choices=jobs, default=list(jobs))
    options = parser.parse_args()
    binaries = {"warrant": os.environ["WARRANT"]} | ({"beside": options.beside} if options.beside else {})
    results, judged = ({name: {} for name in binaries} for _ in range(2))
    for name in binaries:
        (options.folder / name).mkdir(parents=True, exist_ok=True)
    for job in options.sets:
        for name in ["warrant"] if job == "answers" else binaries:
            jobs[job](binaries[name], options.data, options.folder.resolve() / name, results[name], judged[name])
    for name, sets in judged.items():
        for label, rows in (sets | {"Pooled": [row for own in sets.values() for row in own]}).items():
            results[name][f"{label}, calibration error"] = f"{calibration_error(rows):.3f}"
    print_header("Measure", *binaries)
    for measure in results["warrant"]:
        print_row(measure, *(own.get(measure, "") for own in results.values()))


if __name__ == "__main__":
    main()
