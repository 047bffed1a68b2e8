"""`ideas ingest` with the real pdftotext."""

import json
import os
import subprocess
from pathlib import Path

OWN = "We count herons from trains along the whole river and find that they gather below weirs in winter."


def write_pdf(path: str, text: str) -> None:
    stream = f"BT /F 6 Tf 20 700 Td ({text}) Tj ET"
    resources = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources {resources} >>",
        f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"{body}{table}trailer\n<< /Size 5 /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n")


def ingest(path: str) -> dict:
    command = [os.environ["WARRANT"], "ideas", "ingest", "--source-repo=-repo", "--json"]
    ran = subprocess.run(command, env={**os.environ, "PATH": path}, stdout=subprocess.PIPE, check=True)
    return json.loads(ran.stdout)["metrics"]


def test_sources_get_the_text_of_their_pdfs_and_the_cache_serves_a_second_run() -> None:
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

    counts = ingest(os.environ["PATH"])
    assert (counts["own_texts_dropped"], counts["unreadable_pdfs"]) == (1, 2)
    saved = json.loads(Path("data/papers/herons.json").read_text())
    assert {source["title"]: source.get("full_text", "").strip() for source in saved["sources"]} == expected

    Path("-repo/all_papers_1/Broken.pdf").unlink()
    Path("data/papers/herons.json").unlink()
    assert ingest("")["sources_with_full_text"] == 3
