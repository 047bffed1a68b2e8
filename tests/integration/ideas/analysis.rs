//! `ideas analyze` and `ideas archetypes` on saved rows.

use serde_json::{Value, json};

use super::{ARCHETYPES, ideas, summary};
use crate::workspace::{EMBEDDER, Workspace, assert_near, column, lines};

#[test]
fn groups_follow_the_formulas_pooled_and_split() {
    let row = |paper: usize, source: &str, steered: Option<&str>, pattern: &str| {
        let annotation = json!({ "opportunity_pattern": { "primary": pattern }, "method_paradigm": { "primary": "robustification" },
            "diagnostics": { "boilerplate_score": paper % 4 } });
        let condition = (source != "human").then(|| json!({ "pattern": steered, "paradigm": null }));
        lines([json!({ "paper_id": paper, "source": source, "condition": condition, "annotation": annotation })])
    };
    let rows = (0..40).map(|paper| {
        row(paper, "human", None, ["evidence_gap", "scope_mismatch"][paper % 2])
            + &row(paper, "<m>", None, "evidence_gap")
            + &row(paper, "<m>", Some("evidence_gap"), if paper < 20 { "Evidence gap" } else { "explanation_gap" })
    });
    let workspace = Workspace::with(&[("a.jsonl", &rows.collect::<String>())]);
    let pooled = summary(&workspace, &["analyze", "--annotations", "a.jsonl", "--into", "out"]);
    let (human, model) = (&pooled["groups"][0], &pooled["groups"][1]);
    assert_eq!((&human["tvd"], &model["n"], &model["axis"]), (&Value::Null, &json!(80), &json!("opportunity_pattern")));
    assert_near(&human["entropy"], 1.0 / 7f64.log2(), 1e-9);
    assert_near(&model["tvd"], 0.5, 1e-9);
    assert_near(&model["jsd"], 0.5 * (0.75 * 1.2f64.log2() + 0.25) + 0.5 * (0.5 * 0.8f64.log2() + 0.5), 1e-9);
    assert!(
        model["tvd_low"].as_f64() < Some(0.45)
            && model["tvd_high"].as_f64() > Some(0.55)
            && model["tvd_noise"].as_f64() < Some(0.1)
    );
    assert_eq!((&pooled["steering"][0]["obeyed"], &pooled["steering"][0]["n"]), (&json!(0.5), &json!(40)));
    assert_eq!(column(&pooled["diagnostics"], "mean"), json!([null, null, null, null, 1.5, 1.5]));
    let charts: Vec<String> = workspace.files("out").into_iter().filter(|path| path.ends_with(".svg")).collect();
    assert_eq!(charts.len(), 2);
    assert!(charts.iter().all(|chart| workspace.read(chart).contains("&lt;m&gt; (80 ideas on 40 papers)")));

    let split = summary(&workspace, &["analyze", "--annotations", "a.jsonl", "--split-conditions"]);
    assert_eq!(
        column(&split["groups"].as_array().unwrap()[..3], "condition"),
        json!([null, "blank__blank", "evidence_gap__blank"])
    );
    workspace.replace("a.jsonl", "\"boilerplate_score\":3", "\"boilerplate_score\":4");
    ideas(&workspace, &["analyze", "--annotations", "a.jsonl"])
        .fails_plainly(1, "a.jsonl:10: boilerplate_score must be");
}

#[test]
fn slow_the_sample_is_analysed_at_once_and_a_human_idea_has_no_excess_over_itself() {
    let workspace = Workspace::new();
    let analysis = summary(&workspace, &["analyze", "--embeddings", EMBEDDER]);
    assert_eq!(column(&analysis["representation"], "n"), json!([3, 3, 3, 3, 3, 3, 0, 3, 0, 3]));
    assert_eq!(["mean_low", "mean_high"].map(|end| &analysis["diagnostics"][1][end]), [0.0, 3.0]);
    assert_eq!(summary(&workspace, &["archetypes"])["rows"], 6);
    assert_eq!(summary(&workspace, &["export"])["metrics"]["ideas"], 6);
    summary(&workspace, &["ingest"]);
    ideas(&workspace, &["analyze"]).fails_plainly(1, "`warrant ideas annotate` makes it");
}

#[test]
fn saved_archetypes_give_enrichment_and_clusters_without_a_provider() {
    let row = |n: usize| {
        let author = if n < 4 { "human|" } else { "m|blank__blank" };
        let archetype = if n.is_multiple_of(4) { "Replace a slow part." } else { "Unify two rival views." };
        json!({ "key": format!("p|{n}|{author}"), "archetype": archetype })
    };
    let workspace = Workspace::with(&[(ARCHETYPES, &lines((0..10).map(row)))]);
    let analysis = summary(&workspace, &["archetypes"]);
    let is_wanted = |row: &&Value| row["source"] == "m" && row["family"] == "replace";
    let replace = analysis["enrichment"].as_array().unwrap().iter().find(is_wanted).unwrap();
    assert_near(&replace["enrichment"], (2.5f64 / 4.5).ln() - (1.5f64 / 3.5).ln(), 1e-9);
    assert_eq!(column(&analysis["clusters"], "size"), json!([7, 3]));
}
