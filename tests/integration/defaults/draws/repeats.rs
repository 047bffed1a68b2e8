//! Which requests are draws of their own, and that each is bought once.

use serde_json::{Value, json};

use super::{assert_replays, counting_server, distinct, experiment, merged, preamble, said, texts, with_experiment};
use crate::llm::stand_in::{StandIn, bad_request, call, completion, ok, say};
use crate::workspace::{CHAT_MODEL, Workspace, column};

/// With one id twice, and two equal items that have none.
const ITEMS: &str = "{ { id = 'a' }, { id = 'a' }, { id = 3 }, { text = 'x' }, { text = 'x' }, 'word' }";
/// Ten draws.
const NESTED: &str = "math.randomseed(1)
    local options = { concurrency = flags.width }
    local function twice() return task.map({ 1, 1 }, ask, options) end
    return { ask(), ask(), twice(), twice(), task.map({ {}, {} }, twice, options) }";

#[test]
fn every_repeat_is_a_draw_and_any_way_of_running_again_gives_the_same_for_nothing() {
    let server = counting_server();
    let workspace = with_experiment(&server, ITEMS, NESTED);
    let limited = said(&workspace, &["--limit", "2"]);
    let whole = merged(&workspace);
    assert_eq!((distinct(&whole), &texts(&whole)[..20]), (60, &texts(&limited)[..]));
    for options in [&[][..], &["--width", "1"], &["--offline"]] {
        assert_eq!(said(&workspace, options), whole, "{options:?}");
    }
    assert_replays(&workspace, &workspace.json(&["run", "e.lua"]));
    assert_eq!(server.count(), 60);
    assert_eq!(distinct(&json!([whole, said(&workspace, &["--seed", "1"])])), 120);
}

#[test]
fn other_calls_and_other_items_leave_a_draw_alone() {
    let server = counting_server();
    let body = "return { ask(), task.map({ 'p', 'q' }, ask) }";
    let workspace = with_experiment(&server, "{ { id = 1 }, { text = 'x' } }", body);
    let before = said(&workspace, &[]);
    let longer = format!("model:chat('Other.') task.map({{ 'p' }}, function() model:chat('Other.') end) {body}");
    workspace.write("e.lua", experiment(&server.openai(), "{ { text = 'y' }, { text = 'x' }, { id = 1 } }", &longer));
    let after = said(&workspace, &[]);
    assert_eq!((&after[2], &after[1], distinct(&after)), (&before[0], &before[1], 9));
}

#[test]
fn a_greedy_request_and_one_with_a_sample_are_shared() {
    let server = counting_server();
    for (fields, draws) in [
        ("temperature = 0", 1),
        ("sample = 2", 1),
        ("temperature = 0.5", 4),
        ("temperature = 0, extra = { temperature = 1 }", 4),
    ] {
        let body = format!(
            "local request = {{ user = 'a', {fields} }} return {{ model:chat(request).text, model:chat(request).text }}"
        );
        let workspace = with_experiment(&server, "{ 1, 2 }", &body);
        assert_eq!((distinct(&said(&workspace, &[])), server.take().len()), (draws, draws), "{fields}");
    }
}

#[test]
fn plain_scripts_and_the_repl_draw_anew_and_an_offline_miss_names_the_draw() {
    let (workspace, server) = (Workspace::new(), counting_server());
    let script = |calls: &str| format!("{}return {{ all = {{ {calls} }} }}", preamble(&server.openai()));
    let drawn = workspace.json(&["run", "-e", &script("ask(), ask()")]);
    assert_eq!(drawn["all"], json!(["draw 0", "draw 1"]));
    workspace
        .run(&["run", "-e", &script("ask(), ask(), ask()"), "--offline"])
        .exits(1)
        .says("another draw than script #3");

    let line = format!("print(llm.open('{}'):chat('Name a bird.').text)\n", server.openai());
    workspace.run_with_input(&["repl"], &line.repeat(3)).exits(0).prints("draw 0\ndraw 1\ndraw 2\n");
}

#[test]
fn a_failed_call_uses_up_no_draw() {
    let server = StandIn::start(|asked| match asked.number {
        0 => bad_request("not now"),
        number => say(&format!("draw {number}")),
    });
    let body = "local ok, text = pcall(ask) return ok and text or ask()";
    let workspace = with_experiment(&server, "{ 1 }", body);
    assert_eq!([0, 1].map(|_| said(&workspace, &[])), [json!(["draw 1"]), json!(["draw 1"])]);
    assert_eq!(server.count(), 2);
}

#[test]
fn equal_episodes_are_draws_also_when_resumed_or_replayed_from_transcripts() {
    let server = counting_server();
    let body = "local all = {}
        for n = 1, 2 do all[n] = model:episode({ user = 'Go.', transcript = ('t/%d-%d.jsonl'):format(item, n) }).text end
        return all";
    let fresh = || with_experiment(&server, "{ 1, 2 }", body);
    let workspace = fresh();
    let first = said(&workspace, &[]);
    std::fs::remove_file(workspace.path("t/1-2.jsonl")).unwrap();
    assert_eq!((distinct(&first), &said(&workspace, &[]), server.count()), (4, &first, 4));

    let theirs = workspace.path("t");
    let replay = ["--replay", theirs.to_str().unwrap()];
    assert_eq!(said(&fresh(), &replay), first);
    // Those that name no draw give one each.
    for name in ["t/1-1.jsonl", "t/1-2.jsonl", "t/2-1.jsonl", "t/2-2.jsonl"] {
        workspace.replace(name, "\"draw\":", "\"other\":");
    }
    assert_eq!(distinct(&said(&fresh(), &replay)), 4);
    std::fs::remove_file(workspace.path("t/1-2.jsonl")).unwrap();
    fresh().run(&[&["run", "e.lua"], &replay[..]].concat()).exits(1).says("another draw");
}

#[test]
fn slow_a_local_model_draws_the_same_with_no_cache_at_any_concurrency_and_shares_what_is_greedy() {
    let body = "local function write(temperature)
            return model:chat({ user = 'Say some words.', max_tokens = 8, temperature = temperature }).text
        end
        return { { write(1.5), write(1.5) }, { write(), write() } }";
    let script = experiment(CHAT_MODEL, "{ 1, 2 }", body);
    let workspace = Workspace::with(&[("e.lua", &script)]);
    let run = workspace.json(&["run", "e.lua"]);
    let rows = column(&workspace.rows(&run), "said");
    let part = |index: usize| -> Value { json!([rows[0][index], rows[1][index]]) };
    assert_eq!((distinct(&part(0)), distinct(&part(1)), &run["calls"]["computed"]), (4, 1, &json!(5)));
    assert_eq!(said(&workspace, &["--no-cache", "--width", "1"]), rows);
    assert_replays(&workspace, &run);
}

#[test]
fn ask_again_passes_over_a_useless_cached_reply_and_keeps_a_good_one() {
    let server = StandIn::start(|asked| say(if asked.number < 2 { "no JSON" } else { "7" }));
    let body = "return tostring(model:chat({ user = 'a', schema = { type = 'integer' }, sample = 1, ask_again = true }).value)";
    let workspace = with_experiment(&server, "{ 1 }", body);
    for options in [&["run", "e.lua"][..], &["run", "e.lua", "--offline"], &["run", "e.lua"]] {
        workspace.run(options).exits(1).says("does not fit the schema");
    }
    assert_eq!(said(&workspace, &[]), json!(["7"]));
    assert_replays(&workspace, &workspace.json(&["run", "e.lua"]));
    assert_eq!(server.count(), 3);
}

#[test]
fn ask_again_passes_over_any_reply_that_gives_the_schema_no_value() {
    let ending = |text: &str, reason| ok(completion(json!({ "role": "assistant", "content": text }), reason));
    let server = StandIn::start(move |asked| match asked.number {
        0 => call(1, &[("look", json!("{}"))]),
        1 => ending(r#"{"status": "#, "eos"),
        2 => ending(r#"{"status": "#, "function_call"),
        3 => say(r#"{"status": "block", "status": "pass"}"#),
        _ => ending(r#"{"status": "a: \"b\": c", "more": [{"status": 1}]}"#, "eos"),
    });
    let body = "return model:chat({ user = 'a', schema = { type = 'object' }, ask_again = true }).value.status";
    let workspace = with_experiment(&server, "{ 1 }", body);
    for tries in 1..=4 {
        workspace.run(&["run", "e.lua"]).exits(1);
        assert_eq!(server.count(), tries);
    }
    for _ in 0..2 {
        assert_eq!((said(&workspace, &[]), server.count()), (json!([r#"a: "b": c"#]), 5));
    }
}

#[test]
fn an_item_whose_content_is_nested_keeps_its_draw_when_another_is_deleted() {
    let server = counting_server();
    let items = |list: &str| {
        format!(
            "function()
                local corpus = {{}}
                for index = 1, 1000 do corpus[index] = {{ 'text', corpus }} end
                local function item(content) return {{ corpus = corpus, m = {{ content, took = os.clock() }} }} end
                return {{ {list} }}
            end"
        )
    };
    let script = |list| experiment(&server.openai(), &items(list), "return ask()");
    let workspace = Workspace::with(&[("e.lua", &script("item('a'), item('b'), item({ id = 1 }), item({ id = 2 })"))]);
    let before = said(&workspace, &[]);
    workspace.write("e.lua", script("item('b'), item({ id = 2 })"));
    assert_eq!((said(&workspace, &[]), server.count()), (json!([before[1], before[3]]), 4));
}
