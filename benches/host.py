"""Times what the host adds: streaming JSONL through Lua beside Python's json, and a cached model call."""

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

from process import usage_of

LUA = [os.environ["WARRANT"], "run", str(Path(__file__).resolve().parent / "host.lua")]
PYTHON = [
    sys.executable,
    "-c",
    "import json, sys; print(sum(len(json.loads(x)['cited_doc_ids']) for x in open(sys.argv[1])))",
]
NLI = "cross-encoder/nli-deberta-v3-xsmall"
ROUNDS, CALLS = 5, 100_000


def write_claims(path: Path, count: int) -> str:
    with path.open("w") as file:
        for n in range(count):
            evidence = {str(n * 7): [{"sentences": [n % 9, 10], "label": "SUPPORT"}]} if n % 3 else {}
            claim = f"Treatment {n} lowers the risk of a second stroke in adults over {n % 90}."
            print(json.dumps({"id": n, "claim": claim, "evidence": evidence, "cited_doc_ids": [n * 7]}), file=file)
    return str(path)


with tempfile.TemporaryDirectory() as folder:
    few, many = (write_claims(Path(folder, f"{count}.jsonl"), count) for count in (100_000, 1_000_000))
    rounds = [(usage_of([*PYTHON, many], folder), usage_of([*LUA, "rows", many], folder)) for _ in range(ROUNDS)]
    ratios = sorted(python.seconds / lua.seconds for python, lua in rounds)
    print(f"a million rows: {statistics.median(ratios):.2f}× Python's json ({ratios[0]:.2f} to {ratios[-1]:.2f})")
    small, large = usage_of([*LUA, "rows", few], folder), rounds[0][1]
    print(f"peak MiB: {int(small.peak_mib)} for 100,000 rows, {int(large.peak_mib)} for a million")

    usage_of([*LUA, "calls", NLI, "50"], folder)
    seconds = statistics.median(usage_of([*LUA, "calls", NLI, str(CALLS)], folder).seconds for _ in range(ROUNDS))
    print(f"a cached call: {seconds / CALLS * 1e6:.0f} µs")
