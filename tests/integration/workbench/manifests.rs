//! Edited manifests, what a run's summary says, and the files that an export may not replace.

use serde_json::{Value, json};

use super::replay::replay_elsewhere;
use super::{run_count, run_study, study};
use crate::workspace::{Workspace, id_of};

#[test]
fn unknown_fields_nulls_and_wrong_types_are_shown_and_exported_as_they_are_stored() {
    let workspace = study();
    let (sound, edited) = (run_study(&workspace, &[]), run_study(&workspace, &["--shift", "0.1"]));
    let path = format!("artifacts/study/{edited}/manifest.json");
    let mut manifest = workspace.read_json(&path);
    manifest["reviewed_by"] = json!(["a", "b"]);
    manifest["status"] = json!("archived");
    manifest["payload"]["rows"] = json!("many");
    manifest["payload"]["group"] = Value::Null;
    manifest["payload"]["metrics"]["curve"] = json!([1, 2]);
    manifest["payload"]["estimates"]["auc"]["low"] = json!({});
    manifest["provenance"]["seconds"] = json!(3);
    manifest["provenance"]["calls"] = json!(false);
    manifest["provenance"]["models"] = json!([7]);
    manifest["provenance"]["inputs"][0]["licence"] = json!("CC0");
    workspace.write(&path, manifest.to_string());

    assert_eq!(run_count(&workspace), 2);
    assert_eq!(workspace.json(&["runs", "show", &edited]), manifest);
    workspace.run(&["runs", "show", &edited]).exits(0).prints("archived").prints("accuracy");
    let diff = workspace.json(&["runs", "diff", &sound, &edited]);
    assert_eq!((&diff["b"]["rows"], &diff["metrics"]["accuracy"]["n"]), (&json!("many"), &json!(100)));

    let (colleague, replay) = replay_elsewhere(&workspace, &edited);
    replay.exits(0);
    assert_eq!(colleague.read_json(&path), manifest);
}

#[test]
fn a_payload_or_provenance_that_is_no_object_still_opens() {
    let manifest = json!({ "stage": "eval", "run_id": "odd", "status": "complete", "payload": [1], "provenance": "?" });
    let workspace = Workspace::with(&[("artifacts/eval/odd/manifest.json", &manifest.to_string())]);
    assert_eq!(workspace.json(&["runs", "show", "odd"]), manifest);
    assert_eq!(workspace.json(&["runs", "list"])["runs"][0]["metrics"], json!({}));
}

#[test]
fn a_script_may_record_any_value_as_its_output_or_summary() {
    let workspace = Workspace::new();
    let summary =
        workspace.json(&["run", "-e", "require('warrant.run').record({ output = { 'a', 'b' }, summary = 1 })"]);
    assert_eq!(workspace.manifest(&summary)["payload"], json!({ "metrics": {}, "output": ["a", "b"], "summary": 1 }));
}

#[test]
fn the_summary_names_a_metric_whose_values_are_missing_but_not_one_that_does_not_apply() {
    let script = "local metrics = require('warrant.metrics')
        return { items = { 1, 2 }, row = function(n) return { size = n / 4 } end, metrics = {
          size = metrics.mean('size'),
          misspelt = metrics.mean(function(row) return row.sise end, { better = 'neither' }),
          accuracy = metrics.mean('right', { where = function(row) return row.gold ~= nil end }),
        } }";
    let outcome = Workspace::new().lua(script);
    outcome.exits(0).prints("0.375").prints("no row has a value for misspelt");
    assert!(!outcome.stdout.contains("accuracy"), "{}", outcome.stdout);
}

#[test]
fn a_flipped_row_is_titled_by_prose_that_has_no_spaces() {
    let workspace = Workspace::new();
    let [a, b] = ["true", "false"].map(|said| {
        let script = format!(
            "return {{ items = {{ 1 }}, row = function() return {{ claim = '咖啡会使血压升高', said = {said} }} end }}"
        );
        id_of(&workspace.json(&["run", "-e", &script]))
    });
    assert_eq!(workspace.json(&["runs", "diff", &a, &b])["flipped"][0]["about"], "咖啡会使血压升高");
}

#[test]
fn an_export_never_replaces_what_its_run_read_or_stored() {
    let workspace = study();
    let id = run_study(&workspace, &[]);
    for path in ["study.lua", "./items.jsonl", "lib/rule.lua", &format!("artifacts/study/{id}/rows.jsonl")] {
        let before = workspace.read(path);
        workspace.run(&["runs", "export", "--output", path, "--overwrite"]).fails_plainly(2, "name another file");
        assert_eq!(workspace.read(path), before);
    }
    workspace.write("notes.txt", "mine");
    workspace.run(&["runs", "export", "--output", "notes.txt", "--overwrite"]).exits(0);
}
