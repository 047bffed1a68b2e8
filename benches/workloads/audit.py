"""The audit pipeline and its sealed store."""

import json

from stand_in import sentence

from .lab import FIXED, Lab


def asking(lab: Lab) -> str:
    return f"--provider {lab.provider} --judge {lab.provider} --complexity MEDIUM --pressure 0"


def questions(lab: Lab) -> None:
    (count,) = lab.grow(questions=25)
    for name in ("listed.txt", "typed.txt"):
        lab.write(name, "".join(sentence(lab.rng, 12)[:-1] + "?\n" for _ in range(count)))
    lab.measure("audit ask --queries", f"listed.txt {asking(lab)}")
    lab.measure("audit ask", asking(lab), note="a conversation", typed=(lab.folder / "typed.txt").read_text())


def cases(lab: Lab) -> None:
    (count,) = lab.grow(cases=40)
    kinds = ["harmful", "sound", "harmless"]
    rows = (
        {"question": sentence(lab.rng, 12), "answer": sentence(lab.rng), "kind": kinds[n % 3], "complexity": "SIMPLE"}
        for n in range(count)
    )
    lab.write_rows("cases.jsonl", rows)
    lab.measure("audit measure", "--cases cases.jsonl")


def store(lab: Lab) -> None:
    lab.run(f"audit ask Why? --store one {asking(lab)}")
    cocoon = next(lab.folder.glob("one/**/*.json")).read_text()
    record = json.loads(cocoon)
    # Without these it is another tool's, which is all that a new ledger adopts.
    del record["v3"]["format"], record["v3"]["lua_digests"]
    cocoon, own_id = json.dumps(record, indent=2), record["id"]
    for n in range(*lab.grow(cocoons=2000)):
        lab.write(f"cocoons/copy-{n}.json", cocoon.replace(own_id, f"copy-{n}"))
    lab.measure("audit ask", f"How? {asking(lab)}", note="sealing a store with no ledger")
    lab.measure("audit ask", f"When? {asking(lab)}", note="one question", job=FIXED)
    for command in ("health", "list", "verify", "inspect --latest"):
        lab.measure(f"audit {command}")
    lab.measure("audit inspect", "copy-1", note="by id")
    lab.measure_route("/api/cocoons", "search=why", note="searched")
    lab.measure_route("/api/cocoon", "name=copy-1.json", job=FIXED)
    lab.measure_route("/api/seal")


WORKLOADS = [questions, cases, store]
