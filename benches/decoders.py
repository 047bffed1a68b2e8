"""Times warrant's decoders from Lua, interleaved with PyTorch and llama.cpp.

Every engine runs in a process of its own, on the same prompts and threads, and is paused while another is timed.
A trial picks each peer's fastest variant for each job. The peers are given token ids, while warrant's time includes
its chat template and tokenizer. The time of decoding includes a short prompt.
"""

import argparse
import itertools
import os
import random
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from huggingface_hub.utils import disable_progress_bars
from process import Process, has_bfloat16
from table import print_header, print_row, spread
from to_gguf import PRECISIONS, to_gguf
from transformers import AutoTokenizer, PreTrainedTokenizerBase

HERE = Path(__file__).resolve().parent
MODELS = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ["135M", "360M"]}
PROMPT_TOKENS, NEW_TOKENS, TRIAL_TOKENS, TOGETHER = 512, 128, 24, 8
TOPICS = "rivers bread glass bees maps clocks salt bridges wool paper tides chess".split()


def prompt(tokenizer: PreTrainedTokenizerBase, system: str, user: str) -> dict:
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    return {"messages": messages, "ids": tokenizer.apply_chat_template(messages, add_generation_prompt=True).input_ids}


def prompts(tokenizer: PreTrainedTokenizerBase, tokens: int = 0) -> Iterator[dict]:
    """Requests for long replies, filled up to `tokens`. They part at the first word, so little can be reused."""
    rng = random.Random(0)
    for number, topic in enumerate(itertools.cycle(TOPICS)):
        system, user = f"{topic.title()}, part {number}.", f"Write a long essay on the history of {topic}."
        # Each of these words is one token.
        filler = rng.choices(TOPICS, k=max(0, tokens - len(prompt(tokenizer, system, user)["ids"])))
        yield prompt(tokenizer, system, " ".join([user, *filler]))


def commands(name: str, threads: str) -> dict[str, dict[str, list]]:
    """Each engine's variants."""
    peer = ["-B", HERE / "decoder_worker.py"]
    ours = [os.environ["WARRANT"], "run", HERE / "decoder_worker.lua", "--no-cache", "--device", "cpu"]
    return {
        "warrant": {"": [*ours, "--threads", threads, name]},
        "PyTorch": {
            dtype: [sys.executable, *peer, "pytorch", name, threads, dtype]
            for dtype in (["float32", "bfloat16"] if has_bfloat16() else ["float32"])
        },
        "llama.cpp": {
            f"{precision}, {attention} attention": [
                os.environ["LLAMA_PYTHON"],
                *(*peer, "llama.cpp", to_gguf(name, precision), threads, attention),
            ]
            for precision, attention in itertools.product(PRECISIONS, ["plain", "flash"])
        },
    }


def speed(worker: Process, batch: list[dict], max_tokens: int) -> float:
    """Tokens a second: those read if only one is to be written, and else those written."""
    replies, seconds = worker.ask({"prompts": batch, "max_tokens": max_tokens})
    return sum(reply["read"] if max_tokens == 1 else len(reply["written"]) for reply in replies) / seconds


def fastest(variants: dict[str, Process], inputs: Iterator[dict], max_tokens: int) -> str:
    """Each is timed twice, because one timing is noisy."""
    trials = [[next(inputs)] for _ in range(2)]
    return max(variants, key=lambda variant: max(speed(variants[variant], batch, max_tokens) for batch in trials))


def warm_up(engines: dict[str, dict[str, Process]], easy: dict) -> None:
    """Loads the weights, and checks that all run the same model."""
    request = {"prompts": [easy], "max_tokens": 6}
    replies = {(e, v): worker.ask(request)[0][0]["written"] for e in engines for v, worker in engines[e].items()}
    if len(set(map(tuple, replies.values()))) > 1:
        sys.exit(f"the engines' first tokens differ: {replies}")


def race(engines: dict[str, dict[str, Process]], name: str, rounds: int) -> Iterator[list[str]]:
    """A row for each job."""
    tokenizer = AutoTokenizer.from_pretrained(name)
    long, short, ours = prompts(tokenizer, PROMPT_TOKENS), prompts(tokenizer), engines["warrant"][""]
    warm_up(engines, prompt(tokenizer, "Be brief.", "What is the capital of France?"))
    speed(ours, [next(long)], 1)
    readers = {peer: fastest(engines[peer], long, 1) for peer in ["PyTorch", "llama.cpp"]}
    writer = fastest(engines["llama.cpp"], short, TRIAL_TOKENS)
    prefill, single, together = [], [], []
    for _ in range(rounds):
        batch = [next(long)]
        prefill.append([speed(worker, batch, 1) for worker in [ours, *(engines[p][v] for p, v in readers.items())]])
        batch = [next(short)]
        single.append([speed(worker, batch, NEW_TOKENS) for worker in [ours, engines["llama.cpp"][writer]]])
        together.append([speed(ours, list(itertools.islice(short, TOGETHER)), NEW_TOKENS), single[-1][0]])
    yield row(f"Prefill of {PROMPT_TOKENS}", [f"{peer} ({variant})" for peer, variant in readers.items()], prefill)
    yield row(f"Decoding of {NEW_TOKENS}", [f"llama.cpp ({writer})"], single)
    yield row(f"{TOGETHER} sequences together", ["one sequence"], together)


def row(job: str, rivals: list[str], rounds: list[list[float]]) -> list[str]:
    """Each round has warrant's speed, then the rivals'."""
    ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
    best = 1 + theirs.index(max(theirs))
    against = "; ".join(f"{rival} {median:.0f}" for rival, median in zip(rivals, theirs, strict=True))
    return [job, f"{ours:.0f}", against, spread([speeds[0] / speeds[best] for speeds in rounds])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    disable_progress_bars()

    print(f"{options.threads} threads. Tokens a second as medians, and ratios with the range of the rounds:\n")
    print_header("Model", "Job", "warrant", "Against", "÷ the fastest")
    for label in options.models:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            engines = {
                engine: {variant: stack.enter_context(Process(line, folder)) for variant, line in variants.items()}
                for engine, variants in commands(MODELS[label], str(options.threads)).items()
            }
            for cells in race(engines, MODELS[label], options.rounds):
                print_row(f"SmolLM2-{label}", *cells)


if __name__ == "__main__":
    main()
