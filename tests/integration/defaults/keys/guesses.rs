//! What only seems a key is hidden in settings and messages, and changes no row and no number.

use serde_json::{Value, json};

use super::{KEY, run};
use crate::llm::stand_in::{StandIn, echo};
use crate::workspace::{Workspace, column, id_of};

const RANDOM: &str = "Zq8xLm29PvTr41Kd7Ws0";

fn merged(workspace: &Workspace, variables: &[(&str, &str)], study: &[&str]) -> Value {
    let shard = |shard| id_of(&run(workspace, variables, &[study, &["--shard", shard]].concat()).exits(0).json());
    workspace.json(&["runs", "merge", &shard("0/2"), &shard("1/2")])
}

#[test]
fn slow_a_password_that_a_model_gives_away_is_counted() {
    let server = StandIn::start(echo);
    let from_config = r#"require("warrant.json").decode(require("warrant.fs").read("config.json")).password"#;
    for (source, password) in [("'WORD'", "WAVELENGTH42"), ("'WORD'", RANDOM), (from_config, "WAVELENGTH42")] {
        let code = r#"local password = SOURCE
            return {
              flags = { provider = {} },
              items = { "a", "b" },
              row = function(item, flags)
                local reply = require("warrant.llm").open(flags.provider):chat(item .. password).text
                return { reply = reply, told = reply:find(password, 1, true) ~= nil }
              end,
              metrics = {
                told = require("warrant.metrics").mean("told"),
                found = require("warrant.metrics").mean(function(row) return row.reply:find("WORD") ~= nil end),
              },
            }"#;
        let (code, config) =
            (code.replace("SOURCE", source).replace("WORD", password), json!({ "password": password }));
        let workspace = Workspace::with(&[("study.lua", &code), ("config.json", &config.to_string())]);
        let study = ["run", "study.lua", "--json", "--provider", &server.openai()];
        let expected = json!({ "told": 1.0, "found": 1.0 });
        assert_eq!(run(&workspace, &[], &study).exits(0).json()["metrics"], expected);
        assert_eq!(merged(&workspace, &[], &study)["metrics"], expected);
    }
}

#[test]
fn a_merge_gets_the_default_of_a_flag_that_the_manifest_hides() {
    let code = r#"return {
          flags = { password = "WAVELENGTH42" },
          items = { 1, 2 },
          row = function(_, flags) return { said = flags.password } end,
          finish = function(_, flags) require("warrant.run").record({ last = flags.password }) end,
        }"#;
    let workspace = Workspace::with(&[("study.lua", code)]);
    let summary = merged(&workspace, &[], &["run", "study.lua", "--json"]);
    assert_eq!(column(&workspace.rows(&summary), "said"), json!(["WAVELENGTH42", "WAVELENGTH42"]));
    let manifest = workspace.manifest(&summary);
    assert_eq!(manifest["provenance"]["flags"]["password"], "[key]");
    assert_eq!(manifest["payload"]["last"], "WAVELENGTH42");
}

#[test]
fn names_and_data_that_are_called_keys_stay_in_rows_lua_and_exports() {
    let code = r#"local config = require("warrant.json").decode(require("warrant.fs").read("config.json"))
        return {
          items = {
            { key = "gpt-4o-mini-2024-07-18" }, { key = "Llama-3.1-8B-Instruct" }, { password = "password123" },
            { signature = "add(a:int32,b:int32)->int32" }, { key = config.model_key }, { key = "llama3-70b-8192" },
            { key = "validation_matched" }, { key = "administrator" }, { key = "http://host.invalid/?api_key=abc" },
          },
          row = function(item) return { text = select(2, next(item)) } end,
        }"#;
    let workspace =
        Workspace::with(&[("study.lua", code), ("config.json", r#"{"model_key": "claude-3-5-haiku-20241022"}"#)]);
    let variables =
        [("MODEL_KEY", "llama3-70b-8192"), ("SPLIT_KEY", "validation_matched"), ("DB_PASSWORD", "administrator")];
    run(&workspace, &variables, &["run", "study.lua", "--output", "out.jsonl"]).exits(0);
    run(&workspace, &variables, &["runs", "export", "--output", "run.zip"]).exits(0);
    assert_eq!(workspace.holders("[key"), [""; 0]);
    Workspace::new().run(&["runs", "replay", &workspace.path("run.zip").to_string_lossy()]).exits(0).prints("the same");
}

#[test]
fn slow_a_setting_that_seems_a_key_is_in_no_manifest_or_help_and_the_run_merges_and_replays() {
    let [appid, code] = ["appid", "code"].map(|name| format!("url = 'http://host.invalid/?{name}={RANDOM}'"));
    for (flag, words, key) in [
        ("api_key = 'hunter2'", &[][..], "hunter2"),
        ("api_key = 'SECRETKEY'", &[], "SECRETKEY"),
        ("api_key = '839201847562019384'", &[], "839201847562019384"),
        ("api_key = ''", &["--api-key", "hunter2"], "hunter2"),
        ("api_key = ''", &["--api-key=hunter2"], "hunter2"),
        ("api_key = { position = 1 }", &["hunter2"], "hunter2"),
        ("token = 'my_secret_token_123'", &[], "my_secret_token_123"),
        ("key = 'topsecret-123'", &[], "topsecret-123"),
        ("url = 'http://host.invalid/?token=abc123'", &[], "abc123"),
        (&appid, &[], RANDOM),
        (&code, &[], RANDOM),
        ("model = ''", &["--model", "openai:m@http://host.invalid/v1?code=s3cret"], "s3cret"),
        ("own = os.getenv('OPENAIKEY')", &[], RANDOM),
        ("own = os.getenv('MYSQL_PWD')", &[], KEY),
        ("own = os.getenv('DB_PASSWORD')", &[], "tulip77"),
        ("api_key = 'pw'", &[], "pw"),
    ] {
        let code =
            format!("return {{ flags = {{ {flag} }}, items = {{ 1, 2 }}, row = function(n) return {{ n = n }} end }}");
        let workspace = Workspace::with(&[("study.lua", &code)]);
        let variables = [("OPENAIKEY", RANDOM), ("MYSQL_PWD", KEY), ("DB_PASSWORD", "tulip77")];
        let variables = if flag.contains("getenv") { &variables[..] } else { &[] };
        let study = [&["run", "study.lua", "--json"], words].concat();
        let whole = run(&workspace, variables, &study).exits(0).json();
        run(&workspace, variables, &["runs", "replay"]).exits(0).prints("the same");
        let merged = merged(&workspace, variables, &study);
        workspace.run(&["runs", "diff", &id_of(&whole), &id_of(&merged)]).exits(0);
        for summary in [&whole, &merged] {
            let provenance = workspace.manifest(summary)["provenance"].take();
            let settings = json!([provenance["flags"], provenance["arguments"]]).to_string();
            assert!(settings.contains("[key") && !settings.contains(key), "{settings}");
        }
        let help = run(&workspace, variables, &["run", "study.lua", "--help"]);
        assert!(!help.exits(0).stdout.contains(key), "{help:?}");
    }
}

#[test]
fn a_message_loses_a_plain_key_and_stored_lua_a_random_one_in_a_long_string() {
    let code = format!(
        "local api_key = [[{RANDOM}]]
        return {{ flags = {{ api_key = '' }}, items = {{ 1 }}, row = function(_, flags) error('refused ' .. flags.api_key) end }}"
    );
    let workspace = Workspace::with(&[("study.lua", &code)]);
    workspace.run(&["run", "study.lua", "--api-key", "hunter2"]).exits(1).says("refused [key]");
    assert_eq!([workspace.holders(RANDOM), workspace.holders("hunter2")].concat(), ["study.lua"]);
}

#[test]
fn a_reply_loses_the_key_that_was_sent_as_a_credential_and_no_other() {
    let (workspace, server) = (Workspace::new(), StandIn::start(echo));
    let code = r#"local model = require("warrant.llm").open(...)
        for _, name in ipairs({ "OPENAI_API_KEY", "CANARY_TOKEN" }) do
          print(model:chat(os.getenv(name)).text:find(os.getenv(name), 1, true) ~= nil)
        end"#;
    let variables = [("OPENAI_API_KEY", KEY), ("CANARY_TOKEN", RANDOM)];
    run(&workspace, &variables, &["run", "-e", code, &server.openai()]).exits(0).prints("false\ntrue");
    assert_eq!(workspace.holders(KEY), [""; 0]);
}

#[test]
fn an_export_leaves_out_settings_with_a_plain_key() {
    let code = r#"require("warrant.fs").read("config.toml") return { items = { 1 }, row = function() return {} end }"#;
    let workspace = Workspace::with(&[("study.lua", code), ("config.toml", "api_key = \"my-own-password\"\n")]);
    workspace.run(&["run", "study.lua"]).exits(0);
    workspace.run(&["runs", "export", "--output", "run.zip"]).exits(0).says("config.toml");
    assert_eq!(workspace.holders("my-own-password"), ["config.toml"]);
}

#[test]
fn a_key_of_words_in_a_flags_default_is_not_in_the_stored_lua() {
    for flag in ["api_key = 'KEY'", "url = 'http://host.invalid/?api_key=KEY'", "url = 'http://me:KEY@host.invalid/'"] {
        let flag = flag.replace("KEY", "open-sesame-now");
        let code =
            format!("return {{ flags = {{ {flag} }}, items = {{ 1 }}, row = function() return {{ n = 1 }} end }}");
        let workspace = Workspace::with(&[("study.lua", &code)]);
        workspace.json(&["run", "study.lua"]);
        workspace.run(&["runs", "replay"]).exits(0);
        assert_eq!(workspace.holders("open-sesame-now"), ["study.lua"], "{flag}");
    }
}
