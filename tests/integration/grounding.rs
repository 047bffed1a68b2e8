//! `warrant.grounding` and `warrant claims answers`.

use serde_json::{Value, json};

use crate::llm::stand_in::{StandIn, say};
use crate::workspace::{CHAT_MODEL, NLI, Workspace, column, lines, words};

const BRIDGE: &str = "The Zoë bridge opened in 1932. It is 503 metres long.";
const ANSWER: &str =
    "Here is a summary:\n😀 The Zoë bridge opened in 1932. The bridge was designed by a committee of monks.";

fn answers(workspace: &Workspace, file: &str) -> (Value, Vec<Value>) {
    let summary = workspace.json(&["claims", "answers", "--data", file, "--nli", NLI]);
    let rows = workspace.rows(&summary);
    (summary, rows)
}

#[test]
fn slow_the_shipped_checker_finds_the_faults_of_the_sample() {
    let workspace = Workspace::new();
    let summary = workspace.json(&words("claims answers"));
    assert_eq!(column(&workspace.rows(&summary), "supported"), json!([false, false, true, false, true]));
    assert_eq!([&summary["metrics"]["sentence_precision"], &summary["metrics"]["sentence_recall"]], [1.0, 1.0]);
    workspace.run(&words("claims answers")).exits(0).prints("⟦It has free parking.⟧(1)");
    let said = workspace.run(&words("claims answers --support-threshold 0.2"));
    said.exits(0).says("--support-threshold is applied to the calibrated probabilities");

    let two_sources = r#"local filler = ("Nothing of note was reported on that day. "):rep(300)
        local sources = {
            filler .. "Ida Voss founded the Harbour Museum. " .. filler,
            { id = "guide", text = "Entry is free. The Harbour Museum stands in Bergen." },
        }
        local found = require("warrant.grounding").check("Ida Voss founded a museum in Bergen. She founded it in Oslo.", sources)
        return { found[1].status, found[2].status == "supported" }"#;
    assert_eq!(workspace.json(&["run", "-e", two_sources])["result"], json!(["supported", false]));
}

#[test]
fn slow_spans_count_characters_and_every_spelling_of_a_file_gives_the_same_rows() {
    let quoted = format!("\"{ANSWER}\"");
    let workspace = Workspace::with(&[
        ("ours.jsonl", &lines([json!({ "question": "When?", "contexts": [BRIDGE], "answer": ANSWER })])),
        ("ragas.jsonl", &lines([json!({ "user_input": "When?", "retrieved_contexts": [BRIDGE], "response": ANSWER })])),
        ("columns.json", &json!({ "question": ["When?"], "contexts": [[BRIDGE]], "answer": [ANSWER] }).to_string()),
        ("pandas.csv", &format!("Input;Actual Output;Retrieval Context;Context\nWhen?;{quoted};['{BRIDGE}'];other\n")),
    ]);
    let (_, rows) = answers(&workspace, "ours.jsonl");
    let span = &rows[0]["unsupported"][0];
    let [start, end] = ["start", "end"].map(|edge| span[edge].as_u64().unwrap() as usize);
    assert_eq!(
        ANSWER.chars().take(end).skip(start).collect::<String>(),
        "The bridge was designed by a committee of monks."
    );
    assert_eq!((&rows[0]["supported"], &rows[0]["faithfulness"]), (&json!(false), &json!(0.5)));
    assert_eq!(column(&rows[0]["sentences"], "status").as_array().unwrap()[..2], ["skipped", "supported"]);
    for file in ["ragas.jsonl", "columns.json", "pandas.csv"] {
        assert_eq!(answers(&workspace, file).1, rows, "{file}");
    }
}

#[test]
fn slow_gold_spans_are_scored_and_the_commands_own_output_is_not_taken_for_them() {
    let gold = |start: usize| json!([{ "start": start, "end": start + 3 }]);
    let row = |unsupported: Value| json!({ "contexts": BRIDGE, "answer": ANSWER, "unsupported": unsupported });
    let nothing_found = json!({ "contexts": [], "answer": "The bridge is red.", "unsupported": gold(0) });
    let workspace =
        Workspace::with(&[("a.jsonl", &lines([row(gold(70)), row(gold(25)), row(json!([])), nothing_found]))]);
    let (summary, rows) = answers(&workspace, "a.jsonl");
    let metric = |name: &str| summary["metrics"][name].as_f64().unwrap();
    assert_eq!(["answer_precision", "answer_recall", "sentence_precision"].map(metric), [0.75, 1.0, 0.5]);
    assert_eq!(metric("sentence_recall"), 2.0 / 3.0);
    assert_eq!(rows[3]["unsupported"][0]["quote"], Value::Null);
    workspace.write("gap.jsonl", lines([row(json!([])), json!({ "contexts": [], "answer": null })]));
    let with_gap = workspace.run(&["claims", "answers", "--data", "gap.jsonl", "--nli", NLI]);
    with_gap.exits(1).prints("UNSUPPORTED  [1]").says("gap.jsonl:2: the row has no answer");
    workspace.write("again.jsonl", lines(&rows));
    assert_eq!(answers(&workspace, "again.jsonl").0["metrics"]["answer_f1"], Value::Null);
}

#[test]
fn bad_rows_are_named_before_any_model_is_used() {
    for (row, problem) in [
        (json!({ "contexts": ["a"] }), "a.jsonl: no row has an answer"),
        (json!({ "answer": "a" }), "a.jsonl:1: the row has no contexts"),
        (json!({ "answer": "é", "contexts": [], "unsupported": [{ "start": 0, "end": 2 }] }), "answer's 1 characters"),
    ] {
        let workspace = Workspace::with(&[("a.jsonl", &lines([row]))]);
        workspace.run(&words("claims answers --data a.jsonl")).fails_plainly(1, problem);
    }
    let workspace = Workspace::with(&[("mine/checker.json", "{\"models\": []}")]);
    workspace.run(&words("claims answers --nli mine")).fails_plainly(1, "mine/checker.json is damaged");
}

#[test]
fn slow_a_language_model_can_judge() {
    let server = StandIn::start(|asked| {
        let verdict = if asked.body.to_string().contains("monks") { "unknown" } else { "supported" };
        say(&json!({ "reason": "…", "verdict": verdict, "confidence": 0.9 }).to_string())
    });
    let workspace = Workspace::with(&[("a.jsonl", &lines([json!({ "contexts": [BRIDGE], "answer": ANSWER })]))]);
    let judged_by = |judge: &str| {
        workspace.rows(&workspace.json(&["claims", "answers", "--data", "a.jsonl", "--nli", judge]))[0]["sentences"]
            .take()
    };
    assert_eq!(column(&judged_by(&server.openai()), "status"), json!(["skipped", "supported", "unsupported"]));
    let probability = judged_by(CHAT_MODEL)[1]["probability"].as_f64().unwrap();
    assert!(probability > 0.0 && probability < 1.0);
}

#[test]
fn a_copy_with_thresholds_for_raw_probabilities_keeps_its_model() {
    let workspace = Workspace::new();
    let name = "return require('warrant.grounding').judge().name";
    workspace.run(&words("edit claims.verdict")).exits(0);
    assert_eq!(workspace.lua(name).exits(0).prints("data/claims/checker-1").stderr, "");
    workspace.write("lib/claims/verdict.lua", "return { support_threshold = 0.3, contradict_threshold = 0.8 }");
    workspace.lua(name).exits(0).prints("DeBERTa-v3-large").says("so that model judges");
    let named = "require('warrant.grounding').judge('data/claims/checker-1')";
    workspace.lua(named).exits(0).says("they are applied to the calibrated ones");
}
