//! The loop that the host runs for an experiment, and the cache under it.

use serde_json::{Value, json};

use crate::backends::copy_model;
use crate::workspace::{CACHE, EMBEDDER, Finish, Workspace, assert_near, column, sha256};

const SQUARES: &str = r#"
local metrics, task = require("warrant.metrics"), require("warrant.task")
return {
  flags = { fail = 0 },
  items = function() return { { id = "a", n = 1 }, { n = 2 }, { n = 3 }, { n = 4 }, { n = 5 } } end,
  row = function(item, flags)
    task.sleep((5 - item.n) / 200)
    assert(item.n ~= flags.fail, "unlucky")
    return { square = item.n * item.n, odd = item.n % 2, draw = math.random(1000000) }
  end,
  show = function(row) return "square " .. row.square .. "\27[2J" end,
  metrics = { mean = metrics.mean("square"), count = function(rows) return #rows end, none = metrics.mean("absent") },
}"#;

const EMBED: &str = r#"
local name, text = ...
require("warrant.models").embedder(name):embed(text)
return require("warrant.run").calls()"#;

#[test]
fn rows_come_in_input_order_with_ids_and_metrics() {
    let workspace = Workspace::with(&[("squares.lua", SQUARES)]);
    let summary = workspace.json(&["run", "squares.lua", "--output", "out/rows.jsonl"]);
    assert_eq!(summary["output"], "out/rows.jsonl");
    assert_eq!(column(&workspace.rows(&summary), "id"), json!(["a", 2, 3, 4, 5]));
    assert_eq!(summary["metrics"], json!({ "count": 5.0, "mean": 11.0, "none": null }));
    let mean = &summary["estimates"]["mean"];
    assert!(mean["low"].as_f64() < Some(11.0) && mean["high"].as_f64() > Some(11.0) && mean["n"] == 5, "{mean}");
    workspace.run(&["run", "squares.lua"]).exits(0).prints("square 1\u{FFFD}[2J\nsquare 4").prints("95% interval");
}

#[test]
fn a_failed_item_keeps_its_row_and_is_counted() {
    let workspace = Workspace::with(&[("squares.lua", SQUARES)]);
    let outcome = workspace.run(&["run", "squares.lua", "--fail", "5", "--json"]);
    let summary = outcome.exits(1).says("item 5: squares.lua:8: unlucky").says("1 of 5 items failed").json();
    assert_eq!(workspace.rows(&summary)[4], json!({ "id": 5, "error": "squares.lua:8: unlucky" }));
    let mean = &summary["estimates"]["mean"];
    assert_eq!((&mean["value"], &mean["n"], &mean["failed"]), (&json!(7.5), &json!(4), &json!(1)));
}

#[test]
fn limit_comes_before_shards_and_neither_changes_a_row() {
    let workspace = Workspace::with(&[("squares.lua", SQUARES)]);
    let rows = |options: &[&str]| workspace.rows(&workspace.json(&[&["run", "squares.lua"], options].concat()));
    let all = rows(&[]);
    assert_eq!(rows(&["--limit", "4", "--shard", "0/2"]), [all[0].clone(), all[2].clone()]);
    assert_eq!(rows(&["--shard", "1/3"]), [all[1].clone(), all[4].clone()]);
    assert_ne!(column(&rows(&["--seed", "1"]), "draw"), column(&all, "draw"));
    workspace.run(&["run", "squares.lua", "--shard", "2/2"]).fails_plainly(2, "I from 0 to N - 1");
}

#[test]
fn the_declared_group_is_what_is_resampled() {
    let workspace = Workspace::with(&[("squares.lua", &SQUARES.replace("flags = {", "group = 'odd', flags = {"))]);
    let mean = &workspace.json(&["run", "squares.lua"])["estimates"]["mean"];
    // The two groups have the means 10 and 35 / 3. For so few, Student's t is 12.706.
    let widened = [10.0, 35.0 / 3.0].map(|end: f64| 11.0 + (end - 11.0) * 12.706_205 / 1.959_964 * 2.0_f64.sqrt());
    for (end, expected) in ["low", "high"].into_iter().zip(widened) {
        assert_near(&mean[end], expected, 1e-4);
    }
}

#[test]
fn a_broken_metric_loses_no_rows() {
    let workspace = Workspace::with(&[("squares.lua", &SQUARES.replace("return #rows", "return rows.x.y"))]);
    let summary = workspace.run(&["run", "squares.lua", "--json"]).exits(1).says("metric count: squares.lua:12").json();
    assert_eq!((&summary["status"], workspace.rows(&summary).len()), (&json!("failed"), 5));
}

#[test]
fn output_never_overwrites_an_input() {
    let script = "return { items = function() return require('warrant.jsonl').rows('in.jsonl') end, row = function(r) return r end }";
    let workspace = Workspace::with(&[("in.jsonl", "{\"a\": 1}\n")]);
    workspace.run(&["run", "-e", script, "--output", "./in.jsonl"]).fails_plainly(2, "would overwrite");
    assert_eq!(workspace.read("in.jsonl"), "{\"a\": 1}\n");
}

#[test]
fn slow_the_first_experiment_is_cached_and_traceable() {
    let workspace = Workspace::new();
    workspace.run(&["init"]).exits(0);
    workspace.run(&["run", "experiment.lua", "--help"]).exits(0).prints("--threshold").prints("--shard");
    let first = workspace.json(&["run", "experiment.lua"]);
    assert_eq!(first["calls"]["computed"], 18);
    assert!(first["metrics"]["auc"].as_f64() > Some(0.9), "{first}");

    let manifest = workspace.manifest(&first);
    let keys: Vec<&String> = manifest.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["format", "stage", "run_id", "timestamp", "status", "payload", "provenance"]);
    let provenance = &manifest["provenance"];
    assert_eq!(provenance["inputs"][0]["sha256"], sha256(workspace.read("data/pairs.jsonl")));
    assert_eq!(column(&provenance["lua"], "path"), json!(["experiment.lua", "warrant.lua"]));
    assert_eq!(provenance["models"][0]["identity"]["files"]["model.safetensors"].as_str().unwrap().len(), 64);
    assert_eq!(workspace.run_file(&first, "lua/experiment.lua"), workspace.read("experiment.lua"));
    assert_eq!(workspace.run_file(&first, "cache_keys.txt").lines().count(), 18);

    let again = workspace.json(&["run", "experiment.lua"]);
    assert_eq!((&again["calls"]["cached"], workspace.rows(&again)), (&json!(18), workspace.rows(&first)));
    let afresh = workspace.json(&["run", "experiment.lua", "--no-cache", "--threads", "1"]);
    assert_eq!((&afresh["calls"]["computed"], workspace.rows(&afresh)), (&json!(18), workspace.rows(&first)));
}

fn computed(workspace: &Workspace, model: &str, text: &str) -> Value {
    workspace.json(&["run", "-e", EMBED, model, text])["computed"].clone()
}

#[test]
fn slow_the_cache_knows_a_model_by_its_files() {
    let workspace = Workspace::new();
    assert_eq!(computed(&workspace, EMBEDDER, "a"), 1);
    copy_model(&workspace, EMBEDDER, "copy");
    assert_eq!(computed(&workspace, "copy", "a"), 0);
    workspace.replace("copy/sentence_bert_config.json", "256", "6");
    assert_eq!(computed(&workspace, "copy", "a"), 1);
    for _ in ["computed", "cached"] {
        let cut = workspace.run(&["run", "-e", EMBED, "copy", "more words than six tokens hold", "--quiet"]);
        cut.exits(0).says("1 model call was cut");
    }
}

#[test]
fn slow_a_read_only_cache_answers_too() {
    let (theirs, ours) = (Workspace::new(), Workspace::new());
    assert_eq!(computed(&theirs, EMBEDDER, "a"), 1);
    std::fs::copy(theirs.path(CACHE), ours.path("theirs.sqlite")).unwrap();
    ours.write("warrant.lua", "return { read_caches = { 'theirs.sqlite' } }");
    assert_eq!([computed(&ours, EMBEDDER, "a"), computed(&ours, EMBEDDER, "b")], [0, 1]);
}

#[test]
fn slow_runs_that_start_together_share_a_new_cache() {
    let workspace = Workspace::new();
    for child in ["a", "b", "c", "a"].map(|text| workspace.spawn(&["run", "-e", EMBED, EMBEDDER, text])) {
        child.outcome().exits(0);
    }
    assert_eq!(workspace.json(&["info"])["cached_calls"], 3);
}

#[test]
fn slow_a_caller_that_is_set_aside_holds_up_no_other() {
    let code = format!(
        "local task, e = require('warrant.task'), require('warrant.models').embedder('{EMBEDDER}')
        local texts = coroutine.wrap(function() coroutine.yield('a') task.sleep(0.001) coroutine.yield(#e:embed('b')) end)
        return task.map(texts, function(text) return #e:embed(text) end)"
    );
    assert_eq!(Workspace::new().json(&["run", "-e", &code])["result"], json!([384, 384]));
}

#[test]
fn a_script_cannot_spoil_what_the_host_records() {
    let script =
        "return { items = { { id = 'a' }, {} }, row = function() return { id = 'mine', v = 2 } end, metrics = {
        a = function(rows) rows[1].v = 0 return 1 end, b = require('warrant.metrics').mean('v') } }";
    let workspace = Workspace::new();
    let summary = workspace.run(&["run", "-e", script, "--json"]).exits(0).says("keeps its item's id").json();
    assert_eq!(column(&workspace.rows(&summary), "id"), json!(["a", "mine"]));
    assert_eq!(summary["metrics"]["b"], json!(2.0));
    workspace.lua("require('warrant.run').record({ estimates = 3 })").exits(1).says("cannot set 'estimates'");
}
