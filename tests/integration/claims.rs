//! `warrant claims check` and `warrant claims score`, on the smallest NLI model.

use serde_json::{Value, json};

use crate::user_files::utf16;
use crate::workspace::{EMBEDDER, NLI, Outcome, Workspace, column, lines};

const CORPUS: &str = r#"{"doc_id": 1, "title": "Dogs", "abstract": ["The park is large.", "A dog is running on the grass."]}
{"doc_id": "b", "text": "The shop opens at nine. The cat is black."}
{"doc_id": 3, "title": "Empty", "abstract": []}
"#;

const CLAIMS: &str = r#"{"id": 1, "claim": "An animal is running.", "cited_doc_ids": [1], "evidence": {"1": [{"label": "SUPPORT", "sentences": [1]}]}}
{"id": 2, "claim": "The cat is white.", "cited_doc_ids": ["b", 3], "evidence": {"b": [{"label": "CONTRADICT", "sentences": [1]}]}}
"#;

const CHECK: [&str; 8] = ["claims", "check", "--claims", "claims.jsonl", "--corpus", "corpus.jsonl", "--nli", NLI];

fn workspace() -> Workspace {
    Workspace::with(&[("claims.jsonl", CLAIMS), ("corpus.jsonl", CORPUS)])
}

fn check(workspace: &Workspace, options: &[&str]) -> Outcome {
    workspace.run(&[&CHECK, options].concat())
}

fn verdicts(workspace: &Workspace, options: &[&str]) -> Vec<Value> {
    workspace.rows(&workspace.json(&[&CHECK, options].concat()))
}

#[test]
fn slow_the_sample_runs_in_an_empty_folder() {
    let outcome = Workspace::new().run(&["claims", "check", "--nli", NLI]);
    outcome
        .exits(0)
        .prints("[2] Zinc lozenges shorten")
        .prints("2: Cells kept at 5 degrees")
        .prints("abstract_label_only_f1");
    outcome.prints("retrieved document 106").says("the shipped sample is used");
}

#[test]
fn slow_verdicts_are_in_scifacts_format_and_score_the_same_from_the_file() {
    let workspace = workspace();
    let summary = workspace.json(&[&CHECK[..], &["--output", "verdicts.jsonl"]].concat());
    let rows = workspace.rows(&summary);
    assert_eq!(column(&rows, "verdict"), json!(["SUPPORT", "CONTRADICT"]));
    assert_eq!(rows[1]["evidence"]["b"]["label"], json!("CONTRADICT"));
    assert_eq!(rows[1]["evidence"]["b"]["sentences"], json!([1]));
    assert_eq!(rows[1]["documents"][1]["entailment"], Value::Null);
    assert_eq!(summary["metrics"]["abstract_rationalized_f1"], 1.0);
    let scored = workspace.json(&["claims", "score", "--claims", "claims.jsonl", "--verdicts", "verdicts.jsonl"]);
    assert_eq!(scored["metrics"].as_object().unwrap().len(), 12);
    assert!(scored["metrics"].as_object().unwrap().iter().all(|(name, value)| summary["metrics"][name] == *value));
    assert_eq!(summary["metrics"]["balanced_accuracy"], 1.0);
}

#[test]
fn slow_the_index_is_kept_between_runs_and_embeddings_find_what_shares_no_word() {
    let workspace = workspace();
    workspace.write("claims.jsonl", r#"{"claim": "Puppies sprint.", "cited_doc_ids": [1]}"#);
    let retrieve = |options: &[&str]| {
        let summary = workspace.json(&[&["claims", "retrieve"], &CHECK[2..6], options].concat());
        (summary["metrics"]["ndcg_at_10"].as_f64().unwrap(), workspace.rows(&summary)[0]["doc_ids"][0].clone())
    };
    let indexes = || -> Vec<_> {
        let files = workspace.path(".warrant/indexes").read_dir().unwrap().flatten();
        files.map(|file| (file.path(), file.metadata().unwrap().modified().unwrap())).collect()
    };
    assert_eq!(retrieve(&[]), (0.0, Value::Null));
    let kept = indexes();
    assert_eq!((retrieve(&["--fuse"]), indexes()), ((1.0, json!("1")), kept.clone()));
    std::fs::write(&kept[0].0, "damaged").unwrap();
    assert_eq!(retrieve(&[]).0, 0.0);
    workspace.replace("corpus.jsonl", "The cat is black", "Puppies sleep");
    assert_eq!((retrieve(&[]).1, indexes().len()), (json!("b"), 2));
}

#[test]
fn slow_an_edited_threshold_reruns_without_weights() {
    let workspace = workspace();
    check(&workspace, &[]).exits(0);
    workspace.edit("claims.verdict", "verdict.support_threshold = 0", "verdict.support_threshold = 1");
    let summary = workspace.json(&CHECK);
    let rows = workspace.rows(&summary);
    assert_eq!(column(&rows, "verdict"), json!(["NOT_ENOUGH_INFO", "CONTRADICT"]));
    assert_eq!(rows[0]["evidence"], json!({}));
    let provenance = &workspace.manifest(&summary)["provenance"];
    assert_eq!(provenance["calls"]["computed"], 0);
    assert!(provenance["models"].as_array().unwrap().iter().all(|model| model["weights_loaded"] == false));
    let edited: Vec<Value> =
        provenance["lua"].as_array().unwrap().iter().filter(|file| file["origin"] != "shipped").cloned().collect();
    assert_eq!(column(&edited, "path"), json!(["lib/claims/verdict.lua"]));
    assert_eq!(column(&edited, "origin"), json!(["edited"]));
}

#[test]
fn slow_gold_labels_never_reach_the_verdict() {
    let workspace = workspace();
    let documents = column(&verdicts(&workspace, &[]), "documents");
    workspace.write("claims.jsonl", CLAIMS.replace("SUPPORT", "CONTRADICT").replace("{\"b\":", "{\"1\":"));
    assert_eq!(column(&verdicts(&workspace, &[]), "documents"), documents);
    workspace.write("claims.jsonl", CLAIMS.replace("evidence", "other"));
    let unlabelled = workspace.json(&CHECK);
    assert_eq!(column(&workspace.rows(&unlabelled), "documents"), documents);
    assert!(unlabelled["metrics"].as_object().unwrap().values().all(Value::is_null));
}

#[test]
fn slow_a_file_as_people_save_it_gives_the_same_rows() {
    let workspace = workspace();
    let clean = verdicts(&workspace, &[]);
    let typed = CLAIMS
        .replace("\"claim\"", "\" Claim\"")
        .replace("[1], \"ev", "[\"1\", 1.0], \"ev")
        .replace("SUPPORT", "Supports");
    workspace.write("claims.jsonl", format!("\u{FEFF}\r\n{}", typed.replace('\n', "\r\n\r\n")));
    workspace.write("corpus.jsonl", utf16(CORPUS));
    assert_eq!(verdicts(&workspace, &[]), clean);
}

#[test]
fn slow_a_claim_that_cites_nothing_gets_retrieved_documents() {
    let workspace = workspace();
    workspace.write(
        "claims.jsonl",
        "{\"claim\": \"Cats are white.\"}\n{\"claim\": \"Zzz\"}\n{\"claim\": \"A dog runs.\", \"cited_doc_ids\": [3]}",
    );
    let rows = verdicts(&workspace, &[]);
    assert_eq!(column(&rows, "source"), json!(["retrieved", "retrieved", "cited"]));
    assert_eq!((&rows[0]["documents"][0]["doc_id"], &rows[1]["documents"]), (&json!("b"), &json!([])));
    assert_eq!(column(&verdicts(&workspace, &["--retrieve", "1"])[2]["documents"], "doc_id"), json!(["1"]));
}

#[test]
fn slow_long_evidence_is_windowed_and_not_cut() {
    let mut sentences: Vec<String> = (0..90).map(|n| format!("Shelf number {n} holds several old books.")).collect();
    let one_long_sentence = format!("{} and the cat is black.", sentences.join(" and ").replace('.', ""));
    sentences.push("The cat is black.".into());
    let corpus =
        lines([json!({ "doc_id": 1, "abstract": sentences }), json!({ "doc_id": 2, "abstract": [one_long_sentence] })]);
    let claim = r#"{"claim": "The cat is white.", "cited_doc_ids": [1, 2]}"#;
    let workspace = Workspace::with(&[("corpus.jsonl", &corpus), ("claims.jsonl", claim)]);
    let row = &verdicts(&workspace, &["--sentences", "0"])[0];
    for finding in row["documents"].as_array().unwrap() {
        assert!(finding["windows"].as_u64() > Some(1) && finding["truncated"] == false, "{finding}");
        assert_eq!(finding["label"], "CONTRADICT");
    }
    assert_eq!(row["documents"][1]["truncated_in_ranking"], json!([0]));
    assert_eq!(row["evidence"]["1"]["sentences"], json!([90]));
}

#[test]
fn slow_an_unknown_document_fails_only_its_claim() {
    let workspace = workspace();
    workspace.replace("claims.jsonl", "[\"b\", 3]", "[99]");
    let outcome = check(&workspace, &["--json"]);
    outcome.fails_plainly(1, "claims.jsonl:2: the claim cites document 99, which is not in corpus.jsonl");
    assert_eq!(column(&workspace.rows(&outcome.json()), "verdict"), json!(["SUPPORT", null]));
}

#[test]
fn slow_bad_input_gets_one_clear_message() {
    for (file, old, new, message) in [
        ("claims.jsonl", "\"id\": 2,", "\"id\": 2", "claims.jsonl:2: not valid JSON"),
        ("claims.jsonl", "\"The cat is white.\"", "null", "claims.jsonl:2: the row has no text in 'claim'"),
        ("claims.jsonl", "CONTRADICT", "MAYBE", "claims.jsonl:2: a label must be SUPPORT or CONTRADICT"),
        ("claims.jsonl", "[\"b\", 3]", "[1.5]", "claims.jsonl:2: an id must be a whole number or a string"),
        ("claims.jsonl", CLAIMS, "", "claims.jsonl: the file has no claims"),
        ("corpus.jsonl", "\"doc_id\": 3", "\"doc_id\": \"1\"", "corpus.jsonl:3: document 1 is already on line 1"),
        ("corpus.jsonl", "\"text\"", "\"body\"", "corpus.jsonl:2: the row needs an 'abstract'"),
    ] {
        let workspace = workspace();
        workspace.replace(file, old, new);
        check(&workspace, &[]).fails_plainly(1, message);
    }
    check(&workspace(), &["--nli", "./absent"])
        .fails_plainly(1, "cannot use the model ./absent: there is no such folder");
    check(&workspace(), &["--embedder", "./absent"]).fails_plainly(1, "cannot use the model ./absent");
    check(&workspace(), &["--nli", EMBEDDER]).fails_plainly(1, "it is not an NLI model");
    check(&workspace(), &["--retreive", "2"]).fails_plainly(2, "--retrieve");
}

#[test]
fn a_forgotten_flag_is_warned_of_even_when_quiet() {
    let outcome = workspace().run(&["claims", "score", "--claims", "claims.jsonl", "--quiet"]);
    outcome.says("together with the shipped sample data/claims/verdicts.jsonl").says("not in claims.jsonl: 4");
}
