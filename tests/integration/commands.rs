//! `init`, `edit`, `doc`, `test` and `info`.

use serde_json::json;

use crate::workspace::Workspace;

#[test]
fn init_keeps_what_is_there() {
    let workspace = Workspace::with(&[("warrant.lua", "return { seed = 5 }")]);
    assert_eq!(workspace.json(&["init"])["kept"], json!(["warrant.lua"]));
    assert_eq!(workspace.read("warrant.lua"), "return { seed = 5 }");
    assert!(workspace.read(".luarc.json").contains(".warrant/types"));
    assert!(workspace.read(".warrant/types/warrant/models.lua").contains("function models.nli"));
}

#[test]
fn edit_copies_a_file_once_under_any_spelling() {
    let workspace = Workspace::new();
    assert_eq!(workspace.run(&["edit", "claims.verdict"]).exits(0).stdout, "lib/claims/verdict.lua\n");
    workspace.write("lib/claims/verdict.lua", "return 'mine'");
    for name in ["claims/verdict", "lib/claims/verdict.lua"] {
        assert_eq!(workspace.json(&["edit", name]), json!({ "path": "lib/claims/verdict.lua", "copied": false }));
    }
    workspace.lua("return require('claims.verdict')").prints("mine");
    assert_eq!(workspace.json(&["info"])["edited"], json!(["lib/claims/verdict.lua"]));
    workspace.run(&["edit", "claims", "check"]).exits(0).prints("scripts/claims/check.lua");
    workspace.run(&["edit", "claims.verdic"]).fails_plainly(2, "did you mean 'claims.verdict'?");
    workspace.run(&["edit", "warrant.json"]).fails_plainly(2, "has no Lua to edit");
}

#[test]
fn doc_finds_shipped_and_own_names() {
    let own =
        "---My tools.\nlocal m = {}\n\n---Doubles.\n---@param n integer How many.\nfunction m.twice(n) end\nreturn m";
    let workspace = Workspace::with(&[("lib/mine.lua", own)]);
    workspace.run(&["doc"]).exits(0).prints("warrant.topology").prints("My tools.");
    for name in ["warrant.models.nli", "models.nli"] {
        workspace.run(&["doc", name]).exits(0).prints("models.nli(name, options?) -> warrant.Nli").prints("precision?");
    }
    workspace.run(&["doc", "nli:score"]).exits(0).prints("contradiction?: number");
    workspace.run(&["doc", "experiment"]).exits(0).prints("group?");
    workspace.run(&["doc", "mine.twice"]).exits(0).prints("n: integer  How many.");
    workspace.run(&["doc", "json.encod"]).fails_plainly(1, "did you mean 'json.encode'?");
}

#[test]
fn test_reports_each_case_and_fails_if_one_does() {
    let spec = "local test = require('warrant.test')\ntest.case('good', function() end)\ntest.case('bad', function()\ntest.equal(1, 2)\nend)";
    let workspace = Workspace::with(&[
        ("tests/a_spec.lua", spec),
        ("tests/b_spec.lua", "assert(true)"),
        ("tests/helper.lua", "error()"),
    ]);
    workspace.run(&["test"]).exits(1).prints("tests/a_spec.lua:4: expected 2, got 1").prints("2 passed, 1 failed");
    assert_eq!(workspace.json(&["test", "tests/b_spec.lua"])["passed"], 1);
    workspace.run(&["test", "nowhere"]).fails_plainly(1, "there is no *_spec.lua");
}

#[test]
fn test_lists_cases_without_running_them_and_runs_one_by_name() {
    let spec =
        "local test = require('warrant.test')\ntest.case('adds', function() end)\ntest.case('adds twice', error)";
    let workspace = Workspace::with(&[("tests/a_spec.lua", spec), ("tests/b_spec.lua", "assert(true)")]);
    let listed = workspace.run(&["test", "--list"]);
    assert_eq!(listed.exits(0).stdout, "tests/a_spec.lua: adds\ntests/a_spec.lua: adds twice\ntests/b_spec.lua\n");
    assert_eq!(workspace.json(&["test", "--list"])["cases"][0], json!({ "file": "tests/a_spec.lua", "name": "adds" }));
    for name in ["adds", "tests/a_spec.lua: adds", "tests/b_spec.lua"] {
        assert_eq!(workspace.json(&["test", "--case", name]), json!({ "passed": 1, "failed": 0, "failures": [] }));
    }
    workspace.run(&["test", "--case", "adds twice"]).exits(1).prints("0 passed, 1 failed");
    workspace.run(&["test", "--case", "add"]).fails_plainly(2, "unknown case 'add'; did you mean 'adds'?");
    workspace.write("tests/c_spec.lua", "local broken =");
    workspace.run(&["test", "--list"]).fails_plainly(1, "tests/c_spec.lua:1");
}
