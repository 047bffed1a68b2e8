//! People's own files: sheets, drafts, and folders of documents.

use serde_json::{Value, json};

use crate::workspace::{NLI, Outcome, Workspace, column};

const CORPUS: &str =
    "Doc ID,Title,Abstract\n1,Dogs,A dog is running on the grass.\nb,,\"At nine, the cat is black.\"\n";

fn check(workspace: &Workspace, options: &[&str]) -> Outcome {
    workspace.run(&[&["claims", "check", "--nli", NLI], options].concat())
}

fn verdicts(workspace: &Workspace, options: &[&str]) -> Vec<Value> {
    workspace.rows(&check(workspace, &[options, &["--json"]].concat()).exits(0).json())
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn slow_the_same_claims_give_the_same_verdicts_however_they_are_saved() {
    let workspace = Workspace::with(&[("corpus.csv", CORPUS)]);
    let (first, second) = ("A dog runs, on grass.", "The cat is white.");
    let files: [(&str, Vec<u8>); 10] = [
        ("a.jsonl", format!("{}\n\n{}\n", json!({ "id": 1, "claim": first }), json!({ "ID": "2", " Claim": second })).into()),
        ("a.json", format!("{:#}", json!([{ "id": 1.0, "claim": first, "cited_doc_ids": [1] }, second])).into()),
        ("a.txt", format!("\u{FEFF}{first}\r\n\r\n  {second}").into()),
        ("a.csv", format!(",id,claim,cited_doc_ids\n0,1,\"{first}\",[1]\n1,2,{second},['b']\n").into()),
        ("b.CSV", format!("\u{FEFF}My claims, draft 2;;\r\n;;\r\n ID ; CLAIM;Cited Doc IDs\r\n1;{first};1.0\r\n;;\r\n2;{second};b\r\n").into()),
        ("c.csv", format!("sep=;\rid;claim\r1;{first}\rid;claim\r2;{second}").into()),
        ("d.csv", format!("Claim\n{first}\n\"{second}\"\n").into()),
        ("a.tsv", format!("id\tclaim\n1\t{first}\n2\t{second}\t\n").into()),
        ("b.txt", utf16(&format!("id\tclaim\r\n1\t\"{first}\"\r\n2\t{second}\r\n"))),
        ("b.json", utf16(&json!([first, second]).to_string())),
    ];
    for (name, content) in files {
        workspace.write(name, content);
        let rows = verdicts(&workspace, &["--claims", name, "--corpus", "corpus.csv"]);
        let found = [column(&rows, "claim"), column(&rows, "verdict")];
        assert_eq!(found, [json!([first, second]), json!(["SUPPORT", "CONTRADICT"])], "{name}");
    }
}

#[test]
fn a_broken_row_is_named_by_its_file_and_line() {
    let workspace = Workspace::with(&[("corpus.csv", CORPUS)]);
    let files: [(&str, &[u8], &str); 12] = [
        (
            "a.csv",
            b"id,claim\r\n\r\n1,\"Two\r\nlines.\"\r\n2,Yes, it is.\r\n",
            "a.csv:5: the row has more cells than the header",
        ),
        ("b.csv", b"id,claim\n1,\"It is.\n2,So is this.\n", "b.csv:2: a quote is opened and not closed"),
        ("c.csv", b"id;claim\n1;It is.\n2;\n", "c.csv:3: the row has no text in 'claim'"),
        ("d.csv", b"id,claim\n1,Caf\xE9s help.\n", "d.csv:2: the line is not UTF-8 text"),
        ("e.csv", b"id,sentence\n1,It is.\n", "e.csv: no column has the header 'claim'"),
        ("f.csv", b"Title\nclaim,Claim\na,b\n", "f.csv:2: two columns have the header 'claim'"),
        ("g.csv", b"id,claim\n1,\"Tea\n2,Zinc\n3,\"Iron\n", "g.csv:2: a quote is opened and not closed"),
        ("h.csv", b"id,claim,note\n1,\"Tea,\" he said\n", "h.csv:2: a quote is opened and not closed"),
        ("a.json", b"[\n\"It is.\",\n{\"claim\" 1}\n]", "a.json:3: not valid JSON"),
        ("b.json", b"[\n\"It is.\",\n7\n]", "b.json:3: a row must be a JSON object or a string"),
        ("a.txt", b"I\0t\0 \0i\0s\0.\0", "a.txt:1: the claim has a NUL character"),
        ("a.xlsx", b"PK", "save them as CSV"),
    ];
    for (name, content, message) in files {
        workspace.write(name, content);
        check(&workspace, &["--claims", name, "--corpus", "corpus.csv"]).fails_plainly(1, message);
    }
}

#[test]
fn a_script_reads_any_sheet_and_its_rows_become_one_with_no_formula() {
    let script = r#"return { items = function() return require("warrant.records").rows("in.csv") end,
        row = function(item) return { said = item.what_was_said, score = -1.5, list = { 1, 2 } } end }"#;
    let sheet = "Notes\n\nid;What was said\n007;=1+1\n8;\"@a, b\"\n";
    let workspace = Workspace::with(&[("s.lua", script), ("in.csv", sheet)]);
    workspace.json(&["run", "s.lua", "--output", "out.csv"]);
    let expected = "\u{FEFF}id,list,said,score\n007,\"[1,2]\",'=1+1,-1.5\n8,\"[1,2]\",\"'@a, b\",-1.5\n";
    assert_eq!(workspace.read("out.csv"), expected);
    let back = workspace.json(&["run", "-e", "return (require('warrant.records').rows('out.csv')())"]);
    assert_eq!(back, json!({ "id": "007", "list": [1, 2], "said": "=1+1", "score": -1.5 }));
}

#[test]
fn slow_a_claim_is_never_taken_for_the_header() {
    let read = "local texts = {} for n, claim in ipairs(require('claims.datasets.inputs').claims(arg[1])) do texts[n] = claim.text end return texts";
    for (name, content, expected) in [
        (
            "a.txt",
            "Models read images, text, and audio.\nTea is hot, wet, and brown.",
            json!(["Models read images, text, and audio.", "Tea is hot, wet, and brown."]),
        ),
        ("a.csv", "id,claim\n2,\"Phone; text; email\"\n", json!(["Phone; text; email"])),
        ("c.csv", "id, claim, note\n1, \"Tea, when hot\"\n", json!(["Tea, when hot"])),
        (
            "b.txt",
            "Models read images, text, and audio\nTea is hot",
            json!(["Models read images, text, and audio", "Tea is hot"]),
        ),
        ("d.csv", "id,claims\n1,42\n2,1984\n", json!(["42", "1984"])),
        ("b.csv", "Claims\nid;claim\n1;A 5\" disk is small.\n", json!(["A 5\" disk is small."])),
    ] {
        assert_eq!(Workspace::with(&[(name, content)]).json(&["run", "-e", read, name])["result"], expected);
    }
    check(&Workspace::new(), &["--output", "verdicts.xlsx"]).fails_plainly(2, "name a .csv");
}

/// Each page is its lines.
pub fn pdf(pages: &[&[&str]]) -> Vec<u8> {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 4 + 2 * page)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} /MediaBox [0 0 612 792] >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>".to_owned(),
    ];
    for lines in pages {
        let shown: String = lines.iter().map(|line| format!("({line}) Tj T* ")).collect();
        let stream = format!("BT /F1 11 Tf 14 TL 72 720 Td {shown}ET");
        let contents = objects.len() + 2;
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /Resources << /Font << /F1 3 0 R >> >> /Contents {contents} 0 R >>"
        ));
        objects.push(format!("<< /Length {} >>\nstream\n{stream}\nendstream", stream.len()));
    }
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(&objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let (size, start) = (objects.len() + 1, file.len());
    format!("{file}xref\n0 {size}\n{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n").into()
}

#[test]
fn slow_a_draft_is_checked_against_a_folder_and_each_verdict_has_its_page() {
    let draft = "# A draft\n\nThe cat is white. Is it so?\n\n```\nthe code is not checked\n```\n- A **dog** is\n  running.\n\nThe river froze in March.\n";
    let filler: String = (0..200).map(|number| format!("Shelf {number} holds books.\n")).collect();
    let workspace = Workspace::with(&[
        ("draft.md", draft),
        ("papers/notes/river.md", &format!("# Rivers\n\n{filler}The river froze in March.\n")),
        ("papers/cut.pdf", "%PDF-1.4\n1 0 obj"),
        ("papers/sheet.xlsx", ""),
    ]);
    let first: &[&str] = &["Pet Letters 1", "The shop opens at nine. A dog is run-", "1"];
    let second: &[&str] = &["Pet Letters 2", "ning on the grass. The cat is black.", "2"];
    workspace.write("papers/pets.PDF", pdf(&[first, second]));
    workspace.write("papers/scan.pdf", pdf(&[&[]]));
    // Neither the draft itself, nor a link that leads nowhere or in a circle, is a document.
    for (target, link) in [("../draft.md", "papers/mine.md"), ("gone", "papers/gone.txt"), (".", "papers/again")] {
        std::os::unix::fs::symlink(target, workspace.path(link)).unwrap();
    }
    let options = ["--text", "draft.md", "--corpus", "papers/"];
    let rows = verdicts(&workspace, &options);
    assert_eq!(column(&rows, "place"), json!(["draft.md:3", "draft.md:8", "draft.md:11"]));
    assert_eq!(column(&rows, "verdict"), json!(["CONTRADICT", "SUPPORT", "SUPPORT"]));
    let passages = json!([
        { "doc_id": "pets.PDF", "file": "papers/pets.PDF", "page": 2, "quote": "The cat is black." },
        { "doc_id": "pets.PDF", "file": "papers/pets.PDF", "page": 1, "quote": "A dog is running on the grass." },
        { "doc_id": "notes/river.md", "file": "papers/notes/river.md", "line": 203, "quote": "The river froze in March." },
    ]);
    assert_eq!(column(&rows, "passage"), passages);

    let outcome = check(&workspace, &[&options[..], &["--output", "verdicts.csv"]].concat());
    outcome.exits(0).prints("papers/pets.PDF contradicts it").prints("page 2: The cat is black.");
    outcome.says("papers/scan.pdf has no text").says("papers/cut.pdf: it is damaged").says("skipped: sheet.xlsx");
    assert!(
        workspace
            .read("verdicts.csv")
            .contains("1,The cat is white.,CONTRADICT,pets.PDF,2,,The cat is black.,draft.md:3,\n")
    );
    check(&workspace, &["--text", "draft.md", "--corpus", "papers/scan.pdf"]).exits(1).says("scan.pdf has no text");
}
