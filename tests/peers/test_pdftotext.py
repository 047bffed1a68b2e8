"""`ideas ingest` with the real pdftotext."""

import json
from pathlib import Path

from process import warrant
from workloads.material import pdf

OWN = "We count herons from trains along the whole river and find that they gather below weirs in winter."


def write_pdf(path: str, text: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(pdf([text]))


def ingest() -> dict:
    return warrant(".", "ideas", "ingest", "--source-repo=-repo")["metrics"]


def test_sources_get_the_text_of_their_pdfs_and_the_cache_serves_a_second_run(monkeypatch) -> None:
    write_pdf("-repo/papers/van_Berg_1990_Vogel_am_Fluss.pdf", "Birds by the river.")
    write_pdf("-repo/all_papers_1/Counting wading birds from a moving.PDF", "/C67/C111/C100/C101/C115")
    write_pdf("-repo/all_papers_1/$(touch x); weirs.pdf", "Weirs.")
    write_pdf("-repo/all_papers_1/An early draft.pdf", OWN)
    write_pdf("-repo/all_papers_1/Scanned.pdf", "")
    write_pdf("-repo/all_papers_1/Fish.pdf", "Too short a prefix.")
    Path("-repo/all_papers_1/Broken.pdf").write_text("no PDF")
    Path("-repo/paper_text").mkdir()
    Path("-repo/paper_text/own.txt").write_bytes(OWN.encode() + b" caf\xe9")
    expected = {
        "Vögel am Fluss": "Birds by the river.",
        "Counting wading birds from a moving train": "Codes",
        "Touch X: Weirs": "Weirs.",
        "An early draft": "",
        "Scanned": "",
        "Fish ladders": "",
        "Broken": "",
    }
    sources = [{"title": title, "doi": None, "doi_status": "none"} for title in expected]
    entry = {"md5": "a", "rep_filename": "own.pdf", "true_title": "Herons", "sources": sources}
    Path("-repo/paper_sources.json").write_text(json.dumps({"a": entry}))

    counts = ingest()
    assert (counts["own_texts_dropped"], counts["unreadable_pdfs"]) == (1, 2)
    saved = json.loads(Path("data/papers/herons.json").read_text())
    assert {source["title"]: source.get("full_text", "").strip() for source in saved["sources"]} == expected

    Path("-repo/all_papers_1/Broken.pdf").unlink()
    Path("data/papers/herons.json").unlink()
    monkeypatch.setenv("PATH", "")
    assert ingest()["sources_with_full_text"] == 3
