"""A user's own experiment, and the commands that work on stored runs and the cache."""

import json
import shutil

from stand_in import sentence

from .lab import FIXED, Lab

EXPERIMENT = "run experiment.lua --data pairs.jsonl"
SHARDS = 4


def write_experiment(lab: Lab, rows: int) -> None:
    """The one that `warrant init` writes, which asks an NLI model once for each row."""
    lab.run("init")
    labels = ["entailment", "neutral", "contradiction"]
    pairs = (
        {"premise": sentence(lab.rng), "hypothesis": sentence(lab.rng, 8), "label": labels[n % 3]} for n in range(rows)
    )
    lab.write_rows("pairs.jsonl", pairs)


def rows(lab: Lab) -> None:
    write_experiment(lab, *lab.grow(rows=4000))
    lab.measure("run", "experiment.lua --data pairs.jsonl", note="an experiment")
    first = lab.newest_run().name
    lab.measure("run", "experiment.lua --data pairs.jsonl --threshold 0.3 --output rows.csv", note="cached, to CSV")
    second = lab.newest_run().name
    lab.measure("runs diff", f"{first} {second}")
    lab.measure("compare", f"--vary threshold=0.2,0.4 -- {EXPERIMENT}")
    lab.measure("runs export", f"{first} --output export.zip")
    lab.measure("runs replay", "export.zip", note="of an export")
    shards = []
    for index in range(SHARDS):
        lab.run(f"{EXPERIMENT} --shard {index}/{SHARDS}")
        shards.append(lab.newest_run().name)
    lab.measure("runs merge", " ".join(shards))
    lab.measure_route("/api/rows", f"run_id={first}&sort=p", note="sorted")
    lab.measure_route("/api/series", f"run_id={first}&metric=auc")
    lab.measure_route("/api/diff", f"a={first}&b={second}")
    lab.measure("cache stats")
    lab.measure("cache prune --all")


def runs(lab: Lab) -> None:
    write_experiment(lab, 20)
    ids = []
    for threshold in (0.2, 0.4):
        lab.run(f"{EXPERIMENT} --threshold {threshold}")
        ids.append(lab.newest_run().name)
    original = lab.newest_run()
    manifest = json.loads((original / "manifest.json").read_text()) | {"timestamp": "2020-01-01T00:00:00Z"}
    copies = [f"20200101-000000-{n:06x}" for n in range(*lab.grow(runs=500))]
    for run_id in copies:
        lab.write(f"artifacts/{manifest['stage']}/{run_id}/manifest.json", json.dumps(manifest | {"run_id": run_id}))
        shutil.copy(original / "cache_keys.txt", original.parent / run_id)
    lab.measure("runs list")
    lab.measure("runs show", note="the latest")
    lab.measure("runs show", ids[0], note="by id", job=FIXED)
    lab.measure("runs diff", " ".join(ids), note="by ids", job=FIXED)
    lab.measure("cache stats")
    lab.measure_route("/api/runs")
    lab.measure_route("/manifest", f"run_id={ids[0]}", job=FIXED)
    lab.measure("runs rm", " ".join(copies), note="of them all")


WORKLOADS = [rows, runs]
