"""The ideas pipeline, on papers of ten sources each."""

import hashlib
import json

from stand_in import prose

from .lab import FIXED, Lab

SOURCES = 10


def write_papers(lab: Lab, count: int, text_bytes: int) -> None:
    """Two sources of each have a full text."""

    def described() -> dict:
        return {"title": prose(lab.rng, 60), "abstract": prose(lab.rng, 900)}

    def paper(number: int) -> dict:
        sources = [{"source_id": f"s{k}", **described()} for k in range(SOURCES)]
        for source in sources[:2]:
            source["full_text"] = prose(lab.rng, text_bytes)
        return {"paper_id": f"paper-{number}", **described(), "full_text": prose(lab.rng, 5000), "sources": sources}

    lab.write_rows("papers.jsonl", map(paper, range(count)))


def papers(lab: Lab) -> None:
    write_papers(lab, *lab.grow(papers=100), text_bytes=10_000)
    lab.measure("ideas ingest --from", "papers.jsonl")
    lab.measure("ideas validate")
    lab.measure("ideas extract", f"--provider {lab.provider}")


def repository(lab: Lab) -> None:
    """The PDFs' texts are cached already, so pdftotext is not measured."""
    (count,), index = lab.grow(papers=50), {}
    for n in range(count):
        titles = [prose(lab.rng, 60)[:-1] for _ in range(SOURCES)]
        sources = [{"title": title, "doi": f"10.1/{n}.{k}", "doi_status": "ok"} for k, title in enumerate(titles)]
        index[f"{n:032x}"] = {"true_title": prose(lab.rng, 60), "rep_filename": f"{n}.pdf", "sources": sources}
        lab.write(f"given/paper_text/{n}.txt", prose(lab.rng, 5000))
        for title in titles[:2]:
            lab.write(f"given/papers/{title}.pdf", title)
            lab.write(f"data/cache/source_text/{hashlib.sha256(title.encode()).hexdigest()}.txt", prose(lab.rng, 5000))
    lab.write("given/paper_sources.json", json.dumps(index))
    fetching = f"--fetch-abstracts --openalex-url {lab.url}"
    lab.measure("ideas ingest --source-repo", f"given {fetching}", note="fetching abstracts")


def study(lab: Lab) -> None:
    count, _ = lab.grow(papers=10, episodes=150)
    write_papers(lab, count, text_bytes=60_000)
    lab.run("ideas ingest --from papers.jsonl")
    lab.run(f"ideas extract --provider {lab.provider}")
    for command in ("ideate", "annotate", "archetypes"):
        lab.measure(f"ideas {command}", f"--provider {lab.provider}")
    for command in ("analyze", "export"):
        lab.measure(f"ideas {command}", "--embeddings ./embedder")
    transcript = next(lab.folder.glob("data/runs/*/*.jsonl")).relative_to(lab.folder)
    lab.measure_route("/api/transcripts")
    lab.measure_route("/api/transcript", f"path={transcript}", job=FIXED)


WORKLOADS = [papers, repository, study]
