//! Files that warrant has written in each of its formats, which every later version must open.
//! They are never made again: a new format gets a new file beside them. `release::stored_runs` has more, and the cocoons.

use serde_json::json;

use crate::workspace::{CACHE, Workspace, column, in_checkout};

const RUN: &str = "20261227-053102-90388b";

pub fn with_fixtures() -> Workspace {
    let workspace = Workspace::new();
    workspace.copy_in(&in_checkout("tests/fixtures/formats"), "");
    workspace
}

#[test]
fn a_run_is_shown_and_its_metrics_are_computed_again() {
    let workspace = with_fixtures();
    assert_eq!(workspace.json(&["runs", "show", RUN])["payload"]["metrics"], json!({ "yes": 0.5 }));
    workspace.run(&["runs", "diff", RUN, RUN]).exits(0).prints("2 rows paired, 0 flipped").prints("0.500");
}

#[test]
fn a_cache_answers_as_the_workspaces_own() {
    for file in ["cache-2.sqlite", "cache-3.sqlite"] {
        let workspace = with_fixtures();
        workspace.write(CACHE, workspace.bytes(file));
        let replayed = workspace.json(&["runs", "replay", RUN, "--offline"]);
        assert_eq!((&replayed["same"], &replayed["calls"]["cached"]), (&json!(true), &json!(2)), "{file}");
    }
}

#[test]
fn a_cache_answers_read_only_and_its_calls_are_exported() {
    let workspace = with_fixtures();
    workspace.write("warrant.lua", "return { read_caches = { 'cache-2.sqlite' } }");
    let run = workspace.json(&["run", "ask.lua", "--offline"]);
    assert_eq!(run["metrics"], json!({ "yes": 0.5 }));
    assert_eq!(workspace.json(&["runs", "export", run["run_id"].as_str().unwrap()])["calls"], 2);
}

#[test]
fn a_run_that_got_one_draw_for_four_requests_replays_from_its_export_and_its_cache() {
    let workspace = with_fixtures();
    let from_export = workspace.json(&["runs", "replay", "repeats-export-1.zip"]);
    workspace.write(CACHE, workspace.bytes("repeats-cache-3.sqlite"));
    let from_cache = workspace.json(&["runs", "replay", from_export["replay_of"].as_str().unwrap()]);
    for replayed in [from_export, from_cache] {
        assert_eq!((&replayed["same"], &replayed["calls"]["cached"]), (&json!(true), &json!(4)));
    }
    workspace.run(&["run", "repeats.lua", "--offline"]).exits(1).says("another draw");
}

#[test]
fn a_cache_gives_each_draw_and_knows_who_took_an_older_reply_and_what_is_retired() {
    let workspace = with_fixtures();
    workspace.write(CACHE, workspace.bytes("repeats-cache-4.sqlite"));
    let rows = workspace.rows(&workspace.json(&["run", "repeats.lua", "--offline"]));
    assert_eq!(column(&rows, "first"), json!(["bird 3", "bird 1"]));
    assert_eq!(column(&rows, "second"), json!(["bird 4", "bird 2"]));
    workspace.json(&["cache", "retire", "--undo", "openai:m@http://127.0.0.1:33814/v1", "m-0"]);
}

#[test]
fn a_transcript_that_does_not_say_what_made_its_results_follows_an_edited_tool() {
    let workspace = with_fixtures();
    workspace.replace("episode.lua", "episode.finish(args)", "episode.finish({ sum = args.sum * 2 })");
    workspace.run(&["run", "episode.lua", "transcript-1.jsonl", "--offline"]).exits(0).prints("finished\t10");
}

#[test]
fn a_transcript_gives_its_outcome_and_replays() {
    let workspace = with_fixtures();
    for arguments in [&["transcript-1.jsonl", "--offline"][..], &["again.jsonl", "--replay", "transcript-1.jsonl"]] {
        workspace.run(&[&["run", "episode.lua"], arguments].concat()).exits(0).prints("finished\t5");
    }
}

#[test]
fn an_export_replays_from_its_own_calls() {
    let replayed = with_fixtures().json(&["runs", "replay", "export-1.zip"]);
    assert_eq!((&replayed["same"], &replayed["calls"]["cached"]), (&json!(true), &json!(4)));
}

#[test]
fn a_checkpoint_takes_the_step_that_its_trainer_took_next() {
    let code = "local trainer = require('warrant.train').open('local:base')
        local data = { { tokens = { 0, 1, 2 }, weights = { 0, 1, 1 } } }
        trainer:load('adapter-1', { optimizer = true })
        local before = trainer:forward_backward(data).loss
        trainer:step({ learning_rate = 0.05 })
        print(('%.3f %.3f'):format(before, trainer:forward(data).loss))";
    with_fixtures().lua(code).exits(0).prints("1.694 1.735");
}

#[test]
fn a_training_run_resumes_from_its_state_and_its_adapter_is_the_latest() {
    let code = "for _, key in ipairs({ 'state-1', 'state-2' }) do
            local checkpoints = require('claims.train.checkpoints').open({ 'none', key }, true)
            print(checkpoints.newest.step, checkpoints.newest.path, checkpoints.rows[2].loss)
        end
        print(require('claims.train.adapters').require_latest().base_model)";
    with_fixtures().lua(code).exits(0).prints("2\tadapter-1\t1.5\n2\tadapter-1\t1.5\nbase\n");
}

#[test]
fn a_saved_index_is_searched() {
    let code = "print(require('warrant.search').load('index-1.json'):search('singing wren')[1].index)";
    assert_eq!(with_fixtures().lua(code).exits(0).stdout, "2\n");
}
