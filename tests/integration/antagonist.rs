//! `warrant claims antagonist` and `warrant claims calibrate`.

use serde_json::{Value, json};

use crate::workspace::{NLI, Workspace, column, lines, read_in_checkout};

const CALIBRATE: [&str; 8] =
    ["claims", "calibrate", "--nli", NLI, "--claims", "claims.jsonl", "--corpus", "corpus.jsonl"];

/// Each flag as its claim, severity and types of issue.
fn outline(flags: &[Value]) -> Value {
    let issues = |flag: &Value| column(&flag["issues"], "issue_type");
    flags.iter().map(|flag| json!([flag["claim_id"], flag["severity"], issues(flag)])).collect()
}

fn thinker_row(id: usize, is_cited: bool, entailment: Value, chirality: Value) -> Value {
    json!({ "claim_id": id, "prompt": "", "completion": "CLAIM[c1]: It is so.", "beta1": 0, "cycles": [],
        "validation": { "citation_valid": is_cited, "entailment_score": entailment }, "chirality": chirality })
}

#[test]
fn classic_rules_follow_their_table_on_thinkers_rows_and_null_never_fires() {
    let chirality = |score: f64, overlap: Value| json!({ "score": score, "evidence_overlap": overlap });
    let rows = [
        thinker_row(1, true, json!(0.5), chirality(0.549, json!(1))),
        thinker_row(2, false, Value::Null, Value::Null),
        thinker_row(3, true, json!(0.49), chirality(0.55, json!(1))),
        thinker_row(4, true, json!(0.9), chirality(0.65, json!(0.2))),
        thinker_row(5, true, json!(0.9), chirality(0.65, Value::Null)),
        thinker_row(6, true, json!(0.9), json!({ "score": null, "polarity_conflict": true })),
    ];
    let workspace = Workspace::with(&[("runs/dev.jsonl", &lines(&rows))]);
    let classic = ["claims", "antagonist", "--input", "runs/dev.jsonl", "--rules", "classic"];
    let summary = workspace.json(&classic);
    assert_eq!(summary["output"], "runs/dev_antagonist_flags.jsonl");
    let expected = json!([
        [2, "HIGH", ["CITATION_INVALID"]],
        [3, "MEDIUM", ["POLARITY_CONTRADICTION", "WEAK_ENTAILMENT"]],
        [4, "HIGH", ["POLARITY_CONTRADICTION"]],
        [5, "MEDIUM", ["POLARITY_CONTRADICTION"]],
        [6, "HIGH", ["POLARITY_CONFLICT"]]
    ]);
    assert_eq!((outline(&workspace.rows(&summary)), &summary["rows"]), (expected, &json!(6)));
    let manifest = workspace.manifest(&summary);
    let breakdown = &manifest["payload"]["summary"];
    assert_eq!(breakdown["severity_breakdown"], json!({ "HIGH": 3, "LOW": 0, "MEDIUM": 2 }));
    assert_eq!(breakdown["issue_breakdown"]["POLARITY_CONTRADICTION"], json!(3));
    assert_eq!(breakdown["flag_rate"], json!(5.0 / 6.0));
    assert_eq!(manifest["provenance"]["models"], json!([]));

    let lenient = [&classic[..], &["--chirality-threshold", "0.7", "--entailment-threshold", "0.4"]].concat();
    assert_eq!(column(&workspace.rows(&workspace.json(&lenient)), "claim_id"), json!([2, 6]));
    workspace.run(&[&classic[..], &["--output", "runs/dev.jsonl"]].concat()).fails_plainly(2, "would overwrite");
    workspace.replace("runs/dev.jsonl", "0.49", "\"low\"");
    workspace.run(&classic).fails_plainly(1, "runs/dev.jsonl:3: 'entailment_score' must be a JSON number");
    workspace.run(&["claims", "antagonist"]).fails_plainly(1, "there is no evaluation here");
}

#[test]
fn a_part_of_the_input_leaves_the_flags_of_the_whole_and_a_failed_generation_is_flagged() {
    let rows = [thinker_row(1, false, Value::Null, Value::Null), json!({ "claim_id": 2, "error": "timed out" })];
    let workspace = Workspace::with(&[("e.jsonl", &lines(&rows))]);
    let classic = ["claims", "antagonist", "--input", "e.jsonl", "--rules", "classic"];
    let whole = workspace.json(&classic);
    for part in [["--limit", "1"], ["--shard", "1/2"]] {
        let summary = workspace.json(&[&classic[..], &part].concat());
        assert!(summary["output"].as_str().unwrap().starts_with("artifacts"), "{summary}");
        assert_eq!(workspace.rows(&summary).len(), 1);
    }
    let expected = json!([[1, "HIGH", ["CITATION_INVALID"]], [2, "HIGH", ["GENERATION_FAILED"]]]);
    assert_eq!(outline(&workspace.rows(&whole)), expected);
}

#[test]
fn what_rows_lack_is_counted_and_never_passes_for_clean() {
    let row = |id: usize, cycles: Value| json!({ "claim_id": id, "doc_ids": [id], "cycles": cycles, "validation": { "entailment_score": 0.001 } });
    let document = |id: usize| lines([json!({ "doc_id": id, "abstract": "It is so." })]);
    let workspace = Workspace::with(&[
        ("e.jsonl", &lines([row(1, json!([["c1", "c2"]])), row(2, json!([]))])),
        ("half.jsonl", &document(1)),
        ("other.jsonl", &document(3)),
    ]);
    let attack = |options: &[&str]| workspace.run(&[&["claims", "antagonist", "--input", "e.jsonl"], options].concat());
    attack(&["--corpus", "other.jsonl"]).fails_plainly(1, "other.jsonl has none of these rows' documents");
    let summary = attack(&["--corpus", "half.jsonl", "--chirality-threshold", "0.55", "--json"])
        .exits(0)
        .says("half.jsonl lacks 1 of the documents")
        .says("2 of 2 rows have no completion")
        .says("--chirality-threshold does nothing")
        .json();
    assert_eq!(summary["missing"], json!({ "completions": 2, "documents": 1, "rows_lacking_documents": 1 }));
    assert_eq!([&summary["metrics"]["flag_rate"], &summary["summary"]["flag_rate"]], [&Value::Null; 2]);
    let expected = json!([[1, "MEDIUM", ["CIRCULAR_SUPPORT", "WEAK_ENTAILMENT"]], [2, "LOW", ["WEAK_ENTAILMENT"]]]);
    assert_eq!(outline(&workspace.rows(&summary)), expected);

    let with_rules = |rules: &str| {
        workspace.write("t.lua", format!("return {{ nli = '{NLI}', rules = {{ {rules} }} }}"));
        attack(&["--thresholds", "t.lua"])
    };
    with_rules("of_topic = 0.5").fails_plainly(1, "'of_topic', and there is no such rule");
    with_rules("off_topic = '0.5'").fails_plainly(1, "must be a finite number");
    with_rules("off_topic =").fails_plainly(1, "t.lua is not a file of thresholds");
    with_rules("").exits(0).says("the rule weak_entailment has no threshold");
    attack(&["--thresholds", "t.lua", "--output", "t.lua"]).fails_plainly(2, "would overwrite t.lua");
}

#[test]
fn retrieve_does_not_score_a_citation_that_the_corpus_lacks() {
    let claim = |cited: Value| json!({ "claim": "Beans grow.", "cited_doc_ids": cited });
    let workspace = Workspace::with(&[
        ("c.jsonl", &lines([claim(json!([1, 8])), claim(json!([9]))])),
        ("d.jsonl", &lines([json!({ "doc_id": 1, "abstract": "Beans grow." })])),
    ]);
    let outcome = workspace.run(&["claims", "retrieve", "--claims", "c.jsonl", "--corpus", "d.jsonl", "--json"]);
    let summary = outcome.exits(0).says("d.jsonl lacks their documents, such as 8: 2").json();
    assert_eq!((&summary["metrics"]["ndcg_at_10"], &summary["estimates"]["ndcg_at_10"]["n"]), (&json!(1.0), &json!(1)));
}

#[test]
fn slow_calibrate_on_too_few_claims_adopts_nothing_and_gives_null_for_what_it_did_not_measure() {
    let evidence = |label: &str| json!([{ "label": label, "sentences": [0] }]);
    let claims = [
        json!({ "id": 1, "claim": "Beans grow.", "evidence": { "a": evidence("SUPPORT") } }),
        json!({ "id": 2, "claim": "All grows.", "evidence": { "a": evidence("SUPPORT"), "b": evidence("CONTRADICT") } }),
    ];
    let corpus =
        [json!({ "doc_id": "a", "abstract": "Beans grew." }), json!({ "doc_id": "b", "abstract": "Peas died." })];
    let workspace = Workspace::with(&[
        ("claims.jsonl", &lines(&claims)),
        ("corpus.jsonl", &lines(&corpus)),
        // It flags the sound SNO, so that a precision would have a denominator.
        ("lib/claims/rules/always.lua", "return function() return { severity = 'HIGH' } end"),
        ("lib/claims/faults/hedge.lua", "return function(sno) sno.hypothesis = 'Beans may grow.' return sno end"),
    ]);
    let calibrate = |options: &[&str]| workspace.run(&[&CALIBRATE[..], options].concat());
    calibrate(&["--adopt"]).fails_plainly(1, "nothing is adopted, since no threshold was fitted");
    assert!(!workspace.path("lib/claims/thresholds.lua").exists());

    let summary = calibrate(&["--json", "--write-thresholds", "t.lua"])
        .exits(0)
        .says("has both labels: 1")
        .says("so they are not measured: changed_number")
        .json();
    let shipped = read_in_checkout("lib/claims/thresholds.lua");
    assert_eq!(workspace.read("t.lua").split("rules = ").next(), shipped.split("rules = ").next());
    let metrics = &summary["metrics"];
    assert_eq!([&metrics["hedge_recall"], &metrics["hedge_precision"]], [1.0, 0.5]);
    for name in ["refitted_sound_flag_rate", "changed_number_precision", "refuted_precision"] {
        assert_eq!(metrics.get(name), Some(&Value::Null), "{name}");
    }
    let chirality = summary["rules"].as_array().unwrap().iter().find(|rule| rule["rule"] == "high_chirality").unwrap();
    assert_eq!([&chirality["recall"], &chirality["sound_rate"]], [&Value::Null; 2]);
    calibrate(&["--thresholds", "t.lua", "--write-thresholds", "t.lua"]).fails_plainly(2, "would overwrite t.lua");
}

#[test]
fn slow_calibrated_rules_quote_their_evidence_and_a_new_rule_needs_no_model() {
    let quote = "Drainage water from the clover fields carried 41% less nitrate.";
    let sno = |hypothesis: &str, evidence: &str, relations: &str| {
        let completion =
            format!("CLAIM[c1]: {hypothesis}\nCLAIM[c2] (Document 102): {evidence}\nRELATION: {relations}");
        json!({ "claim_id": 3, "completion": completion })
    };
    let finding = "Water from clover fields carried less nitrate.";
    let rows = [
        sno(finding, quote, "c2 supports c1"),
        sno("Water from clover fields carried more nitrate.", quote, "c2 supports c1"),
        sno(finding, quote, "c2 refutes c1"),
        sno(finding, &quote.replace("41", "14"), "c2 supports c1"),
        sno(finding, "Song length was not related to noise.", "c2 supports c1"),
        sno(finding, quote, "c2 supports c1\nRELATION: c1 supports c2"),
        sno(finding, quote, "c2 supports c9"),
        json!({ "claim_id": 3, "completion": null }),
    ];
    let workspace = Workspace::with(&[("mine.jsonl", &lines(&rows))]);
    workspace.run(&["claims", "eval", "--nli", NLI, "--completions", "mine.jsonl", "--output", "e.jsonl"]).exits(1);
    let attack = ["claims", "antagonist", "--nli", NLI];
    let summary = workspace.json(&attack);
    let flags = workspace.rows(&summary);
    assert_eq!(summary["output"], "e_antagonist_flags.jsonl");
    let rules = [
        "contradicted_claim",
        "disputed_refutation",
        "changed_number",
        "not_in_document",
        "circular_support",
        "malformed",
        "generation_failed",
    ];
    assert_eq!(flags.len(), rules.len());
    for (flag, rule) in flags.iter().zip(rules) {
        let issue = flag["issues"].as_array().unwrap().iter().find(|issue| issue["rule"] == rule).expect(rule);
        assert!(
            issue["details"]["quotes"][0]["text"].is_string() || issue["issue_type"] == "GENERATION_FAILED",
            "{issue}"
        );
    }
    workspace
        .run(&attack)
        .prints("CHANGED_NUMBER: c2 has 14 where")
        .prints(&format!("document 102: {quote}"))
        .says("fitted for");

    let rule = "return function(row, sno, documents)
        if row.validation.entailment_score and #sno.relations == 1 then return { severity = 'LOW', details = documents[1].title } end end";
    workspace.write("lib/claims/rules/my_remark.lua", rule);
    let summary = workspace.json(&[&attack[..], &["--input", "e.jsonl"]].concat());
    assert_eq!(outline(&workspace.rows(&summary))[0], json!([3, "LOW", ["MY_REMARK"]]));
    assert_eq!((&summary["metrics"]["action_rate"], &summary["calls"]["computed"]), (&json!(7.0 / 8.0), &json!(0)));
    let models = workspace.manifest(&summary)["provenance"]["models"].take();
    assert_eq!(column(&models, "weights_loaded"), json!([false, false]));
    workspace.write("lib/claims/rules/my_remark.lua", "return function() return { severity = 'AWFUL' } end");
    workspace.run(&attack).exits(1).says("the rule my_remark must return");
}

#[test]
fn slow_calibrate_measures_a_users_rule_and_fault_and_its_file_is_adopted() {
    let document =
        |n: usize| json!({ "doc_id": format!("d{n}"), "abstract": [format!("Plot {n} grew {} kg of beans.", n + 30)] });
    let claim = |n: usize| {
        let (said, label) = if n.is_multiple_of(4) { ("no ", "CONTRADICT") } else { ("", "SUPPORT") };
        json!({ "id": n, "claim": format!("Plot {n} grew {said}beans."), "evidence": { format!("d{n}"): [{ "label": label, "sentences": [0] }] } })
    };
    let workspace = Workspace::with(&[
        ("claims.jsonl", &lines((1..=20).map(claim))),
        ("corpus.jsonl", &lines((1..=20).map(document))),
        (
            "lib/claims/faults/shouting.lua",
            "return function(sno) sno.claims[1].text = sno.claims[1].text .. '!!!!' return sno end",
        ),
        (
            "lib/claims/rules/loud.lua",
            "return function(_, sno) return { score = select(2, sno.hypothesis:gsub('!', '')) } end",
        ),
    ]);
    let adopt = [&CALIBRATE[..], &["--adopt", "--json"]].concat();
    let first = workspace
        .run(&adopt)
        .exits(0)
        .says("the rule loud has no threshold")
        .says("keep their thresholds for data/claims/checker-1")
        .json();
    let adopted = workspace.read("lib/claims/thresholds.lua");
    assert!(adopted.contains("counter_evidence = 0.9, -- not fitted: kept from data/claims/"), "{adopted}");
    assert_eq!(first["metrics"]["sound_flag_rate"], 1.0);
    assert!((0.0..4.0).contains(&first["thresholds"]["loud"].as_f64().unwrap()));
    assert_eq!(first["estimates"]["refuted_recall"]["n"], json!(5));
    assert_eq!(first["estimates"]["shouting_recall"]["n"], json!(15));

    let second = workspace.json(&CALIBRATE);
    assert_eq!(second["in_sample"], json!(true));
    assert_eq!(second["calls"]["computed"], json!(0));
    assert_eq!(second["thresholds"], first["thresholds"]);
    assert!(second["metrics"]["sound_flag_rate"].as_f64().unwrap() <= 0.1);
    for fault in ["shouting", "circle", "invented_document", "changed_number", "flipped_relation", "refuted"] {
        assert_eq!(second["metrics"][format!("{fault}_recall")], 1.0, "{fault}");
    }
    let loud = second["rules"].as_array().unwrap().iter().find(|rule| rule["rule"] == "loud").unwrap();
    assert_eq!(
        [&loud["precision"], &loud["recall_by_fault"]["shouting"], &loud["recall_by_fault"]["circle"]],
        [1.0, 1.0, 0.0]
    );
    workspace.run(&CALIBRATE).prints("calibrated  ").prints("classic  ").prints("fitted on these very claims");

    workspace.write("lib/claims/rules/always.lua", "return function() return { severity = 'HIGH' } end");
    workspace.write("lib/claims/faults/broken.lua", "return function() error('broken') end");
    workspace.run(&adopt).exits(1).says("over --false-alarms 0.12").says("since 15 of the items failed");
    assert_eq!(workspace.read("lib/claims/thresholds.lua"), adopted);
}
