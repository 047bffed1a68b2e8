//! The training of classifiers, and `warrant claims tune`.

use serde_json::{Value, json};

use crate::workspace::{NLI, Workspace, column, lines, sha256, wait_until, words};

const POINTER: &str = "lib/claims/default_judge.lua";

/// In this made-up trade, "vermed" means "closed", which no model knows. Each document has two claims.
fn labelled(documents: usize, label: impl Fn(usize, bool) -> bool) -> String {
    lines((0..2 * documents).map(|row| {
        let (gate, is_right) = (row / 2, row % 2 == 0);
        let states = if gate % 2 == 0 { ["vermed", "closed", "open"] } else { ["drafted", "open", "closed"] };
        let claim = format!("Gate {gate} is {}.", states[if is_right { 1 } else { 2 }]);
        json!({ "claim": claim, "source": format!("Gate {gate} is {}.", states[0]), "label": label(row, is_right) })
    }))
}

fn tune(more: &str) -> String {
    format!("claims tune --data rows.jsonl --learning-rate 0.002{more}")
}

/// Its judge is the small model.
fn with_rows(rows: &str) -> Workspace {
    Workspace::with(&[("rows.jsonl", rows), (POINTER, &format!("return {{ name = '{NLI}' }}"))])
}

#[test]
fn slow_a_better_checker_becomes_the_workspaces_and_a_killed_run_ends_the_same() {
    let rows = labelled(160, |_, is_right| is_right);
    let workspace = with_rows(&rows);
    let summary = workspace.json(&words(&tune("")));
    assert_eq!(summary["adopted"], true, "{summary}");
    assert!(summary["changes"]["balanced_accuracy"]["change"]["low"].as_f64() > Some(0.0));
    assert_eq!(summary["examples"], json!({ "train": 192, "calibrate": 48, "held_out": 80 }));
    let groups = column(&workspace.rows(&summary), "group");
    assert!(groups.as_array().unwrap().chunks(2).all(|both| both[0] == both[1]));

    workspace.write("a.jsonl", lines([json!({ "contexts": "Gate 900 is vermed.", "answer": "Gate 900 is closed." })]));
    let checked = workspace.json(&words("claims answers --data a.jsonl"));
    assert_eq!(checked["metrics"]["supported_rate"], 1.0);
    assert!(workspace.manifest(&checked)["provenance"]["models"].to_string().contains("checkers/"));
    workspace.run(&words("runs replay")).exits(0);

    let killed = with_rows(&rows);
    let mut child = killed.spawn(&words(&tune("")));
    wait_until("a checkpoint", || killed.files(".warrant").iter().any(|path| path.ends_with("latest")));
    child.kill().unwrap();
    child.wait().unwrap();
    let resumed = killed.run(&words(&tune(" --json")));
    let weights = |workspace: &Workspace, summary: &Value| {
        sha256(
            workspace.bytes(&format!("{}/adapter-1/adapter_model.safetensors", summary["checker"].as_str().unwrap())),
        )
    };
    assert_eq!(weights(&killed, &resumed.exits(0).says("going on after step").json()), weights(&workspace, &summary));
}

#[test]
fn slow_labels_that_are_noise_keep_the_old_checker() {
    let workspace = with_rows(&labelled(160, |row, _| sha256(row.to_string()).as_str() < "8"));
    let outcome = workspace.run(&words(&tune(" --epochs 1")));
    outcome.exits(0).prints("The old checker is kept").prints("may be noise");
    assert!(workspace.read(POINTER).contains(NLI) && !workspace.path("checkers").exists());
}

#[test]
fn slow_few_rows_fit_only_the_calibration_and_too_few_are_refused() {
    let workspace = with_rows(&labelled(30, |_, is_right| is_right));
    workspace.run(&words(&tune(""))).exits(0).says("only the calibration is fitted");
    workspace.write("rows.jsonl", labelled(3, |_, is_right| is_right));
    workspace.run(&words(&tune(""))).fails_plainly(1, "needs 3 of each");
}

#[test]
fn rows_that_teach_nothing_are_named() {
    for (row, problem) in [
        (json!({ "claim": "a", "source": "b" }), "rows.jsonl:1: the claim has no 'label'"),
        (json!({ "claim": "a", "source": "b", "label": "maybe" }), "the label \"maybe\" is none of"),
        (json!({ "claim": "a", "cited_doc_ids": [1], "label": "yes" }), "--corpus"),
        (json!({ "answer": "a", "contexts": ["b"] }), "neither spans"),
    ] {
        with_rows(&lines([row])).run(&words(&tune(""))).fails_plainly(1, problem);
    }
}

#[test]
fn slow_a_classifiers_trainer_refuses_what_does_not_fit() {
    let workspace = Workspace::new();
    let open = format!("local trainer = require('warrant.train').nli('{NLI}', {{ layers = 1 }}) trainer:save('a') ");
    for (code, problem) in [
        ("trainer:forward({ { text = 'a', label = 'entailmnet' } })", "data[1]: unknown label 'entailmnet'"),
        ("trainer:forward({ { text = 'a', label = {} } })", "the list is empty"),
        (
            "require('warrant.models').nli('cross-encoder/nli-MiniLM2-L6-H768', { adapter = 'a' }):score('a', 'b')",
            "another model",
        ),
        ("require('warrant.train').nli('a')", "this is an adapter"),
    ] {
        workspace.lua(&format!("{open}{code}")).exits(1).says(problem);
    }
}
