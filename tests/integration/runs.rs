//! `warrant runs` and `warrant.run`.

use serde_json::json;

use crate::workspace::{Workspace, column};

const COUNT: &str = "return { stage = 'count', items = { 1, 2 }, row = function() return {} end }";

#[test]
fn latest_prefers_a_whole_run_and_says_so() {
    let workspace = Workspace::new();
    workspace.run(&["runs", "list"]).exits(0).prints("no runs");
    let whole = workspace.json(&["run", "-e", COUNT])["run_id"].clone();
    let limited = workspace.json(&["run", "-e", COUNT, "--limit", "1"])["run_id"].clone();
    assert_eq!(column(&workspace.json(&["runs", "list"])["runs"], "run_id"), json!([limited, whole]));
    workspace
        .run(&["runs", "show"])
        .exits(0)
        .says(&format!("latest run of count: {}", whole.as_str().unwrap()))
        .prints("2 rows");
    let end_of_id = limited.as_str().unwrap().rsplit('-').next().unwrap();
    assert_eq!(workspace.json(&["runs", "show", end_of_id])["provenance"]["limit"], 1);
    let rows = "return #require('warrant.jsonl').read(require('warrant.run').latest('count').rows)";
    assert_eq!(workspace.json(&["run", "-e", rows])["result"], 2);
    workspace.run(&["runs", "show", "../x"]).fails_plainly(1, "no run '../x'");
}

#[test]
fn a_plain_script_can_record_a_run() {
    let workspace = Workspace::with(&[("notes.txt", "x")]);
    let code = "io.open('notes.txt'):close() require('warrant.run').record({ metrics = { loss = 0.5 }, note = 'n' })";
    let summary = workspace.json(&["run", "-e", code]);
    let manifest = workspace.manifest(&summary);
    assert_eq!((&summary["metrics"], &manifest["payload"]["note"]), (&json!({ "loss": 0.5 }), &json!("n")));
    assert_eq!(manifest["provenance"]["inputs"][0]["sha256"].as_str().unwrap().len(), 64);
}

#[test]
fn thinkers_manifests_open_and_a_broken_one_hides_nothing() {
    let thinker = json!({
        "stage": "train", "run_id": "old-1", "timestamp": "2025-11-18T10:00:00.123456",
        "payload": { "metrics": { "final_loss": 0.25, "step_metrics": [{ "loss": 1 }] } },
    });
    let workspace = Workspace::with(&[
        ("artifacts/train/old-1/manifest.json", &thinker.to_string()),
        ("artifacts/train/torn/manifest.json", "{\"stage\""),
        ("artifacts/train/future/manifest.json", r#"{"format": 2, "stage": "train", "run_id": "future"}"#),
    ]);
    workspace
        .run(&["runs", "list"])
        .exits(0)
        .prints("final_loss 0.250")
        .says("torn/manifest.json")
        .says("format 2 is newer");
    workspace.run(&["runs", "show", "old-1"]).exits(0).prints("complete").prints("0.250");
}
