//! `runs diff`

use serde_json::{Value, json};

use super::{items, run_count, run_study, set_threshold, study};
use crate::workspace::{Outcome, Workspace, assert_near, column, fields, id_of};

fn diff(workspace: &Workspace, arguments: &[&str]) -> Value {
    workspace.json(&[&["runs", "diff"], arguments].concat())
}

fn gated(workspace: &Workspace, ids: &[&str], metrics: &str) -> Outcome {
    workspace.run(&[&["runs", "diff"], ids, &["--fail-if-worse", metrics]].concat())
}

#[test]
fn slow_an_edit_shows_as_its_cause_its_flipped_rows_and_a_paired_interval() {
    let workspace = study();
    let before = run_study(&workspace, &[]);
    set_threshold(&workspace, 0.595);
    let after = run_study(&workspace, &[]);
    // The stored Lua is what counts.
    workspace.write("study.lua", "not Lua");
    workspace.write("lib/rule.lua", "nor this");

    let found = diff(&workspace, &[]);
    assert_eq!([id_of(&found["a"]), id_of(&found["b"])], [before.as_str(), after.as_str()]);
    let accuracy = &found["metrics"]["accuracy"];
    assert_eq!(fields(accuracy, "verdict method n"), json!(["better", "tango", 100]));
    // With no row lost, it is Wilson's interval for 10 of 100.
    assert_near(&accuracy["change"], 0.1, 1e-4);
    assert_near(&accuracy["high"], 0.17437, 1e-4);
    assert_near(&accuracy["low"], 0.05523, 1e-4);
    assert_eq!(found["metrics"]["error_rate"]["verdict"], "better");
    assert_eq!(fields(&found["metrics"]["auc"], "change verdict"), json!([0.0, "undecided"]));
    let flipped = found["flipped"].as_array().unwrap();
    assert_eq!(column(flipped, "id"), (60..70).map(|n| format!("i{n}")).collect::<Value>());
    assert_eq!(
        flipped[0]["changes"],
        json!([{ "path": "right", "a": false, "b": true }, { "path": "said", "a": false, "b": true }])
    );

    let shown = workspace.run(&["runs", "diff"]);
    shown.exits(0).prints("lib/rule.lua").prints("-  threshold = 0.695,").prints("+  threshold = 0.595,");
    shown
        .prints("100 rows paired, 10 flipped")
        .prints("[i60] (better) item number 60")
        .prints("better: beyond noise in accuracy");
    gated(&workspace, &[], "accuracy").exits(0);
    gated(&workspace, &[&after, &before], "accuracy").fails_plainly(1, "accuracy is worse").prints("worse");
    gated(&workspace, &[&after, &before], "auc,error_rate").fails_plainly(1, "error_rate is worse");
    gated(&workspace, &[], "acuracy").fails_plainly(2, "did you mean 'accuracy'");
    gated(&workspace, &[], "mean_p").fails_plainly(2, "no direction");
    assert_eq!(run_count(&workspace), 2);
}

#[test]
fn a_few_flips_are_undecided_and_pass_the_gate() {
    let workspace = study();
    run_study(&workspace, &[]);
    set_threshold(&workspace, 0.715);
    run_study(&workspace, &[]);
    let found = diff(&workspace, &["--fail-if-worse", "accuracy"]);
    assert_eq!((&found["verdict"], &found["rows"]["flipped"]), (&json!("undecided"), &json!(2)));
}

#[test]
fn rows_pair_by_id_and_the_unpaired_are_left_out_and_the_failed_count_as_wrong() {
    let workspace = study();
    run_study(&workspace, &["--limit", "90"]);
    workspace.write("items.jsonl", items((4..=100).rev()));
    run_study(&workspace, &["--broken", "5", "--shift", "0.001"]);
    let found = diff(&workspace, &[]);
    let counts = fields(&found["rows"], "paired only_a only_b failed_a failed_b flipped changed");
    assert_eq!(counts, json!([87, 3, 10, 0, 2, 2, 85]));
    assert_eq!(found["metrics"]["accuracy"]["n"], 87);
    assert_near(&found["metrics"]["accuracy"]["change"], -2.0 / 87.0, 1e-4);
    // The two lost rows could outweigh so small a shift.
    assert_eq!(found["metrics"]["mean_p"]["verdict"], "undecided");
    assert_eq!(column(&found["cause"]["arguments"], "name"), json!(["--broken", "--limit", "--shift"]));
    assert_eq!(found["cause"]["inputs"][0]["path"], "items.jsonl");
    assert_eq!(diff(&workspace, &["--tolerance", "0.02"])["rows"]["changed"], 0);
    assert_eq!(diff(&workspace, &["--ignore", "p"])["rows"]["changed"], 0);
    run_study(&workspace, &["--broken", "5", "--shift", "0.002"]);
    assert_eq!(diff(&workspace, &[])["metrics"]["mean_p"]["verdict"], "higher");
}

#[test]
fn a_run_in_which_everything_failed_does_not_pass_the_gate() {
    let workspace = study();
    run_study(&workspace, &[]);
    run_study(&workspace, &["--broken", "100"]);
    gated(&workspace, &[], "accuracy").fails_plainly(1, "cannot be compared").prints("100 failed in B");
}

#[test]
fn slow_rows_that_are_lost_fail_the_gate_and_rounding_does_not() {
    let workspace = study();
    let whole = run_study(&workspace, &[]);
    let gate = |options: &[&str]| gated(&workspace, &[&whole, &run_study(&workspace, options)], "accuracy");
    gate(&["--broken", "3"]).exits(0);
    gate(&["--broken", "40"]).fails_plainly(1, "only 60 of the 100 rows").prints("note: accuracy: B has a value");
    gate(&["--limit", "2"]).fails_plainly(1, "only 2 of the 100 rows");
    run_study(&workspace, &["--shift", "1e-9"]);
    let found = diff(&workspace, &[]);
    assert_eq!((&found["metrics"]["mean_p"]["verdict"], &found["a"]["rows"]), (&json!("undecided"), &json!(100)));
}

#[test]
fn reading_a_runs_lua_again_changes_no_file() {
    let script = "local log = assert(io.open('log.txt', 'w')) require('warrant.fs').append('starts', '.')
        return { items = { 1 }, row = function() log:write('a row'):flush() return { p = 1 } end,
          metrics = { p = require('warrant.metrics').mean('p') } }";
    let workspace = Workspace::with(&[("s.lua", script)]);
    workspace.run(&["compare", "--vary", "seed=1,2", "--", "run", "s.lua"]).exits(0);
    assert_eq!(diff(&workspace, &[])["metrics"]["p"]["n"], 1);
    workspace.run(&["runs", "replay"]).exits(0);
    assert_eq!([workspace.read("log.txt"), workspace.read("starts")], ["a row", ".."]);
}

#[test]
fn rows_of_one_group_count_as_one_piece_of_evidence() {
    let verdict = |group: &str| {
        let script = format!(
            "local items = {{}} for n = 0, 99 do items[n + 1] = n end
            return {{ flags = {{ gain = false }}, items = items, {group}
              row = function(n, flags) return {{ paper = {{ id = n // 10 }}, right = flags.gain and n < 10 }} end,
              metrics = {{ accuracy = require('warrant.metrics').mean('right') }} }}"
        );
        let workspace = Workspace::new();
        workspace.json(&["run", "-e", &script]);
        workspace.json(&["run", "-e", &script, "--gain"]);
        diff(&workspace, &[])["verdict"].take()
    };
    assert_eq!([verdict(""), verdict("group = 'paper.id',")], ["better", "undecided"]);
}

#[test]
fn a_metric_may_lean_on_what_items_sets_up_and_one_that_cannot_be_recomputed_says_so() {
    let script = "local cut, seen = 0, 0
        return { flags = { cut = 1 },
          items = function(flags) cut = flags.cut require('warrant.run').record({ cut = cut }) return { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 } end,
          row = function(n, flags) seen = flags.cut return { n = n } end,
          metrics = { above = require('warrant.metrics').mean(function(row) return row.n > cut end), seen = function() return seen end } }";
    let workspace = Workspace::with(&[("cut.lua", script)]);
    workspace.json(&["run", "cut.lua"]);
    workspace.json(&["run", "cut.lua", "--cut", "9"]);
    let metrics = diff(&workspace, &[])["metrics"].take();
    assert_eq!((&metrics["above"]["b"], &metrics["above"]["verdict"]), (&json!(0.1), &json!("worse")));
    assert_eq!((&metrics["seen"]["b"], &metrics["seen"]["low"]), (&json!(9.0), &Value::Null));
    assert!(metrics["seen"]["note"].as_str().unwrap().contains("alone do not give its stored value"));
    assert_eq!(run_count(&workspace), 2);
}

#[test]
fn a_script_that_is_no_experiment_is_not_run_again() {
    let script = "require('warrant.fs').append('count', '.') require('warrant.run').record({ metrics = { loss = tonumber(arg[1]) } })";
    let workspace = Workspace::with(&[("fit.lua", script)]);
    workspace.run(&["runs", "diff"]).fails_plainly(1, "no complete run");
    workspace.json(&["run", "fit.lua", "0.5"]);
    workspace.run(&["runs", "diff"]).fails_plainly(1, "only one complete run");
    workspace.json(&["run", "fit.lua", "0.25"]);
    workspace
        .run(&["runs", "diff"])
        .exits(0)
        .prints("-0.250")
        .prints(r#"arguments: ["0.5"] → ["0.25"]"#)
        .prints("undecided");
    assert_eq!(workspace.read("count"), "..");
}

#[test]
fn a_new_field_flips_no_row_and_repeated_ids_pair_in_order() {
    let script = |field: &str| {
        format!(
            "return {{ items = {{ {{ id = 1, n = 1 }}, {{ id = 1, n = 2 }} }}, row = function(item) return {{ n = item.n, {field} }} end }}"
        )
    };
    let workspace = Workspace::new();
    workspace.json(&["run", "-e", &script("")]);
    workspace.json(&["run", "-e", &script("extra = true")]);
    workspace
        .run(&["runs", "diff"])
        .exits(0)
        .prints("2 rows paired, 0 flipped; only B has extra")
        .prints("paired in order");
}
