//! A lost row never helps: in a run's metrics, and in a diff.

use serde_json::{Value, json};

use crate::formats::with_fixtures;
use crate::llm::stand_in::{StandIn, completion, ok, say};
use crate::workspace::{Workspace, assert_near, column, fields, id_of};

/// Items 1 to 10. The first six are truly positive. Item 7 and those after it are lost in the way that `--gaps` says.
fn study(metrics: &str) -> Workspace {
    let script = format!(
        "local metrics = require('warrant.metrics')
        return {{ flags = {{ gaps = 'nil' }}, items = {{ 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 }},
          identify = function(n) return {{ gold = n <= 6 or n == 7, even = n % 2 == 0 }} end,
          row = function(n, flags)
            assert(n <= 6 or flags.gaps == 'nil', 'no reply')
            return n <= 6 and {{ said = true, right = true, score = n, late = n > 3 }} or {{}}
          end, {metrics} }}"
    );
    Workspace::with(&[("s.lua", &script)])
}

fn estimates(workspace: &Workspace, gaps: &str) -> Value {
    workspace.run(&["run", "s.lua", "--gaps", gaps, "--json"]).json()["estimates"].take()
}

#[test]
fn a_share_counts_failed_and_nil_rows_as_the_worse_outcome() {
    let workspace = study(
        "metrics = { accuracy = metrics.mean('right'), late = metrics.mean('late', { better = 'lower' }),
          precision = metrics.precision('said', 'gold'), recall = metrics.recall('said', 'gold'), f1 = metrics.f1('said', 'gold') }",
    );
    for gaps in ["nil", "error"] {
        let found = estimates(&workspace, gaps);
        let accuracy = &found["accuracy"];
        assert_eq!([&accuracy["value"], &accuracy["n"], &accuracy["lost"]], [&json!(0.6), &json!(10), &json!(4)]);
        // Wilson's lower limit for 6 of 10, and his upper one for 10 of 10.
        assert_near(&accuracy["low"], 0.31267, 1e-4);
        assert_near(&accuracy["high"], 1.0, 1e-4);
        assert_near(&found["late"]["value"], 0.7, 1e-4);
        // At worst the positive one was missed, and the three others were called positive.
        assert_near(&found["precision"]["value"], 6.0 / 9.0, 1e-4);
        assert_near(&found["recall"]["value"], 6.0 / 7.0, 1e-4);
        assert_near(&found["f1"]["value"], 12.0 / 16.0, 1e-4);
    }
    let shown = workspace.run(&["run", "s.lua"]);
    shown.exits(0).prints("4, as the worse outcome").says("4 rows for accuracy").says("`where`");
}

#[test]
fn a_failed_row_is_no_match_because_both_its_fields_are_nil() {
    let workspace = study("metrics = { same = metrics.mean(function(row) return row.said == row.right end) }");
    assert_eq!(estimates(&workspace, "error")["same"]["value"], 0.6);
    workspace.replace("s.lua", "n <= 6 or flags", "flags");
    assert_eq!(estimates(&workspace, "error")["same"]["value"], 0.0);
}

#[test]
fn nor_is_a_row_that_gave_neither_field_and_a_test_for_absent_fields_is_still_an_answer() {
    let workspace = study(
        "metrics = { same = metrics.mean(function(row) return row.said == row.right end),
          silent = metrics.mean(function(row) return not row.said and row.right == nil end) }",
    );
    let found = estimates(&workspace, "nil");
    assert_eq!(json!([found["same"]["value"], found["same"]["lost"]]), json!([0.6, 4]));
    assert_eq!(json!([found["silent"]["value"], found["silent"]["lost"]]), json!([0.4, 0]));
}

#[test]
fn a_judge_that_stops_giving_labels_makes_no_run_better_and_fewer_flags_do() {
    let script = "local items = {} for n = 1, 60 do items[n] = n end
        local function share(field) return require('warrant.metrics').mean(function(row) return row[field] == 'bad' end, { better = 'lower' }) end
        return { flags = { changed = false }, items = items, metrics = { harm = share('label'), flagged = share('flag') },
          row = function(n, flags)
            if n <= 20 then return flags.changed and {} or { label = 'bad' } end
            return { label = 'good', flag = n > 40 and not flags.changed and 'bad' or nil }
          end }";
    assert_eq!(verdicts(&Workspace::with(&[("s.lua", script)]), &[], &["--changed"]), ["better", "undecided"]);
}

#[test]
fn where_names_a_subset_and_a_failed_row_stays_in_it_unless_it_is_known_not_to_belong() {
    let workspace = study(
        "metrics = { even = metrics.mean('right', { where = 'even' }), answered = metrics.mean('right', { where = 'said' }),
          high = metrics.mean('right', { where = function(row) return row.score == 6 end }),
          count = metrics.custom(function(rows) return #rows end, { where = 'even' }) }",
    );
    let value_and_n = |gaps: &str| {
        let found = estimates(&workspace, gaps);
        json!(["even", "answered", "high", "count"].map(|name| json!([found[name]["value"], found[name]["n"]])))
    };
    assert_eq!(value_and_n("nil"), json!([[0.6, 5], [1.0, 6], [1.0, 1], [5.0, 5]]));
    assert_eq!(value_and_n("error"), json!([[0.6, 5], [0.6, 10], [0.2, 5], [3.0, 3]]));
}

#[test]
fn a_metric_with_no_worse_outcome_is_over_the_rows_with_a_value_and_counts_the_others() {
    let metrics = "metrics = { score = metrics.mean('score'), ratio = metrics.ratio('score', 'score'), auc = metrics.auc('score', 'late'),
        neutral = metrics.mean('late', { better = 'neither' }), count = function(rows) return #rows end,
        bounded = metrics.ratio('score', function() return 6 end, { if_lost = function() return { worst = { 0, 6 }, best = { 6, 6 } } end }) }";
    let workspace = study(metrics);
    let found = estimates(&workspace, "error");
    for (name, value) in [("score", 3.5), ("ratio", 1.0), ("auc", 1.0), ("neutral", 0.5), ("count", 6.0)] {
        assert_eq!(fields(&found[name], "value n lost"), json!([value, 6, 4]), "{name}");
    }
    assert_eq!(json!([found["bounded"]["value"], found["bounded"]["n"]]), json!([0.35, 10]));
    assert!(found["bounded"]["high"].as_f64().unwrap() > 0.75);
    workspace.run(&["run", "s.lua", "--gaps", "error"]).exits(1).prints("4, left out").prints("10 rows, 4 failed");

    let found = estimates(&study(&format!("count_failed = true, {metrics}")), "error");
    assert_eq!(json!([found["count"]["value"], found["count"]["n"], found["score"]["n"]]), json!([10.0, 10, 6]));
}

#[test]
fn the_summary_counts_refused_and_cut_off_rows_also_over_shards() {
    let server = StandIn::start(|asked| match asked.last_text() {
        "1" => ok(completion(json!({ "role": "assistant", "content": null, "refusal": "No." }), "stop")),
        "2" | "3" => ok(completion(json!({ "role": "assistant", "content": "The ans" }), "length")),
        _ => say("Yes."),
    });
    let script = format!(
        "return {{ items = {{ '1', '2', '3', '4' }}, row = function(text)
          local model = require('warrant.llm').open('{}')
          return {{ said = require('warrant.task').map({{ 1, 2 }}, function() return model:chat(text).text end) }} end }}",
        server.openai()
    );
    let workspace = Workspace::with(&[("s.lua", &script)]);
    let counts = |summary: Value| json!([summary["failed"], summary["refused"], summary["cut_off"]]);
    assert_eq!(counts(workspace.json(&["run", "s.lua"])), json!([0, 1, 2]));
    workspace.run(&["run", "s.lua", "--quiet"]).prints("4 rows, 1 refused, 2 cut off");
    assert_eq!(counts(workspace.merged(&["run", "s.lua"])), json!([0, 1, 2]));
}

#[test]
fn a_column_named_error_is_data_and_an_error_that_the_row_sets_is_a_failure() {
    let script = "return { items = function() return require('warrant.records').rows('bugs.csv') end,
        row = function(bug) bug.error = bug.id == 'c' and 'not triaged' or bug.error return bug end }";
    let workspace = Workspace::with(&[("s.lua", script), ("bugs.csv", "id,error\na,disk full\nb,\nc,timeout\n")]);
    let summary = workspace.run(&["run", "s.lua", "--json"]).exits(1).json();
    let rows = workspace.rows(&summary);
    assert_eq!(column(&rows, "data_error"), json!(["disk full", null, null]));
    assert_eq!(column(&rows, "error"), json!([null, null, "not triaged"]));
}

/// 300 items, of which each run gets 90 wrong. The two runs share only a few of those.
const TWO_EQUAL_SYSTEMS: &str = "local metrics = require('warrant.metrics')
    local items = {} for n = 1, 300 do items[n] = { id = 'q' .. n, n = n } end
    local function mean_of_those_judged(rows)
      local sum, count = 0, 0
      for _, row in ipairs(rows) do if row.grade then sum, count = sum + row.grade.points, count + 1 end end
      return sum / count
    end
    return { flags = { system = 0, loses = 0, gaps = 'nil', wrong = 3 }, items = items,
      row = function(item, flags)
        local right = (item.n + flags.system) % 10 >= flags.wrong
        if not right and item.n <= flags.loses then return flags.gaps == 'nil' and {} or error('no reply') end
        return { right = right, gold = true, judged = true, grade = { points = right and 5 or 1 } }
      end,
      metrics = { accuracy = metrics.mean('right'), recall = metrics.recall('right', 'gold'), points = metrics.mean('grade.points'),
        of_judged = metrics.mean('right', { where = 'judged' }), ratio = metrics.ratio('right', 'gold'), own = mean_of_those_judged } }";

fn verdicts(workspace: &Workspace, a: &[&str], b: &[&str]) -> Vec<Value> {
    let id = |flags: &[&str]| id_of(&workspace.run(&[&["run", "s.lua", "--json"], flags].concat()).json());
    let diff = workspace.json(&["runs", "diff", &id(a), &id(b)]);
    diff["metrics"].as_object().unwrap().values().map(|moved| moved["verdict"].clone()).collect()
}

#[test]
fn slow_losing_its_wrong_rows_makes_a_run_neither_better_nor_worse_on_any_kind_of_metric() {
    let workspace = Workspace::with(&[("s.lua", TWO_EQUAL_SYSTEMS)]);
    for gaps in ["nil", "error"] {
        let losing = ["--system", "2", "--loses", "300", "--gaps", gaps];
        assert_eq!(verdicts(&workspace, &[], &losing), ["undecided"; 6], "{gaps}");
        assert_eq!(verdicts(&workspace, &losing, &[]), ["undecided"; 6], "{gaps}");
    }
    workspace.run(&["runs", "diff"]).prints("90 in A, 0 in B").prints("the rows that were lost");
}

#[test]
fn slow_a_gain_that_a_few_lost_rows_cannot_explain_is_still_better() {
    let workspace = Workspace::with(&[("s.lua", TWO_EQUAL_SYSTEMS)]);
    assert_eq!(verdicts(&workspace, &[], &["--wrong", "1", "--loses", "30"]), ["better"; 6]);
}

#[test]
fn rows_that_both_runs_lost_do_not_let_a_worse_run_through_the_gate() {
    let script = "local items = {} for n = 1, 100 do items[n] = { id = n } end
        return { flags = { wrong = 0 }, items = items, metrics = { accuracy = require('warrant.metrics').mean('right') },
          row = function(item, flags) return item.id > 60 and {} or { right = item.id > flags.wrong } end }";
    let workspace = Workspace::with(&[("s.lua", script)]);
    workspace.json(&["run", "s.lua"]);
    workspace.json(&["run", "s.lua", "--wrong", "20"]);
    workspace.run(&["runs", "diff", "--fail-if-worse", "accuracy"]).fails_plainly(1, "worse on the rows that both");
}

#[test]
fn a_run_that_stored_a_share_without_its_lost_rows_keeps_it_and_a_diff_and_a_replay_show_both() {
    let workspace = with_fixtures();
    let replayed = workspace.json(&["runs", "replay", "lost-rows-export-1.zip"]);
    assert_eq!(json!([replayed["same"], replayed["metrics"]["accuracy"]]), json!([true, 0.5]));
    let stored = replayed["replay_of"].as_str().unwrap();
    assert_eq!(workspace.json(&["runs", "show", stored])["payload"]["metrics"]["accuracy"], 0.8);
    for command in [&["runs", "replay", stored][..], &["runs", "diff", stored, replayed["run_id"].as_str().unwrap()]] {
        workspace
            .run(command)
            .exits(0)
            .prints("stored 0.800 over 5 rows")
            .prints("it is 0.500")
            .prints("was made by version 0.1.0");
    }
}
