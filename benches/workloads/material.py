"""`claims check` on people's own files: sheets, drafts, folders and PDFs."""

import csv
import textwrap

from stand_in import sentence

from .lab import SEARCH, Lab


def markdown(lab: Lab, sentences: int) -> str:
    paragraphs = (" ".join(sentence(lab.rng) for _ in range(5)) for _ in range(max(1, sentences // 5)))
    return f"# {sentence(lab.rng, 6)}\n\n" + "\n\n".join(paragraphs) + "\n"


def pdf(pages: list[str]) -> str:
    """A file with each of these texts on a page."""
    kids = " ".join(f"{4 + 2 * page} 0 R" for page in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 612 792] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for page in pages:
        lines = textwrap.wrap(page, 90)
        stream = "BT /F1 11 Tf 14 TL 72 720 Td " + "".join(f"({line}) Tj T* " for line in lines) + "ET"
        fonts = "/Resources << /Font << /F1 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R {fonts} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    parts, table, offset = ["%PDF-1.4\n"], ["0000000000 65535 f \n"], 0
    for number, body in enumerate(objects, 1):
        offset += len(parts[-1])
        table.append(f"{offset:010} 00000 n \n")
        parts.append(f"{number} 0 obj\n{body}\nendobj\n")
    trailer = f"trailer\n<< /Size {len(table)} /Root 1 0 R >>\nstartxref\n{offset + len(parts[-1])}\n%%EOF\n"
    return "".join([*parts, f"xref\n0 {len(table)}\n", *table, trailer])


def sheets(lab: Lab) -> None:
    claims, documents = lab.grow(claims=300, documents=1000)
    contents = {
        "claims.csv": [["id", "claim", "cited_doc_ids"]]
        + [[n, sentence(lab.rng, 12), n % documents] for n in range(claims)],
        "corpus.csv": [["doc_id", "abstract"]]
        + [[n, " ".join(sentence(lab.rng) for _ in range(4))] for n in range(documents)],
    }
    for name, rows in contents.items():
        with (lab.folder / name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    lab.measure("claims check", "--claims claims.csv --corpus corpus.csv --output verdicts.csv", note="CSV in and out")


def folder(lab: Lab) -> None:
    sentences, files = lab.grow(sentences=40, files=300)
    lab.write("draft.md", markdown(lab, sentences))
    for n in range(files):
        lab.write(f"papers/{n}.md", markdown(lab, 20))
    lab.measure("claims check --text", f"draft.md --corpus {lab.folder}/papers", note="a folder", job=SEARCH)
    lab.measure("runs replay", note="of that run", job=SEARCH)


def long_file(lab: Lab) -> None:
    sentences, length = lab.grow(sentences=40, sentences_of_a_file=5000)
    lab.write("draft.md", markdown(lab, sentences))
    lab.write("papers/book.md", markdown(lab, length))
    lab.measure("claims check --text", "draft.md --corpus papers", note="one Markdown file", job=SEARCH)


def long_pdf(lab: Lab) -> None:
    sentences, pages = lab.grow(sentences=10, pages=300)
    lab.write("draft.md", markdown(lab, sentences))
    lab.write("papers/book.pdf", pdf([" ".join(sentence(lab.rng) for _ in range(10)) for _ in range(pages)]))
    lab.measure("claims check --text", "draft.md --corpus papers", note="one PDF", job=SEARCH)


WORKLOADS = [sheets, folder, long_file, long_pdf]
