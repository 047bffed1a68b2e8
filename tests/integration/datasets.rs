//! `warrant claims setup` and `warrant claims validate`, on small datasets in the real layouts.

use std::io::{Cursor, Write};

use serde_json::json;

use crate::server::{Server, reply};
use crate::workspace::{NLI, Workspace, column, in_checkout, lines, read_in_checkout, sha256};

fn sample(name: &str) -> String {
    read_in_checkout(&format!("data/claims/{name}"))
}

fn scifact_archive() -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, content) in [
        ("data/cross_validation/fold_1/claims_dev_1.jsonl", "not read".into()),
        ("data/._corpus.jsonl", "\0\u{5}".into()),
        ("data/corpus.jsonl", sample("corpus.jsonl")),
        ("data/claims_train.jsonl", sample("claims.jsonl")),
        ("data/claims_test.jsonl", r#"{"id": 9, "claim": "Nobody labelled this."}"#.into()),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, name, content.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

#[test]
fn scifact_is_downloaded_once_checked_and_taken_up_where_it_broke_off() {
    let archive = scifact_archive();
    let served = archive.clone();
    let server = Server::start(move |request| match request.header("range") {
        "bytes=100-" => reply(206, &[], &served[100..]),
        _ => reply(200, &[], served.clone()),
    });
    let (workspace, setup) = (Workspace::new(), ["claims", "setup", "--mirror", &server.url]);
    workspace.run(&setup).fails_plainly(1, "arrived with SHA-256");

    workspace.write("theirs.tar.gz", &archive);
    let known = "11c621288d41ac144d29b13b0f8503b3820b7d6e8b1f6ff24dff335c196d76be";
    workspace.edit("claims.datasets.scifact", known, &sha256(&archive));
    workspace.write("data/scifact/downloads/data.tar.gz.part", &archive[..100]);
    let metrics = workspace.json(&setup)["metrics"].take();
    assert_eq!(
        ["train_claims", "train_training_rows", "test_training_rows", "invalid_rows"].map(|name| &metrics[name]),
        [6, 3, 0, 0]
    );
    workspace.write("sample.jsonl", sample("training.jsonl"));
    let made = workspace.read_rows("data/scifact/training_train.jsonl");
    for field in ["prompt", "completion"] {
        assert_eq!(column(&made, field), column(&workspace.read_rows("sample.jsonl"), field));
    }
    assert_eq!((&made[0]["metadata"]["source"], &made[0]["metadata"]["doc_ids"]), (&json!("scifact"), &json!([101])));
    assert_eq!(workspace.json(&[&setup[..], &["--task", "ground"]].concat())["metrics"]["train_training_rows"], 5);
    assert_eq!(server.take_log(), ["GET /data.tar.gz", "GET /data.tar.gz bytes=100-"]);
    assert_eq!(workspace.json(&["claims", "setup", "--from", "theirs.tar.gz", "--into", "other"])["metrics"], metrics);

    workspace.write("cut.tar.gz", &archive[..archive.len() / 2]);
    workspace.run(&["claims", "setup", "--from", "cut.tar.gz"]).fails_plainly(1, "cannot read cut.tar.gz");
}

#[test]
fn fever_keeps_its_sentence_numbers_and_finds_accented_pages() {
    let pages = [
        json!({ "id": "", "text": "", "lines": "" }),
        json!({ "id": "Caf\u{e9}_-LRB-film-RRB-", "lines": "0\tIt is a film -LRB- 1999 -RRB- .\tfilm\tFilm\n1\t\nstray\n3\tIt won , at last ." }),
        json!({ "id": "Prize", "lines": "0\tThe prize is given in May ." }),
        json!({ "id": "Uncited", "lines": "0\tNothing ." }),
    ];
    let cafe = "Cafe\u{301}_-LRB-film-RRB-";
    let claims = lines([
        json!({ "id": 1, "label": "SUPPORTS", "claim": "It won in May.", "evidence": [[[1, 1, cafe, 3], [1, 2, "Prize", 0]], [[2, 3, cafe, 3]]] }),
        json!({ "id": 2, "label": "REFUTES", "claim": "It is a book.", "evidence": [[[1, 1, cafe, 0]]] }),
        json!({ "id": 3, "label": "NOT ENOUGH INFO", "claim": "It is long.", "evidence": [[[1, null, null, null]]] }),
        json!({ "id": 4, "label": "SUPPORTS", "claim": "It is lost.", "evidence": [[[1, 1, "Missing", 0]]] }),
    ]);
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in
        [("__MACOSX/wiki-pages/._wiki-001.jsonl", "\0\u{5}".into()), ("wiki-pages/wiki-001.jsonl", lines(&pages))]
    {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    let zip = zip.finish().unwrap().into_inner();
    let server = Server::start(move |request| {
        reply(200, &[], if request.path.ends_with(".zip") { zip.clone() } else { claims.clone().into() })
    });
    let workspace = Workspace::new();
    let setup =
        ["claims", "setup", "--dataset", "fever", "--task", "ground", "--mirror", &server.url, "--no-checksums"];
    workspace.run(&setup).exits(0).says("their evidence is not in the pages: 1");

    let (corpus, claims) =
        (workspace.read_rows("data/fever/corpus.jsonl"), workspace.read_rows("data/fever/claims_dev.jsonl"));
    assert_eq!(column(&corpus, "title"), json!(["Caf\u{e9} (film)", "Prize"]));
    assert_eq!(corpus[0]["abstract"], json!(["It is a film (1999).", "", "", "It won, at last."]));
    let labelled = |label, sentence| json!([{ "label": label, "sentences": [sentence] }]);
    let id = corpus[0]["doc_id"].as_str().unwrap();
    let evidence =
        json!([{ id: labelled("SUPPORT", 3), "Prize": labelled("SUPPORT", 0) }, { id: labelled("CONTRADICT", 0) }, {}]);
    assert_eq!(column(&claims, "evidence"), evidence);
    assert_eq!(workspace.json(&["claims", "validate", "data/fever/training_dev.jsonl"])["metrics"]["valid_rate"], 1.0);
}

#[test]
fn slow_validate_finds_each_planted_fault_on_its_line_and_keeps_the_rest() {
    let training = sample("training.jsonl");
    let sound = training.lines().next().unwrap();
    let faults = [
        ("", "", None),
        (r#"{"completion""#, r#"{completion""#, Some("json")),
        (r#""prompt""#, r#""question""#, Some("row")),
        ("c2 supports", "c2 backs", Some("schema")),
        ("helps shift", "hinders shift", Some("hypothesis")),
        (r#""claim_id":1"#, r#""claim_id":77"#, Some("hypothesis")),
        ("(Document 101)", "(Document 102)", Some("citation")),
        (" (Document 101)", "", Some("citation")),
        ("c2 supports", "c2 refutes", Some("relation")),
        ("asleep 24 minutes", "asleep 42 minutes", Some("evidence")),
        ("Nurses in the bright light group fell asleep 24", "4", Some("evidence")),
        ("Nurses in the bright", "Four participants reported mild headaches. NURSES  in the bright", None),
    ];
    let planted: String = faults.iter().map(|(old, new, _)| sound.replacen(old, new, 1) + "\n\n").collect();
    let workspace = Workspace::with(&[
        ("mine/rows.jsonl", &planted),
        ("mine/claims.jsonl", &sample("claims.jsonl")),
        ("mine/corpus.jsonl", &sample("corpus.jsonl")),
    ]);
    let validate = |options: &[&str]| workspace.run(&[&["claims", "validate", "mine/rows.jsonl"], options].concat());
    let problems = workspace.rows(&validate(&["--json", "--write-clean", "clean.jsonl"]).exits(1).json());
    for ((_, new, kind), line) in faults.iter().zip((1..).step_by(2)) {
        assert_eq!(
            problems.iter().find(|problem| problem["line"] == line).map(|problem| problem["kind"].as_str().unwrap()),
            *kind,
            "{new}"
        );
    }
    assert_eq!(workspace.read_rows("clean.jsonl").len(), 2);
    validate(&[]).prints("mine/rows.jsonl:19: c2 is not in document 101").says("10 of 12 rows have problems");
    validate(&["--validation-mode", "embedding", "--nli", NLI])
        .exits(1)
        .prints("rows.jsonl:19: c2 misstates document 101, as it changes a number");
    for input in ["mine/../mine/rows.jsonl", "mine/claims.jsonl", "mine/corpus.jsonl"] {
        validate(&["--write-clean", input]).fails_plainly(2, "would overwrite");
    }
    workspace.run(&["claims", "validate", "clean.jsonl"]).exits(0).says("no corpus was found");
    assert_eq!(Workspace::new().json(&["claims", "validate"])["metrics"]["rows"], 3);
}

#[test]
fn validate_tells_apart_the_rows_of_an_array_on_one_line() {
    let workspace = Workspace::new();
    let mut all = workspace.read_rows(in_checkout("data/claims/training.jsonl").to_str().unwrap());
    (all[0]["completion"], all[2]["completion"]) = (json!("none"), json!("CLAIM[c1]:"));
    workspace.write("rows.jsonl", json!(all).to_string());
    let outcome = workspace.run(&["claims", "validate", "rows.jsonl", "--write-clean", "clean.jsonl"]);
    outcome.exits(1).says("2 of 3 rows").prints("claim c1 has no text");
    assert_eq!(workspace.read_rows("clean.jsonl"), [all[1].clone()]);
}
