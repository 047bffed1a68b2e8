//! The tool loop, its transcripts, and going on from them.

use std::process::Stdio;

use serde_json::{Value, json};

use super::stand_in::{Answer, Asked, StandIn, bad_request, call, completion, ok, say};
use super::{result, run, run_on, script};
use crate::workspace::{Running, Workspace, column, lines, wait_until};

const TOOLS: &str = "local tools = {
    { name = 'add', parameters = { type = 'object', properties = { a = { type = 'integer' }, b = { type = 'integer' } }, required = { 'a', 'b' } },
      run = function(args) fs.append('added', '.') return args.a + args.b end },
    { name = 'list', run = function() return { 'x' } end },
    { name = 'fail', run = function(_, episode) episode.finish({}) error('it broke') end },
    { name = 'submit', run = function(args, episode) episode.finish(args) end },
}";

fn episode(options: &str) -> String {
    format!(
        "{TOOLS} local o = model:episode({{ user = 'Go', tools = tools, transcript = 't.jsonl', {options} }}) return {{ o.ended, o.turns, o.result }}"
    )
}

/// Adds three times, and submits the last sum.
fn adder(asked: &Asked) -> Answer {
    match asked.turn() {
        4 => call(4, &[("submit", json!(json!({ "sum": asked.last_text() }).to_string()))]),
        turn => call(turn, &[("add", json!(format!(r#"{{"b": {turn}, "a": 10}}"#)))]),
    }
}

#[test]
fn bad_calls_go_back_as_results_and_the_history_stays_valid() {
    let server = StandIn::start(|asked| match asked.turn() {
        1 => call(
            1,
            &[
                ("list", json!("")),
                ("add", json!({ "a": 1, "b": 2 })),
                ("add", json!(r#"{"a": 1, "#)),
                ("add", json!(r#"{"a": "one", "b": 2}"#)),
                ("ad", json!("{}")),
                ("fail", Value::Null),
            ],
        ),
        _ => call(2, &[("submit", json!(r#"{"ok": true}"#)), ("list", json!("{}"))]),
    });
    let workspace = Workspace::new();
    assert_eq!(result(&workspace, &server.openai(), &episode("")), json!(["finished", 2, { "ok": true }]));
    let asked = server.take().remove(1);
    let (calls, results) = (asked.messages()[1]["tool_calls"].as_array().unwrap(), &asked.messages()[2..]);
    let arguments: Vec<_> = calls.iter().map(|call| call["function"]["arguments"].as_str().unwrap()).collect();
    assert_eq!(arguments, ["{}", r#"{"a":1,"b":2}"#, "{}", r#"{"a": "one", "b": 2}"#, "{}", "{}"]);
    assert_eq!(column(results, "tool_call_id"), column(calls, "id"));
    let starts = [
        r#"["x"]"#,
        "3",
        "Error: the arguments are not valid JSON",
        "Error: the arguments do not fit the schema: at /a",
        "Error: unknown tool 'ad'; did you mean 'add'?",
        "Error: it broke",
    ];
    for (result, start) in results.iter().zip(starts) {
        assert!(result["content"].as_str().unwrap().starts_with(start), "{result}");
    }
}

#[test]
fn a_transcript_has_each_step_and_a_silent_model_is_reminded() {
    let server = StandIn::start(|asked| if asked.turn() == 2 { adder(asked) } else { say("Hm.") });
    let workspace = Workspace::new();
    let code = episode("system = 'S', reminder = 'Submit!', reminders = 1, meta = { paper_id = 'p' }");
    for _ in 0..2 {
        assert_eq!(result(&workspace, &server.openai(), &code), json!(["answered", 3]));
    }
    let rows = workspace.read_rows("t.jsonl");
    let turn = ["assistant_message", "usage"];
    let kinds =
        [&["run_meta"][..], &turn, &["user_message"], &turn, &["tool_call", "tool_result"], &turn, &["error"]].concat();
    assert_eq!((column(&rows, "kind"), column(&rows, "seq")), (json!(kinds), (0..11).collect()));
    let meta = ["run_id", "paper_id", "provider", "model", "system", "user"].map(|name| &rows[0]["payload"][name]);
    assert_eq!(json!(meta), json!(["t", "p", "openai", "m", "S", "Go"]));
    assert_eq!(rows[3]["payload"], json!({ "turn": 1, "content": "Submit!" }));
    assert_eq!(rows[6]["payload"], json!({ "turn": 2, "id": "c2_0", "name": "add", "args": { "a": 10, "b": 2 } }));
    assert_eq!(rows[7]["payload"], json!({ "turn": 2, "id": "c2_0", "is_error": false, "content": "12" }));

    run(&workspace, &server.openai(), &episode("system = 'T'"), &[])
        .exits(1)
        .says("t.jsonl holds another episode")
        .says("recorded: \"S\"");
    assert_eq!((workspace.read_rows("t.jsonl"), server.count()), (rows, 3));
}

#[test]
fn a_killed_episode_goes_on_from_its_last_turn_without_the_cache() {
    let server = StandIn::start(|asked| if asked.number == 2 { Answer::Hang } else { adder(asked) });
    let (workspace, code) = (Workspace::new(), episode("final_kind = 'final_idea'"));
    let doomed =
        Running(script(&workspace, &server.openai(), &code, &["--no-cache"]).stdout(Stdio::null()).spawn().unwrap());
    wait_until("the third turn is asked for", || server.count() == 3);
    drop(doomed);
    workspace.write("t.jsonl", workspace.read("t.jsonl") + r#"{"seq":9,"kind":"assis"#);

    run(&workspace, &server.openai(), &code, &["--no-cache", "--max-tokens-total", "40"])
        .exits(1)
        .says("30 tokens spent");
    assert_eq!(
        run(&workspace, &server.openai(), &code, &["--no-cache"]).exits(0).json()["result"],
        json!(["finished", 4, { "sum": "13" }])
    );
    let asked = server.take();
    assert_eq!(asked.iter().map(Asked::turn).collect::<Vec<_>>(), [1, 2, 3, 3, 4]);
    assert_eq!(asked[2].body.to_string(), asked[3].body.to_string());
    let rows = workspace.read_rows("t.jsonl");
    // The two calls before the kill run again in each run that has no cache.
    assert_eq!((workspace.read("added").len(), column(&rows, "seq")), (7, (0..18).collect()));
    assert_eq!((&rows[17]["kind"], &rows[17]["payload"]), (&json!("final_idea"), &json!({ "sum": "13" })));
}

#[test]
fn a_scripts_own_mistake_or_endless_cut_offs_cost_no_further_turns() {
    let server = StandIn::start(|asked| match asked.body["max_tokens"].as_u64() {
        Some(1) => {
            ok(completion(json!({ "tool_calls": [{ "function": { "name": "t", "arguments": "{" } }] }), "length"))
        }
        _ => call(asked.turn(), &[("t", json!("{}"))]),
    });
    let with_tool = |body: &str, options: &str| {
        let code = format!(
            "return model:episode({{ user = 'a', {options} tools = {{ {{ name = 't', run = function(_, e) {body} end }} }} }}).ended"
        );
        run_on(&server, &code)
    };
    with_tool("llm.open('nobody')", "").exits(1).says("unknown provider");
    with_tool("e:finish({})", "").exits(1).says("called with a dot");
    assert_eq!(with_tool("", "max_tokens = 1,").exits(0).json()["result"], "cut_off");
    assert_eq!(server.take().len(), 1 + 1 + 3);
    with_tool("error('oops')", "max_turns = 1,").exits(0).says("the tool 't' raised an error");
    assert!(!with_tool("return nil, 'too short'", "max_turns = 2,").stderr.contains("warning"));
    assert_eq!(server.take()[2].last_text(), "Error: too short");
}

#[test]
fn a_failed_call_is_replayed_and_a_transcript_with_no_turn_starts_anew() {
    let (workspace, server) = (Workspace::new(), StandIn::start(|_| bad_request("too long")));
    run(&workspace, &server.openai(), &episode(""), &[]).exits(1);
    let reader = Workspace::with(&[("theirs.jsonl", &workspace.read("t.jsonl"))]);
    let code = format!("return select(2, pcall(function() {} end))", episode(""));
    assert_eq!(
        run(&reader, &server.openai(), &code, &["--replay", "theirs.jsonl"]).exits(0).json()["result"],
        "openai:m: the server answered 400: too long"
    );
    assert_eq!(result(&workspace, &StandIn::start(adder).openai(), &episode("system = 'Shorter'"))[0], "finished");
    assert_eq!(column(&workspace.read_rows("t.jsonl"), "seq"), (0..18).collect::<Value>());
}

#[test]
fn two_tasks_never_run_one_episode_twice() {
    let (workspace, server) = (Workspace::new(), StandIn::start(adder));
    let both =
        result(&workspace, &server.openai(), &format!("return task.map(upto(2), function() {} end)", episode("")));
    assert_eq!(
        (&both[0], workspace.read("added").as_str(), workspace.read_rows("t.jsonl").len()),
        (&both[1], "...", 18)
    );
}

#[test]
fn thinking_blocks_and_the_order_of_arguments_go_back_untouched() {
    let content = json!([
        { "type": "thinking", "thinking": "", "signature": "c2ln" },
        { "type": "redacted_thinking", "data": "ZGF0YQ" },
        { "type": "tool_use", "id": "t1", "name": "add", "input": { "b": 1, "a": 2, "z": [null, {}, [], 1.0] } },
    ]);
    let sent = content.clone();
    let server = StandIn::start(move |asked| match asked.turn() {
        1 => ok(json!({ "role": "assistant", "content": sent, "stop_reason": "tool_use" })),
        _ => ok(json!({ "role": "assistant", "content": [], "stop_reason": "end_turn" })),
    });
    let workspace = Workspace::new();
    assert_eq!(result(&workspace, &server.anthropic(), &episode("max_turns = 1")), json!(["max_turns", 1]));
    assert_eq!(
        result(&workspace, &server.anthropic(), &episode("reminder = 'More', reminders = 1")),
        json!(["answered", 3])
    );
    let asked = server.take().remove(2);
    assert_eq!(
        column(asked.messages(), "role"),
        json!(["user", "assistant", "user", "user"]),
        "an empty reply is left out"
    );
    assert_eq!(asked.messages()[1]["content"], content);
    assert_eq!(asked.messages()[1]["content"][2]["input"].to_string(), content[2]["input"].to_string());
}

#[test]
fn someone_with_only_the_transcripts_gets_the_same_results() {
    let (author, server) = (Workspace::new(), StandIn::start(adder));
    let expected = result(&author, &server.openai(), &episode(""));
    let replay = |transcript: &str, code: &str| {
        let workspace = Workspace::with(&[("theirs/deep/t.jsonl", transcript), ("theirs/rows.jsonl", "{}")]);
        run(&workspace, &server.openai().replace("/v1", "/elsewhere"), code, &["--replay", "theirs"])
    };
    let recorded = author.read("t.jsonl");
    assert_eq!(replay(&recorded, &episode("")).exits(0).json()["result"], expected);
    replay(&recorded, &episode("").replace("a + args.b", "a - args.b"))
        .exits(1)
        .says("differs from turn 2 of theirs/deep/t.jsonl in\n  messages[3].content\n    recorded: \"11\"\n    now:      \"9\"");
    replay(&recorded, &episode("temperature = 0.3"))
        .exits(1)
        .says("temperature\n    recorded: nothing\n    now:      0.3");

    replay(&format!("# mine\n{recorded}"), &episode("")).exits(2).says("theirs/deep/t.jsonl:1: not valid JSON");

    // The Python tool althist records no format, settings or keys.
    let mut rows = author.read_rows("t.jsonl");
    for payload in rows.iter_mut().map(|row| row["payload"].as_object_mut().unwrap()) {
        payload.retain(|name, _| !["format", "settings", "key"].contains(&name.as_str()));
    }
    assert_eq!(replay(&lines(rows), &episode("temperature = 0.3")).exits(0).json()["result"], expected);
    assert_eq!(server.count(), 4);
}
