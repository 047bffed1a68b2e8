//! Ctrl-C, kills and fatal errors.

use std::process::Child;

use serde_json::json;

use crate::workspace::{EMBEDDER, Finish, NLI, Outcome, Running, Workspace, column, send, wait_until};

fn interrupt_when_ready(workspace: &Workspace, child: Child) -> Outcome {
    wait_until("the script is ready", || workspace.path("ready").exists());
    send("INT", &child);
    child.outcome()
}

#[test]
fn ctrl_c_stops_a_script_however_it_resists() {
    for code in [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "while true do xpcall(function() while true do end end, function() while true do end end) end",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "while true do task.try_map({ 1 }, function() while true do end end) end",
        "while true do pcall(task.sleep, 1000) end",
        "table.sort({ 1, 2 }, function() while true do end end)",
    ] {
        let workspace = Workspace::new();
        let code = format!("local task = require('warrant.task') require('warrant.fs').write('ready', '') {code}");
        interrupt_when_ready(&workspace, workspace.spawn(&["run", "-e", &code])).exits(130).says("interrupted");
    }
}

#[test]
fn ctrl_c_keeps_finished_rows_and_marks_the_run() {
    let script = "return { items = { 1, 2, 3, 4 }, metrics = { n = function(rows) return #rows end }, row = function(n)
        if n == 2 then require('warrant.task').sleep(1000) end
        if n == 4 then require('warrant.fs').write('ready', '') while true do end end
        return { n = n }
    end }";
    let workspace = Workspace::with(&[("whole.jsonl", "earlier rows")]);
    let child = workspace.spawn(&["run", "-e", script, "--json", "--output", "whole.jsonl", "--overwrite"]);
    let summary = interrupt_when_ready(&workspace, child).exits(130).json();
    assert_eq!(workspace.read("whole.jsonl"), "earlier rows");
    assert_eq!(column(&workspace.rows(&summary), "n"), json!([1, 3]));
    assert_eq!(workspace.manifest(&summary)["status"], json!("interrupted"));
    assert_eq!(summary["metrics"], json!({ "n": null }));
}

#[test]
fn slow_a_killed_run_repeats_only_what_was_in_flight() {
    // The last item waits for a file, so the kill always comes before the end.
    let script = format!(
        "local fs, items = require('warrant.fs'), {{}}
        for n = 1, 120 do items[n] = n end
        return {{ items = items, concurrency = 16, row = function(n)
            while n == 120 and fs.exists('hold') do require('warrant.task').sleep(0.1) end
            local scores = require('warrant.models').nli('{NLI}'):score(('Box %d holds apples. '):format(n):rep(n % 5 + 1), 'There is fruit.')
            fs.append('answered', '.')
            return scores
        end }}"
    );
    let workspace = Workspace::with(&[("boxes.lua", &script), ("hold", ""), ("answered", "")]);
    let doomed = Running(workspace.spawn(&["run", "boxes.lua"]));
    wait_until("some calls are answered", || workspace.read("answered").len() >= 40);
    assert_eq!(workspace.json(&["runs", "list"])["runs"][0]["status"], "running");
    drop(doomed);
    assert_eq!(workspace.json(&["runs", "list"])["runs"][0]["status"], "killed");

    let answered = workspace.read("answered").len() as u64;
    std::fs::remove_file(workspace.path("hold")).unwrap();
    let resumed = workspace.json(&["run", "boxes.lua"]);
    assert!((1..=120 - answered).contains(&resumed["calls"]["computed"].as_u64().unwrap()), "{answered} {resumed}");
    assert_eq!(workspace.rows(&resumed), workspace.rows(&workspace.json(&["run", "boxes.lua", "--no-cache"])));
}

#[test]
fn slow_pcall_cannot_swallow_a_broken_cache() {
    let workspace = Workspace::with(&[(".warrant/cache.sqlite", &"not a database ".repeat(100))]);
    let code =
        format!("local e = require('warrant.models').embedder('{EMBEDDER}') pcall(e.embed, e, 'a') print('went on')");
    let outcome = workspace.lua(&code);
    assert_eq!(outcome.exits(1).says("cannot use the cache .warrant/cache.sqlite").stdout, "");
}

#[test]
fn os_exit_gives_its_code_and_closes_the_run() {
    let workspace = Workspace::new();
    workspace.lua("require('warrant.run').id() pcall(os.exit, 3) print('went on')").exits(3);
    assert_eq!(workspace.json(&["runs", "list"])["runs"][0]["status"], "failed");
}

#[test]
fn ctrl_c_that_ends_a_child_ends_the_run() {
    let outcome =
        Workspace::new().run(&["run", "-e", "pcall(os.execute, 'echo child; kill -INT $$') return 1", "--json"]);
    assert_eq!(outcome.exits(130).says("child").json(), json!({ "error": "interrupted" }));
}
