//! An item that failed counts against the system that is measured.

use serde_json::{Value, json};

use crate::workspace::{NLI, Workspace, lines};

fn claim(id: u32) -> Value {
    json!({ "id": id, "claim": format!("Plot {id} grew beans."), "cited_doc_ids": [id],
        "evidence": { id.to_string(): [{ "label": "SUPPORT", "sentences": [0] }] } })
}

fn plots(claims: u32, documents: u32) -> Workspace {
    let document = |id: u32| json!({ "doc_id": id, "abstract": [format!("Plot {id} grew beans.")] });
    Workspace::with(&[
        ("claims.jsonl", &lines((1..=claims).map(claim))),
        ("corpus.jsonl", &lines((1..=documents).map(document))),
    ])
}

const FILES: [&str; 6] = ["--claims", "claims.jsonl", "--corpus", "corpus.jsonl", "--json", "--nli"];

#[test]
fn slow_a_claim_with_no_verdict_scores_no_better_than_a_wrong_one() {
    let workspace = plots(4, 3);
    let verdict = |id: u32, label: &str| json!({ "id": id, "evidence": { id.to_string(): { "label": label, "sentences": [0] } } });
    let score = |verdicts: &[Value], code: i32| {
        workspace.write("verdicts.jsonl", lines(verdicts));
        let command = ["claims", "score", "--claims", "claims.jsonl", "--verdicts", "verdicts.jsonl", "--json"];
        workspace.run(&command).exits(code).json()
    };
    let verdicts = [verdict(1, "SUPPORT"), verdict(2, "SUPPORT"), verdict(3, "SUPPORT"), verdict(4, "CONTRADICT")];
    let (wrong, missing) = (score(&verdicts, 0), score(&verdicts[..3], 1));
    for (name, value) in missing["metrics"].as_object().unwrap() {
        assert!(value.as_f64().unwrap() <= wrong["metrics"][name].as_f64().unwrap(), "{name}");
    }
    let checked = workspace.run(&[&["claims", "check"], &FILES[..], &[NLI]].concat()).exits(1).json();
    for summary in [missing, checked] {
        for measure in ["precision", "recall", "f1"] {
            let estimate = &summary["estimates"][format!("abstract_label_only_{measure}")];
            assert_eq!([&estimate["value"], &estimate["high"], &estimate["n"]], [&json!(0.75), &json!(1.0), &json!(4)]);
        }
    }
}

#[test]
fn slow_claims_with_no_labels_have_no_score_even_if_one_fails() {
    let workspace = plots(0, 1);
    let claims = [1, 9].map(|document| json!({ "claim": "Beans grew.", "cited_doc_ids": [document] }));
    workspace.write("claims.jsonl", lines(&claims));
    let summary = workspace.run(&[&["claims", "check"], &FILES[..], &[NLI]].concat()).exits(1).json();
    assert!(summary["metrics"].as_object().unwrap().values().all(Value::is_null), "{summary}");
}

#[test]
fn slow_a_failed_generation_is_the_worse_outcome_in_every_rate() {
    let workspace = plots(2, 2);
    let sno = "CLAIM[c1]: Beans grew there.\nCLAIM[c2] (Document 1): Plot 1 grew beans.\nRELATION: c2 supports c1";
    let given = [json!({ "claim_id": 1, "completion": sno }), json!({ "claim_id": 2, "completion": null })];
    workspace.write("given.jsonl", lines(&given));
    let command = [&["claims", "eval", "--completions", "given.jsonl"], &FILES[..], &[NLI]].concat();
    let summary = workspace.run(&command).exits(1).json();
    for name in ["citation_accuracy_rate", "copy_rate", "failure_rate", "reversed_stance_rate"] {
        assert_eq!(summary["metrics"][name], 0.5, "{name}");
    }
}

#[test]
fn slow_the_antagonist_clears_no_row_that_it_could_not_judge() {
    let workspace = plots(4, 4);
    workspace.json(&[&["claims", "eval", "--baseline", "gold"], &FILES[..4], &["--nli", NLI]].concat());
    let attack =
        |options: &[&str]| workspace.run(&[&["claims", "antagonist", "--json", "--nli", NLI], options].concat());
    let rates = |summary: Value| [summary["metrics"]["action_rate"].clone(), summary["metrics"]["high_rate"].clone()];
    assert_eq!(rates(attack(&[]).exits(0).json()), [0.0, 0.0]);

    workspace.write("lib/claims/rules/frail.lua", "return function(row) assert(row.claim_id ~= 2) end");
    assert_eq!(rates(attack(&[]).exits(1).json()), [0.25, 0.25]);

    workspace.write("lib/claims/rules/frail.lua", "return function() end");
    workspace.write("corpus.jsonl", plots(0, 2).read("corpus.jsonl"));
    attack(&[]).fails_plainly(1, "has changed or is gone; give --corpus");
    assert_eq!(rates(attack(&["--corpus", "corpus.jsonl"]).exits(0).json()), [0.5, 0.5]);
}

#[test]
fn a_note_in_a_column_named_error_is_no_failed_generation() {
    let row = json!({ "claim_id": 1, "completion": "CLAIM[c1]: It is so.", "validation": {}, "error": "typo mended" });
    let workspace = Workspace::with(&[("e.jsonl", &lines([row]))]);
    let summary = workspace.json(&["claims", "antagonist", "--input", "e.jsonl", "--rules", "classic"]);
    assert_eq!([&summary["metrics"]["failed_generation_rate"], &summary["metrics"]["flag_rate"]], [0.0, 0.0]);
}

#[test]
fn slow_calibration_counts_a_twin_that_failed_as_missed_and_one_that_does_not_apply_as_nothing() {
    let workspace = plots(4, 4);
    let fault = "return function(sno, source)
        assert(source.claim.id ~= 1)
        if source.claim.id ~= 2 then sno.claims[2].document = 'none' return sno end end";
    workspace.write("lib/claims/faults/frail.lua", fault);
    workspace.write("mine.lua", "");
    let command = [&["claims", "calibrate", "--write-thresholds", "mine.lua"], &FILES[..], &[NLI]].concat();
    let estimate = workspace.run(&command).exits(1).json()["estimates"]["frail_recall"].take();
    assert_eq!([&estimate["value"], &estimate["n"]], [&json!(2.0 / 3.0), &json!(3)]);
    assert_eq!(workspace.read("mine.lua"), "");
}
