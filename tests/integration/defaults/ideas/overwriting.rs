//! What a user has changed, and what has no whole replacement yet, stays.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;

use crate::ideas::{ANNOTATIONS, ARCHETYPES, RIVERS, ideas, obliging, paper, study, summary, transcripts};
use crate::llm::stand_in::{Answer, StandIn, ok, say};
use crate::workspace::{Workspace, column};

#[test]
fn slow_an_edited_file_stops_its_command_before_any_other_is_written() {
    let commands = [
        ("export", &["ideas.csv", "ideas.md", "rewards.jsonl", "trajectories.jsonl"][..]),
        ("analyze", &["groups.csv", "grid.csv", "sample.grid.svg"]),
        ("archetypes", &["enrichment.csv", "archetypes.csv"]),
    ];
    let workspace = Workspace::new();
    for (command, files) in commands {
        let command = [command, "--into", "out"];
        summary(&workspace, &command);
        for (position, file) in files.iter().enumerate() {
            let (edited, other) = (format!("out/{file}"), format!("out/{}", files[(position + 1) % files.len()]));
            summary(&workspace, &command);
            let content = workspace.read(&edited) + "mine\n";
            workspace.write(&edited, &content);
            std::fs::remove_file(workspace.path(&other)).unwrap();
            ideas(&workspace, &command).fails_plainly(2, "--overwrite").says(&edited);
            assert_eq!((workspace.read(&edited), workspace.path(&other).exists()), (content, false));
            summary(&workspace, &[&command[..], &["--overwrite"]].concat());
            assert!(!workspace.read(&edited).ends_with("mine\n"));
        }
    }
}

#[test]
fn slow_an_export_that_is_not_whole_replaces_nothing() {
    let (workspace, _, provider) = study(obliging);
    let ideate = |papers| summary(&workspace, &["ideate", "--provider", &provider, "--limit", papers]);
    ideate("1");
    summary(&workspace, &["export"]);
    let files = || ["ideas.csv", "trajectories.jsonl"].map(|name| workspace.read(&format!("data/export/{name}")));
    let before = files();
    ideate("2");
    ideas(&workspace, &["export", "--embeddings", "./absent"]).exits(1);
    workspace.write(&format!("data/runs/{RIVERS}/broken.jsonl"), "[]\n");
    ideas(&workspace, &["export"]).fails_plainly(1, "stays as it was");
    assert_eq!(files(), before);
    assert_eq!(summary(&workspace, &["export", "--overwrite"])["metrics"]["trajectories"], 30);
}

#[test]
fn slow_a_redo_keeps_the_old_rows_until_all_are_replaced_and_edited_ones_for_good() {
    let commands = [
        ("annotate", ANNOTATIONS, "judge", ["\"boilerplate_score\":0", "\"boilerplate_score\":1"]),
        ("archetypes", ARCHETYPES, "model", ["Replace a guess", "Unify a guess"]),
    ];
    for (command, path, author, [old, new]) in commands {
        static IS_FAILING: AtomicBool = AtomicBool::new(false);
        let server = StandIn::start(|asked| if IS_FAILING.load(SeqCst) { say("No.") } else { obliging(asked) });
        let (workspace, second) = (Workspace::new(), server.openai().replace(":m@", ":n@"));
        summary(&workspace, &[command, "--provider", &server.openai()]);
        let edited = workspace.read(path).replacen(old, new, 1);
        workspace.write(path, &edited);
        let redo = [command, "--provider", &second, "--redo", "--no-cache"];
        IS_FAILING.store(true, SeqCst);
        ideas(&workspace, &redo).exits(1).says("2 of its rows have no replacement");
        IS_FAILING.store(false, SeqCst);
        ideas(&workspace, &[&redo[..], &["--limit", "1"]].concat()).exits(0).says("stays as it was");
        assert_eq!(workspace.read(path), edited);

        let done_so_far = server.take().iter().filter(|asked| asked.body["model"] == "n").count() - 4;
        summary(&workspace, &redo);
        assert_eq!(done_so_far + server.take().len(), 2);
        assert_eq!(column(&workspace.read_rows(path), author), json!(["m", "n", "n"]));
        assert!(workspace.read(path).contains(new));
        summary(&workspace, &redo[..3]);
    }
}

#[test]
fn extract_keeps_an_idea_that_it_cannot_replace_or_that_was_edited() {
    let server = StandIn::start(|asked| if asked.body["model"] == "bad" { say("No.") } else { obliging(asked) });
    let (workspace, path) = (Workspace::new(), format!("data/papers/{RIVERS}.json"));
    let extract = |model: &str, flag: &str| {
        ideas(&workspace, &["extract", flag, "--provider", &server.openai().replace(":m@", &format!(":{model}@"))])
    };
    extract("m", "--force").exits(0);
    workspace.replace(&path, "forty existing gauges", "fifty existing gauges");
    let edited = paper(&workspace, RIVERS);
    extract("bad", "--force").exits(1);
    extract("n", "--redo").exits(0).prints("3 of 3 papers have an idea, 2 of them new");
    assert_eq!(paper(&workspace, RIVERS), edited);
}

#[test]
fn slow_saved_work_is_not_completed_by_another_model_behind_the_same_name() {
    static IS_SWAPPED: AtomicBool = AtomicBool::new(false);
    let (workspace, _, provider) = study(|asked| {
        let Answer::Whole(_, _, mut body) = obliging(asked) else { unreachable!() };
        body["model"] = json!(if IS_SWAPPED.load(SeqCst) { "small" } else { "large" });
        ok(body)
    });
    let commands = [&["annotate"][..], &["archetypes"], &["ideate", "--conditions", "blank__blank"]];
    let ask = |command: &[&str], limit: &str| {
        ideas(&workspace, &[command, &["--provider", &provider, "--no-cache", "--limit", limit]].concat())
    };
    commands.iter().for_each(|command| _ = ask(command, "1").exits(0));
    IS_SWAPPED.store(true, SeqCst);
    commands.iter().for_each(|command| _ = ask(command, "3").exits(1).says("small").says("large"));
    assert_eq!([ANNOTATIONS, ARCHETYPES].map(|path| workspace.read_rows(path).len()), [1, 1]);
    let has_idea = |transcript: &&Vec<serde_json::Value>| transcript.iter().any(|row| row["kind"] == "final_idea");
    assert_eq!(transcripts(&workspace, "data/runs").iter().filter(has_idea).count(), 1);
}

#[test]
fn slow_shards_that_add_to_one_file_in_turn_are_merged() {
    let (workspace, server) = (Workspace::new(), StandIn::start(obliging));
    for (command, path) in [("annotate", ANNOTATIONS), ("archetypes", ARCHETYPES)] {
        let merged = workspace.merged(&["ideas", command, "--provider", &server.openai()]);
        assert_eq!((&merged["rows"], workspace.read_rows(path).len(), server.take().len()), (&json!(3), 3, 3));
    }
}
