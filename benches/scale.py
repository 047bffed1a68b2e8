"""Time and peak memory on inputs of full size: a store of 100,000 cocoons, and a corpus with 600 MB of sources.

The inputs are generated, and a stand-in that answers at once takes the place of the model.
"""

import argparse
import json
import os
import random
import tempfile
from pathlib import Path

from loopback import Server
from process import usage_of, warrant
from stand_in import StandIn, prose, provider

PAPERS, SOURCES, FULL_TEXTS, TEXT_BYTES = 335, 30, 18, 100_000


def report(label: str, arguments: list[str], folder: str) -> None:
    seconds, _, mib = usage_of([os.environ["WARRANT"], *arguments, "--quiet"], folder)
    print(f"{label}: {seconds:.1f} s, {int(mib)} MiB", flush=True)


def audit(folder: str, spec: str) -> None:
    ask = ["audit", "ask", "Why?", "--complexity", "MEDIUM", "--pressure", "0", "--provider", spec, "--judge", spec]
    cocoon = Path(folder, warrant(folder, *ask, "--store", "one")["cocoon_path"]).read_text()
    legacy = json.dumps({"type": "reasoning", "id": "old", "timestamp": 1, "wrapped": json.loads(cocoon)["wrapped"]})
    store, written = Path(folder, "cocoons"), 0
    store.mkdir()
    for count in (10_000, 100_000):
        for n in range(written, count):
            (store / f"{n}.json").write_text({0: legacy, 1: legacy, 2: cocoon[:999]}.get(n % 50, cocoon))
        written = count
        report(f"audit health, {count:,} files of up to {len(cocoon) // 1000} kB", ["audit", "health"], folder)


def ideas(folder: str, spec: str) -> None:
    papers, rng = Path(folder, "data/papers"), random.Random(0)
    papers.mkdir(parents=True)
    for n in range(PAPERS):
        sources = [{"source_id": f"s{k}", "title": prose(rng, 60), "abstract": prose(rng, 900)} for k in range(SOURCES)]
        for source in sources[:FULL_TEXTS]:
            source["full_text"] = prose(rng, TEXT_BYTES)
        own = {"title": prose(rng, 60), "abstract": prose(rng, 900), "full_text": prose(rng, 50_000)}
        (papers / f"paper-{n}.json").write_text(json.dumps({"paper_id": f"paper-{n}", **own, "sources": sources}))
    report(
        f"ideas validate, {PAPERS * FULL_TEXTS * TEXT_BYTES // 10**6} MB of source text", ["ideas", "validate"], folder
    )
    report(f"ideas ideate, {PAPERS * 15:,} episodes of three turns", ["ideas", "ideate", "--provider", spec], folder)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pipeline", choices=["audit", "ideas"])
benchmark = {"audit": audit, "ideas": ideas}[parser.parse_args().pipeline]
with Server(StandIn) as server, tempfile.TemporaryDirectory() as folder:
    benchmark(folder, provider(server.url))
