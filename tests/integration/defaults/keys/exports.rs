//! What is handed on holds no key, also when the run does.

use serde_json::json;

use super::{KEY, run, run_discreetly};
use crate::llm::stand_in::{StandIn, echo, say};
use crate::workbench::serve::Dashboard;
use crate::workspace::{CACHE, Outcome, Workspace, id_of, sha256};

fn export(workspace: &Workspace) -> Outcome {
    run_discreetly(workspace, &[], &["runs", "export", "--output", "run.zip", "--json"])
}

fn replay(export_of: &Workspace, colleagues_files: &[(&str, &str)]) -> Outcome {
    Workspace::with(colleagues_files).run(&["runs", "replay", &export_of.path("run.zip").to_string_lossy()])
}

#[test]
fn files_of_keys_are_left_out_and_the_run_replays_without_them() {
    let files = [
        (".env", format!("# ours\nexport API_KEY=\"{KEY}\"\nPIN=tulip\n")),
        ("deploy/.env.local", "PIN=tulip\n".into()),
        (".netrc", "machine host.invalid login me password tulip\n".into()),
        ("client.pem", "-----BEGIN PRIVATE KEY-----\ntulip==\n-----END PRIVATE KEY-----\n".into()),
        ("credentials.json", r#"{"search": {"pin": "tulip"}}"#.into()),
        ("token.txt", format!("{KEY}-2\n")),
    ];
    let code = r#"local fs = require("warrant.fs")
        local key = assert(fs.read(".env"):match('API_KEY="(%S+)"'))
        assert(require("warrant.json").decode(fs.read("credentials.json")).search.pin)
        for _, path in ipairs({ "deploy/.env.local", ".netrc", "client.pem", "token.txt", "answer_key.json" }) do
          fs.read(path)
        end
        return { items = { 1 }, row = function() return { sent = key } end }"#;
    let workspace = Workspace::with(&[("study.lua", code), ("answer_key.json", r#"{"q1": "b"}"#)]);
    files.iter().for_each(|(path, content)| workspace.write(path, content));
    workspace.run(&["run", "study.lua"]).exits(0);
    let summary = export(&workspace).exits(0).says(".env is left out").json();
    let mut paths = files.each_ref().map(|(path, _)| *path);
    paths.sort();
    assert_eq!((&summary["left_out"], &summary["inputs"]), (&json!(paths), &json!(["answer_key.json"])));
    assert!(![KEY, "tulip"].iter().any(|text| workspace.holders(text).contains(&"run.zip".into())));
    replay(&workspace, &[]).exits(0).says("the export left out .env");
    replay(&workspace, &[(".env", "API_KEY=\"my-own-7c1e94b0d25f\"")]).exits(0).says("yours is used");
}

#[test]
fn an_input_that_holds_a_key_is_left_out_and_the_replay_asks_for_it() {
    let code = r#"local settings = require("warrant.json").decode(require("warrant.fs").read("study.json"))
        return { items = { 1 }, row = function() return { n = settings.n } end }"#;
    let settings = json!({ "n": 3, "apiKey": KEY }).to_string();
    let workspace = Workspace::with(&[("study.lua", code), ("study.json", &settings)]);
    workspace.run(&["run", "study.lua"]).exits(0);
    assert_eq!(export(&workspace).exits(0).says("needs a copy of their own").json()["needed"], json!(["study.json"]));
    assert_eq!(workspace.holders(KEY), ["study.json"]);
    replay(&workspace, &[]).fails_plainly(1, "the export left out study.json");
    replay(&workspace, &[("study.json", r#"{"n": 3}"#)]).exits(0);
}

/// With the key in its arguments, flags, Lua, rows and cached calls, as version 0.1.0 stored them. Gives its id.
fn stored_with_key(workspace: &Workspace, server: &StandIn) -> String {
    let code = r#"local api_key, settings = "STAND-IN", require("warrant.fs").read(".env")
        return {
          flags = { provider = {}, search_key = {} },
          items = { 1 },
          row = function(_, flags) return { text = require("warrant.llm").open(flags.provider):chat("a").text } end,
        }"#;
    workspace.write("study.lua", code);
    workspace.write(".env", "PIN=tulip\n");
    let summary = workspace.json(&["run", "study.lua", "--provider", &server.openai(), "--search-key", "STAND-IN"]);
    let folder = summary["manifest"].as_str().unwrap().trim_end_matches("manifest.json").to_owned();
    std::fs::remove_file(workspace.path(&format!("{folder}items.jsonl"))).unwrap();
    let digests = [code.to_owned(), code.replace("STAND-IN", KEY)].map(sha256);
    workspace.replace(&format!("{folder}manifest.json"), &digests[0], &digests[1]);
    for file in ["manifest.json", "lua/study.lua", "rows.jsonl"] {
        workspace.replace(&format!("{folder}{file}"), "STAND-IN", KEY);
    }
    let change = "UPDATE calls SET reply = CAST(replace(reply, 'STAND-IN', ?) AS BLOB), checksum = NULL";
    rusqlite::Connection::open(workspace.path(CACHE)).unwrap().execute(change, [KEY]).unwrap();
    id_of(&summary)
}

#[test]
fn a_run_that_was_stored_with_a_key_is_shown_served_and_exported_without_it() {
    let (workspace, server) = (Workspace::new(), StandIn::start(|_| say("it is STAND-IN")));
    let id = stored_with_key(&workspace, &server);
    run_discreetly(&workspace, &[], &["runs", "show", &id]).exits(0).prints("--search-key [key]");
    run_discreetly(&workspace, &[], &["runs", "show", &id, "--json"]).exits(0);
    assert_eq!(export(&workspace).exits(0).json()["keys_hidden_in"].as_array().unwrap().len(), 4);
    assert!(!workspace.holders(KEY).contains(&"run.zip".into()));
    replay(&workspace, &[]).exits(0).prints("the same: 1 row");
    run_discreetly(&workspace, &[], &["runs", "replay", &id]).exits(0).prints("the same: 1 row");

    let other = id_of(&workspace.json(&["run", "study.lua", "--provider", &StandIn::start(echo).openai()]));
    run_discreetly(&workspace, &[], &["runs", "diff", &id, &other]).exits(0).prints("[key]");
    let dashboard = Dashboard::start(&workspace, &[]);
    for path in
        [format!("/api/rows?run_id={id}"), format!("/manifest?run_id={id}"), format!("/api/diff?a={id}&b={other}")]
    {
        let page = dashboard.json(&path).to_string();
        assert!(page.contains("[key]") && !page.contains(KEY), "{page}");
    }
}

#[test]
fn an_export_replaces_only_an_export_of_its_own() {
    let workspace = Workspace::with(&[("run.zip", "notes")]);
    workspace.lua("return { items = { 1 }, row = function() return {} end }").exits(0);
    export(&workspace).exits(2).says("--overwrite");
    assert_eq!(workspace.read("run.zip"), "notes");
    run(&workspace, &[], &["runs", "export", "--output", "run.zip", "--overwrite"]).exits(0);
    export(&workspace).exits(0);
}

#[test]
fn without_inputs_an_export_holds_none_of_the_text_that_was_asked_about() {
    let server = StandIn::start(|_| say("fine"));
    let code = r#"return {
      items = function() return { require("warrant.fs").read("notes.txt") } end,
      row = function(text) return { verdict = require("warrant.llm").open(arg[2]):chat(text).text } end,
      flags = { provider = {} },
    }"#;
    let notes = ("notes.txt", &*"a private remark. ".repeat(30));
    let workspace = Workspace::with(&[("study.lua", code), notes]);
    workspace.run(&["run", "study.lua", "--provider", &server.openai()]).exits(0);
    workspace.run(&["runs", "export", "--no-inputs", "--output", "run.zip"]).exits(0);
    assert!(!workspace.holders("private remark").contains(&"run.zip".into()));
    replay(&workspace, &[notes]).exits(0).prints("the same: 1 row");
}
