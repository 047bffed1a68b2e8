//! The critics, `warrant claims pairs` and `warrant claims synthesize`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::llm::stand_in::{Asked, StandIn, bad_request, say};
use crate::workspace::{CHAT_MODEL, NLI, Workspace, assert_near, column, lines};

const SAMPLE: [&str; 4] = ["--input", "data/claims/snos.jsonl", "--corpus", "data/claims/corpus.jsonl"];
const SOONER: &str =
    "Nurses in the bright light group fell asleep 24 minutes sooner than those in the dim light group.";
const CLEANER: &str = "Drainage water from the clover fields carried 41% less nitrate.";
const RECONCILED: &str = "Nurses who got bright light fell asleep sooner than those who got dim light.";

fn sno(hypothesis: &str, document: u32, quote: &str) -> String {
    format!("CLAIM[c1]: {hypothesis}\nCLAIM[c2] (Document {document}): {quote}\nRELATION: c2 supports c1")
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn evaluate(workspace: &Workspace, completions: &[String]) -> (Value, Vec<Value>) {
    workspace.write("given.jsonl", lines(completions.iter().map(|text| json!({ "claim_id": 3, "completion": text }))));
    let summary = workspace.json(&["claims", "eval", "--completions", "given.jsonl", "--nli", NLI]);
    let trusts = workspace.rows(&summary).iter().map(|row| row["trust"].clone()).collect();
    (summary, trusts)
}

#[test]
fn slow_trust_is_the_weighted_mean_of_the_critics_and_logic_vetoes() {
    let sound = sno("Water that drained from clover fields had less nitrate.", 102, CLEANER);
    let (summary, trusts) = evaluate(
        &Workspace::new(),
        &[
            sound.clone(),
            sno("Clover attracts bees.", 102, "Clover fields attracted twice as many bees."),
            format!("{sound}\nRELATION: c1 supports c2"),
            format!(
                "{sound}\nCLAIM[c3] (Document 102): The effect was largest on sandy soils.\nRELATION: c3 refutes c1"
            ),
            format!("{sound}\nCLAIM[c3] (Document 102): The effect was largest on sandy soils."),
            sno("Water that drained from clover fields had less nitrate.", 977, CLEANER),
            "No SNO at all.".into(),
        ],
    );
    let score = |row: usize, critic: &str| number(&trusts[row]["critics"][critic]["score"]);
    assert_near(&trusts[0]["score"], (0.4 * score(0, "grounding") + 0.3 + 0.2 * score(0, "novelty")) / 0.9, 1e-9);
    assert_near(
        &trusts[0]["critics"]["novelty"]["score"],
        number(&trusts[0]["critics"]["novelty"]["nearest"]["distance"]) - 0.05,
        1e-9,
    );
    assert!(score(0, "grounding") > 0.9 && score(1, "grounding") < 0.1, "{trusts:?}");
    assert!(trusts[0]["explanation"].as_str().unwrap().contains("0.33 × logic 1.00 "));
    assert_eq!([score(2, "logic"), score(3, "logic")], [0.25, 0.4]);
    assert_near(&trusts[4]["critics"]["logic"]["score"], 2.0 / 3.0, 1e-9);
    assert_eq!(column(&trusts, "passes"), json!([true, false, false, false, true, false, null]));
    assert_eq!(column(&trusts, "vetoes"), json!([[], ["citation"], ["logic"], ["logic"], [], ["citation"], null]));
    assert_eq!((&trusts[2]["score"], &trusts[2]["critics"]["logic"]["cycles"]), (&json!(0), &json!([["c1", "c2"]])));
    assert_near(&summary["metrics"]["trust_pass_rate"], 2.0 / 7.0, 1e-9);
}

#[test]
fn slow_a_file_adds_a_critic_and_one_with_no_score_has_no_weight() {
    let workspace = Workspace::with(&[
        ("lib/claims/critics/brevity.lua", "return { weight = 0.7, judge = function() return { score = 0 } end }"),
        ("lib/claims/critics/novelty.lua", "return { weight = 0.2, judge = function() return {} end }"),
    ]);
    let (summary, trusts) = evaluate(&workspace, &[sno("Clover lowers nitrate.", 102, CLEANER)]);
    assert_near(&trusts[0]["critics"]["brevity"]["weight"], 0.5, 1e-9);
    assert_eq!(summary["metrics"]["mean_brevity_critic"], json!(0.0));
    assert_eq!(summary["metrics"]["mean_novelty_critic"], Value::Null);
    workspace.replace("lib/claims/critics/brevity.lua", "score = 0", "score = 7");
    let again = workspace.run(&["claims", "eval", "--completions", "given.jsonl", "--nli", NLI]);
    again.fails_plainly(1, "the critic brevity must return");
}

fn pairs(workspace: &Workspace, options: &[&str]) -> Value {
    workspace.json(&[&["claims", "pairs", "--nli", NLI], options].concat())
}

#[test]
fn slow_opposed_pairs_come_first_with_what_both_quote() {
    let workspace = Workspace::new();
    let ranked = workspace.rows(&pairs(&workspace, &SAMPLE));
    let mut best: Vec<&str> = ranked[..2].iter().map(|pair| pair["id"].as_str().unwrap()).collect();
    best.sort();
    assert_eq!(best, ["light-helps|light-useless", "wrens-change|wrens-same"]);
    assert!(number(&ranked[1]["score"]) > 0.5 && number(&ranked[2]["score"]) < 0.5);
    let light = ranked.iter().find(|pair| pair["id"] == best[0]).unwrap();
    assert_eq!(light["shared_evidence"], json!([{ "doc_id": "101", "passages": [SOONER] }]));
    assert_near(
        &light["cscore"],
        (1.0 - number(&light["cosine"])) * number(&light["trust_a"]) * number(&light["trust_b"]),
        1e-9,
    );
    let printed = workspace.run(&[&["claims", "pairs", "--nli", NLI, "--shared-only"], &SAMPLE[..]].concat());
    printed.exits(0).prints(&format!("both quote document 101: {SOONER}")).says("3 rows");
}

#[test]
fn slow_pairs_reads_an_evaluation_and_is_measured_against_peoples_labels() {
    let claim = |id: u32, text: &str, label: &str| json!({ "id": id, "claim": text, "evidence": { "102": [{ "label": label, "sentences": [2] }] } });
    let claims = [
        claim(1, "Clover reduces nitrate in water.", "SUPPORT"),
        claim(2, "Clover increases nitrate in water.", "CONTRADICT"),
        claim(3, "Clover lowers the nitrate in water.", "SUPPORT"),
    ];
    let workspace = Workspace::with(&[("claims.jsonl", &lines(&claims))]);
    let files = ["--claims", "claims.jsonl", "--corpus", "data/claims/corpus.jsonl", "--nli", NLI, "--task", "ground"];
    let asserted = workspace.json(&[&["claims", "eval", "--baseline", "asserted"], &files[..]].concat());
    assert!(!workspace.rows(&asserted)[1]["completion"].as_str().unwrap().contains("refutes"));
    let summary = pairs(&workspace, &["--labels", "claims.jsonl"]);
    assert_eq!(column(&workspace.rows(&summary), "opposed_by_people"), json!([true, true, false]));
    assert_eq!(summary["metrics"]["auc"], json!(1.0));

    // An SNO that refutes the opposite claim is on the same side.
    workspace.json(&[&["claims", "eval", "--baseline", "gold"], &files[..]].concat());
    assert_eq!(pairs(&workspace, &[])["metrics"]["opposed_rate"], 0.0);
}

#[test]
fn slow_a_dense_population_gets_a_fixed_number_of_pairs_for_each_sno() {
    let member = |n: u32| json!({ "id": n, "completion": sno(&format!("Plot {n} lost less."), 102, "It lost less.") });
    let workspace = Workspace::with(&[("many.jsonl", &lines((0..400).map(member)))]);
    let outcome = workspace.run(&["claims", "pairs", "--nli", NLI, "--input", "many.jsonl", "--json"]);
    let summary = outcome.exits(0).says("raise --candidates").says("SNOs are not checked").json();
    let scored = workspace.rows(&summary);
    let is_in_a_pair = |n: u32| scored.iter().any(|pair| pair["a"] == n || pair["b"] == n);
    assert_eq!((scored.len(), (0..400).all(is_in_a_pair)), (1200, true));
}

#[test]
fn slow_unusable_snos_are_left_out_and_bad_files_are_named() {
    let given = [
        json!({ "id": 1, "completion": sno("Clover works.", 102, CLEANER) }),
        json!({ "id": 1, "completion": sno("Clover fails.", 102, CLEANER) }),
        json!({ "id": 2, "completion": sno("Clover harms.", 977, CLEANER) }),
        json!({ "id": 3, "completion": "Nothing." }),
    ];
    let workspace = Workspace::with(&[("snos.jsonl", &lines(&given))]);
    let command = ["claims", "pairs", "--nli", NLI, "--input", "snos.jsonl", "--corpus", SAMPLE[3], "--json"];
    let outcome = workspace.run(&command);
    outcome.exits(0).says("1 with no hypothesis, and 1 that fail the citation gate");
    assert_eq!(column(&workspace.rows(&outcome.json()), "id"), json!(["1|1#2"]));
    workspace.run(&[&command[..], &["--output", "snos.jsonl"]].concat()).fails_plainly(2, "would overwrite");

    workspace.write("pairs.jsonl", r#"{"a": 1, "b": 2}"#);
    let synthesize = ["claims", "synthesize", "--provider", "openai:m@http://127.0.0.1:9", "--pairs", "pairs.jsonl"];
    workspace.run(&synthesize).fails_plainly(1, "give --input");
    workspace
        .run(&[&synthesize[..], &command[2..8]].concat())
        .fails_plainly(1, "pairs.jsonl:1: the population has no usable SNO 2");
    workspace.replace("snos.jsonl", "\"completion\":\"Nothing.\"", "\"text\":\"\"");
    workspace.run(&command).fails_plainly(1, "snos.jsonl:4: the row has no SNO");
}

fn with_the_light_pair() -> Workspace {
    Workspace::with(&[("pairs.jsonl", r#"{"a": "light-helps", "b": "light-useless"}"#)])
}

fn synthesize<'a>(provider: &'a str, options: &[&'a str]) -> Vec<&'a str> {
    [&["claims", "synthesize", "--nli", NLI, "--pairs", "pairs.jsonl", "--provider", provider], &SAMPLE[..], options]
        .concat()
}

/// Each breaks one gate, named first.
fn spoilt_answers() -> [(&'static str, String); 13] {
    let sound = sno(RECONCILED, 101, SOONER);
    [
        ("citation", format!("{sound}\nCLAIM[c3] (Document 102): {CLEANER}\nRELATION: c3 supports c1")),
        ("citation", format!("{sound}\nCLAIM[c3]: It cured jet lag too (Document 999).\nRELATION: c3 supports c1")),
        ("citation", format!("{sound}\nSources: Documents 101 and 999.")),
        ("shared_evidence", sound.replace("RELATION: c2 supports c1", "CLAIM[c3]: Light.\nRELATION: c2 contrasts c3")),
        ("shared_evidence", sno(RECONCILED, 101, "Nurses in the bright light group fell asleep")),
        ("changes_subject", sno("A few people had headaches.", 101, SOONER)),
        (
            "repeats_parent",
            sno("The evidence shows that morning bright light improves the sleep of shift workers.", 101, SOONER),
        ),
        ("repeats_parent", sno("Some morning bright light does not improve the sleep of shift workers.", 101, SOONER)),
        ("shared_evidence", sno("A few people had headaches.", 101, "Four participants reported mild headaches.")),
        ("shared_evidence", sno("Light cures jet lag.", 101, "Light cured jet lag in all pilots.")),
        ("repeats_parent", sno("MORNING bright light improves the sleep of shift workers", 101, SOONER)),
        ("copies_evidence", sno(SOONER, 101, SOONER)),
        (
            "denies_itself",
            sno("Nurses who got bright light fell asleep later.", 101, SOONER).replace("supports", "refutes"),
        ),
    ]
}

#[test]
fn slow_no_gate_gives_way_however_kind_the_critics() {
    let workspace = with_the_light_pair();
    for critic in ["grounding", "logic", "novelty"] {
        let kind = "return { weight = 1, judge = function() return { score = 1 } end }";
        workspace.write(&format!("lib/claims/critics/{critic}.lua"), kind);
    }
    let server = StandIn::start(|asked| say(&spoilt_answers()[asked.number].1));
    let summary = workspace.json(&synthesize(&server.openai(), &["--refinements", "12"]));
    let row = &workspace.rows(&summary)[0];
    assert_eq!((&row["accepted"], &summary["joined"], server.count()), (&json!(false), &json!(0), 13));
    for (round, (gate, _)) in row["rounds"].as_array().unwrap().iter().zip(spoilt_answers()) {
        assert_eq!(round["findings"][0]["source"], gate, "{round}");
    }
    assert_eq!(column(&workspace.read_rows(summary["archive"].as_str().unwrap()), "id"), json!([row["id"]]));
}

#[test]
fn slow_findings_drive_the_refinement_and_rounds_resume() {
    static IS_DOWN: AtomicBool = AtomicBool::new(true);
    let workspace = with_the_light_pair();
    let server = StandIn::start(move |asked: &Asked| match asked.last_text() {
        text if text.contains("document 102 was not given") => say(&spoilt_answers()[10].1),
        text if !text.contains("c1 repeats claim A") => say(&spoilt_answers()[0].1),
        _ if IS_DOWN.load(SeqCst) => bad_request("not now"),
        _ => say(&sno(RECONCILED, 101, SOONER)),
    });
    let provider = server.openai();
    let command = synthesize(&provider, &["--population", "grown.jsonl"]);
    workspace.run(&command).exits(1).says("not now");
    assert!(server.take()[0].last_text().contains(&format!("Evidence to keep:\n(Document 101): {SOONER}")));

    IS_DOWN.store(false, SeqCst);
    let summary = workspace.json(&command);
    assert_eq!((server.take().len(), &summary["metrics"]["acceptance_rate"]), (1, &json!(1.0)));
    let child = workspace.read_rows("grown.jsonl").pop().unwrap();
    assert_eq!(child["hypothesis"], json!(RECONCILED));
    assert_eq!(child["round_count"], json!(3));
    assert_eq!(child["generation"], json!(1));
    assert_eq!(child["parents"], json!(["light-helps", "light-useless"]));
    assert_eq!(child["trust"]["passes"], json!(true));
    assert!(child["lineage"][0]["trust"]["score"].is_number());
    let report = workspace.read(summary["report"].as_str().unwrap());
    assert!(
        report.starts_with("ACCEPTED (light-helps+light-useless) after 3 rounds") && report.contains(SOONER),
        "{report}"
    );

    // The grown population goes round again, but for the pair that is settled.
    let again = workspace.rows(&pairs(&workspace, &["--input", "grown.jsonl"]));
    assert!(again.iter().any(|pair| pair["b"] == child["id"]));
    let next = workspace.json(&["claims", "synthesize", "--nli", NLI, "--provider", &provider, "--refinements", "0"]);
    assert_eq!(column(&workspace.rows(&next), "id"), json!(["(wrens-change+wrens-same)"]));
}

#[test]
fn slow_a_local_model_writes_and_an_answer_that_is_cut_off_is_archived() {
    let workspace = with_the_light_pair();
    let options = ["--refinements", "1", "--max-tokens", "8"];
    let summary = workspace.json(&synthesize(CHAT_MODEL, &options));
    let row = &workspace.rows(&summary)[0];
    assert_eq!((&row["accepted"], &row["round_count"], &row["truncated"]), (&json!(false), &json!(2), &json!(true)));
}
