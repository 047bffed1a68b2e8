"""Times warrant's LoRA training from Lua, interleaved with PEFT, or measures its memory with 4-bit weights.

Each engine runs in a process of its own, on the same tokens and threads, and is paused while the other is timed.
"""

import argparse
import json
import math
import os
import random
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.utils import disable_progress_bars
from process import Process, has_bfloat16
from safetensors import safe_open
from table import print_header, print_row, spread

HERE = Path(__file__).resolve().parent
MODELS = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ["135M", "360M", "1.7B"]}
# About the median of SciFact's training rows, and the mean of their completions.
TOKENS, WEIGHTED = 600, 170
ROWS_PER_STEP = 2
QUANTIZED_BITS = 4.5


def batch(rng: random.Random, rows: int) -> list[dict]:
    weights = [0.0] * (TOKENS - WEIGHTED) + [1 / WEIGHTED / rows] * WEIGHTED
    return [{"tokens": rng.choices(range(1000, 30000), k=TOKENS), "weights": weights} for _ in range(rows)]


def download(name: str) -> Path:
    return Path(snapshot_download(name, allow_patterns=["model.safetensors", "*config.json", "tokenizer.json"]))


def ours(name: str, threads: str, **options: bool) -> list:
    shared = ["--no-cache", "--device", "cpu", "--threads", threads]
    return [os.environ["WARRANT"], "run", HERE / "training_worker.lua", *shared, name, json.dumps(options)]


def race(label: str, threads: str, rounds: int, folder: str) -> None:
    name, rng = str(download(MODELS[label])), random.Random(0)
    with ExitStack() as stack:
        peer = [sys.executable, "-B", HERE / "training_worker.py", name, threads]
        commands = {"warrant": ours(name, threads), "float32": [*peer, "float32"]}
        commands |= {"bfloat16": [*peer, "bfloat16"]} if has_bfloat16() else {}
        workers = {engine: stack.enter_context(Process(command, folder)) for engine, command in commands.items()}
        # A new adapter changes nothing, so this shows that both do the same work. It also loads the weights.
        first = batch(rng, 1)
        losses = {engine: worker.ask(first)[0] for engine, worker in workers.items()}
        if not math.isclose(losses["warrant"], losses["float32"], rel_tol=1e-4):
            sys.exit(f"the first losses differ: {losses}")
        speeds = {engine: [] for engine in workers}
        for data in (batch(rng, ROWS_PER_STEP) for _ in range(rounds)):
            for engine, worker in workers.items():
                speeds[engine].append(TOKENS * ROWS_PER_STEP / worker.ask(data)[1])
        medians = {engine: statistics.median(own) for engine, own in speeds.items()}
        best = max(workers.keys() - {"warrant"}, key=medians.get)
        ratios = [own / theirs for own, theirs in zip(speeds["warrant"], speeds[best], strict=True)]
        memory = [str(workers[engine].peak_mib()) for engine in ["warrant", best]]
        print_row(label, f"{medians['warrant']:.0f}", f"{medians[best]:.0f} ({best})", spread(ratios), *memory)


def weigh(label: str, threads: str, folder: str) -> None:
    path, cells = download(MODELS[label]), []
    with safe_open(path / "model.safetensors", "np") as file:
        sizes = {name: math.prod(file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
    layers = sum(size for name, size in sizes.items() if name.endswith("_proj.weight"))
    for bits in [16, QUANTIZED_BITS]:
        held = (layers * bits + sizes["model.embed_tokens.weight"] * 16) / 8 / 2**20
        with Process(ours(str(path), threads, checkpointing=True, quantize=bits < 16), folder) as worker:
            worker.ask(batch(random.Random(0), 1))
            cells += [f"{held:.0f}", str(worker.peak_mib())]
    print_row(label, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", nargs="?", choices=["speed", "memory"], default="speed")
    parser.add_argument("--models", nargs="+", choices=MODELS, help="default: 135M for speed, and all for memory")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    disable_progress_bars()

    with tempfile.TemporaryDirectory() as folder:
        if options.job == "speed":
            print(f"{options.threads} threads. Tokens a second as medians, and ratios with the range of the rounds:\n")
            print_header("SmolLM2", "warrant", "PEFT", "Ratio", "warrant's peak MiB", "PEFT's")
            for label in options.models or ["135M"]:
                race(label, str(options.threads), options.rounds, folder)
        else:
            print(f"MiB for a step on {TOKENS} tokens, with checkpointing:\n")
            print_header("SmolLM2", "Weights in 16 bits", "Peak", "Weights in 4 bits", "Peak")
            for label in options.models or MODELS:
                weigh(label, str(options.threads), folder)


if __name__ == "__main__":
    main()
