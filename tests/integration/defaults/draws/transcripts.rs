//! A transcript's tool results stand only while the tools are those that made them.

use serde_json::{Value, json};

use super::{experiment, said, with_experiment};
use crate::llm::stand_in::{Asked, StandIn, call, say};
use crate::workspace::{Workspace, column};

/// `look` leaves a mark each time that it runs.
const EPISODE: &str = "local fs = require('warrant.fs')
    local base, fact = 1, fs.read('fact.txt')
    local look = { name = 'look', run = function()
        fs.append('marks', '.')
        return table.concat({ 'code', base, require('helper').word, fact, flags.width, os.getenv('SHADE') or 'plain' }, ' ')
    end }
    local submit = { name = 'submit', run = function(args, episode) episode.finish({ text = args.text }) end }
    return model:episode({ user = 'Go.', tools = { look, submit }, transcript = 't.jsonl', max_turns = 9 }).result.text";

/// Looks, and submits what it saw.
fn study() -> (Workspace, StandIn) {
    let server = StandIn::start(|asked: &Asked| match asked.turn() {
        1 => call(1, &[("look", json!("{}"))]),
        turn => call(turn, &[("submit", json!({ "text": asked.last_text() }))]),
    });
    let script = experiment(&server.openai(), "{ 1 }", EPISODE);
    let files = [("e.lua", script.as_str()), ("helper.lua", "return { word = 'old' }"), ("fact.txt", "dry")];
    let workspace = Workspace::with(&files);
    assert_eq!(said(&workspace, &[]), json!(["code 1 old dry 64 plain"]));
    (workspace, server)
}

#[test]
fn slow_whatever_changes_a_tools_result_gives_the_new_one_and_keeps_the_old_transcript() {
    for (file, old, new, expected) in [
        ("e.lua", "'code'", "'edit'", "edit 1 old dry 64 plain"),
        ("e.lua", "fact = 1", "fact = 2", "code 2 old dry 64 plain"),
        ("helper.lua", "old", "new", "code 1 new dry 64 plain"),
        ("fact.txt", "dry", "wet", "code 1 old wet 64 plain"),
    ] {
        for options in [&[][..], &["--no-cache"]] {
            let (workspace, server) = study();
            let before = workspace.read("t.jsonl");
            workspace.replace(file, old, new);
            for _ in 0..2 {
                assert_eq!(said(&workspace, options), json!([expected]), "{file} {options:?}");
            }
            // The first reply did not depend on the tool, and is not bought again.
            assert_eq!(server.count(), 3);
            assert_eq!(workspace.read("marks"), ".".repeat(2 + options.len()));
            assert_eq!(workspace.read("t.jsonl.1.old"), before);
            let transcript = workspace.read_rows("t.jsonl");
            assert_eq!(column(&transcript, "seq"), (0..transcript.len()).collect::<Value>());
            assert_eq!(transcript.last().unwrap()["payload"]["text"], expected);
        }
    }
}

#[test]
fn a_flag_or_a_variable_of_the_environment_counts_as_an_edit() {
    let (workspace, _server) = study();
    assert_eq!(said(&workspace, &["--width", "2"]), json!(["code 1 old dry 2 plain"]));
    workspace.run_with(&[("SHADE", "dark")], &["run", "e.lua", "--width", "2"]).exits(0);
    assert_eq!(workspace.read_rows("t.jsonl").last().unwrap()["payload"]["text"], "code 1 old dry 2 dark");
}

#[test]
fn tools_do_not_run_again_without_an_edit_and_once_after_an_unrelated_one() {
    let (workspace, server) = study();
    let before = workspace.read("t.jsonl");
    for options in [&[][..], &["--limit", "1", "--output=rows.jsonl"], &["--shard", "0/1"]] {
        said(&workspace, options);
    }
    assert_eq!((workspace.read("marks").as_str(), &workspace.read("t.jsonl")), (".", &before));
    workspace.write("e.lua", format!("-- A comment.\n{}", workspace.read("e.lua")));
    for _ in 0..2 {
        assert_eq!(said(&workspace, &[]), json!(["code 1 old dry 64 plain"]));
    }
    assert_eq!((workspace.read("marks").as_str(), server.count()), ("..", 2));
    assert!(workspace.read("t.jsonl").starts_with(&before) && !workspace.path("t.jsonl.1.old").exists());
}

#[test]
fn a_tool_that_ends_the_episode_otherwise_or_not_at_all_is_followed() {
    let (workspace, server) = study();
    workspace.replace("e.lua", "text = args.text", "text = args.text:upper()");
    assert_eq!((said(&workspace, &["--no-cache"]), server.count()), (json!(["CODE 1 OLD DRY 64 PLAIN"]), 2));
    workspace.replace("e.lua", "episode.finish(", "assert(");
    workspace.replace("e.lua", "max_turns = 9 }).result.text", "max_turns = 2 }).ended");
    for _ in 0..2 {
        assert_eq!(said(&workspace, &[]), json!(["max_turns"]));
    }
    assert!(!workspace.read("t.jsonl").contains("\"final\""));
}

#[test]
fn one_transcript_for_two_variants_of_a_tool_gives_each_its_own_result() {
    let (workspace, server) = study();
    let body = EPISODE.replace("fact = 1", "fact = variant");
    let both = format!("local function try(variant) {body} end return {{ try(1), try(2) }}");
    workspace.write("e.lua", experiment(&server.openai(), "{ 1 }", &both));
    for _ in 0..2 {
        assert_eq!(said(&workspace, &[])[0], json!(["code 1 old dry 64 plain", "code 2 old dry 64 plain"]));
    }
}

#[test]
fn an_edited_reminder_is_sent_and_a_lower_limit_of_turns_loses_nothing() {
    let server = StandIn::start(|asked| say(asked.last_text()));
    let body = "return model:episode({ user = 'Go.', reminder = 'Old.', max_turns = 3, transcript = 't.jsonl' }).text";
    let workspace = with_experiment(&server, "{ 1 }", body);
    said(&workspace, &[]);
    workspace.replace("e.lua", "Old.", "New.");
    assert_eq!(said(&workspace, &[]), json!(["New."]));
    let whole = workspace.read("t.jsonl");
    assert_eq!(said(&workspace, &[]), json!(["New."]));
    workspace.replace("e.lua", "max_turns = 3", "max_turns = 1");
    assert_eq!((said(&workspace, &[]), workspace.read("t.jsonl"), server.count()), (json!(["Go."]), whole, 5));
}

#[test]
fn a_transcript_of_another_base_url_is_taken_only_when_the_script_says_so() {
    let (workspace, server) = study();
    workspace.replace("e.lua", "/v1", "/other");
    workspace.run(&["run", "e.lua"]).exits(1).says("t.jsonl holds another episode").says("any_endpoint = true");
    workspace.replace("e.lua", "max_turns = 9", "any_endpoint = true");
    assert_eq!((said(&workspace, &[]), server.count()), (json!(["code 1 old dry 64 plain"]), 2));
}

#[test]
fn a_transcript_of_a_local_model_whose_files_have_changed_is_refused() {
    let body = "return model:episode({ user = 'a', max_tokens = 1, transcript = 't.jsonl' }).ended";
    let workspace = crate::formats::with_fixtures();
    let template = "', { template = '{{ messages[0].content }}' })";
    workspace.write("e.lua", experiment("local:base", "{ 1 }", body).replacen("base')", &format!("base{template}"), 1));
    assert_eq!(said(&workspace, &[]), said(&workspace, &[]));
    let mut weights = workspace.bytes("base/model.safetensors");
    let last_number = weights.len() - 4;
    weights[last_number] ^= 1;
    workspace.write("base/model.safetensors", weights);
    workspace.run(&["run", "e.lua"]).exits(1).says("t.jsonl holds another episode").says("weights");
}

#[test]
fn a_file_that_only_a_tool_reads_counts_too() {
    let (workspace, _server) = study();
    workspace.write("late.txt", "early");
    workspace.replace(
        "e.lua",
        "'code'",
        "require('warrant.task').map({ 'late.txt' }, function(path) return fs.read(path) end)[1]",
    );
    assert_eq!(said(&workspace, &[]), json!(["early 1 old dry 64 plain"]));
    let marks = workspace.read("marks");
    assert_eq!((said(&workspace, &[]), workspace.read("marks")), (json!(["early 1 old dry 64 plain"]), marks));
    workspace.write("late.txt", "late");
    assert_eq!(said(&workspace, &[]), json!(["late 1 old dry 64 plain"]));
}

/// The tool's result starts with what `seen` gives.
fn study_of(seen: &str) -> (Workspace, StandIn) {
    let (workspace, server) = study();
    for (path, text) in [("docs/deep/a.txt", "a"), ("tool.sh", "printf one"), ("my tool.sh", "printf one")] {
        workspace.write(path, text);
    }
    workspace.replace("e.lua", "'code'", &format!("tostring(({seen}))"));
    (workspace, server)
}

#[test]
fn slow_so_do_a_folder_that_it_lists_a_path_that_it_probes_and_a_file_that_it_gives_a_program() {
    for (seen, changed, old, new) in [
        ("#fs.walk('docs')", "docs/deep/b.txt", "1", "2"),
        ("#fs.list('docs')", "docs/b.txt", "1", "2"),
        ("fs.exists('b.txt')", "b.txt", "false", "true"),
        ("fs.is_dir('more')", "more/b.txt", "false", "true"),
        ("io.open('b.txt') ~= nil", "b.txt", "false", "true"),
        ("pcall(fs.read, 'b.txt')", "b.txt", "false", "true"),
        ("fs.size('docs/deep/a.txt')", "docs/deep/a.txt", "1", "10"),
        ("io.popen('sh tool.sh;'):read('a')", "tool.sh", "one", "two"),
        ("io.popen([[sh 'my tool.sh' 2>&1]]):read('a')", "my tool.sh", "one", "two"),
        ("os.execute('grep -q two <tool.sh')", "tool.sh", "nil", "true"),
        ("require('warrant.process').run({ 'sh', '-c', 'sh ./tool.sh' }).stdout", "tool.sh", "one", "two"),
    ] {
        let (workspace, _server) = study_of(seen);
        for (expected, marks) in [(old, ".."), (new, "...")] {
            for _ in 0..2 {
                assert_eq!(said(&workspace, &[]), json!([format!("{expected} 1 old dry 64 plain")]), "{seen}");
                assert_eq!(workspace.read("marks"), marks, "{seen}");
            }
            workspace.write(changed, "printf two");
        }
    }
}

#[test]
fn what_a_tool_changes_itself_and_where_its_output_goes_do_not_make_it_run_again() {
    let (workspace, _server) = study_of(
        "fs.exists('docs/new') or #fs.list('docs') > 0 and (fs.write('docs/new', '') or true)
        and os.execute('sh tool.sh >> log; rm tool.sh')",
    );
    workspace.write("log", "");
    let first = said(&workspace, &[]);
    workspace.write("log", "a later line");
    assert_eq!((said(&workspace, &[]), workspace.read("marks")), (first, "..".into()));
}

#[test]
fn without_the_cache_the_tools_run_again_on_the_recorded_replies() {
    let (workspace, server) = study_of("io.popen('cat docs/*/*'):read('a')");
    let (first, before) = (said(&workspace, &[]), workspace.read("t.jsonl"));
    assert_eq!((said(&workspace, &["--no-cache"]), workspace.read("t.jsonl"), server.count()), (first, before, 3));
    workspace.write("docs/deep/a.txt", "b");
    for options in [&["--no-cache"][..], &[]] {
        assert_eq!((said(&workspace, options), server.count()), (json!(["b 1 old dry 64 plain"]), 4));
    }
    assert_eq!(workspace.read("marks"), "....");
}
