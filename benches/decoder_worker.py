"""The peers' side of decoders.py: answers each request with the tokens that it read and wrote.

A request has one prompt, as token ids, and `max_tokens`. Decoding is greedy, and computes only the last logits.
A request with `score` asks llama.cpp for the log-probabilities of the prompt's tokens after the first.
"""

import json
import sys
from collections.abc import Callable

# Takes further tokens, and whether they start a sequence. Gives the likeliest to follow.
Step = Callable[[list[int], bool], int]


def pytorch(name: str, threads: int, dtype: str) -> Step:
    import torch
    from transformers import AutoModelForCausalLM

    torch.set_num_threads(threads)
    model, cache = AutoModelForCausalLM.from_pretrained(name, dtype=dtype), None

    @torch.inference_mode()
    def step(ids: list[int], first: bool) -> int:
        nonlocal cache
        output = model(torch.tensor([ids]), past_key_values=None if first else cache, logits_to_keep=1)
        cache = output.past_key_values
        return int(output.logits.argmax())

    return step


def llama(path: str, threads: int, attention: str) -> Step:
    import llama_cpp
    import numpy as np

    options = {"n_ctx": 1024, "n_batch": 1024, "n_ubatch": 1024, "n_threads": threads, "n_threads_batch": threads}
    model = llama_cpp.Llama(path, flash_attn=attention == "flash", verbose=False, use_mmap=False, **options)

    def step(ids: list[int], first: bool) -> int:
        if first:
            model.reset()
        model.eval(ids)
        return int(np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(model.ctx, -1), [model.n_vocab()]).argmax())

    return step


def score(path: str, threads: int, ids: list[int]) -> list[float]:
    import llama_cpp

    model = llama_cpp.Llama(path, n_ctx=len(ids), logits_all=True, n_threads_batch=threads, verbose=False)
    model.eval(ids)
    return model.logits_to_logprobs(model.scores[: len(ids) - 1])[range(len(ids) - 1), ids[1:]].tolist()


if __name__ == "__main__":
    engine, name, threads, variant = sys.argv[1:]
    step = {"pytorch": pytorch, "llama.cpp": llama}[engine](name, int(threads), variant)
    for request in map(json.loads, sys.stdin):
        (prompt,) = request["prompts"]
        if request.get("score"):
            print(json.dumps([{"logprobs": score(name, int(threads), prompt["ids"])}]), flush=True)
            continue
        written = [step(prompt["ids"], True)]
        while len(written) < request["max_tokens"]:
            written.append(step(written[-1:], False))
        print(json.dumps([{"read": len(prompt["ids"]), "written": written}]), flush=True)
