//! A claims command replaces only what it wrote, and only with a whole result.

use serde_json::json;

use crate::llm::stand_in::{StandIn, bad_request};
use crate::workspace::{NLI, Workspace, lines, read_in_checkout, words};

fn with_dataset(folder: &str) -> Workspace {
    let workspace = Workspace::new();
    for (sample, name) in [("corpus.jsonl", "corpus.jsonl"), ("claims.jsonl", "claims_train.jsonl")] {
        workspace.write(&format!("{folder}/{name}"), read_in_checkout(&format!("data/claims/{sample}")));
    }
    workspace
}

#[test]
fn setup_keeps_edited_rows_and_changes_nothing_if_it_fails() {
    const ROWS: &str = "data/scifact/training_train.jsonl";
    let (workspace, setup) = (with_dataset("given"), ["claims", "setup", "--from", "given"]);
    workspace.run(&setup).exits(0);
    let (rows, corpus) = (workspace.read(ROWS), workspace.read("data/scifact/corpus.jsonl"));
    workspace.run(&setup).exits(0);

    workspace.replace(ROWS, "State the main", "Give the main");
    workspace.replace("given/corpus.jsonl", "120 nurses", "130 nurses");
    workspace.run(&setup).fails_plainly(2, ROWS).says("--overwrite");
    // It stops before it downloads, or this host's silence would be the error.
    workspace.run(&["claims", "setup", "--mirror", "http://127.0.0.1:9"]).fails_plainly(2, ROWS);

    let claims = workspace.read("given/claims_train.jsonl");
    workspace.write("given/claims_train.jsonl", format!("{claims}{{\"id\": 7, \"claim\""));
    let forced = [&setup[..], &["--overwrite"]].concat();
    workspace.run(&forced).fails_plainly(1, "claims_train.jsonl:7");
    assert!(workspace.read(ROWS).contains("Give the main") && workspace.read("data/scifact/corpus.jsonl") == corpus);

    workspace.write("given/claims_train.jsonl", claims);
    workspace.run(&forced).exits(0);
    assert_eq!(workspace.read(ROWS), rows.replace("120 nurses", "130 nurses"));
}

#[test]
fn setup_in_the_datasets_own_folder_leaves_its_files_as_they_are() {
    let workspace = with_dataset("data/scifact");
    let corpus = workspace.read("data/scifact/corpus.jsonl");
    let summary = workspace.json(&["claims", "setup", "--from", "data/scifact"]);
    assert_eq!((workspace.rows(&summary).len(), workspace.read("data/scifact/corpus.jsonl")), (3, corpus));
}

#[test]
fn a_typo_in_a_rule_leaves_the_flags_and_so_does_an_edit_to_them() {
    const FLAGS: &str = "e_antagonist_flags.jsonl";
    let row =
        |id: u32| json!({ "claim_id": id, "completion": "CLAIM[c1]: So.", "validation": { "citation_valid": false } });
    let workspace = Workspace::with(&[("e.jsonl", &lines([row(1), row(2)]))]);
    let attack = |options: &[&str]| {
        workspace.run(&[&["claims", "antagonist", "--input", "e.jsonl", "--rules", "classic"], options].concat())
    };
    attack(&[]).exits(0);
    let flags = workspace.read(FLAGS);
    for rule in ["return sno.hypotesis:find('x')", "assert(row.claim_id == 1)"] {
        workspace.write("lib/claims/rules/mine.lua", format!("return function(row, sno) {rule} end"));
        attack(&[]).exits(1).says("is left as it was");
        assert_eq!((workspace.read(FLAGS), flags.lines().count()), (flags.clone(), 2));
    }
    workspace.write("lib/claims/rules/mine.lua", "return function() end");
    workspace.replace(FLAGS, "HIGH", "seen");
    attack(&[]).fails_plainly(2, FLAGS);
    attack(&["--limit", "1"]).exits(0);
    assert!(workspace.read(FLAGS).contains("seen"));
    attack(&["--overwrite"]).exits(0);
    assert!(!workspace.read(FLAGS).contains("seen"));
}

#[test]
fn slow_no_command_replaces_a_file_of_the_users() {
    let workspace = Workspace::with(&[("pairs.jsonl", r#"{"a": "light-helps", "b": "light-useless"}"#)]);
    let snos = "--input data/claims/snos.jsonl --corpus data/claims/corpus.jsonl";
    let server = StandIn::start(|_| bad_request("not now"));
    let synthesize =
        format!("synthesize {snos} --nli {NLI} --pairs pairs.jsonl --provider {} --population", server.openai());
    let thresholds = read_in_checkout("lib/claims/thresholds.lua") + "-- mine\n";
    let run = |command: String| workspace.run(&words(&format!("claims {command}")));
    for (command, file) in [
        ("validate --write-clean mine.jsonl".into(), "mine.jsonl"),
        (format!("pairs {snos} --output mine.jsonl"), "mine.jsonl"),
        (format!("{synthesize} mine.jsonl"), "mine.jsonl"),
        ("calibrate --write-thresholds mine.lua".into(), "mine.lua"),
        ("calibrate --adopt".into(), "lib/claims/thresholds.lua"),
        ("train --output adapter".into(), "adapter/adapter_model.safetensors"),
        ("train --output other".into(), "other/adapter_config.json"),
    ] {
        workspace.write(file, &thresholds);
        run(command).fails_plainly(2, file).says("--overwrite");
        assert_eq!(workspace.read(file), thresholds);
    }
    assert_eq!(server.count(), 0);

    workspace.write("empty.jsonl", "\n");
    run("validate empty.jsonl --write-clean mine.jsonl --overwrite".into()).exits(1);
    run(format!("{synthesize} mine.jsonl --overwrite")).exits(1).says("mine.jsonl is left as it was");
    assert_eq!(workspace.read("mine.jsonl"), thresholds);
}

#[test]
fn a_setup_can_be_exported_and_replayed() {
    let workspace = with_dataset("given");
    let summary = workspace.json(&["claims", "setup", "--from", "given"]);
    for command in ["export", "replay"] {
        workspace.run(&["runs", command, summary["run_id"].as_str().unwrap()]).exits(0);
    }
}
