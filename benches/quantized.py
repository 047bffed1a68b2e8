"""Compares warrant with a native build of llama.cpp on the same quantized GGUF files.

Speed is measured as in decoders.py, against the faster of llama.cpp's two forms of attention. Memory is each process's
peak after those rounds, against the smaller of the two. Perplexity is over the same tokens, of SciFact's abstracts.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import gguf
from decoders import HERE, NEW_TOKENS, PROMPT_TOKENS, prompt, prompts, speed, warm_up
from huggingface_hub.utils import disable_progress_bars
from process import Process
from table import print_header, print_row, spread
from to_gguf import quantized
from transformers import AutoTokenizer

ABSTRACTS_IN_A_TEXT = 2


def commands(path: Path, threads: str) -> dict[str, list]:
    ours = [os.environ["WARRANT"], "run", HERE / "decoder_worker.lua", "--no-cache", "--device", "cpu"]
    peer = [os.environ["LLAMA_PYTHON"], "-B", HERE / "decoder_worker.py", "llama.cpp", path, threads]
    return {"warrant": [*ours, "--threads", threads, path], "plain": [*peer, "plain"], "flash": [*peer, "flash"]}


def bandwidth(folder: str, threads: int) -> float:
    """The bytes a second that these threads can read from memory."""
    program = Path(folder, "bandwidth")
    subprocess.run(["cc", "-O3", "-march=native", "-pthread", HERE / "bandwidth.c", "-o", program], check=True)
    return float(subprocess.check_output([program, str(threads)]))


def against_the_fastest(rounds: list[list[float]]) -> tuple[float, str]:
    """Each round has warrant's speed, then llama.cpp's. Gives warrant's median, and a cell."""
    ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
    best = 1 + theirs.index(max(theirs))
    return ours, f"{ours:.1f} ÷ {max(theirs):.1f} = {spread([speeds[0] / speeds[best] for speeds in rounds])}"


def perplexities(ours: Process, theirs: Process, texts: list[str]) -> str:
    own, others = [], []
    for text in texts:
        messages = [{"role": "user", "content": "Write an abstract."}, {"role": "assistant", "content": text}]
        (scored,), _ = ours.ask({"prompts": [{"messages": messages}], "score": True})
        own += scored["logprobs"]
        others += theirs.ask({"prompts": [{"ids": scored["ids"]}], "score": True})[0][0]["logprobs"]
    first, second = (math.exp(-statistics.mean(logprobs)) for logprobs in (own, others))
    return f"{first:.3f} ÷ {second:.3f} = {first / second:.4f} ({len(own):,} tokens)"


def measure(name: str, kind: str, texts: list[str], options: argparse.Namespace) -> list[str]:
    path, tokenizer = quantized(name, kind), AutoTokenizer.from_pretrained(name)
    long, short = prompts(tokenizer, PROMPT_TOKENS), prompts(tokenizer)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        lines = commands(path, str(options.threads))
        workers = {engine: stack.enter_context(Process(line, folder)) for engine, line in lines.items()}
        warm_up({"all": workers}, prompt(tokenizer, "Be brief.", "What is the capital of France?"))
        prefill, decoding, limits = [], [], []
        for _ in range(options.rounds):
            for speeds, batch, max_tokens in [(prefill, [next(long)], 1), (decoding, [next(short)], NEW_TOKENS)]:
                speeds.append([speed(worker, batch, max_tokens) for worker in workers.values()])
            limits.append(bandwidth(folder, options.threads))
        ours, *theirs = (worker.peak_mib() for worker in workers.values())
        (written, cell), limit = against_the_fastest(decoding), statistics.median(limits)
        weight_bytes = sum(int(tensor.n_bytes) for tensor in gguf.GGUFReader(path).tensors)
        return [
            against_the_fastest(prefill)[1],
            cell,
            f"{written * weight_bytes / limit:.0%} of {limit / 1e9:.1f} GB/s",
            f"{ours} ÷ {min(theirs)} = {ours / min(theirs):.2f}",
            perplexities(workers["warrant"], workers["plain"], texts) if texts else "",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scifact", type=Path, required=True, help="a folder with corpus.jsonl")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--kinds", nargs="+", default=["Q8_0", "Q4_K_M"])
    parser.add_argument("--texts", type=int, default=6, help="for the perplexity")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    disable_progress_bars()

    lines = (options.scifact / "corpus.jsonl").read_text().splitlines()[: options.texts * ABSTRACTS_IN_A_TEXT]
    abstracts = [" ".join(json.loads(line)["abstract"]) for line in lines]
    texts = ["\n\n".join(abstracts[first :: options.texts]) for first in range(options.texts)]
    print(f"{options.threads} threads. Each cell is warrant ÷ llama.cpp, and speeds are in tokens a second:\n")
    jobs = f"Prefill of {PROMPT_TOKENS}", f"Decoding of {NEW_TOKENS}"
    print_header("File", *jobs, "Share of the bandwidth", "Peak MiB", "Perplexity")
    for kind in options.kinds:
        print_row(kind, *measure(options.model, kind, texts, options))


if __name__ == "__main__":
    main()
