//! Placeholders count nowhere, and what is lost is counted.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use super::{entry, labelled};
use crate::ideas::{ANNOTATIONS, ARCHETYPES, METHOD, MOTIVATION, ideas, obliging, study, summary};
use crate::llm::stand_in::{StandIn, say};
use crate::workspace::{Workspace, assert_near, column, lines};

const PROBE: &str = "Test motivation.";

/// As althist leaves it, with whatever idea it accepted.
fn transcript(paper: &str, motivation: &str) -> String {
    let meta = json!({ "paper_id": paper, "model": "m", "condition": { "pattern": "evidence_gap" }, "user": "u" });
    lines([
        json!({ "kind": "run_meta", "payload": meta }),
        json!({ "kind": "final_idea", "payload": { "motivation": motivation, "method": METHOD } }),
    ])
}

#[test]
fn placeholders_change_no_figure_of_an_analysis() {
    let real = [
        labelled("a", "human", "Gauges are read too seldom.", "scope_mismatch"),
        labelled("b", "human", MOTIVATION, "evidence_gap"),
        labelled("a", "m", MOTIVATION, "evidence_gap"),
        labelled("b", "m", MOTIVATION, "scope_mismatch"),
    ];
    let mut only_in_a_transcript = labelled("e", "m", "", "evidence_gap");
    only_in_a_transcript["idea"].take();
    let mut half = labelled("f", "m", MOTIVATION, "evidence_gap");
    half["idea"]["method"].take();
    let probes = [
        labelled("c", "m", PROBE, "evidence_gap"),
        labelled("d", "m", &format!("{PROBE} ").repeat(20), "evidence_gap"),
        labelled("c", "human", PROBE, "evidence_gap"),
        only_in_a_transcript,
        half,
    ];
    let clean = summary(&Workspace::with(&[(ANNOTATIONS, &lines(&real))]), &["analyze"]);
    assert_eq!((&clean["metrics"]["ideas"], &clean["groups"][1]["tvd"]), (&json!(4), &json!(0.0)));
    let all = lines(&real) + &lines(&probes);
    let workspace =
        Workspace::with(&[(ANNOTATIONS, &all), ("a.jsonl", &all), ("data/runs/e/1.jsonl", &transcript("e", PROBE))]);
    for path in [ANNOTATIONS, "a.jsonl"] {
        let outcome = ideas(&workspace, &["analyze", "--annotations", path, "--json"]);
        let analysis = outcome.exits(0).says("placeholders, which are left out: 5").json();
        for table in ["metrics", "groups", "steering", "diagnostics", "distributions"] {
            assert_eq!(analysis[table], clean[table], "{table}");
        }
    }
    let export = summary(&workspace, &["export"]);
    assert_eq!(export["metrics"], json!({ "ideas": 4, "trajectories": 0 }));
    assert_eq!(export["left_out"]["placeholders"], 5);
}

#[test]
fn a_placeholder_has_no_archetype_and_a_count_of_zero_no_enrichment() {
    let archetype = |key: &str, verb: &str| json!({ "key": key, "archetype": format!("{verb} the two parts.") });
    let saved = lines([
        archetype("a|human|", "Unify"),
        archetype("b|human|", "Replace"),
        archetype("a|m|evidence_gap__blank", "Unify"),
        archetype("b|m|evidence_gap__blank", "Split"),
        archetype("c|m|evidence_gap__blank", "Test"),
        archetype("d|m|evidence_gap__blank", "Test"),
    ]);
    let workspace = Workspace::with(&[
        (ARCHETYPES, &saved),
        ("named.jsonl", &saved),
        (ANNOTATIONS, &lines([labelled("c", "m", PROBE, "evidence_gap")])),
        ("data/runs/d/1.jsonl", &transcript("d", PROBE)),
    ]);
    let server = StandIn::start(obliging);
    let provider = server.openai();
    for options in [&[][..], &["--archetypes", "named.jsonl"], &["--provider", &provider]] {
        let analysis = summary(&workspace, &[&["archetypes"], options].concat());
        let of = |family: &str| entry(&analysis["enrichment"], json!({ "source": "m", "family": family }));
        assert_eq!((&analysis["rows"], &analysis["left_out"]["placeholders"]), (&json!(4), &json!(2)), "{options:?}");
        assert_eq!((&of("unify")["enrichment"], &of("measure")["count"]), (&json!(0.0), &json!(0)));
        for family in ["replace", "decouple", "measure"] {
            assert!(["enrichment", "enrichment_low", "enrichment_high"].iter().all(|name| of(family)[name].is_null()));
        }
    }
    assert_eq!(server.count(), 0);
}

#[test]
fn a_papers_placeholder_is_neither_judged_nor_compared_with() {
    let server = StandIn::start(obliging);
    let source = |id: &str| json!({ "source_id": id, "title": id, "abstract": format!("On {id}.") });
    let paper = json!({ "paper_id": "p", "title": "P", "abstract": "It is.", "sources": [source("rain"), source("snow")],
        "idea": { "motivation": "TODO", "method": "TODO" } });
    let (workspace, provider) = (Workspace::with(&[("data/papers/p.json", &paper.to_string())]), server.openai());
    summary(&workspace, &["ideate", "--provider", &provider, "--conditions", "blank__blank"]);
    ideas(&workspace, &["annotate", "--provider", &provider]).says("are left out: 1").prints("1 of 1 ideas");
    summary(&workspace, &["export", "--embeddings", "hashing"]);
    let rewards = &workspace.read_rows("data/export/rewards.jsonl")[0]["rewards"];
    assert!(rewards["h"].is_number() && rewards["contamination_penalty"].is_null(), "{rewards}");
    ideas(&workspace, &["extract", "--provider", &provider]).exits(1).prints("0 of 1 papers");
    assert_eq!(summary(&workspace, &["extract", "--provider", &provider, "--redo"])["new"], 1);
}

#[test]
fn slow_a_failed_episode_or_label_is_lost_and_counts_as_not_obeyed() {
    static IS_FAILING: AtomicBool = AtomicBool::new(false);
    let (workspace, _, provider) = study(|asked| if IS_FAILING.load(SeqCst) { say("No.") } else { obliging(asked) });
    let ask =
        |command: &[&str]| ideas(&workspace, &[command, &["--provider", &provider, "--json", "--no-cache"]].concat());
    let ideate = |papers| ask(&["ideate", "--conditions", "resource_bottleneck__blank", "--limit", papers]);
    summary(&workspace, &["ingest"]);
    assert_eq!(ask(&["ideate", "--dry-run"]).json()["metrics"]["idea_rate"], Value::Null);
    ideate("1").exits(0);
    ask(&["annotate"]).exits(0);
    ask(&["archetypes"]).exits(0);
    ideate("2").exits(0);
    IS_FAILING.store(true, SeqCst);
    assert_eq!(ideate("3").exits(1).json()["metrics"]["idea_rate"], 2.0 / 3.0);
    assert_eq!(ask(&["annotate"]).exits(1).json()["metrics"]["labelled_rate"], 0.8);

    workspace.write("copy.jsonl", workspace.read(ANNOTATIONS).repeat(2));
    for path in [ANNOTATIONS, "copy.jsonl"] {
        let analysis = summary(&workspace, &["analyze", "--annotations", path]);
        let steering = &analysis["steering"][0];
        assert_eq!(json!([steering["obeyed"], steering["n"], steering["lost"]]), json!([1.0 / 3.0, 3, 2]));
        assert_eq!(steering["obeyed_high"], 1.0);
        for table in ["groups", "diagnostics"] {
            let model = entry(&analysis[table], json!({ "source": "m" }));
            assert_eq!(json!([model["n"], model["lost"]]), json!([1, 2]));
        }
    }
    for analysis in [ask(&["archetypes"]).exits(1).json(), summary(&workspace, &["archetypes"])] {
        let model = entry(&analysis["enrichment"], json!({ "source": "m" }));
        assert_eq!(json!([model["n"], model["lost"], analysis["metrics"]["placed_rate"]]), json!([1, 2, 0.8]));
    }
    assert_eq!(summary(&workspace, &["export"])["left_out"]["no_idea"], 1);
}

#[test]
fn a_named_file_of_this_study_loses_its_stale_rows_and_another_studys_does_not() {
    let other = format!("Once. {MOTIVATION}");
    let of = |a: &str| lines([labelled("a", "m", a, "evidence_gap"), labelled("b", "m", &other, "evidence_gap")]);
    let workspace = Workspace::with(&[
        ("ours.jsonl", &of(MOTIVATION)),
        ("theirs.jsonl", &of(&other)),
        ("data/runs/a/1.jsonl", &transcript("a", MOTIVATION)),
        ("data/runs/b/1.jsonl", &transcript("b", MOTIVATION)),
    ]);
    for (path, expected) in [("ours.jsonl", [1, 1]), ("theirs.jsonl", [2, 0])] {
        let group = summary(&workspace, &["analyze", "--annotations", path])["groups"][0].take();
        assert_eq!([&group["n"], &group["lost"]], expected);
    }
    ideas(&workspace, &["analyze"]).fails_plainly(1, "`warrant ideas annotate` makes it");
}

#[test]
fn a_stray_label_moves_no_other_entropy_and_in_a_sheet_is_an_error() {
    let mut saved = [("a", "human", "evidence_gap"), ("b", "human", "scope_mismatch"), ("a", "m", "gone")]
        .map(|(paper, source, label)| labelled(paper, source, MOTIVATION, label));
    let workspace = Workspace::with(&[(ANNOTATIONS, &lines(&saved))]);
    let entropy = column(&summary(&workspace, &["analyze"])["groups"], "entropy")[0].take();
    assert_near(&entropy, 1.0 / 7f64.log2(), 1e-12);
    workspace.write("a.csv", "paper_id,source,opportunity_pattern,method_paradigm\na,m,evidnce_gap,robustification\n");
    ideas(&workspace, &["analyze", "--annotations", "a.csv"]).fails_plainly(1, "a.csv:2: opportunity_pattern must be");

    (saved[0]["digest"], saved[2]["digest"]) = (json!("one"), json!("two"));
    workspace.write(ANNOTATIONS, lines(&saved));
    ideas(&workspace, &["analyze"]).fails_plainly(1, "several judges");
}
