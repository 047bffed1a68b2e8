//! What is sent, and what is made of the odd replies that servers give.

use serde_json::{Value, json};

use super::stand_in::{Answer, Ending, StandIn, bad_request, chunk, completion, echo, ok, say};
use super::{result, run, run_on};
use crate::workspace::Workspace;

const SCHEMA: &str = "{ type = 'object', required = { 'reason', 'label' },
    properties = { label = { type = 'integer', maximum = 3 }, reason = { type = 'string' } } }";

#[test]
fn only_what_was_set_is_sent() {
    let (workspace, server) = (Workspace::new(), StandIn::start(echo));
    let reply = result(
        &workspace,
        &server.openai(),
        "return model:chat({ system = 'Be brief.', user = 'Hi', max_tokens = 9 })",
    );
    assert_eq!(reply["text"], json!("re: Hi"));
    assert_eq!(reply["stop_reason"], json!("end_turn"));
    assert_eq!(reply["cost"], Value::Null);
    assert_eq!(reply["usage"], json!({ "input_tokens": 10, "output_tokens": 5 }));
    let asked = server.take().remove(0);
    let messages = json!([{ "role": "system", "content": "Be brief." }, { "role": "user", "content": "Hi" }]);
    assert_eq!(asked.body, json!({ "model": "m", "messages": messages, "max_tokens": 9 }));
    assert_eq!((asked.path.as_str(), asked.headers.get("authorization")), ("/v1/chat/completions", None));
}

#[test]
fn a_wrong_request_is_refused_before_it_is_sent() {
    let (workspace, server) = (Workspace::new(), StandIn::start(echo));
    for (code, message) in [
        ("model:chat({ user = 'a', max_token = 3 })", "unknown option 'max_token'; did you mean 'max_tokens'?"),
        ("model:chat({ messages = { { role = 'user' } } })", "messages[1]: 'content' is missing"),
        ("model:chat({ messages = { { role = 'human', content = 'a' } } })", "unknown messages[1].role 'human'"),
        ("model:chat({})", "there is no message"),
        ("model:chat({ user = 'a', schema = { type = 'text' } })", "the schema is not valid"),
        ("model:chat({ user = 'a', tools = { { name = 'a b' } } })", "tool 'a b': a name must have"),
        ("model:chat({ user = 'a', tools = { { name = 'add' } }, tool_choice = 'ad' })", "did you mean 'add'?"),
        ("llm.open(spec, { key_variable = 'sk-secret' })", "in capitals, and not the key"),
        ("llm.open(spec, { key_variable = 'NO_SUCH_KEY' }):chat('a')", "there is no key; set NO_SUCH_KEY"),
        ("fs.write('notes', 'mine') model:episode({ user = 'a', transcript = 'notes' })", "notes is not a transcript"),
        ("model:score({ user = 'a' })", "score needs a local model"),
        ("llm.open('antropic')", "unknown provider 'antropic'; did you mean 'anthropic'?"),
        ("llm.open('openai:m@localhost:8000')", "its base URL must start with http://"),
    ] {
        run(&workspace, &server.openai(), code, &[]).exits(1).says(message);
    }
    assert_eq!(server.count(), 0);
}

#[test]
fn a_schema_is_sent_in_the_order_of_required_and_its_reply_is_checked() {
    let (workspace, server) = (Workspace::new(), StandIn::start(|asked| say(asked.last_text())));
    let ask = |text: &str| {
        run(
            &workspace,
            &server.openai(),
            &format!("return model:chat({{ user = [[{text}]], schema = {SCHEMA} }}).value"),
            &[],
        )
    };
    assert_eq!(ask(r#"{"reason": "r", "label": 2}"#).exits(0).json()["result"], json!({ "reason": "r", "label": 2 }));
    let sent = server.take().remove(0).body["response_format"]["json_schema"].take();
    assert_eq!(sent["schema"]["properties"].as_object().unwrap().keys().collect::<Vec<_>>(), ["reason", "label"]);
    assert_eq!((&sent["strict"], &sent["schema"]["additionalProperties"]), (&json!(true), &json!(false)));
    for _ in 0..2 {
        ask(r#"{"reason": "r", "label": 7}"#).exits(1).says("does not fit the schema (at /label, 7 is greater than");
        ask("Sure!").exits(1).says("not valid JSON");
    }
    assert_eq!(server.count(), 3, "a reply that was paid for is cached, even if it does not fit");
}

#[test]
fn reasoning_that_uses_up_max_tokens_is_a_cut_off() {
    let server = StandIn::start(|asked| match asked.last_text() {
        "parsed" => ok(completion(json!({ "content": null, "reasoning_content": "Hm" }), "length")),
        "inline" => ok(completion(json!({ "content": "<think>Hm" }), "length")),
        _ => ok(
            json!({ "content": [{ "type": "thinking", "thinking": "Hm", "signature": "s" }], "stop_reason": "max_tokens" }),
        ),
    });
    for (spec, text) in [(server.openai(), "parsed"), (server.openai(), "inline"), (server.anthropic(), "blocks")] {
        let code = format!(
            "local r = model:chat({{ user = '{text}', schema = {SCHEMA} }}) return {{ r.text, r.thinking, r.stop_reason, r.cut_off, r.value == nil }}"
        );
        let outcome = run(&Workspace::new(), &spec, &code, &[]);
        assert_eq!(outcome.says("cut off at max_tokens").json()["result"], json!(["", "Hm", "max_tokens", true, true]));
    }
}

#[test]
fn a_refusal_has_no_text_and_is_cached() {
    let server = StandIn::start(|_| {
        ok(json!({ "content": [{ "type": "text", "text": "Step one" }], "stop_reason": "refusal" }))
    });
    let (workspace, code) = (Workspace::new(), "local r = model:chat('a') return { r.text, r.stop_reason }");
    for _ in 0..2 {
        assert_eq!(result(&workspace, &server.anthropic(), code), json!(["", "refusal"]));
    }
    assert_eq!(server.count(), 1);
}

#[test]
fn a_stream_with_null_ids_and_a_bare_usage_chunk_is_put_together() {
    let server = StandIn::start(|_| {
        let fragment = |index, id: Value, name: Value, arguments| {
            let call = json!({ "index": index, "id": id, "function": { "name": name, "arguments": arguments } });
            chunk(json!({ "content": null, "tool_calls": [call] }), None)
        };
        let events = vec![
            chunk(json!({ "role": "assistant", "content": "Let " }), None),
            chunk(json!({ "content": "me." }), None),
            fragment(0, json!("a"), json!("add"), ""),
            fragment(1, Value::Null, json!("add"), r#"{"x""#),
            fragment(0, Value::Null, Value::Null, r#"{"x": 1}"#),
            fragment(1, Value::Null, Value::Null, ": 2}"),
            chunk(json!({}), Some("stop")),
            json!({ "choices": [], "usage": { "prompt_tokens": 7, "completion_tokens": 3 } }),
        ];
        Answer::Events(events, Ending::Done)
    });
    let code = "local pieces = {}
        local r = model:chat({ user = 'a', tools = { { name = 'add' } }, on_text = function(piece) table.insert(pieces, piece) end })
        return { pieces, r.stop_reason, r.usage.output_tokens, r.tool_calls[1].args.x, r.tool_calls[2].args.x, #r.tool_calls[2].id > 0 }";
    let workspace = Workspace::new();
    assert_eq!(result(&workspace, &server.openai(), code), json!([["Let ", "me."], "tool_use", 3, 1, 2, true]));
    assert_eq!(result(&workspace, &server.openai(), code), json!([["Let me."], "tool_use", 3, 1, 2, true]));
    assert_eq!(server.take()[0].body["stream_options"], json!({ "include_usage": true }));
}

#[test]
fn a_token_count_that_shows_a_dropped_prompt_marks_a_reply_that_is_allowed() {
    let server = StandIn::start(|asked| {
        let mut reply = completion(json!({ "content": "ok" }), "stop");
        reply["usage"]["prompt_tokens"] = asked.last_text().split(' ').count().min(4096).into();
        ok(reply)
    });
    let ask = |words| {
        run_on(
            &server,
            &format!("return model:chat({{ user = ('word '):rep({words}), allow_truncation = true }}).truncated"),
        )
    };
    assert_eq!(ask(6000).says("cut to the model's length").json()["result"], true);
    assert!(!ask(4000).exits(0).stderr.contains("warning"));
}

#[test]
fn waiting_texts_share_an_embedding_request_and_a_bad_one_fails_alone() {
    let server = StandIn::start(|asked| {
        let texts = asked.body["input"].as_array().unwrap();
        let entry =
            |(index, text): (usize, &Value)| json!({ "index": index, "embedding": [text.as_str().unwrap().len(), 1] });
        match texts.contains(&json!("bad")) {
            true => bad_request("too long"),
            false => ok(
                json!({ "data": texts.iter().enumerate().rev().map(entry).collect::<Vec<_>>(), "usage": { "prompt_tokens": 9 } }),
            ),
        }
    });
    let workspace = Workspace::new();
    let code = "return task.map(upto(40), function(n) return require('warrant.models').embedder(spec):embed(('x'):rep(n))[1] end)";
    assert_eq!(result(&workspace, &server.openai(), code), (1..=40).map(f64::from).collect::<Value>());
    assert!(server.take().len() < 20);
    let code = "return (task.try_map({ 'x', 'bad', 'good' }, function(text) return model:embed(text)[1] end))";
    assert_eq!(result(&workspace, &server.openai(), code), json!([1.0, false, 4.0]));
}
