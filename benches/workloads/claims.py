"""The claims pipeline, on datasets in the form of SciFact and of FEVER."""

from stand_in import sentence, sno

from .lab import FIXED, SEARCH, Lab

LABELS = ["SUPPORT", "CONTRADICT", "SUPPORT", None, None]
DATA = "--claims data/scifact/claims_dev.jsonl --corpus data/scifact/corpus.jsonl"


def write_scifact(lab: Lab, folder: str, claims: int, documents: int, sentences: int = 9) -> list[dict]:
    """Gives the claims, each with its `quote`. Each two of them cite one document."""
    corpus = [
        {"doc_id": 100 + n, "title": sentence(lab.rng, 12), "abstract": [sentence(lab.rng) for _ in range(sentences)]}
        for n in range(documents)
    ]
    rows = []
    for n in range(claims):
        document, label, place = corpus[n // 2 % documents], LABELS[n % len(LABELS)], n % sentences
        quote, doc_id = document["abstract"][place], document["doc_id"]
        evidence = {doc_id: [{"label": label, "sentences": [place]}]} if label else {}
        claim = " ".join(quote.split()[:9]) + f" {n % 90} {sentence(lab.rng, 3).lower()}"
        rows.append({"id": n, "claim": claim, "cited_doc_ids": [doc_id], "evidence": evidence, "quote": quote})
    lab.write_rows(f"{folder}/corpus.jsonl", corpus)
    lab.write_rows(f"{folder}/claims_dev.jsonl", rows)
    return rows


def scifact(lab: Lab) -> None:
    write_scifact(lab, "given", *lab.grow(claims=300, documents=5183))
    lab.measure("claims setup", "--from given")
    lab.measure("claims validate", "data/scifact/training_dev.jsonl")
    lab.measure("claims retrieve", DATA, job=SEARCH)
    lab.measure("claims check", f"{DATA} --output verdicts.jsonl")
    lab.measure("claims eval", f"{DATA} --provider {lab.provider}", job=SEARCH)
    lab.measure_route("/api/sno", f"run_id={lab.newest_run().name}&position=0", job=FIXED)
    lab.measure("claims antagonist", job=SEARCH)
    lab.grow(claims=300)
    lab.measure("claims score", "--claims data/scifact/claims_dev.jsonl --verdicts verdicts.jsonl")


def fever(lab: Lab) -> None:
    claims, pages = lab.grow(claims=1000, pages=5000)
    lines = ("\n".join(f"{k}\t{sentence(lab.rng)}" for k in range(4)) for _ in range(pages))
    lab.write_rows("given/wiki-001.jsonl", ({"id": f"Page_{n}", "lines": text} for n, text in enumerate(lines)))
    rows = (
        {"id": n, "claim": sentence(lab.rng, 9), "label": "SUPPORTS", "evidence": [[[n, n, f"Page_{n // 2}", n % 4]]]}
        for n in range(claims)
    )
    lab.write_rows("given/train.jsonl", rows)
    lab.measure("claims setup --dataset fever", "--from given")


def fusion(lab: Lab) -> None:
    write_scifact(lab, "data/scifact", *lab.grow(claims=100, documents=1000), sentences=3)
    lab.measure("claims retrieve --fuse", DATA, job=SEARCH)


def calibration(lab: Lab) -> None:
    write_scifact(lab, "data/scifact", *lab.grow(claims=100, documents=500))
    lab.measure("claims calibrate", DATA, job=SEARCH)


def population(lab: Lab) -> None:
    claims = write_scifact(lab, "given", *lab.grow(SNOs=500, documents=250))
    snos = [{"id": row["id"], "completion": sno(row["claim"], row["cited_doc_ids"][0], row["quote"])} for row in claims]
    lab.write_rows("snos.jsonl", snos)
    files = "--input snos.jsonl --corpus given/corpus.jsonl"
    lab.measure("claims pairs", files, job=SEARCH)
    lab.write_rows("pairs.jsonl", ({"a": n - 1, "b": n} for n in range(1, len(snos), 10)))
    synthesis = f"{files} --pairs pairs.jsonl --provider {lab.provider} --refinements 1"
    lab.measure("claims synthesize", synthesis, note="a pair for ten SNOs", job=SEARCH)


def training(lab: Lab) -> None:
    (rows,) = lab.grow(training_rows=100)
    claims = rows * len(LABELS) // LABELS.count("SUPPORT")
    write_scifact(lab, "given", claims, claims // 2, sentences=2)
    lab.run("claims setup --from given")
    lab.configure('["claims train"] = { samples = 1 }, ["claims eval"] = { max_tokens = 8 }')
    settings = "--data data/scifact/training_dev.jsonl --model ./decoder --epochs 1"
    lab.measure("claims train", f"{settings} --batch-size 1", note="a step for each row")
    lab.measure("claims run", f"{settings} {DATA}", job=SEARCH)


WORKLOADS = [scifact, fever, fusion, calibration, population, training]
