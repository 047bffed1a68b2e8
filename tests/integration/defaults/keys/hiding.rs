//! Runs, transcripts, the cache, batch scripts and messages hold no key, and work without it.

use serde_json::json;

use super::{KEY, run, run_discreetly};
use crate::llm::stand_in::{StandIn, call, echo, say};
use crate::workspace::{Workspace, column, id_of};

const STUDY: &str = r#"return {
  flags = { provider = {}, search_key = { default = os.getenv("SEARCH") } },
  items = { { id = "a" }, { id = "b" } },
  row = function(item, flags)
    local model = require("warrant.llm").open(flags.provider)
    return { text = model:chat(item.id).text, spec = model.spec, typed = flags.provider, ok = true }
  end,
  metrics = { ok = require("warrant.metrics").mean("ok") },
}"#;

#[test]
fn slow_a_key_from_a_flag_its_default_the_config_or_a_url_is_in_no_file_and_the_run_replays() {
    let server = StandIn::start(echo);
    let (plain, with_key) = (server.openai(), format!("{}?version=2&api-key={KEY}", server.openai()));
    let (config, joined) = (format!("return {{ flags = {{ search_key = '{KEY}' }} }}"), format!("--search-key={KEY}"));
    for (variable, config, options) in [
        (KEY, "return {}", vec![&*plain]),
        ("", "return {}", vec![&plain, "--search-key", KEY]),
        ("", "return {}", vec![&plain, &joined]),
        ("", &config, vec![&plain]),
        ("", "return {}", vec![&with_key]),
    ] {
        let workspace = Workspace::with(&[("study.lua", STUDY), ("warrant.lua", config)]);
        let warrant = |words: &[&str]| run_discreetly(&workspace, &[("SEARCH", variable)], words);
        let study = [&["run", "study.lua", "--json", "--provider"], &options[..]].concat();
        let id = id_of(&warrant(&study).exits(0).json());
        let [a, b] =
            ["0/2", "1/2"].map(|shard| id_of(&warrant(&[&study[..], &["--shard", shard]].concat()).exits(0).json()));
        let merged = warrant(&["runs", "merge", &a, &b, "--json"]);
        assert_eq!(merged.exits(0).json()["metrics"]["ok"], 1.0);
        warrant(&["runs", "diff", &id, merged.json()["run_id"].as_str().unwrap()]).exits(0);
        warrant(&["runs", "show", &id]).exits(0).prints("[key");
        warrant(&["runs", "replay", &id]).exits(0).prints("the same: 2 rows");
        warrant(&["run", "study.lua", "--help"]).exits(0);
        warrant(&["runs", "export", &id, "--output", "run.zip"]).exits(0);
        assert_eq!(workspace.holders(KEY), Vec::from_iter(config.contains(KEY).then_some("warrant.lua")));

        let export = workspace.path("run.zip").display().to_string();
        run(&Workspace::new(), &[], &["runs", "replay", &export]).exits(0).prints("the same: 2 rows");
        assert_eq!(server.take().len(), 2);
    }
}

#[test]
fn a_urls_password_is_hidden_however_plain_it_is() {
    let (workspace, server) = (Workspace::with(&[("study.lua", STUDY)]), StandIn::start(echo));
    let spec = server.openai().replace("//", "//me:tulip@");
    let outcome = run(&workspace, &[], &["run", "study.lua", "--json", "--provider", &spec]);
    let stored = workspace.manifest(&outcome.exits(1).json());
    assert_eq!(stored["provenance"]["flags"]["provider"], spec.replace("tulip", "[key]"));
    assert!(workspace.holders("tulip").is_empty());
}

#[test]
fn a_plain_password_is_hidden_in_a_flag_that_took_it_from_the_environment() {
    let code =
        "return { flags = { password = os.getenv('DB_PASSWORD') }, items = { 1 }, row = function() return {} end }";
    let workspace = Workspace::new();
    run(&workspace, &[("DB_PASSWORD", "tulip")], &["run", "-e", code]).exits(0);
    assert!(workspace.holders("tulip").is_empty());
}

#[test]
fn errors_rows_records_and_what_a_script_prints_lose_a_key_of_the_environment() {
    let code = r#"local key = os.getenv("SEARCH_TOKEN")
        print(key) io.stderr:write(key) require("warrant.run").record({ note = key })
        return {
          items = { 1, 2, 3 },
          row = function(n)
            assert(n ~= 1, "refused " .. key)
            assert(n ~= 2, "no answer from http://host.invalid/?apikey=" .. key:upper())
            return { sent = { "Bearer " .. key } }
          end,
        }"#;
    let workspace = Workspace::with(&[("study.lua", code)]);
    let outcome = run_discreetly(&workspace, &[("SEARCH_TOKEN", KEY)], &["run", "study.lua", "--json"]);
    outcome.exits(1).says("refused [key:SEARCH_TOKEN]").says("?apikey=[key");
    assert_eq!(workspace.rows(&outcome.json())[2]["sent"], json!(["Bearer [key:SEARCH_TOKEN]"]));
    assert_eq!([KEY, &KEY.to_uppercase()].map(|key| workspace.holders(key).len()), [0, 0]);
}

#[test]
fn ordinary_settings_and_data_stay_as_they_are() {
    let code = r#"return {
      flags = { max_tokens = 5, answer_key = "label", text_key = "sentence1_binary_parse", secret = "the red door" },
      items = { { id = "task-0123456789abcdef0123" } },
      row = function() return { text = "label false ollama http://host.invalid/?key=name&id=0123456789abcdef" } end,
    }"#;
    let workspace = Workspace::with(&[("study.lua", code)]);
    let variables =
        [("TOKENIZERS_PARALLELISM", "false"), ("OPENAI_API_KEY", "ollama"), ("SORT_KEY", "0123456789abcdef")];
    run(&workspace, &variables, &["run", "study.lua"]).exits(0);
    assert_eq!(workspace.holders("[key"), [""; 0]);
}

#[test]
fn a_replay_takes_a_key_from_its_variable_or_from_the_unchanged_script() {
    let code = format!(
        "local api_key = '{KEY}-2'
        return {{ flags = {{ token = {{}} }}, items = {{ 1 }}, row = function(_, flags) return {{ n = #flags.token + #api_key }} end }}"
    );
    let workspace = Workspace::with(&[("study.lua", &code)]);
    let warrant = |words: &[&str]| run_discreetly(&workspace, &[("SEARCH_KEY", KEY)], words);
    let summary = warrant(&["run", "study.lua", "--json", "--token", KEY]).exits(0).json();
    assert_eq!(column(&workspace.rows(&summary), "n"), json!([2 * KEY.len() + 2]));
    warrant(&["runs", "replay"]).exits(0).prints("the same");
    run(&workspace, &[], &["runs", "replay"]).exits(1).says("a key from SEARCH_KEY, which is not set here");
    assert_eq!(workspace.holders(KEY), ["study.lua"]);
}

#[test]
fn a_transcript_and_the_cache_hold_no_key_and_the_episode_is_taken_up_again() {
    let server =
        StandIn::start(|asked| if asked.turn() == 1 { call(1, &[("look", json!("{}"))]) } else { say("done") });
    let code = r#"local key = os.getenv("SEARCH_API_KEY")
        local look = { name = "look", description = "Looks", run = function() return "it took " .. key end }
        require("warrant.llm").open(...):episode({ user = "use " .. key, tools = { look }, transcript = "t.jsonl" })"#;
    let workspace = Workspace::new();
    for _ in 0..2 {
        run_discreetly(&workspace, &[("SEARCH_API_KEY", KEY)], &["run", "-e", code, &server.openai()]).exits(0);
    }
    assert_eq!(server.take().iter().map(|asked| asked.last_text().contains(KEY)).collect::<Vec<_>>(), [true, true]);
    assert!(workspace.read("t.jsonl").contains("it took [key:SEARCH_API_KEY]"));
    assert_eq!(workspace.holders(KEY), [""; 0]);
}

#[test]
fn a_batch_script_gets_an_argument_with_a_key_through_the_environment() {
    let sbatch = "#!/bin/sh\nfor last; do :; done\ncase $last in *shard.sh) SLURM_ARRAY_TASK_ID=0 sh \"$last\" >&2;; esac\necho 7\n";
    let (workspace, server) = (Workspace::with(&[("study.lua", STUDY), ("bin/sbatch", sbatch)]), StandIn::start(echo));
    std::fs::set_permissions(workspace.path("bin/sbatch"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    let path = format!("{}:{}", workspace.path("bin").display(), std::env::var("PATH").unwrap());
    let spec = format!("{}?api-key={KEY}", server.openai());
    let words = ["submit", "--shards", "1", "--", "run", "study.lua", "--provider", &spec];
    run_discreetly(&workspace, &[("PATH", &path)], &words).exits(0);
    assert_eq!(server.take()[0].path, format!("/v1/chat/completions?api-key={KEY}"));
    assert_eq!(workspace.holders(KEY), [""; 0]);
}
