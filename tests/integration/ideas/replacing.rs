//! What `--redo` and a changed corpus do to saved work.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use super::{
    ANNOTATIONS, ARCHETYPES, METHOD, MOTIVATION, RIVERS, ideas, obliging, paper, study, submit, summary, transcripts,
};
use crate::llm::stand_in::{Answer, StandIn, refuse, say};
use crate::workspace::{Running, Workspace, column, lines, wait_until};

const TWO: &str = "blank__blank,evidence_gap__blank";

/// As althist writes it, with no digest.
fn foreign_row(paper_id: &str, motivation: &str) -> Value {
    let annotation = json!({ "opportunity_pattern": { "primary": "evidence_gap" }, "method_paradigm": { "primary": "robustification" } });
    json!({ "paper_id": paper_id, "source": "x-1", "condition": {}, "idea": { "motivation": motivation, "method": METHOD }, "annotation": annotation })
}

fn ingest_a_real_paper(workspace: &Workspace) {
    let record =
        json!({ "title": "Real", "abstract": "It is.", "sources": [{ "title": "Earlier", "abstract": "Text." }] });
    workspace.write("in.jsonl", lines([record]));
    summary(workspace, &["ingest", "--from", "in.jsonl", "--min-sources", "1"]);
}

#[test]
fn a_redo_takes_nothing_before_it_has_a_replacement_and_goes_on_after_a_kill() {
    static STAGE: AtomicUsize = AtomicUsize::new(0);
    let (workspace, _, provider) = study(|asked| match STAGE.load(SeqCst) {
        1 => refuse(401, "", "authentication_error", "no"),
        2 if asked.turn() == 2 && asked.body.to_string().contains("Take this approach") => Answer::Hang,
        _ => obliging(asked),
    });
    let redo = ["ideate", "--provider", &provider, "--limit", "1", "--redo"];
    let folder = format!("data/runs/{RIVERS}");
    summary(&workspace, &redo);
    let before = transcripts(&workspace, &folder);
    STAGE.store(1, SeqCst);
    ideas(&workspace, &redo).exits(1);
    assert_eq!((transcripts(&workspace, &folder), workspace.path("data/superseded").exists()), (before, false));

    STAGE.store(2, SeqCst);
    let doomed = Running(workspace.spawn(&[&["ideas"], &redo[..]].concat()));
    let redrawn = || transcripts(&workspace, &folder).iter().filter(|one| one[0]["payload"]["attempt"] == 2).count();
    wait_until("eight are replaced", || redrawn() == 8);
    drop(doomed);
    STAGE.store(0, SeqCst);
    ideas(&workspace, &redo[..5]).exits(0).prints("15 of 15").says("stopped with 7 of these");
    let finished = ideas(&workspace, &[&redo[..], &["--json"]].concat());
    assert_eq!(finished.exits(0).json()["new"], 7);
    assert!(!finished.stderr.contains("your own data"), "{}", finished.stderr);
    let counts = ["data/runs", "data/superseded"].map(|folder| transcripts(&workspace, folder).len());
    assert_eq!((redrawn(), counts), (15, [15, 15]));
}

#[test]
fn an_edit_to_what_a_tool_does_asks_for_redo() {
    let (workspace, _, provider) = study(obliging);
    let ideate = ["ideate", "--provider", &provider, "--limit", "1", "--conditions", "blank__blank"];
    summary(&workspace, &ideate);
    for (name, old, new) in [("tools", "CONTEXT = 120", "CONTEXT = 20"), ("substance", "words = 12", "words = 2")] {
        workspace.edit(&format!("ideas.{name}"), old, new);
        ideas(&workspace, &ideate).fails_plainly(1, "other prompts, tools or settings");
        assert_eq!(summary(&workspace, &[&ideate[..], &["--redo"]].concat())["new"], 1);
    }
}

#[test]
fn slow_replaced_episodes_leave_no_idea_label_or_archetype_behind() {
    static STAGE: AtomicUsize = AtomicUsize::new(0);
    let (workspace, _, provider) = study(|asked| match STAGE.load(SeqCst) == 1 && asked.body["tools"].is_array() {
        true if asked.body.to_string().contains("Look for an opening") => say("No."),
        true => submit(asked.turn(), &format!("Anew. {MOTIVATION}")),
        false => obliging(asked),
    });
    let redo = ["ideate", "--provider", &provider, "--limit", "1", "--conditions", TWO, "--redo"];
    summary(&workspace, &redo);
    summary(&workspace, &["annotate", "--provider", &provider]);
    summary(&workspace, &["archetypes", "--provider", &provider]);
    STAGE.store(1, SeqCst);
    ideas(&workspace, &redo).exits(1).prints("1 of 2 episodes");

    assert_eq!(ideas(&workspace, &["analyze", "--json"]).says("are left out: 2").json()["metrics"]["ideas"], 3);
    assert_eq!(
        ideas(&workspace, &["archetypes", "--json"]).says("are left out: 2").json()["metrics"]["placed_rate"],
        0.75
    );
    assert_eq!(ideas(&workspace, &["export", "--json"]).says("stale").json()["metrics"]["ideas"], 4);
    ideas(&workspace, &["annotate", "--provider", &provider]).says("2 stale rows").prints("4 of 4 ideas");
    assert_eq!(summary(&workspace, &["archetypes", "--provider", &provider])["rows"], 4);
    assert_eq!([ANNOTATIONS, "data/superseded/annotations.jsonl"].map(|path| workspace.read_rows(path).len()), [4, 2]);
}

#[test]
fn the_sample_leaves_a_study_when_real_papers_come() {
    let (workspace, server, provider) = study(obliging);
    summary(&workspace, &["ideate", "--provider", &provider, "--limit", "1", "--conditions", TWO]);
    summary(&workspace, &["annotate", "--provider", &provider]);
    ingest_a_real_paper(&workspace);
    summary(&workspace, &["extract", "--provider", &provider]);
    ideas(&workspace, &["annotate", "--provider", &provider]).says("5 stale rows").prints("1 of 1 ideas");
    assert_eq!(summary(&workspace, &["analyze"])["metrics"]["ideas"], 1);
    assert_eq!(summary(&workspace, &["export"])["metrics"], json!({ "ideas": 1, "trajectories": 0 }));

    server.take();
    for sample in [2, 3] {
        summary(&workspace, &["extract", "--provider", &provider, "--force"]);
        assert_eq!((server.take().len(), &paper(&workspace, "real")["idea_origin"]["sample"]), (1, &json!(sample)));
    }
}

#[test]
fn ideas_that_only_the_annotations_hold_outlast_a_partial_redo_unless_they_are_placeholders() {
    let server = StandIn::start(obliging);
    let mut saved: Vec<Value> = ["a", "b", "c"].iter().map(|id| foreign_row(id, MOTIVATION)).collect();
    saved.push(foreign_row("d", "Test motivation."));
    let (workspace, provider) = (Workspace::with(&[(ANNOTATIONS, &lines(&saved))]), server.openai());
    assert_eq!(ideas(&workspace, &["export", "--json"]).says("placeholders").json()["metrics"]["ideas"], 3);

    ingest_a_real_paper(&workspace);
    let annotate = ["annotate", "--provider", &provider, "--redo", "--limit", "1"];
    summary(&workspace, &annotate);
    assert_eq!(workspace.read_rows(ANNOTATIONS), saved);
    summary(&workspace, &[&annotate[..], &["--overwrite"]].concat());
    ideas(&workspace, &["analyze"]).exits(0).says("no annotation, which count as lost: 2");
    assert_eq!(summary(&workspace, &annotate[..3])["new"], 2);
    assert_eq!(summary(&workspace, &annotate[..4])["new"], 0);
    assert_eq!(column(&workspace.read_rows(ANNOTATIONS), "judge"), json!(["m", "m", "m"]));
    assert_eq!(workspace.read_rows("data/superseded/annotations.jsonl"), saved);
    assert!(server.take().iter().all(|request| !request.last_text().contains("Test motivation.")));
}

#[test]
fn a_mistyped_path_stops_a_command_before_it_writes() {
    let workspace = Workspace::with(&[("data/export/trajectories.jsonl", "{}\n")]);
    for command in ["export", "analyze", "archetypes"] {
        for flag in ["--runs-dir", "--papers-dir", "--annotations"] {
            ideas(&workspace, &[command, flag, "typo"]).fails_plainly(1, "typo");
        }
    }
    assert_eq!(workspace.read("data/export/trajectories.jsonl"), "{}\n");
}

#[test]
fn an_empty_archetype_is_in_no_family() {
    let saved =
        [json!({ "key": "p|human|", "archetype": "Unify them." }), json!({ "key": "q|human|", "archetype": " " })];
    let workspace = Workspace::with(&[(ARCHETYPES, &lines(&saved))]);
    let analysis = ideas(&workspace, &["archetypes", "--json"]).says("no archetype, which count as lost: 1").json();
    assert_eq!((&analysis["rows"], &analysis["metrics"]["placed_rate"]), (&json!(2), &json!(0.5)));
    assert!(analysis["enrichment"].as_array().unwrap().iter().all(|row| row["n"] == 1 && row["lost"] == 1));
}
