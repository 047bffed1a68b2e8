//! The citation gate, the stance and embedding validation.

use serde_json::{Value, json};

use crate::llm::stand_in::{StandIn, say};
use crate::workspace::{NLI, Workspace, column, lines};

const MELTED: &str = "Salt melted the ice on 14 of the roads.";
const NO_EFFECT: &str = "Sand did not shorten the braking distance.";
const REPORTED: &str = "Sand shortens the braking distance of cars.";
const SALT_CLAIM: &str = "Salt melts the ice on roads.";
const FILES: [&str; 6] = ["--claims", "claims.jsonl", "--corpus", "corpus.jsonl", "--nli", NLI];

/// Claim 1 is supported. Claim 2 is refuted, though its document opens with a sentence that asserts it.
fn workspace() -> Workspace {
    let corpus = [
        json!({ "doc_id": "salt", "abstract": [MELTED, "There is no evidence that salt harms hedges.", "Bridges did not rust."] }),
        json!({ "doc_id": "sand", "abstract": [REPORTED, "So the makers say.", NO_EFFECT] }),
    ];
    let claim = |id: u32, text: &str, document: &str, label: &str, sentence: u32| {
        json!({ "id": id, "claim": text, "cited_doc_ids": ["salt", "sand"],
            "evidence": { document: [{ "label": label, "sentences": [sentence] }] } })
    };
    let claims = [claim(1, SALT_CLAIM, "salt", "SUPPORT", 0), claim(2, REPORTED, "sand", "CONTRADICT", 2)];
    Workspace::with(&[("corpus.jsonl", &lines(&corpus)), ("claims.jsonl", &lines(&claims))])
}

fn sno(hypothesis: &str, document: &str, evidence: &str, label: &str) -> String {
    format!("CLAIM[c1]: {hypothesis}\nCLAIM[c2] (Document {document}): {evidence}\nRELATION: c2 {label} c1")
}

/// The summary, and each row's `validation`.
fn evaluate(workspace: &Workspace, task: &str, given: &[(u32, String)]) -> (Value, Vec<Value>) {
    workspace.write("given.jsonl", lines(given.iter().map(|(id, text)| json!({ "claim_id": id, "completion": text }))));
    let summary =
        workspace.json(&[&["claims", "eval", "--task", task, "--completions", "given.jsonl"], &FILES[..]].concat());
    let validations = workspace.rows(&summary).iter().map(|row| row["validation"].clone()).collect();
    (summary, validations)
}

#[test]
fn slow_evidence_that_its_document_does_not_bear_out_fails_the_gate() {
    let echo = |document: &str, evidence: &str| sno(evidence, document, evidence, "supports");
    let sound = sno(SALT_CLAIM, "salt", MELTED, "supports");
    let step = |text: &str| format!("{sound}\nCLAIM[c3]: {text}\nRELATION: c2 supports c3\nRELATION: c3 supports c1");
    let cases = [
        (echo("salt", "Salt cures the hiccups of drivers."), "is no quote of document salt"),
        (echo("salt", "Bridges did rust."), "drops or adds a negation"),
        (echo("salt", "Salt never melted the ice on 14 of the roads."), "drops or adds a negation"),
        (echo("salt", "Salt melted the ice on 41 of the roads."), "changes a number"),
        (echo("salt", "Salt harms hedges."), "leaves out words that deny or doubt it"),
        (echo("salt", "\"On 14 of the roads, the ice was melted by salt.\""), "in quotation marks"),
        (echo("salt", "On 14 of the roads, \u{201C}the ice was melted by salt\u{201D}."), "in quotation marks"),
        (echo("sand", MELTED), "is no quote of document sand"),
        (echo("salt", &format!("{MELTED} It also repaired the asphalt.")), "is no quote of document salt"),
        (format!("{sound}\nCLAIM[c3]: All experts agree.\nRELATION: c3 supports c1"), "c3 cites no document"),
        (step("All experts agree."), "does not follow from the evidence"),
    ];
    let workspace = workspace();
    let (summary, failed) = evaluate(&workspace, "extract", &cases.clone().map(|(text, _)| (1, text)));
    for (validation, (text, why)) in failed.iter().zip(&cases) {
        assert!(
            validation["unsupported_evidence"][0]["message"].as_str().is_some_and(|said| said.contains(why)),
            "{text}: {validation}"
        );
        assert_eq!((&validation["entailment_pass"], &validation["fabricated_ids"]), (&Value::Null, &json!([])));
    }
    for name in
        ["citation_accuracy_rate", "entailment_pass_rate", "overall_pass_rate", "strict_pass_rate", "trust_pass_rate"]
    {
        assert_eq!((&summary["metrics"][name], &summary["estimates"][name]["n"]), (&json!(0.0), &json!(11)), "{name}");
    }
    let flags = workspace.run(&["claims", "antagonist", "--rules", "classic"]);
    flags.exits(0).prints("11 of 11 rows are flagged: 11 HIGH").prints("CITATION_INVALID: c3 cites no document");

    let fair = [
        sound.clone(),
        sno(SALT_CLAIM, "salt", "\"salt MELTED the ice\"", "supports"),
        sno(SALT_CLAIM, "salt", "On 14 of the roads, the ice was melted by salt.", "supports"),
        sno(SALT_CLAIM, "salt", "\"Salt melted the ice on 14 ... roads.\"", "supports"),
        step("Salt melted some ice."),
    ];
    let passed = evaluate(&workspace, "extract", &fair.map(|text| (1, text))).1;
    assert_eq!(column(&passed, "citation_valid"), json!([true, true, true, true, true]));
    let gold = workspace.json(&[&["claims", "eval", "--task", "ground", "--baseline", "gold"], &FILES[..]].concat());
    assert_eq!(["citation_accuracy_rate", "reversed_stance_rate"].map(|name| &gold["metrics"][name]), [1.0, 0.0]);
}

#[test]
fn slow_a_stance_against_the_gold_label_fails_in_either_task_however_it_is_worded() {
    let denial = "Sand does not shorten the braking distance of cars.";
    let given = [
        (2, sno(REPORTED, "sand", REPORTED, "supports")),
        (2, sno("Sand makes the braking distance of cars shorter.", "sand", REPORTED, "supports")),
        (2, sno(denial, "sand", REPORTED, "refutes")),
        (2, sno("Sand does not shorten the braking distance.", "sand", NO_EFFECT, "supports")),
        (2, sno(REPORTED, "sand", NO_EFFECT, "refutes")),
        (1, sno(SALT_CLAIM, "salt", MELTED, "refutes")),
        (1, sno("Salt does not melt the ice on roads.", "salt", MELTED, "supports")),
        (1, sno("Salt does not melt the ice on roads.", "salt", MELTED, "refutes")),
        (1, sno(NO_EFFECT, "sand", NO_EFFECT, "supports")),
    ];
    let workspace = workspace();
    for task in ["ground", "extract"] {
        let (summary, rows) = evaluate(&workspace, task, &given);
        assert_eq!(
            column(&rows, "stance"),
            json!(["affirms", "affirms", "affirms", "denies", "denies", "denies", "denies", "affirms", null])
        );
        // The first three pass every stage, and fail by their stance alone.
        assert!(rows[..3].iter().all(|row| row["paraphrase_accepted"] == true && row["similarity_pass"] == true));
        assert_eq!(column(&rows, "overall_pass"), json!([false, false, false, true, true, false, false, true, true]));
        assert_eq!(column(&rows, "strict_pass"), json!([false, false, false, true, true, false, false, true, false]));
        assert_eq!(summary["metrics"]["reversed_stance_rate"], 5.0 / 9.0);
        for row in workspace.rows(&summary).iter().filter(|row| row["validation"]["stance_reversed"] == true) {
            let trust = &row["trust"];
            assert_eq!([&trust["passes"], &trust["vetoes"]], [&json!(false), &json!(["stance"])]);
            assert_eq!(trust["score"], trust["mean"]);
        }
    }
    workspace.write("claims.jsonl", lines([json!({ "id": 2, "claim": REPORTED, "cited_doc_ids": ["sand"] })]));
    let (summary, rows) = evaluate(&workspace, "ground", &given[..1]);
    assert_eq!((&rows[0]["strict_pass"], &summary["metrics"]["reversed_stance_rate"]), (&json!(true), &Value::Null));
}

#[test]
fn slow_pairs_and_synthesis_hold_evidence_against_its_document_too() {
    let workspace = workspace();
    let snos = [
        json!({ "id": "for", "completion": sno(SALT_CLAIM, "salt", MELTED, "supports") }),
        json!({ "id": "against", "completion": sno("Salt leaves roads icy.", "salt", MELTED, "supports") }),
        // As an evaluation that checked only the ids left it.
        json!({ "id": "cut", "completion": sno("Salt is bad.", "salt", "Salt harms hedges.", "supports"),
            "validation": { "citation_valid": true } }),
    ];
    workspace.write("snos.jsonl", lines(&snos));
    let pairs = workspace.json(&[&["claims", "pairs", "--input", "snos.jsonl"], &FILES[2..]].concat());
    assert_eq!((&pairs["left_out"]["failed_citation_gate"], &pairs["rows"]), (&json!(1), &json!(1)));

    let answer = sno("Salt clears some roads at a cost to plants.", "salt", MELTED, "supports");
    let answer = format!("{answer}\nCLAIM[c3] (Document salt): Salt harms hedges.\nRELATION: c3 supports c1");
    let server = StandIn::start(move |_| say(&answer));
    let options = ["--nli", NLI, "--refinements", "0", "--least-score", "0", "--provider", &server.openai()];
    let row = workspace.rows(&workspace.json(&[&["claims", "synthesize"], &options[..]].concat())).remove(0);
    assert_eq!(
        [&row["accepted"], &row["validation"]["citation_valid"], &row["findings"][0]["source"]],
        [&json!(false), &json!(false), &json!("evidence")]
    );
}

#[test]
fn slow_validation_takes_a_paraphrase_by_embedding_and_never_the_reverse() {
    let evidence = [
        ("salt", "On 14 of the roads, the ice was melted by salt."),
        ("salt", "Salt did not melt the ice on 14 of the roads."),
        ("salt", "Salt melted the ice on 15 of the roads."),
        ("sand", "Sand lengthens the braking distance of cars."),
        ("salt", "Salt harms hedges."),
    ];
    let row =
        |(document, text)| json!({ "prompt": "Read.", "completion": sno("It works.", document, text, "supports") });
    let workspace = workspace();
    workspace.write("own/rows.jsonl", lines(evidence.map(row)));
    for (mode, invalid) in [("embedding", json!([2, 3, 4, 5])), ("exact", json!([1, 2, 3, 4, 5]))] {
        let command = ["claims", "validate", "own/rows.jsonl", "--json", "--validation-mode", mode];
        let problems = workspace.rows(&workspace.run(&[&command[..], &FILES[2..]].concat()).exits(1).json());
        assert_eq!(column(&problems, "line"), invalid);
    }
}

#[test]
fn a_mistyped_placeholder_in_a_prompt_stops_the_evaluation() {
    let workspace = Workspace::with(&[("prompt.txt", "{documents}\nSee {titel}.")]);
    let command = ["claims", "eval", "--baseline", "gold", "--prompt", "prompt.txt"];
    workspace.run(&command).fails_plainly(1, "prompt.txt: the template has no value for {titel}");
}
