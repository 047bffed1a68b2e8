//! `warrant claims eval`, on the shipped sample and the smallest models.

use serde_json::{Value, json};

use crate::llm::stand_in::{StandIn, bad_request, completion, ok};
use crate::workspace::{CHAT_MODEL, NLI, Outcome, Workspace, column, fields, lines};

const SAMPLE: [&str; 2] = ["--completions", "data/claims/completions.jsonl"];

fn eval(workspace: &Workspace, options: &[&str]) -> Outcome {
    workspace.run(&[&["claims", "eval", "--nli", NLI], options].concat())
}

/// The summary and the rows.
fn scored(workspace: &Workspace, options: &[&str], code: i32) -> (Value, Vec<Value>) {
    let summary = eval(workspace, &[options, &["--json"]].concat()).exits(code).json();
    let rows = workspace.rows(&summary);
    (summary, rows)
}

fn validations(rows: &[Value], field: &str) -> Value {
    rows.iter().map(|row| row["validation"].get(field).unwrap().clone()).collect()
}

#[test]
fn slow_the_sample_has_a_pass_a_refutation_an_invented_document_and_a_copy() {
    let workspace = Workspace::new();
    let (summary, rows) = scored(&workspace, &SAMPLE, 0);
    assert_eq!(validations(&rows, "citation_valid"), json!([true, true, false, true]));
    assert_eq!(validations(&rows, "entailment_pass"), json!([true, true, null, true]));
    assert_eq!(validations(&rows, "strict_pass"), json!([true, true, false, false]));
    assert_eq!(validations(&rows, "overall_pass"), json!([true, true, false, true]));
    assert_eq!((&rows[1]["validation"]["entailment_of"], &rows[3]["copied"]), (&json!("contradiction"), &json!(true)));
    let skipped = ["entailment_score", "semantic_similarity", "similarity_pass", "paraphrase_accepted"];
    assert!(skipped.iter().all(|field| validations(&rows, field)[2].is_null()) && rows[2]["grounding"].is_null());
    assert_eq!(rows[2]["validation"]["fabricated_ids"], json!(["977"]));
    assert_eq!(
        rows[0]["chirality"],
        json!({ "evidence_overlap": 1.0, "fisher_rao_distance": null, "polarity_conflict": false, "score": null })
    );
    let (metrics, estimates) = (&summary["metrics"], &summary["estimates"]);
    assert_eq!(
        ["strict_pass_rate", "entailment_pass_rate", "copy_rate", "mean_grounding"].map(|name| &metrics[name]),
        [0.5, 0.75, 0.25, 1.0]
    );
    assert_eq!((&estimates["mean_entailment_score"]["n"], &metrics["mean_chirality_score"]), (&json!(3), &Value::Null));
    let printed = eval(&workspace, &SAMPLE);
    printed
        .prints("FAIL    [3] trust 0.00, entailment -, similarity -, beta1 0")
        .prints("LENIENT [4]")
        .prints("lost rows\nstrict_pass_rate");
}

#[test]
fn slow_an_omitted_document_passes_the_gate_and_chirality_follows_its_formula() {
    let claim = |n: usize| json!({ "id": n, "claim": format!("Trial {n} found {} effects.", ["no", "large", "mild"][n % 3]), "cited_doc_ids": [101, 103] });
    let completion = "CLAIM[c1]: Light helps.\nCLAIM[c2] (Document 101): Four participants reported mild headaches.\nCLAIM[c3]: Some participants had headaches.\n\
        RELATION: c2 supports c1\nRELATION: c1 supports c3\nRELATION: c3 supports c2\nRELATION: c3 refutes c1";
    let workspace = Workspace::new();
    workspace.write("claims.jsonl", lines((1..=20).map(claim)));
    workspace.write("mine.jsonl", json!({ "claim_id": "7", "completion": completion }).to_string());
    let row = scored(&workspace, &["--claims", "claims.jsonl", "--completions", "mine.jsonl"], 0).1.remove(0);
    assert_eq!(fields(&row["validation"], "citation_valid citation_recall"), json!([true, 0.5]));
    assert_eq!(fields(&row, "claim_id beta1"), json!([7, 1]));
    assert_eq!(row["cycles"], json!([["c1", "c3"], ["c1", "c3", "c2"]]));
    let [distance, score] = ["fisher_rao_distance", "score"].map(|name| row["chirality"][name].as_f64().unwrap());
    assert!(distance > 1.0 && (score - (0.6 * distance / (distance + 1.0) + 0.2 * 0.5 + 0.25)).abs() < 1e-12);
    assert!(row["grounding"]["score"] == 1.0 && row["relations"]["each"].as_array().unwrap().len() == 4);
}

#[test]
fn slow_a_failed_generation_counts_against_every_rate_and_extract_hides_the_claim() {
    let server = StandIn::start(|asked| {
        assert!(asked.last_text().ends_with("Findings {please}?") && !asked.last_text().contains("shift workers"));
        let sno = "CLAIM[c1]: Light helps.\nCLAIM[c2] (Document 101): Sleep was recorded with wrist sensors.";
        match asked.last_text().contains("Clover") {
            true => bad_request("too long"),
            false => ok(completion(json!({ "content": sno }), "length")),
        }
    });
    let (workspace, provider) =
        (Workspace::with(&[("prompt.txt", "{documents}\nFindings \\{please}?")]), server.openai());
    let (summary, rows) = scored(&workspace, &["--provider", &provider, "--prompt", "prompt.txt", "--samples", "2"], 1);
    assert_eq!(column(&rows, "id"), json!([1, "1#2", 3, "3#2", 6, "6#2"]));
    assert_eq!(column(&rows, "claim_id"), json!([1, 1, 3, 3, 6, 6]));
    let estimate = &summary["estimates"]["citation_accuracy_rate"];
    assert_eq!((&estimate["value"], &estimate["n"], &summary["failed"]), (&json!(2.0 / 6.0), &json!(6), &json!(2)));
    assert_eq!((&rows[0]["truncated"], server.count()), (&json!(true), 6));

    let rescored = scored(&workspace, &["--completions", summary["output"].as_str().unwrap()], 1).0;
    assert_eq!(rescored["metrics"], summary["metrics"]);
    eval(&workspace, &["--provider", &provider, "--prompt", "prompt.txt", "--task", "ground"])
        .fails_plainly(1, "needs {claim}");
    eval(&workspace, &[]).fails_plainly(1, "give one of --provider");
}

#[test]
fn slow_stages_can_be_reordered_dropped_and_added() {
    let workspace = Workspace::new();
    let short = "{ name = 'short', pass = 'is_short', run = function(case) return { is_short = #case.sno.hypothesis < 40 } end }";
    workspace.edit(
        "claims.stages",
        "return { citation, entailment, similarity, paraphrase }",
        &format!("return {{ {short}, entailment, citation }}"),
    );
    let (summary, rows) = scored(&workspace, &SAMPLE, 0);
    assert!(rows[2]["validation"]["entailment_score"].is_number());
    assert_eq!(validations(&rows, "strict_pass"), json!([false, true, false, true]));
    assert_eq!(summary["metrics"]["short_pass_rate"], json!(0.5));
    assert_eq!(summary["metrics"].get("semantic_similarity_rate"), Some(&Value::Null));
}

#[test]
fn slow_the_baselines_bound_the_metrics_and_a_real_model_runs_through() {
    let workspace = Workspace::new();
    let metrics = |options: &[&str]| scored(&workspace, options, 0).0["metrics"].take();
    let (gold, copy) = (metrics(&["--baseline", "gold", "--task", "ground"]), metrics(&["--baseline", "copy"]));
    assert_eq!([&gold["c1_exact_match_rate_LEGACY"], &gold["evidence_exact_match_avg_LEGACY"]], [1.0; 2]);
    assert_eq!([&copy["copy_rate"], &copy["overall_pass_rate"]], [1.0; 2]);
    let local = ["--provider", CHAT_MODEL, "--limit", "1", "--max-tokens", "8"];
    assert_eq!(metrics(&local)["truncated_rate"], 1.0);
}
