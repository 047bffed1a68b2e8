"""Times warrant's training of an NLI model, interleaved with PEFT's, with the adapter that `claims tune` uses.

Each round has new pairs, so that warrant cannot start from states that it has kept.
"""

import argparse
import json
import math
import os
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from process import Process, has_bfloat16
from table import print_header, print_row, spread

MODEL = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
LAYERS, PAIRS_PER_STEP, SENTENCES = 12, 8, 5
OURS = """
local json = require("warrant.json")
local trainer = require("warrant.train").nli("%s", { layers = %d, precision = "%s" })
for line in io.lines() do
  local loss = trainer:forward_backward(json.decode(line)).loss
  trainer:step({ learning_rate = 1e-5, clip = 1 })
  print(json.encode(loss))
end
"""


def serve_peft(name: str, threads: str, dtype: str, together: str) -> None:
    """Takes one step on each batch that it is given, `together` pairs of like length at a time."""
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    torch.set_num_threads(int(threads))
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSequenceClassification.from_pretrained(name, dtype=dtype)
    count, label = model.config.num_hidden_layers, model.config.label2id["entailment"]
    top = "|".join(map(str, range(max(count - LAYERS, 0), count)))
    targets = rf".*\.layer\.({top})\..*(value_proj|dense)"
    model = get_peft_model(model, LoraConfig(task_type="SEQ_CLS", r=8, lora_alpha=16, target_modules=targets)).eval()
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=1e-5, weight_decay=0, fused=True)
    for batch in map(json.loads, sys.stdin):
        total, batch = 0.0, sorted(batch, key=lambda datum: len(datum["text"]))
        for first in range(0, len(batch), int(together)):
            texts = [(datum["text"], datum["pair"]) for datum in batch[first : first + int(together)]]
            tokens = tokenizer(texts, padding=True, truncation=True, max_length=512, return_tensors="pt")
            loss = -model(**tokens).logits.float().log_softmax(-1)[:, label].sum()
            loss.backward()
            total += loss.item()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        print(json.dumps(total), flush=True)


def pairs_of(scifact: Path) -> list[dict]:
    corpus = {row["doc_id"]: row for row in map(json.loads, (scifact / "corpus.jsonl").open())}
    claims = list(map(json.loads, (scifact / "claims_train.jsonl").open()))[::3]
    texts = [" ".join(corpus[claim["cited_doc_ids"][0]]["abstract"][-SENTENCES:]) for claim in claims]
    return [
        {"text": text, "pair": claim["claim"], "label": "entailment"} for text, claim in zip(texts, claims, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scifact", type=Path, required=True)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--threads", default=str(len(os.sched_getaffinity(0))))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    pairs, shared = pairs_of(options.scifact), ["--no-cache", "--device", "cpu", "--threads", options.threads]
    ours = {
        precision: [os.environ["WARRANT"], "run", "-e", OURS % (options.model, LAYERS, precision), *shared]
        for precision in ["f32", "int8"]
    }
    peers = {
        f"{dtype}, {together} at a time": [
            sys.executable,
            "-B",
            __file__,
            "peft",
            options.model,
            options.threads,
            dtype,
            together,
        ]
        for dtype in ["float32", *["bfloat16"] * has_bfloat16()]
        for together in ["1", "4"]
    }
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        workers = {name: stack.enter_context(Process(command, folder)) for name, command in (ours | peers).items()}
        # A new adapter changes nothing, so this shows that both do the same work. It also loads the weights.
        losses = {name: worker.ask(pairs[-2:])[0] for name, worker in workers.items()}
        if not math.isclose(losses["f32"], losses["float32, 1 at a time"], rel_tol=1e-3):
            sys.exit(f"the first losses differ: {losses}")
        seconds = {name: [] for name in workers}
        for first in range(0, options.rounds * PAIRS_PER_STEP, PAIRS_PER_STEP):
            for name, worker in workers.items():
                seconds[name].append(worker.ask(pairs[first : first + PAIRS_PER_STEP])[1])
    print_header("PEFT", "Seconds a step", *(f"warrant in {name} ÷ PEFT" for name in ours))
    for name in peers:
        ratios = [[theirs / own for own, theirs in zip(seconds[way], seconds[name], strict=True)] for way in ours]
        print_row(name, f"{statistics.median(seconds[name]):.1f}", *map(spread, ratios))


if __name__ == "__main__":
    serve_peft(*sys.argv[2:]) if sys.argv[1:2] == ["peft"] else main()
